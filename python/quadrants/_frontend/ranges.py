"""`range` in a kernel, and what `reversed`, `enumerate` and `zip` make of it.

A run-time loop counts by one. So for any other sequence it counts the iterations, and computes the item of each.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from quadrants._base.errors import QuadrantsCompilationError, QuadrantsSyntaxError
from quadrants._containers.snode import SNode
from quadrants._define import func
from quadrants._native import core
from quadrants._scalars.dtypes import i32, i64, u32, u64
from quadrants._session.runtime import current_cfg
from quadrants._values import ops
from quadrants._values.loops import Grouped, NdRange
from quadrants._values.operands import is_runtime, plain

# How many items there are, and the function that gives the item at a position.
Walk = tuple[Any, Callable[[Any], Any]]
# A generator over a longer range than this is a loop, even if its length is known. Unrolled, this many short terms
# would take about a second to compile.
_LONGEST_UNROLLED = 4096


class Progression:
    """A sequence whose length may be a run-time value."""

    def walk(self) -> Walk:
        """Emit what a loop over it needs beforehand."""
        raise NotImplementedError

    def unrolled(self) -> Any:
        """Python's own iterable with the same items."""
        raise NotImplementedError

    def known_length(self) -> int | None:
        """None if it is a run-time value."""
        raise NotImplementedError

    def _require_known_length(self) -> int:
        length = self.known_length()
        if length is None:
            raise QuadrantsCompilationError(
                "The bounds of a range must be compile-time constants here, as it is unrolled into a list. "
                "Write a plain `for` loop, or give the generator to sum, min, max, any or all."
            )
        return length

    def __iter__(self) -> Iterator[Any]:
        self._require_known_length()
        return iter(list(self.unrolled()))


