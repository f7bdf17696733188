"""What a `Tape` keeps of a call of a Python function, so that its gradient gets the arguments as they were."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from quadrants._values.matrix import Matrix
from quadrants._values.struct import Struct
from quadrants.ad._reach import reach_of
from quadrants.ad._slots import rewound


class Call:
    """Arguments, and the state of the objects that a function may read through them.

    Objects select a kernel's version by their identity, so they are rewound rather than copied.
    """

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self._args, self._kwargs = function, args, kwargs
        self._slots = reach_of(function).slots(function, [*args, *kwargs.values()])

    def repeat(self, function: Callable[..., Any] | None = None) -> Any:
        """Make the call again as it was, or give its arguments to another function."""
        with rewound(self._slots):
            return (function or self.function)(*self._args, **self._kwargs)


def _by_value(argument: Any) -> Any:
    return copy.deepcopy(argument) if isinstance(argument, (Matrix, Struct)) else argument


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
        """No more calls will be recorded, and no gradient has run yet."""
        self._slots = [slot for slot in self._slots if not slot.holds(slot.saved)]
        self._final = [slot.read() for slot in self._slots]

    def differentiate(self) -> None:
        """Run the gradient."""
        if self.function.grad is None:
            raise RuntimeError(f"{self.function.__name__} is marked grad_replaced, and has no qd.ad.grad_for")
        self._slots = [slot for slot, final in zip(self._slots, self._final, strict=True) if slot.holds(final)]
        self.repeat(self.function.grad)
