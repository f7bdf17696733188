"""What `Tape` and `FwdMode` share: the launches of the thread that has entered one go through it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, TypeVar

from quadrants._containers import Tensor, ndarray
from quadrants._define import kernel
from quadrants._define.decorators import Kernel
from quadrants._session.runtime import get_runtime
from quadrants._values.loops import grouped
from quadrants._values.matrix_type import with_shape

_Recorder = TypeVar("_Recorder", bound="Recorder")
# A function and its arguments.
Invocation = tuple[Any, tuple[Any, ...], dict[str, Any]]


@kernel
def _fill(target: Tensor, element: Tensor) -> None:
    for index in grouped(target):
        target[index] = element[None]


class Recorder:
    """A context manager that can be entered once."""

    def __init__(self) -> None:
        self._is_entered = False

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

    def __enter__(self: _Recorder) -> _Recorder:
        runtime = get_runtime()
        if self._is_entered or runtime.recorder is not None:
            raise RuntimeError(f"A {type(self).__name__} can be entered only once, and not inside a Tape or FwdMode")
        runtime.materialize()
        self._begin()
        self._is_entered, runtime.recorder = True, self
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        get_runtime().recorder = None
        self._end(failed=kind is not None)

    @staticmethod
    @contextlib.contextmanager
    def suspended() -> Iterator[None]:
        """Have this thread launch kernels as usual for a while."""
        runtime = get_runtime()
        outer, runtime.recorder = runtime.recorder, None
        try:
            yield
        finally:
            runtime.recorder = outer

    def fill(self, target: Any, value: Any) -> None:
        """`target.fill(value)`, as a launch."""
        element = ndarray(with_shape(target.dtype, target.element_shape), ())
        element.fill(value)
        _fill(target, element)
