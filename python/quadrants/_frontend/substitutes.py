"""What a kernel calls in place of Python's builtins and of the scalar types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from quadrants._base.effects import note_effect
from quadrants._base.errors import QuadrantsCompilationError, QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._frontend.objects import ARRAYS
from quadrants._frontend.text import kernel_print
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME, DataType
from quadrants._values import ops
from quadrants._values.matrix import Matrix
from quadrants._values.operands import entries_of, is_runtime, plain, shape_of


class Range:
    """A `range` whose arguments may be run-time values."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    @property
    def bounds(self) -> list[tuple[Any, Any]]:
        """The first index and the end, for a run-time loop. Reals are truncated."""
        if len(self.arguments) not in (1, 2):
            raise QuadrantsSyntaxError(f"Range should have 1 or 2 arguments, found {len(self.arguments)}")
        first, end = [_as_integer(bound) for bound in (0, *self.arguments)[-2:]]
        return [(first, end)]

    def __iter__(self) -> Iterator[int]:
        if is_runtime(self.arguments):
            raise QuadrantsCompilationError("The bounds of an unrolled range must be compile-time constants")
        return iter(range(*self.arguments))


def _as_integer(bound: Any) -> Any:
    is_real = bound.dtype.is_real if isinstance(bound, core.Expr) else isinstance(plain(bound), float)
    return ops.cast(bound, int) if is_real else bound


def _range(*arguments: Any) -> Any:
    return Range(*arguments) if core.compiling() or is_runtime(arguments) else range(*arguments)


def _print(*args: Any, **kwargs: Any) -> None:
    if not core.compiling():
        note_effect()
    (kernel_print if core.compiling() else print)(*args, **kwargs)


def _unless_static(builtin: Callable[..., Any], substitute: Callable[..., Any]) -> Callable[..., Any]:
    """Use the builtin itself on arguments that hold no run-time value and no matrix."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if args and core.compiling():
            refuse_whole_array(args[0])
        needs_substitute = is_runtime(args) or any(isinstance(argument, Matrix) for argument in args)
        return (substitute if needs_substitute else builtin)(*args, **kwargs)

    return call


def refuse_whole_array(value: Any) -> None:
    """To Python any field is true, and equal to no number, whatever it holds."""
    if isinstance(value, ARRAYS):
        raise QuadrantsTypeError("A whole field or ndarray is no number; index it first, with [None] if it has no axes")


def _extreme(of_many: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: of_many(*(entries_of(args[0]) if len(args) == 1 else args))


def _fold(combine: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    return lambda values: functools.reduce(combine, [entry != 0 for entry in entries_of(values)])


def _typed(dtype: DataType, /, *args: Any, **kwargs: Any) -> Any:
    """`qd.f32(x)`: a literal of that type, or a cast of a scalar."""
    if len(args) != 1 or kwargs:
        raise QuadrantsSyntaxError("A primitive type can only decorate a single expression.")
    value = plain(args[0])
    if shape_of(value):
        raise QuadrantsSyntaxError("A primitive type cannot decorate an expression with a compound type.")
    if type(value) in (int, float) and isinstance(value, float) != dtype.is_real:
        literal, kind = ("Integer", "integer") if dtype.is_real else ("Floating-point", "floating-point")
        raise QuadrantsTypeError(
            f"{literal} literals must be annotated with a {kind} type. For type casting, use `qd.cast`."
        )
    if type(value) is int and dtype.convert(value) != value:
        raise QuadrantsTypeError(f"Literal {value} exceeded the range of specified dtype: {dtype}")
    return dtype(value)


_ON_RUN_TIME_VALUES: dict[Callable[..., Any], Callable[..., Any]] = {
    int: lambda value: ops.cast(value, int),
    float: lambda value: ops.cast(value, float),
    bool: lambda value: ops.cast(value, bool),
    round: lambda value: ops.round(value, int),
    min: _extreme(ops.min),
    max: _extreme(ops.max),
    all: _fold(ops.logical_and),
    any: _fold(ops.logical_or),
}

SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    range: _range,
    print: _print,
    **{builtin: _unless_static(builtin, substitute) for builtin, substitute in _ON_RUN_TIME_VALUES.items()},
    **{dtype: functools.partial(_typed, dtype) for dtype in BY_NAME.values()},
}
