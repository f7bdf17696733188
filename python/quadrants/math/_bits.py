"""Counting and finding bits, in kernels."""

from typing import Any

from quadrants._define import func
from quadrants._native import core
from quadrants._scalars.dtypes import i32, u32
from quadrants._values.operands import require_kernel
from quadrants._values.ops import cast, select
from quadrants._values.static import static


def _count(name: str, x: Any) -> Any:
    require_kernel(name)
    return cast(core.intrinsic(name, x), i32)


def popcnt(x: Any) -> Any:
    """The number of bits that are set, as an `i32`."""
    return _count("popcnt", x)


def clz(x: Any) -> Any:
    """The number of zero bits above the highest set bit, as an `i32`. For zero it is the width of the type."""
    return _count("clz", x)


def ffs(x: Any) -> Any:
    """The position of the lowest set bit, counting from one, as an `i32`. For zero it is zero."""
    return cast(select(x == 0, 0, _count("ctz", x) + 1), i32)


@func
def fns(mask: Any, base: Any, offset: Any) -> Any:
    """Where a walk up a 32-bit mask from bit `base` inclusive meets set bit number `offset`, as a `u32`.

    A negative offset counts downwards, and zero asks for bit `base` itself. If there is none, all bits are set.
    """
    start, steps = cast(base, u32), cast(offset, i32)
    start_bit = u32(1) << (start & u32(31))
    below_start = start_bit - u32(1)
    region = select(steps > 0, ~below_start, select(steps < 0, below_start | start_bit, start_bit))
    candidates = cast(mask, u32) & region
    count = popcnt(candidates)
    rank = select(steps > 0, steps, select(steps < 0, count + steps + 1, 1))

    # Bisect for the highest position that has fewer than `rank` candidates below it.
    position = u32(0)
    for width in static((16, 8, 4, 2, 1)):
        further = position + u32(width)
        position = select(popcnt(candidates & ((u32(1) << further) - u32(1))) < rank, further, position)
    return select((start < u32(32)) & (rank >= 1) & (rank <= count), position, ~u32(0))
