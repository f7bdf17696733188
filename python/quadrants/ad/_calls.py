"""What a `Tape` keeps of a call, so that its gradient gets the arguments as they were."""

from __future__ import annotations

import copy
import dataclasses
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._containers.shadows import is_torch
from quadrants._define.decorators import Kernel
from quadrants._frontend.annotations import describe, record_annotations
from quadrants._values.matrix import Matrix
from quadrants._values.struct import Struct
from quadrants.ad._reach import reach_of
from quadrants.ad._slots import rewound

_VALUE_KINDS = ("numbers", "struct", "tuple")
# The parameters of each kernel, and the members of each dataclass, that are values or may hold some.
_copied: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


def _annotations(owner: Any) -> dict[str, Any]:
    if isinstance(owner, Kernel):
        return dict(zip(owner.parameter_names, owner.annotations, strict=True))
    return record_annotations(owner)


def _copied_parts(owner: Any) -> dict[str, Any]:
    """For each such name None, or the dataclass that it is declared as."""
    if (parts := _copied.get(owner)) is None:
        parts = {}
        for name, annotation in _annotations(owner).items():
            kind = describe(annotation)[0]
            if kind in _VALUE_KINDS or kind == "record":
                parts[name] = annotation if kind == "record" else None
        _copied[owner] = parts
    return parts


def _copy_of_value(value: Any) -> Any:
    """A scalar, a vector, a matrix or a struct in any form, even that of an element of a field."""
    if isinstance(value, (Matrix, Struct, np.ndarray)):
        return copy.deepcopy(value)
    if isinstance(value, dict):
        return {name: _copy_of_value(part) for name, part in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_copy_of_value, value))
    return value.detach().clone() if is_torch(value) else value


def _copy_of_argument(value: Any, record: type | None) -> Any:
    """A dataclass is not told apart by its identity, so a copy of it can hold the copies of its values."""
    if record is None:
        return _copy_of_value(value)
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value  # the launch refuses it
    result = value
    for name, inner in _copied_parts(type(value)).items():
        member = getattr(value, name, None)
        if (copied := _copy_of_argument(member, inner)) is not member:
            result = copy.copy(value) if result is value else result
            object.__setattr__(result, name, copied)
    return result


class Call:
    """Arguments, and the state of the objects that a function may read through them.

    Values are copied. Other objects select a kernel's version by their identity, so they are rewound instead.
    """

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self._args, self._kwargs = function, args, kwargs
        self._slots = reach_of(function).slots(function, [*args, *kwargs.values()])

    def repeat(self, function: Callable[..., Any] | None = None) -> Any:
        """Make the call again as it was, or give its arguments to another function."""
        with rewound(self._slots):
            return (function or self.function)(*self._args, **self._kwargs)

    def accept_lazy_values(self) -> None:
        """A property may have made an array as the kernel first read it, and the gradient must find the same one."""
        for slot in self._slots:
            slot.accept_lazy_value()

    def end_recording(self) -> None:
        """No more calls will be recorded, and no gradient has run yet."""

    def differentiate(self) -> None:
        """Run the gradient."""
        self.repeat(self.function.grad)


def launch_of(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    """A launch that is about to be made."""
    copied, names = _copied_parts(kernel), kernel.parameter_names

    def kept(name: str | None, value: Any) -> Any:
        if name in copied:
            return _copy_of_argument(value, copied[name])
        return value if name in kernel.function.__annotations__ else _by_value(value)

    defaults = {name: value for name, value in kernel.defaults.items() if name not in names[: len(args)]}
    positional = (*map(kept, names, args), *args[len(names) :])
    return Call(kernel, positional, {name: kept(name, value) for name, value in {**defaults, **kwargs}.items()})


def _by_value(argument: Any) -> Any:
    return _copy_of_value(argument) if isinstance(argument, (Matrix, Struct)) else argument


def copied_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Those of a function without annotations, of which only vectors, matrices and structs are sure to be values."""
    return tuple(map(_by_value, args)), {name: _by_value(value) for name, value in kwargs.items()}


class ReplacedCall(Call):
    """A call of a `grad_replaced` function that has just returned.

    Its gradient is plain Python, which may itself step a counter back or undo a swap. So it is handed an old value only
    where the program has changed one since, and no gradient function assigns to it or has changed it.
    """

    def __init__(self, primal: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self._args, self._kwargs = primal, args, kwargs
        reach = reach_of(primal.grad or primal)
        slots = reach.slots(primal.grad or primal, [*args, *kwargs.values()])
        self._slots = [slot for slot in slots if slot.name not in reach.assigned]
        self._final: list[Any] = []

    def end_recording(self) -> None:
        self._slots = [slot for slot in self._slots if not slot.holds(slot.saved)]
        self._final = [slot.read() for slot in self._slots]

    def differentiate(self) -> None:
        if self.function.grad is None:
            raise RuntimeError(f"{self.function.__name__} is marked grad_replaced, and has no qd.ad.grad_for")
        self._slots = [slot for slot, final in zip(self._slots, self._final, strict=True) if slot.holds(final)]
        super().differentiate()
