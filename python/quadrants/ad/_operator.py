"""A kernel as a function of arrays that has derivatives of every order, for torch and JAX to wrap.

The arrays among the arguments are *leaves*: the real ones have derivatives, and the *fixed* ones, such as indices,
have none. All derivatives come from two families of `Stage`. Forward mode, applied n times, takes 2**n copies of the
real leaves and gives as many of the real outputs. The gradient of that takes those of the leaves and adjoints for those
of the outputs.
"""

from __future__ import annotations

import dataclasses
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from quadrants._base.errors import QuadrantsAutodiffError, QuadrantsRuntimeTypeError
from quadrants._containers.shadows import Operand
from quadrants._containers.watching import owner_of
from quadrants._frontend.annotations import describe, record_annotations
from quadrants._native import core
from quadrants._scalars.dtypes import scalar_type
from quadrants._session.runtime import get_runtime
from quadrants._values.annotations import NdarrayType
from quadrants._values.matrix import Matrix

Arrays = Sequence[Any]


class Parameter(NamedTuple):
    """How the argument for a parameter, or for a member of a dataclass, is taken apart.

    `kind` is "array", "numbers", "record" or "other".
    """

    label: str
    kind: str
    annotation: Any
    members: tuple[tuple[str, Parameter], ...] = ()

    @classmethod
    def of(cls, label: str, annotation: Any) -> Parameter:
        """That for an annotation."""
        kind = describe(annotation)[0]
        if kind == "record":
            members = record_annotations(annotation).items()
            return cls(label, kind, annotation, tuple((name, cls.of(f"{label}.{name}", own)) for name, own in members))
        return cls(label, {"container": "array", "array": kind, "numbers": kind}.get(kind, "other"), annotation)

    def numbers_type(self, shape: Sequence[int], is_real: bool) -> Any:
        """The NumPy type of the flat array that stands for a scalar, a vector or a matrix, which is given so."""
        _, annotation, dtype, declared = describe(self.annotation)
        dtype, fits = scalar_type(dtype), (*shape, 1, 1)[:2] == (*declared, 1, 1)[:2]
        if not fits or math.prod(shape) != math.prod(declared) or (is_real and not dtype.is_real):
            raise QuadrantsRuntimeTypeError(
                f"Argument {self.label} cannot be converted into required type {annotation}: "
                f"got {'reals' if is_real else 'integers'} of shape {tuple(shape)}"
            )
        return np.dtype(dtype.numpy)

    def walk(self) -> Iterator[Parameter]:
        """Its members that are no dataclasses, or else itself."""
        if self.kind != "record":
            yield self
        for _, member in self.members:
            yield from member.walk()


