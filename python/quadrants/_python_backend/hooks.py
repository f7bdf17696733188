"""What rewritten kernels call. `rewrite` shows the form of each statement that uses these."""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsNameError, QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._define.decorators import Func
from quadrants._frontend.advice import check_iterable
from quadrants._frontend.bridge import item_hook, takes_a_place
from quadrants._frontend.plain import can_be_compiled
from quadrants._frontend.ranges import Progression, loop_space, needs_a_loop
from quadrants._frontend.substitutes import SUBSTITUTES, contains
from quadrants._python_backend import calls, declared, intrinsics, values
from quadrants._python_backend.arrays import ArrayAccess, StructAccess, indexable
from quadrants._python_backend.state import HOOKS, failure, state
from quadrants._python_backend.values import Expr, Record, Value, operand, snapshot, store, variables
from quadrants._scalars.dtypes import DataType, i32, i64
from quadrants._session.runtime import current_cfg
from quadrants._values.loops import Grouped, NdRange
from quadrants._values.matrix import Matrix
from quadrants._values.operands import is_runtime
from quadrants._values.struct import Struct

# Names and calls


class _Unassigned:
    def __repr__(self) -> str:
        return "<unassigned>"


# What a name holds after a static `if` whose other branch would have declared it.
UNASSIGNED = _Unassigned()

# A scalar type needs no substitute: calling it converts, and here any literal is accepted.
_SUBSTITUTES = {id(builtin): other for builtin, other in SUBSTITUTES.items() if not isinstance(builtin, DataType)}


def outer(name: str) -> Any:
    """A name that the function assigns somewhere, read where no such variable is in scope."""
    for namespace in (sys._getframe(1).f_globals, vars(builtins)):
        if name in namespace:
            return namespace[name]
    raise QuadrantsNameError(f'Name "{name}" is not defined')


def callee(function: Any) -> Any:
    """What to call in place of `function`."""
    receiver = ()
    target = function
    if isinstance(function, MethodType):
        target, receiver = function.__func__, (function.__self__,)  # type: ignore[assignment]
    if isinstance(target, Func) and (state.in_kernel or target.decorator != "pyfunc"):
        return functools.partial(calls.call, target, bool(receiver), *receiver)
    if state.in_kernel and can_be_compiled(function) and HOOKS not in target.__code__.co_freevars:
        return functools.partial(upcalls.rewrite_for_python(target), *receiver)
    return _SUBSTITUTES.get(id(function), function) if state.in_kernel else function


def noted(value: Any) -> Any:
    """An argument that a later one may change."""
    return declared.Noted(value, snapshot(value)) if isinstance(value, (Value, Record, list, tuple)) else value


def in_turn(function: Any) -> Any:
    """What to call in place of a `callee` whose arguments are `noted`. A func knows which of them are references."""
    if isinstance(function, functools.partial) and function.func is calls.call:
        return function

    def chosen(position: int, argument: Any) -> Any:
        if not isinstance(argument, declared.Noted):
            return argument
        as_place = takes_a_place(function, position)
        if as_place is None:
            place, earlier = argument.place, argument.earlier
            is_scalar = isinstance(place, Value) and not place.get_shape()
            as_place = not is_scalar or place.data.tobytes() == earlier.data.tobytes()
        return argument.place if as_place else argument.earlier

    return lambda *args, **kwargs: function(
        *(chosen(*each) for each in enumerate(args)), **{name: chosen(-1, value) for name, value in kwargs.items()}
    )


def enter_static() -> bool:
    """Begin the arguments of `qd.static`. The result goes to `leave_static`."""
    was_in_kernel, state.in_kernel = state.in_kernel, False
    return was_in_kernel


def leave_static(was_in_kernel: bool, value: Any) -> Any:
    """End the arguments of `qd.static`."""
    state.in_kernel = was_in_kernel
    return value


# Assignment


def assign(value: Any, variable: Any) -> Any:
    """`name = value`, for a name that is in scope. Returns what the name is to stand for."""
    if variable is UNASSIGNED:
        return variables(value)
    if isinstance(variable, (ArrayAccess, FunctionType)) and isinstance(value, (ArrayAccess, FunctionType)):
        return value
    store(variable, value)
    return variable


