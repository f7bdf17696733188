"""Streams and events.

A device has one queue, and every stream stands for it. So each order that a program can ask for already holds.
"""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from quadrants._base.errors import QuadrantsRuntimeError, QuadrantsRuntimeTypeError
from quadrants._session.runtime import get_runtime, sync

_Handle = TypeVar("_Handle", bound="_OnQueue")


class _OnQueue:
    """What streams and events share. As a context manager, it is destroyed at the end of the block."""

    # That of the driver's default stream, with which the queue keeps its order.
    handle = 0

    def synchronize(self) -> None:
        """Wait for the work that was launched before."""
        sync()

    def destroy(self) -> None:
        """Wait for that work. There is nothing to free."""
        sync()

    def __enter__(self: _Handle) -> _Handle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()


class Stream(_OnQueue):
    """A sequence of launches. Give it to a kernel as `qd_stream=`."""


class Event(_OnQueue):
    """A point in a stream, which others can wait for."""

    def record(self, qd_stream: Stream | None = None) -> None:
        """Stand for the work on a stream so far."""
        _check(qd_stream)

    def wait(self, qd_stream: Stream | None = None) -> None:
        """Have later work on a stream come after the recorded point."""
        _check(qd_stream)


def create_stream() -> Stream:
    """A new stream."""
    return Stream()


def create_event() -> Event:
    """A new event."""
    return Event()


def stream_parallel() -> AbstractContextManager[None]:
    """A block of a kernel that shares no written memory with the others. Today they run in turn."""
    return nullcontext()


def _check(stream: object) -> None:
    if stream is not None and not isinstance(stream, Stream):
        raise QuadrantsRuntimeTypeError(f"qd_stream must come from qd.create_stream(), got {type(stream).__name__}")


def check_stream(kernel: Any, stream: object, is_derived: bool) -> None:
    """Refuse the `qd_stream` of a launch, unless it suits the kernel."""
    _check(stream)
    obstacles = {
        "graph=True": kernel.graph,
        "autograd Tape or FwdMode": get_runtime().recorder is not None,
        "autodiff kernels": is_derived,
    }
    for name, applies in obstacles.items():
        if applies and stream is not None:
            raise QuadrantsRuntimeError(f"qd_stream is not compatible with {name}")