class Operator:
    """A kernel, and the parameters that it writes."""

    def __init__(self, kernel: Any, outputs: str | Sequence[str]) -> None:
        receiver = getattr(kernel, "__self__", None)
        self.receiver: tuple[Any, ...]
        self.kernel, self.receiver = (kernel, ()) if receiver is None else (kernel.__func__, (receiver,))
        if not hasattr(self.kernel, "recording"):
            self.kernel = inspect.unwrap(kernel, stop=lambda inner: hasattr(inner, "recording"))
        if not hasattr(self.kernel, "recording"):
            raise TypeError(f"Expected a kernel, got {type(kernel).__name__}")
        self.names = list(self.kernel.parameter_names[len(self.receiver) :])
        self.defaults = dict(self.kernel.defaults)
        self.written = [outputs] if isinstance(outputs, str) else list(outputs)
        self.is_single = isinstance(outputs, str)
        if not self.written or not set(self.written) <= set(self.names) or len(set(self.written)) < len(self.written):
            raise ValueError(f"outputs must name parameters of {kernel.name}, which has {self.names}; got {outputs!r}")
        self.parameters = list(map(Parameter.of, self.names, self.kernel.annotations[len(self.receiver) :]))
        # One for each value that `flatten` gives.
        self.slots = [slot for parameter in self.parameters for slot in parameter.walk()]
        # Numbers come as arrays here, so these versions are kept apart from the kernel's own.
        self.launchers: dict[tuple[Any, ...], core.Launcher] = {}

    def flatten(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """The value for each of the `slots`. It is plain enough for `torch.compile` to follow."""
        rest = self.names[len(args) :]
        if len(args) > len(self.names) or any(name not in rest for name in kwargs):
            raise TypeError(f"{self.kernel.name} takes the arguments {self.names}, each once")
        for name in rest:
            if name not in kwargs and name not in self.defaults:
                raise TypeError(f"{self.kernel.name} is missing the argument {name!r}")
        arguments = [*args, *(kwargs[name] if name in kwargs else self.defaults[name] for name in rest)]
        values: list[Any] = []
        for parameter, argument in zip(self.parameters, arguments, strict=True):
            _take_apart(parameter, argument, values)
        return values

    def name_of(self, array: Any) -> str | None:
        """What the program calls a native array, among the variables of the kernel and the attributes of its object."""
        owner = owner_of(array) if isinstance(array, core.Array) else array
        namespaces = [*self.kernel.namespaces(), *(getattr(receiver, "__dict__", {}) for receiver in self.receiver)]
        return next((name for names in namespaces for name, value in names.items() if value is owner), None)


def _take_apart(parameter: Parameter, value: Any, values: list[Any]) -> None:
    if parameter.kind != "record":
        values.append(value.to_list() if parameter.kind == "numbers" and isinstance(value, Matrix) else value)
    for name, member in parameter.members:
        if not hasattr(value, name):
            raise QuadrantsRuntimeTypeError(f"Argument {parameter.label} must be a {parameter.annotation.__name__}")
        _take_apart(member, getattr(value, name), values)


def _put_together(parameter: Parameter, values: Iterator[Any]) -> Any:
    if parameter.kind != "record":
        return next(values)
    record: Any = object.__new__(parameter.annotation)
    for name, member in parameter.members:
        object.__setattr__(record, name, _put_together(member, values))
    return record


def holds(value: Any, is_array: Callable[[Any], bool]) -> bool:
    """Whether a value is an array, or has one among its items."""
    parts = list(value.values()) if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
    return is_array(value) or any(holds(part, is_array) for part in parts)


@dataclasses.dataclass(frozen=True)
class Stage:
    """Forward mode, `order` times, or the gradient of that.

    A gradient may be `wanted` for only some of the real leaves. It is zero for the others.
    """

    order: int = 0
    is_gradient: bool = False
    wanted: tuple[bool, ...] | None = None


class Part(NamedTuple):
    """An array that a stage works on: a copy of a leaf, or the adjoints of one."""

    slot: int
    # 0 for the leaf itself, and otherwise the number of its shadow.
    number: int
    # Its position among the operands, or None if it starts as zeros.
    operand: int | None
    is_written: bool


class Layout:
    """The leaves of one call, and its other values.

    `kinds` has "real", "fixed" or "other" for each slot of the operator, and `others` the values of the last kind. The
    operands of a stage are the fixed leaves, each copy of the real ones, and the adjoints of each copy of the real
    outputs.
    """

    def __init__(self, operator: Operator, kinds: Sequence[str], others: Sequence[Any]) -> None:
        self.operator, self.kinds, self.others = operator, tuple(kinds), tuple(others)
        self.fixed, self.real = ([at for at, own in enumerate(kinds) if own == kind] for kind in ("fixed", "real"))
        labels = [
            slot.label if slot.kind == "array" and kind != "other" else ""
            for slot, kind in zip(operator.slots, kinds, strict=True)
        ]
        if not set(operator.written) <= set(labels):
            raise TypeError(f"The arguments for {operator.written} must be arrays of the library that calls the kernel")
        self.outputs = [labels.index(name) for name in operator.written]
        self.real_outputs = [slot for slot in self.outputs if slot in self.real]
        self.fixed_outputs = [slot for slot in self.outputs if slot in self.fixed]

    def in_order(self, results: Arrays) -> Any:
        """The results of the first stage, as the program gets them."""
        by_slot = dict(zip(self.real_outputs + self.fixed_outputs, results, strict=False))
        return by_slot[self.outputs[0]] if self.operator.is_single else tuple(by_slot[slot] for slot in self.outputs)

    def result_sources(self, stage: Stage) -> list[int]:
        """For each result of a stage, an operand that has its shape and type."""
        copies, start = range(1 << stage.order), len(self.fixed)
        if stage.is_gradient:
            return list(range(start, start + len(copies) * len(self.real)))
        real = [start + copy * len(self.real) + self.real.index(slot) for copy in copies for slot in self.real_outputs]
        return real + [self.fixed.index(slot) for slot in self.fixed_outputs]

    def real_results(self, stage: Stage) -> int:
        """How many of the results have derivatives. They come first."""
        return len(self.real if stage.is_gradient else self.real_outputs) << stage.order

    def parts(self, stage: Stage) -> tuple[list[Part], list[int]]:
        """The arrays of a stage, and the positions among them of its results."""
        copies, positions = 1 << stage.order, iter(range(1 << 30))
        parts = [Part(slot, 0, next(positions), slot in self.outputs) for slot in self.fixed]
        parts += [
            Part(slot, copy, next(positions), slot in self.outputs) for copy in range(copies) for slot in self.real
        ]
        if not stage.is_gradient:
            return parts, self.result_sources(stage)
        first = len(parts)
        for copy in range(copies, 2 * copies):
            seeds = {slot: next(positions) for slot in self.real_outputs}
            parts += [Part(slot, copy, seeds.get(slot), True) for slot in self.real]
        return parts, list(range(first, len(parts)))

    def record(
        self, stage: Stage, arrays: Arrays, has_own_gradients: bool, is_deterministic: bool = False
    ) -> tuple[core.Launch, list[Operand]]:
        """The launch of a stage on an array for each of its `parts`, and the operands that it has for those.

        With `has_own_gradients`, a first gradient also goes to the fields and ndarrays that the kernel uses.
        """
        count = 1 << (stage.order + stage.is_gradient)
        names = (
            ("grad",) if has_own_gradients and count == 2 and stage.is_gradient else tuple(map(str, range(1, count)))
        )
        parts, operands = self.parts(stage)[0], list(map(Operand, arrays))
        leaves = {part.slot: operand for part, operand in zip(parts, operands, strict=True) if part.number == 0}
        for part, operand in zip(parts, operands, strict=True):
            if part.number and (part.slot in self.outputs or self._is_wanted(stage, part.slot)):
                leaves[part.slot].shadows[names[part.number - 1]] = operand
        others = iter(self.others)
        values = iter([leaves[at] if at in leaves else next(others) for at in range(len(self.kinds))])
        operator, options = self.operator, (names, stage.order, stage.is_gradient, True, is_deterministic)
        arguments = (*operator.receiver, *(_put_together(parameter, values) for parameter in operator.parameters))
        get_runtime().materialize()
        if (key := (self.kinds, options)) not in operator.launchers:
            operator.launchers[key] = operator.kernel.launcher().recording(*options)
        launch = operator.launchers[key].record(operator.kernel, arguments, {})
        for array, label, *_, (*_, drops_derivative) in launch.survey()[0] if count > 1 else ():
            if drops_derivative and not isinstance(array, Operand):
                raise QuadrantsAutodiffError(
                    f"The kernel {operator.kernel.name} passes values through {operator.name_of(array) or label}, "
                    "where their derivative would end. Make that an argument, and name it among the outputs"
                )
        return launch, operands

    def _is_wanted(self, stage: Stage, slot: int) -> bool:
        annotation = self.operator.slots[slot].annotation
        is_declared = isinstance(annotation, NdarrayType) and bool(annotation.needs_grad)
        return stage.wanted is None or is_declared or stage.wanted[self.real.index(slot)]


# Runs a stage on its real operands. The fixed ones are the same for all stages of a call.
Run = Callable[[Stage, Arrays], Arrays]


def tangents(layout: Layout, stage: Stage, run: Run, reals: Arrays, changes: Arrays) -> Arrays:
    """The changes of the real results of a stage, for those of its real operands."""
    count, higher = len(layout.real) << stage.order, Stage(stage.order + 1, stage.is_gradient)
    results = layout.real_results(stage)
    if not stage.is_gradient:
        return run(higher, [*reals, *changes])[results : 2 * results]
    return run(higher, [*reals[:count], *changes[:count], *changes[count:], *reals[count:]])[:results]


def cotangents(
    layout: Layout, stage: Stage, run: Run, reals: Arrays, seeds: Arrays, zeros_like: Any, wanted: Sequence[bool]
) -> Arrays:
    """The gradients of the real operands of a stage, for those of its real results."""
    if not stage.is_gradient:
        return run(Stage(stage.order, True, None if stage.order or all(wanted) else tuple(wanted)), [*reals, *seeds])
    count = len(layout.real) << stage.order
    leaves, adjoints = reals[:count], reals[count:]
    # A Hessian is symmetric, and the gradient is linear in the adjoints.
    of_leaves = tangents(layout, stage, run, reals, [*seeds, *map(zeros_like, adjoints)])
    return [*of_leaves, *tangents(layout, Stage(stage.order), run, leaves, seeds)]


def execute(launch: core.Launch, stage: Stage) -> None:
    """Run a stage. A derivative runs the kernel again, so what that writes besides the outputs is put back."""
    from quadrants.ad._memory import Pool
    from quadrants.ad._state import State
    from quadrants.ad._steps import LaunchStep, units
    from quadrants.ad._storage import Buffer

    if stage == Stage():
        launch.run(None, 0, False)
        return
    with get_runtime().unrecorded():
        step, pool = LaunchStep(launch, State()), Pool()
        own = [region for region in units(step.writes) if not isinstance(region[0], Buffer)]
        step.saved = [storage.save(box, pool) for storage, box in own]
        try:
            step.run(pool if stage.is_gradient else None, is_repeat=True)
            step.differentiate()
        finally:
            for snapshot in step.saved:
                snapshot.restore_at_end()
            step.close()
            pool.keep_only_own()
