"""What a kernel calls in place of Python's builtins, of `math` and NumPy, and of the scalar types."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

from quadrants._base.effects import note_effect
from quadrants._base.errors import QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._containers.base import refuse_items_of_array
from quadrants._frontend import numerics
from quadrants._frontend.objects import ARRAYS
from quadrants._frontend.ranges import Enumerated, Progression, Range, Reversed, Zipped
from quadrants._frontend.special import rint
from quadrants._frontend.text import kernel_print
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME, DataType
from quadrants._values import ops
from quadrants._values.matrix import Matrix
from quadrants._values.operands import entries_of, is_runtime, plain, shape_of

# The functions that take a generator of run-time length, by the names that `eval/comprehensions.rs` gives them.
_FOLDS = ((sum, "sum"), (math.fsum, "sum"), (math.prod, "prod"), (min, "min"), (max, "max"), (any, "any"), (all, "all"))


def name_of_fold(function: Any) -> str | None:
    """Which of those a function is, if any."""
    return next((name for known, name in _FOLDS if known is function), None)


def _range(*arguments: Any) -> Any:
    return Range(*arguments) if core.compiling() or is_runtime(arguments) else range(*arguments)


def _is_array(value: Any) -> bool:
    return isinstance(value, ARRAYS) or (isinstance(value, core.Expr) and core.intrinsic("array", value) is not None)


def _reversed(source: Any, /) -> Any:
    if core.compiling() and _is_array(source):
        refuse_items_of_array()
    if isinstance(source, Range):
        return Reversed(source)
    return reversed(list(source) if isinstance(source, (core.Expr, Matrix)) else source)


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if isinstance(iterable, Progression):
        return Enumerated(iterable, start)
    if is_runtime(start):
        return [(start + position, item) for position, item in enumerate(iterable)]
    return enumerate(iterable, start)


def _zip(*sources: Any, strict: bool = False) -> Any:
    are_ranges = bool(sources) and all(isinstance(source, Progression) for source in sources)
    return Zipped(*sources) if are_ranges and not strict else zip(*sources, strict=strict)


def _len(value: Any, /) -> Any:
    if isinstance(value, Range):
        length = value.known_length()
        return value.walk()[0] if length is None else length
    return len(value)


def are_equal(left: Any, right: Any) -> Any:
    """`left == right` as one truth, for numbers, vectors and tuples that may hold run-time values."""
    if isinstance(left, (tuple, list)) and isinstance(right, (tuple, list)):
        is_alike = len(left) == len(right) and isinstance(left, list) == isinstance(right, list)
        return is_alike and functools.reduce(ops.logical_and, map(are_equal, left, right), True)
    same = left == right
    return same.all() if isinstance(same, (core.Expr, Matrix)) and shape_of(same) else same


def contains(items: Iterable[Any], item: Any) -> Any:
    """`item in items`, where either may hold run-time values."""
    if isinstance(items, Range):
        return items.holds(item)
    return functools.reduce(ops.logical_or, [are_equal(item, other) for other in items], False)


def _print(*args: Any, **kwargs: Any) -> None:
    if not core.compiling():
        note_effect()
    (kernel_print if core.compiling() else print)(*args, **kwargs)


def _unless_static(original: Callable[..., Any], substitute: Callable[..., Any], *classes: type) -> Callable[..., Any]:
    """Use the function itself on arguments that hold no run-time value, and are of none of the classes."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if args and classes and core.compiling():
            refuse_whole_array(args[0])
        needs_substitute = is_runtime([*args, *kwargs.values()]) or any(isinstance(each, classes) for each in args)
        return (substitute if needs_substitute else original)(*args, **kwargs)

    return call


def refuse_whole_array(value: Any) -> None:
    """To Python any field is true, and equal to no number, whatever it holds."""
    if isinstance(value, ARRAYS):
        raise QuadrantsTypeError("A whole field or ndarray is no number; index it first, with [None] if it has no axes")


def _precedes(left: Any, right: Any) -> Any:
    """`left < right`, with Python's order for tuples."""
    if not isinstance(left, tuple):
        return left < right
    result = len(left) < len(right)
    for first, second in reversed(list(zip(left, right, strict=False))):
        result = _precedes(first, second) | (are_equal(first, second) & result)
    return result


def _chosen(condition: Any, then: Any, otherwise: Any) -> Any:
    if not is_runtime(condition):
        return then if condition else otherwise
    if isinstance(then, tuple):
        return tuple(_chosen(condition, *pair) for pair in zip(then, otherwise, strict=True))
    return ops.select(condition, then, otherwise)