def now(value: Any) -> Any:
    """The right side of an assignment in an undecorated function, where a name never stands for a scalar's place."""
    if type(value) is tuple:
        return tuple(map(now, value))
    return snapshot(value) if isinstance(value, Value) and not value.get_shape() else value


class _Members:
    """Lets Python's own assignment reach the members of a run-time value."""

    def __init__(self, whole: Expr) -> None:
        vars(self)["whole"] = whole

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        return own if name == "__dict__" else getattr(own["whole"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        store(getattr(self, name), value)


def settable(whole: Any) -> Any:
    """`whole` in `whole.name = value`, in an undecorated function."""
    return _Members(whole) if isinstance(whole, Expr) else whole


def assign_item(value: Any, whole: Any, key: Any) -> None:
    """`whole[key] = value`"""
    whole = indexable(whole)
    if hook := item_hook(whole, "__setitem__"):
        calls.call(hook, True, whole, key, value)
    else:
        store(whole[key], value)


def annotated(annotation: Any, *value: Any) -> Any:
    """The right side of `name: annotation = value`, which is zero if it is left out."""
    return declared.conform(value[0], annotation, "the value") if value else declared.zeros(annotation)


def unpack(value: Any, count: int, starred: int | None) -> None:
    """Set aside the parts of a value, for `take` to hand to the parts of a target."""
    parts = list(value)
    if starred is not None and len(parts) >= count - 1:
        end = starred + len(parts) - count + 1
        parts[starred:end] = [parts[starred:end]]
    if len(parts) != count:
        raise QuadrantsSyntaxError(f"Cannot unpack {len(parts)} values into {count} targets")
    state.stack += reversed(parts)


def repeat(value: Any, count: int) -> None:
    """Set aside a value for several targets."""
    state.stack += [value] * count


def take() -> Any:
    """The next value that was set aside."""
    return state.stack.pop()


def augment(target: Any, name: str, value: Any) -> None:
    """`target op= value`. An operator that has an atomic form first converts the value to the target's type."""
    scales_integer = name == "mul" and operand(value).dtype.is_real and not operand(target).dtype.is_real
    if name in ("add", "sub", "mul", "bit_and", "bit_or", "bit_xor") and not scales_integer:
        intrinsics.update(name, target, value)
    else:
        store(target, values.binary(name, target, value))


def augment_item(whole: Any, key: Any, name: str, value: Any) -> None:
    """`whole[key] op= value`"""
    whole = indexable(whole)
    if name in ("add", "sub") and (hook := item_hook(whole, "__additem__")):
        calls.call(hook, True, whole, key, value if name == "add" else values.unary("neg", value))
    elif item_hook(whole, "__setitem__"):
        assign_item(values.binary(name, whole[key], value), whole, key)
    else:
        augment(whole[key], name, value)


# Loops and checks


def loop(source: Any, count: int) -> Iterator[Any]:
    """The items of a loop with `count` variables: those of a vector or a sequence, or indices, each a new variable."""
    is_grouped = isinstance(source, Grouped)
    source = indexable(source.source if is_grouped else source)
    if not is_grouped and not isinstance(source, (ArrayAccess, StructAccess, Progression, NdRange)):
        check_iterable(source)
        return map(snapshot, source)
    bounds, axes, item_at = _space(source)
    if item_at is not None:
        return map(item_at, loop(NdRange(bounds, None), 1))
    if not is_grouped and count != len(bounds):
        raise QuadrantsSyntaxError(
            f"A loop over {len(bounds)} axes cannot have {count} loop variables. qd.grouped gives one vector."
        )
    if state.dry:
        return iter(())
    is_wide = any(_is_wide(bound) for pair in bounds for bound in pair)
    dtype = (i64 if is_wide else i32).numpy
    bounds = [(int(first), int(end)) for first, end in bounds]
    # One axis is counted through lazily, as a loop that ends in a `break` may have a huge range.
    points = _noting_tid(zip(range(*bounds[0])) if len(bounds) == 1 else NdRange(bounds, tuple(axes)).points())
    if is_grouped:
        return (Value(np.array(point, dtype)) for point in points)
    if count == 1:
        return (Value(np.array(index, dtype)) for (index,) in points)
    return ([Value(np.array(index, dtype)) for index in point] for point in points)


def _noting_tid(points: Iterator[tuple[int, ...]]) -> Iterator[tuple[int, ...]]:
    outer_tid = state.tid
    try:
        for point in points:
            state.tid = point[0] if outer_tid is None and point else outer_tid
            yield point
    finally:
        state.tid = outer_tid


def _space(source: Any) -> tuple[list[tuple[Any, Any]], Any, Any]:
    if isinstance(source, (ArrayAccess, StructAccess)):
        return loop_space(NdRange(source.bounds(), None))
    if isinstance(source, (Progression, NdRange)):
        return loop_space(source)
    raise QuadrantsTypeError(f"qd.grouped takes an ndrange, a field or an ndarray, not a '{type(source).__name__}'")


def _is_wide(bound: Any) -> bool:
    if isinstance(bound, Value):
        return not np.can_cast(bound.data.dtype, np.int32)
    return bool(i32.convert(bound) != bound)


def items(source: Iterable[Any], count: int) -> Iterable[Any]:
    """The items of a comprehension, or of a loop in an undecorated function."""
    return loop(source, count) if needs_a_loop(source) else unrolled(source, count == 1)


def unrolled(source: Iterable[Any], is_one_name: bool) -> Iterable[Any]:
    """The items of a static loop. One name takes the points of a 1-D ndrange as numbers."""
    if is_one_name and isinstance(source, NdRange) and len(source.bounds) == 1:
        return [index for (index,) in source]
    return source


def repeats(condition: Any) -> bool:
    """Whether a `while` loop goes on."""
    return not state.dry and bool(condition)


def fails(condition: Any, is_library: bool) -> bool:
    """Whether an assertion fails. The package's own are checked only in debug mode."""
    return not state.dry and (current_cfg().debug or not is_library) and not condition


def failed_assertion(message: Any) -> Exception:
    """The exception for an assertion that failed."""
    return failure("Assertion failed", str(message))


# Conditional expressions


class _Choice:
    def __init__(self, condition: Any) -> None:
        self.condition = snapshot(condition)
        self.is_static = not isinstance(condition, (Value, Matrix))
        # None for a vector or matrix, which chooses entry by entry.
        self.truth = bool(condition) if self.is_static or not condition.get_shape() else None
        self.was_dry = state.dry


def open_choice(condition: Any) -> None:
    """Begin a choice between two arms."""
    state.stack.append(_Choice(condition))


def enters(arm: bool) -> bool:
    """Whether to evaluate an arm of the latest choice. One that a run-time condition rejects gets a dry run."""
    choice = state.stack[-1]
    is_rejected = choice.truth is not None and choice.truth != arm
    state.dry = choice.was_dry or is_rejected
    return not (is_rejected and choice.is_static)


def _close_choice() -> _Choice:
    choice: _Choice = state.stack.pop()
    state.dry = choice.was_dry
    return choice


def choose(_: None, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`"""
    return _merged(_close_choice(), then, otherwise)


def short_circuit(_: None, rest: Any, is_and: bool) -> Any:
    """`condition and rest`, or the same with `or`."""
    choice = _close_choice()
    if choice.truth is None:
        return values.binary("logical_and" if is_and else "logical_or", choice.condition, rest)
    return _merged(choice, rest, choice.condition) if is_and else _merged(choice, choice.condition, rest)


def _merged(choice: _Choice, then: Any, otherwise: Any) -> Any:
    if choice.is_static:
        return then if choice.truth else otherwise
    if isinstance(then, (Record, Struct)):
        parts = values.paired(then._members, otherwise) or []
        return Record(dict(zip(then._members, (_merged(choice, *pair) for pair in parts), strict=True)), then._methods)
    if isinstance(then, (tuple, list)):
        return type(then)(_merged(choice, *pair) for pair in values.paired(then, otherwise) or [])
    if then is otherwise and not values.is_numeric(then):
        return then
    return values.select(choice.condition, then, otherwise)


def is_in(item: Any, items: Any) -> Any:
    """`item in items`"""
    return contains(items, item) if is_runtime([item, items]) or isinstance(items, Progression) else item in items


def logical_not(value: Any) -> Any:
    """`not value`"""
    return values.unary("logical_not", value) if isinstance(value, (Value, Matrix)) else not value


# The hooks that other modules define.
declare: Callable[[Any], Any] = variables
read: Callable[[Any], Any] = snapshot
subscriptable: Callable[[Any], Any] = indexable