@func
def _trip_count(start: Any, stop: Any, step: Any) -> Any:
    """The distance between two integers always fits the unsigned type of their width."""
    distance = ops.cast(ops.select(step > 0, stop - start, start - stop), u32 if start.dtype == i32 else u64)
    count = ops.cast((distance - 1) // ops.cast(abs(step), distance.dtype) + 1, start.dtype)
    return ops.select(((step > 0) & (start < stop)) | ((step < 0) & (start > stop)), count, 0)


@func
def _item(start: Any, step: Any, position: Any) -> Any:
    """The product may wrap around, and the sum then wraps back."""
    return start + ops.cast(position, start.dtype) * step


def _as_integer(bound: Any) -> Any:
    if isinstance(bound, core.Expr):
        return ops.cast(bound, int) if bound.dtype.is_real else core.intrinsic("value", bound)
    return ops.cast(bound, int) if isinstance(plain(bound), float) else bound


def _fits_i32(bound: Any) -> bool:
    if isinstance(bound, core.Expr):
        return bool(bound.dtype is i32 or bound.dtype.bits < 32)
    return bool(i32.convert(bound) == bound)


class Range(Progression):
    """A `range` whose arguments may be run-time values. In a run-time loop, reals are truncated."""

    def __init__(self, *arguments: Any) -> None:
        if not 1 <= len(arguments) <= 3:
            raise QuadrantsSyntaxError(
                f"range takes an end, a start and an end, or those and a step; got {len(arguments)}"
            )
        for argument in arguments:
            if argument.get_shape() if isinstance(argument, core.Expr) else not hasattr(argument, "__float__"):
                raise QuadrantsSyntaxError(
                    "range takes single integers; write range(len(x)), or qd.ndrange for several axes"
                )
        self._arguments = arguments
        self.start, self.stop, self.step = map(_as_integer, (*(0, *arguments)[len(arguments) > 1 :], 1)[:3])
        if not is_runtime(self.step) and self.step == 0:
            raise QuadrantsSyntaxError("The step of a range cannot be zero; to count by one, leave it out")

    def counts_by_one(self) -> bool:
        """Whether a loop can take its bounds as they are."""
        return not is_runtime(self.step) and bool(self.step == 1)

    def unrolled(self) -> range:
        return range(*self._arguments)

    def known_length(self) -> int | None:
        if is_runtime([self.start, self.stop, self.step]):
            return None
        return max(-((int(self.start) - int(self.stop)) // int(self.step)), 0)

    def walk(self) -> Walk:
        bounds, count = (self.start, self.stop, self.step), self.known_length()
        dtype = i32 if all(map(_fits_i32, bounds)) else i64
        start, stop, step = (ops.cast(bound, dtype) for bound in bounds)
        if is_runtime(self.step) and current_cfg().debug:
            core.intrinsic("check", step != 0, "The step of a range is zero", "", ())
        return _trip_count(start, stop, step) if count is None else count, functools.partial(_item, start, step)

    def __len__(self) -> int:
        return self._require_known_length()

    def holds(self, item: Any) -> Any:
        """`item in self`."""
        start, stop, step = self.start, self.stop, self.step
        is_between = ((step > 0) & (start <= item) & (item < stop)) | ((step < 0) & (stop < item) & (item <= start))
        return is_between & (ops.mod(item, step) == ops.mod(start, step))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and not is_runtime([key.start, key.stop, key.step]) and key == slice(None, None, -1):
            return Reversed(self)
        if is_runtime(key):
            raise QuadrantsSyntaxError("A range takes no run-time index; write start + index * step")
        self._require_known_length()
        part = self.unrolled()[key]
        return Range(part.start, part.stop, part.step) if isinstance(part, range) else part


class Reversed(Progression):
    """`reversed(range(...))`"""

    def __init__(self, source: Range) -> None:
        self._source = source

    def unrolled(self) -> Any:
        return reversed(self._source.unrolled())

    def known_length(self) -> int | None:
        return self._source.known_length()

    def walk(self) -> Walk:
        count, item_at = self._source.walk()
        return count, lambda position: item_at(count - 1 - position)


class Enumerated(Progression):
    """`enumerate(range(...), start)`"""

    def __init__(self, source: Progression, start: Any = 0) -> None:
        self._source, self._start = source, _as_integer(start)

    def unrolled(self) -> Any:
        return ((self._start + position, item) for position, item in enumerate(self._source))

    def known_length(self) -> int | None:
        return self._source.known_length()

    def walk(self) -> Walk:
        count, item_at = self._source.walk()
        return count, lambda position: (self._start + position, item_at(position))


class Zipped(Progression):
    """`zip(range(...), range(...))`"""

    def __init__(self, *sources: Progression) -> None:
        self._sources = sources

    def unrolled(self) -> Any:
        return zip(*self._sources, strict=False)

    def known_length(self) -> int | None:
        lengths = [source.known_length() for source in self._sources]
        return None if None in lengths else min(length or 0 for length in lengths)

    def walk(self) -> Walk:
        counts, getters = zip(*(source.walk() for source in self._sources), strict=True)
        return ops.min(*counts), lambda position: tuple(item_at(position) for item_at in getters)


def loop_space(source: Progression | NdRange | SNode) -> tuple[list[tuple[Any, Any]], Sequence[int], Any]:
    """The bounds of each axis of a run-time loop, and the axes from outermost to innermost.

    Last comes None or, if the loop only counts its iterations, the function that gives the item of each.
    """
    if isinstance(source, Range) and source.counts_by_one():
        return [(source.start, source.stop)], [0], None
    if isinstance(source, Progression):
        count, item_at = source.walk()
        return [(0, count)], [0], item_at
    bounds = [(0, size) for size in source.shape] if isinstance(source, SNode) else source.bounds
    return bounds, getattr(source, "axes", None) or range(len(bounds)), None


def needs_a_loop(source: Any) -> bool:
    """Whether a generator expression over this cannot be unrolled, or should not be."""
    space = source.source if isinstance(source, Grouped) else source
    if isinstance(space, NdRange):
        return is_runtime(space.bounds) or math.prod(end - first for first, end in space.bounds) > _LONGEST_UNROLLED
    if not isinstance(space, Progression):
        return False
    length = space.known_length()
    return length is None or length > _LONGEST_UNROLLED


def positions_in_row(key: slice, first: int | None, end: int | None, is_scalar: bool) -> list[int] | None:
    """The indices that a slice of a row selects. None for all of them. `end` is None if it is a run-time value."""
    bounds = [key.start, key.stop, key.step]
    if all(bound is None for bound in bounds):
        return None
    start = 0 if key.start is None else key.start
    if is_runtime(bounds) or not is_scalar or first or (end is None and (key.stop is None or min(start, key.stop) < 0)):
        raise QuadrantsSyntaxError(
            "A slice of a row is a vector, so it needs an array of scalars that starts at 0, and bounds that are "
            "compile-time constants, as in a[i, 1:4]. For an ndarray they cannot count from the end. "
            "Otherwise write a loop."
        )
    positions = list(range(max(start, key.stop) + 1 if end is None else end)[key])
    if not positions:
        raise QuadrantsSyntaxError("This slice of a row is empty, and a vector needs at least one entry")
    return positions