def _extreme(builtin: Callable[..., Any], of_many: Callable[..., Any]) -> Callable[..., Any]:
    """`min` or `max`. Vectors are compared entry by entry, and tuples and keys as in Python."""
    of_numbers = _unless_static(
        builtin, lambda *args: of_many(*(entries_of(args[0]) if len(args) == 1 else args)), Matrix
    )

    def call(*args: Any, key: Any = None, **others: Any) -> Any:
        has_tuples = any(
            isinstance(item, tuple) for item in (args[0] if len(args) == 1 and type(args[0]) in (list, tuple) else args)
        )
        if not core.compiling() and not is_runtime(args) and (key or has_tuples):
            return builtin(*args, key=key, **others)
        if key is None and not has_tuples and not others:
            return of_numbers(*args)
        items = list(args[0]) if len(args) == 1 else list(args)
        keys = list(map(key, items)) if key else items
        if not is_runtime(keys):
            return (
                builtin(zip(keys, items, strict=True), key=lambda pair: pair[0])[1]
                if items
                else builtin(items, **others)
            )
        best = keys[0], items[0]
        for other in zip(keys[1:], items[1:], strict=True):
            is_better = _precedes(other[0], best[0]) if builtin is min else _precedes(best[0], other[0])
            best = _chosen(is_better, other, best)
        return best[1]

    return call


def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    """With run-time keys it is an insertion sort without branches, which is stable as Python's sort is."""
    items = list(iterable)
    pairs = list(zip(map(key, items) if key else items, items, strict=True))
    if not is_runtime([pair[0] for pair in pairs]):
        return [pair[1] for pair in sorted(pairs, key=lambda pair: pair[0], reverse=reverse)]
    for end in range(1, len(pairs)):
        for at in range(end, 0, -1):
            left, right = pairs[at - 1 : at + 1]
            swaps = _precedes(left[0], right[0]) if reverse else _precedes(right[0], left[0])
            pairs[at - 1 : at + 1] = _chosen(swaps, (right, left), (left, right))
    return [pair[1] for pair in pairs]


def _fold(combine: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    return lambda values: functools.reduce(combine, [entry != 0 for entry in entries_of(values)])


def _round(number: Any, ndigits: Any = None) -> Any:
    number = core.intrinsic("value", number)
    if ndigits is not None:
        return numerics.round_to_digits(number, ndigits)
    return ops.cast(rint(number), int) if number.dtype.is_real else number + 0


def _typed(dtype: DataType, /, *args: Any, **kwargs: Any) -> Any:
    """`qd.f32(x)`: a literal of that type, or a cast of a scalar."""
    if len(args) != 1 or kwargs:
        raise QuadrantsSyntaxError(f"A primitive type can only decorate a single expression. Write {dtype!r}(x).")
    value = plain(args[0])
    if shape_of(value):
        raise QuadrantsSyntaxError(
            f"A primitive type cannot decorate an expression with a compound type. Write qd.cast(x, {dtype!r})."
        )
    if type(value) in (int, float) and isinstance(value, float) != dtype.is_real:
        literal, kind = ("Integer", "integer") if dtype.is_real else ("Floating-point", "floating-point")
        raise QuadrantsTypeError(
            f"{literal} literals must be annotated with a {kind} type. For type casting, use `qd.cast`. "
            f"Here that is qd.cast({value}, {dtype!r})."
        )
    if type(value) is int and dtype.convert(value) != value:
        raise QuadrantsTypeError(f"Literal {value} exceeded the range of specified dtype: {dtype}; choose a wider type")
    return dtype(value)


_ON_RUN_TIME_VALUES: dict[Callable[..., Any], Callable[..., Any]] = {
    int: lambda value: ops.cast(value, int),
    float: lambda value: ops.cast(value, float),
    bool: lambda value: ops.cast(value, bool),
    round: _round,
    divmod: lambda left, right: (left // right, left % right),
    all: _fold(ops.logical_and),
    any: _fold(ops.logical_or),
}

SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    range: _range,
    print: _print,
    len: _len,
    reversed: _reversed,
    enumerate: _enumerate,
    zip: _zip,
    sorted: _sorted,
    min: _extreme(min, ops.min),
    max: _extreme(max, ops.max),
    **{builtin: _unless_static(builtin, substitute, Matrix) for builtin, substitute in _ON_RUN_TIME_VALUES.items()},
    **{function: _unless_static(function, substitute) for function, substitute in numerics.ON_RUN_TIME_VALUES.items()},
    **{dtype: functools.partial(_typed, dtype) for dtype in BY_NAME.values()},
}
