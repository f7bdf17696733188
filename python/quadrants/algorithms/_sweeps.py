"""The tree of tiles that every algorithm is built on: a sweep up that totals each tile, and one down that scans it.

A block takes each tile where threads are in hardware, and a single thread does elsewhere. Elements are reached through
callables, `read(i)` and `write(i, ...)`, so that one sweep serves flags, digits and partial results alike.
"""

import operator
from collections.abc import Callable
from typing import Any

from quadrants._base.errors import QuadrantsTypeError
from quadrants._define import func
from quadrants._native import core
from quadrants._scalars.dtypes import DataType, i64, scalar_type
from quadrants._session.runtime import device_limits
from quadrants._values import ops
from quadrants._values.annotations import AnyTemplate
from quadrants._values.checks import check
from quadrants._values.loops import loop_config
from quadrants._values.operands import is_runtime
from quadrants._values.static import static
from quadrants.simt import block
from quadrants.simt._common import Monoid

TILE = 256
DEEPEST = 4


def tiles(n: Any) -> Any:
    """How many tiles hold `n` elements."""
    return (n - 1) // TILE + 1


def _depth(log256_max_n: int) -> int:
    if is_runtime(log256_max_n) or not 1 <= log256_max_n <= DEEPEST:
        raise ValueError(f"log256_max_n must be a compile-time integer from 1 to {DEEPEST}, got {log256_max_n}")
    return operator.index(log256_max_n)


def scratch_slots(n: Any, log256_max_n: int | None = None) -> Any:
    """The elements of scratch that a reduction or a scan of `n` needs; by default for any `log256_max_n`."""
    slots = 0
    for _ in range(_depth(DEEPEST if log256_max_n is None else log256_max_n) - 1):
        n = tiles(n)
        slots = slots + n
    return ops.max(slots, 1)


def wide_scalar(dtype: Any) -> DataType:
    """A type that the algorithms take."""
    if not isinstance(dtype, (DataType, type)) or scalar_type(dtype).bits < 32:
        raise NotImplementedError(f"qd.algorithms takes scalar types of 32 or 64 bits, not {dtype}")
    return scalar_type(dtype)


def require(n: Any, depth: int, scratch: Any, slots: Any, *arrays: Any) -> None:
    """End the launch unless the count, the scratch and the arrays suit one another."""
    capacity = min(TILE ** _depth(depth), 2**31 - TILE)
    check((n >= 0) & (n <= capacity), "Count out of range", "n is {n}, and log256_max_n allows {end}", n, capacity)
    for array, needed in [(scratch, slots), *((array, n) for array in arrays)]:
        size = ops.cast(array.shape[0], i64)
        check(size >= needed, "Array too small", "it has {size} elements, and {needed} are needed", size, needed)


class Run:
    """The elements of a one-dimensional field or ndarray from `first` on, read and written as `dtype`."""

    def __init__(self, array: Any, dtype: DataType, first: Any = 0) -> None:
        self.array, self.dtype, self.first = core.intrinsic("array", array), dtype, first
        if self.array is None or len(self.array.shape) != 1 or self.array.dtype.bits != dtype.bits:
            raise QuadrantsTypeError(f"Expected a one-dimensional array of {dtype.bits}-bit scalars, for {dtype}")

    def read(self, i: Any) -> Any:
        return ops.bit_cast(self.array[self.first + i], self.dtype)

    def write(self, i: Any, value: Any, *unused: Any) -> None:
        self.array[self.first + i] = ops.bit_cast(value, self.array.dtype)

    def skip(self, count: Any) -> "Run":
        """The elements after the first `count`."""
        return Run(self.array, self.dtype, self.first + count)


@func
def _read_or(read: AnyTemplate, i: Any, n: Any, otherwise: Any) -> Any:
    if i < n:
        otherwise = read(i)
    return otherwise


@func(requires_top_level=True)
def _total_tiles(
    read: AnyTemplate, write: AnyTemplate, n: Any, count: Any, op: AnyTemplate, dtype: AnyTemplate
) -> None:
    if static(device_limits().lockstep):
        loop_config(block_dim=TILE)
        for i in range(count * TILE):
            total = block.reduce_all(_read_or(read, i, n, op.identity(dtype)), TILE, op.combine, dtype)
            if i % TILE == 0:
                write(i // TILE, total)
    else:
        for tile in range(count):
            total = op.identity(dtype)
            for i in range(tile * TILE, min(n, tile * TILE + TILE)):
                total = op.combine(total, read(i))
            write(tile, total)


@func(requires_top_level=True)
def _scan_tiles(
    read: AnyTemplate, write: AnyTemplate, start: AnyTemplate, n: Any, op: AnyTemplate, dtype: AnyTemplate
) -> None:
    if static(device_limits().lockstep):
        loop_config(block_dim=TILE)
        for i in range(tiles(n) * TILE):
            own = _read_or(read, i, n, op.identity(dtype))
            before = block.exclusive_scan(own, TILE, op.combine, op.identity(dtype), dtype)
            if i < n:
                write(i, op.combine(start(i // TILE), before), own)
    else:
        for tile in range(tiles(n)):
            total = start(tile)
            for i in range(tile * TILE, min(n, tile * TILE + TILE)):
                own = read(i)
                write(i, total, own)
                total = op.combine(total, own)


def reduce(read: Callable[..., Any], write: Callable[..., Any], n: Any, op: Monoid, scratch: Run, depth: int) -> None:
    """Call `write(0, total)`."""
    for _ in range(depth - 1):
        _total_tiles(read, scratch.write, n, tiles(n), op, scratch.dtype)
        read, n, scratch = scratch.read, tiles(n), scratch.skip(tiles(n))
    _total_tiles(read, write, n, 1, op, scratch.dtype)


def scan(read: Callable[..., Any], write: Callable[..., Any], n: Any, op: Monoid, scratch: Run, depth: int) -> None:
    """Call `write(i, total of the elements before i, element i)` for each `i`. It may overwrite element `i`."""
    if depth == 1:
        _scan_tiles(read, write, lambda tile: op.identity(scratch.dtype), n, op, scratch.dtype)
        return
    _total_tiles(read, scratch.write, n, tiles(n), op, scratch.dtype)
    scan(scratch.read, scratch.write, tiles(n), op, scratch.skip(tiles(n)), depth - 1)
    _scan_tiles(read, write, scratch.read, n, op, scratch.dtype)
