"""Kernels with `checkpoints=True`, whose launches can yield to Python and be resumed."""

from __future__ import annotations

import ast
import dataclasses
from inspect import Parameter, Signature
from typing import Any, NoReturn

import numpy as np

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsAutodiffError, QuadrantsRuntimeError
from quadrants._base.lazy import cached_property
from quadrants._define.checkpoints import GATE, GOES_ON, START, Rewriter, gate
from quadrants._define.decorators import BoundKernel, Kernel
from quadrants._define.inspection import Inspection


@dataclasses.dataclass(frozen=True)
class GraphStatus:
    """How a launch ended: whether a checkpoint `yielded`, and if so the label of that `checkpoint`."""

    yielded: bool
    checkpoint: int | None


def _no_gradient(*args: Any, **kwargs: Any) -> NoReturn:
    raise QuadrantsAutodiffError("A kernel with checkpoints=True has no gradient kernel")


def _hidden_arguments(start: int) -> dict[str, Any]:
    return {START: start, GOES_ON: np.zeros((), np.int32)}


class ResumableKernel(Kernel):
    """A kernel whose calls give a `GraphStatus`."""

    declares_result = False

    def _read_signature(self) -> None:
        super()._read_signature()
        unannotated = upcalls.checked_annotation(None, START, self.name, self.decorator, False)
        self.parameter_names += (START, GOES_ON)
        self.annotations += [unannotated] * 2
        self.annotation_names[GATE] = gate

    def _add_gradient(self) -> None:
        self.grad = _no_gradient  # type: ignore[assignment]

    def signature(self) -> Signature:
        hidden = [Parameter(name, Parameter.KEYWORD_ONLY) for name in (START, GOES_ON)]
        return Signature([*super().signature().parameters.values(), *hidden])

    def syntax(self, is_compiled: bool = True) -> tuple[ast.FunctionDef, str]:
        original, class_name = super().syntax()
        return Rewriter(original, self.file, self.look_up, is_compiled).definition, class_name

    @cached_property
    def _labels(self) -> list[int]:
        return Rewriter(super().syntax()[0], self.file, self.look_up, is_compiled=True).labels

    def _run(self, start: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> GraphStatus:
        labels = self._labels
        state = self._launch(*args, **kwargs, **_hidden_arguments(start))
        if state > 0:
            raise QuadrantsRuntimeError(f"The checkpoint {labels[state - 1]!r} is in a branch that is not compiled")
        return GraphStatus(state < 0, labels[-state - 1] if state else None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> GraphStatus:
        return self._run(0, args, kwargs)

    def resume(self, /, *args: Any, from_checkpoint: int, **kwargs: Any) -> GraphStatus:
        """Launch the kernel again, and skip all that comes before the checkpoint with this label."""
        if not isinstance(from_checkpoint, int):
            raise QuadrantsRuntimeError(f"from_checkpoint must be an int or IntEnum value, got {from_checkpoint!r}")
        if from_checkpoint not in self._labels:
            raise QuadrantsRuntimeError(
                f"from_checkpoint={from_checkpoint!r} does not match any qd.checkpoint(cp_id=...) in kernel "
                f"{self.name}, whose labels are {self._labels}"
            )
        return self._run(self._labels.index(from_checkpoint) + 1, args, kwargs)

    def inspect(self, /, *args: Any, **kwargs: Any) -> Inspection:
        """What this kernel compiles to for these arguments. It is not run."""
        return super().inspect(*args, **kwargs, **_hidden_arguments(0))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _BoundResumableKernel(self, instance)


class _BoundResumableKernel(BoundKernel):
    __slots__ = ()
    __func__: ResumableKernel

    def resume(self, /, *args: Any, **kwargs: Any) -> Any:
        """Launch the kernel again, from the checkpoint with the label `from_checkpoint`."""
        return self.__func__.resume(self.__self__, *args, **kwargs)


upcalls.resumable_kernel.register(lambda function: ResumableKernel(function, graph=True))
