"""What a `for` loop in a kernel runs over, and hints about how to run it."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any

from quadrants._base.errors import QuadrantsCompilationError, QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._native import core
from quadrants._session.runtime import device_limits
from quadrants._values.matrix import host_matrix
from quadrants._values.operands import HostTensor, is_runtime, shape_of


def _product(ranges: list[range]) -> Iterator[tuple[int, ...]]:
    """As `itertools.product`, which would store each range however long it is."""
    if not ranges:
        return iter([()])
    return ((*outer, last) for outer in _product(ranges[:-1]) for last in ranges[-1])


class NdRange:
    """A rectangular iteration space.

    `bounds` has a `(begin, end)` pair for each axis. `axes` is the order of nesting, outermost first, or None.
    """

    def __init__(self, bounds: list[tuple[Any, Any]], axes: tuple[int, ...] | None) -> None:
        self.bounds = bounds
        self.axes = axes

    def points(self) -> Iterator[tuple[int, ...]]:
        """Every point as a tuple, in the order of nesting."""
        if is_runtime(self.bounds):
            raise QuadrantsCompilationError("The bounds of a static ndrange must be compile-time constants")
        nesting = self.axes or range(len(self.bounds))
        depths = [nesting.index(axis) for axis in range(len(nesting))]
        for point in _product([range(*self.bounds[axis]) for axis in nesting]):
            yield tuple(point[depth] for depth in depths)

    def __iter__(self) -> Iterator[Any]:
        return self.points()


class Grouped:
    """A loop over `source` whose indices come as one vector."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(self.source, NdRange):
            raise QuadrantsCompilationError("Only a grouped ndrange can be unrolled or iterated outside a kernel")
        return (host_matrix(list(point), (len(point),)) for point in self.source.points())


def ndrange(*args: Any, axes: Sequence[int] | None = None) -> NdRange:
    """Loop over several axes at once. Each argument is an end, or a `(begin, end)` pair.

    `axes` lists the axes from the outermost loop to the innermost. It changes the order of the points, not the order
    of the indices within a point.
    """
    return NdRange([_bounds(arg) for arg in args], None if axes is None else _nesting(axes, len(args)))


def _bounds(arg: Any) -> tuple[Any, Any]:
    is_pair = isinstance(arg, (Sequence, HostTensor)) or (isinstance(arg, core.Expr) and shape_of(arg))
    pair = list(arg) if is_pair else [0, arg]
    if len(pair) != 2:
        raise QuadrantsSyntaxError("Every argument of ndrange should be a scalar or a tuple/list like (begin, end)")
    return _bound(pair[0]), _bound(pair[1])


def _bound(value: Any) -> Any:
    if isinstance(value, core.Expr):
        if not value.dtype.is_real and not shape_of(value):
            return value
    elif hasattr(value, "__index__"):
        return operator.index(value)
    raise QuadrantsTypeError("Every argument of ndrange should be an integer scalar or a tuple/list of (int, int)")


def _nesting(axes: Sequence[int], count: int) -> tuple[int, ...] | None:
    axes = tuple(axes)
    call = f"qd.ndrange(axes={axes})"
    if len(axes) != count:
        raise QuadrantsSyntaxError(f"{call} has {len(axes)} entries but ndrange has {count} axes")
    if any(isinstance(axis, (bool, core.Expr)) or not hasattr(axis, "__index__") for axis in axes):
        raise QuadrantsTypeError(f"{call}: entries must be Python ints")
    if sorted(axes) != list(range(count)):
        raise QuadrantsSyntaxError(f"{call} is not a permutation of range({count})")
    return None if list(axes) == sorted(axes) else tuple(map(int, axes))


def grouped(x: Any) -> Grouped:
    """Loop over an array or an `ndrange`, with the indices of each point in one vector."""
    return Grouped(x)


def loop_config(
    *,
    block_dim: int | None = None,
    serialize: bool = False,
    parallelize: int | None = None,
    bit_vectorize: bool = False,
    name: str | None = None,
) -> None:
    """Configure the next loop.

    Args:
        block_dim: The number of threads in a block, 128 by default.
        serialize: Run the iterations in order, on one thread.
        parallelize: 1 is the same as `serialize=True`. Other thread counts are left to the runtime.
        bit_vectorize: A hint for quantised arrays, with no effect.
        name: A name for the loop in generated code.
    """
    if is_runtime([block_dim, serialize, parallelize]):
        raise QuadrantsTypeError("The arguments of loop_config must be compile-time constants")
    if core.compiling():
        size = None if block_dim is None else operator.index(block_dim)
        most = device_limits().block_dim
        if size is not None and not 1 <= size <= most:
            raise QuadrantsCompilationError(f"block_dim must be from 1 to {most} on this device, got {size}")
        core.intrinsic("loop_config", bool(serialize) or parallelize == 1, size, name)


def block_local(*args: Any) -> None:
    """A hint to cache fields in a block's shared memory. It has no effect."""


def cache_read_only(*args: Any) -> None:
    """A hint that a loop only reads these fields. It has no effect."""


def assume_in_range(val: Any, base: Any, low: int, high: int) -> Any:
    """Return `val`. The promise that it lies in `[base + low, base + high)` is not used."""
    return val


def loop_unique(val: Any, covers: Any = None) -> Any:
    """Return `val`. The promise that it differs in each iteration is not used."""
    return val
