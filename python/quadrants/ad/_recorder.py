"""What `Tape` and `FwdMode` share: the launches of the thread that has entered one go through it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from quadrants._containers import Tensor, ndarray
from quadrants._containers.watching import Element
from quadrants._define import kernel
from quadrants._define.decorators import Kernel
from quadrants._native import core
from quadrants._session.runtime import get_runtime
from quadrants._values.loops import grouped
from quadrants._values.matrix_type import with_shape
from quadrants.ad._host import HostFlow, warn

_Recorder = TypeVar("_Recorder", bound="Recorder")
# A function and its arguments.
Invocation = tuple[Any, tuple[Any, ...], dict[str, Any]]


@kernel
def _fill(target: Tensor, element: Tensor) -> None:
    for index in grouped(target):
        target[index] = element[None]


class Recorder:
    """A context manager that can be entered once. Arrays take part if they have the shadow of this name."""

    warn = staticmethod(warn)

    def __init__(self, shadow: str, advice: str) -> None:
        self.shadow, self.host = shadow, HostFlow(shadow, advice)
        self._is_entered = False
        self._outer: Any = None

    def _may_be_inside(self, outer: Recorder) -> bool:
        return False

    def _begin(self) -> None:
        raise NotImplementedError

    def _end(self, failed: bool) -> None:
        raise NotImplementedError

    def launch(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a kernel."""
        raise NotImplementedError

    def enclose(self, call: Invocation, is_constant: bool) -> Any:
        """Call a `grad_replaced` or `no_grad` function."""
        raise NotImplementedError

    def note_read(self, array: core.Array) -> None:
        """Python is about to read some of an array."""
        self.host.note_read(array)

    def note_write(self, array: core.Array, values: Any, element: Element | None) -> None:
        """Python is about to write all of an array, or one element."""
        raise NotImplementedError

    def __enter__(self: _Recorder) -> _Recorder:
        runtime = get_runtime()
        if self._is_entered or not (runtime.recorder is None or self._may_be_inside(runtime.recorder)):
            raise RuntimeError(f"A {type(self).__name__} can be entered only once, and not inside a Tape or FwdMode")
        runtime.materialize()
        self._outer = runtime.recorder
        with runtime.unrecorded():
            self._begin()
        self._is_entered, runtime.recorder = True, self
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        get_runtime().recorder = self._outer
        with get_runtime().unrecorded():
            self._end(failed=kind is not None)

    def suspended(self) -> AbstractContextManager[None]:
        """Launch kernels as usual for a while."""
        return get_runtime().unrecorded()

    def fill(self, target: Any, value: Any) -> None:
        """`target.fill(value)`, as a launch."""
        with self.suspended():
            element = ndarray(with_shape(target.dtype, target.element_shape), ())
            element.fill(value)
        self.host.note_write(target._array, np.asarray(value))
        _fill(target, element)
