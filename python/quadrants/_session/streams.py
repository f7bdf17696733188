"""Streams and events.

They are the driver's on CUDA and AMD under `gpu_streams`. Otherwise each stands for the device's one queue, on which
every order that a program can ask for already holds.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from quadrants._base.errors import QuadrantsRuntimeError, QuadrantsRuntimeTypeError
from quadrants._native import core
from quadrants._session.runtime import current_cfg, get_runtime, sync

_Handle = TypeVar("_Handle", bound="_OnQueue")

# CUDA's other names for default streams: the legacy one, which is also 0, and that of each thread.
_LEGACY, _PER_THREAD = 1, 2


class _OnQueue:
    """What streams and events share. As a context manager, it is destroyed at the end of the block."""

    _native: core.Stream | core.Event | None = None

    @property
    def handle(self) -> int:
        """The driver's, or else 0."""
        return 0 if self._native is None else self._native.handle

    def synchronize(self) -> None:
        """Wait for the work that was launched before."""
        if self._native is None:
            sync()
        else:
            self._native.synchronize()

    def destroy(self) -> None:
        """Wait for that work, and free the handle. From then on this stands for the default stream."""
        try:
            self.synchronize()
        finally:
            self._native = None

    def __enter__(self: _Handle) -> _Handle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()


class Stream(_OnQueue):
    """A sequence of launches. Give it to a kernel as `qd_stream=`."""

    _native: core.Stream | None = None
    _owner: object = None

    @classmethod
    def wrap(cls, stream: Any) -> Stream:
        """Another library's stream of the GPU in use, such as torch's or CuPy's. That library still owns it."""
        handle = _handle_of(stream)
        wrapped = cls()
        wrapped._native, wrapped._owner = core.open_stream(handle), stream
        if wrapped._native is None:
            raise QuadrantsRuntimeError(f"Only CUDA and AMD can use another's stream, not {current_cfg().arch.name}")
        return wrapped


class Event(_OnQueue):
    """A point in a stream, which others can wait for."""

    _native: core.Event | None = None

    def record(self, qd_stream: Stream | None = None) -> None:
        """Stand for the work on a stream so far."""
        stream = _native_of(qd_stream)
        if self._native is not None:
            core.record_event(self._native, stream)

    def wait(self, qd_stream: Stream | None = None) -> None:
        """Have later work on a stream come after the recorded point."""
        stream = _native_of(qd_stream)
        if self._native is not None:
            core.wait_for_event(self._native, stream)
        elif stream is not None:
            sync()  # there is no event to wait for, as with a wrapped stream without `gpu_streams`


def create_stream() -> Stream:
    """A new stream."""
    stream = Stream()
    stream._native = core.open_stream(None) if current_cfg().gpu_streams else None
    return stream


def create_event() -> Event:
    """A new event."""
    event = Event()
    event._native = core.new_event() if current_cfg().gpu_streams else None
    return event


@contextmanager
def launching_on(stream: Stream) -> Iterator[None]:
    """Send every launch that this thread makes in the block to a stream."""
    outer = core.switch_stream(stream._native)
    try:
        yield
    finally:
        core.switch_stream(outer)


def stream_parallel() -> AbstractContextManager[None]:
    """A block of a kernel that shares no written memory with the others, so that they may overlap."""
    return nullcontext()


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        _version, handle = stream.__cuda_stream__()
        number = getattr(stream, "device_index", getattr(stream, "device_id", -1))
    elif hasattr(stream, "cuda_stream"):  # torch, before it had the protocol
        handle, number = stream.cuda_stream, stream.device_index
    elif hasattr(stream, "ptr") and hasattr(stream, "device_id"):  # likewise CuPy
        handle, number = stream.ptr, stream.device_id
    else:
        raise QuadrantsRuntimeTypeError(f"Expected a stream that has __cuda_stream__, got {type(stream).__name__}")
    if number not in (-1, current_cfg().ordinal or 0):
        raise ValueError(f"This stream is of GPU {number}, and kernels run on GPU {current_cfg().ordinal or 0}")
    if handle == _PER_THREAD:
        raise ValueError("The per-thread default stream cannot be used, as it is another stream for each thread")
    return 0 if handle == _LEGACY else int(handle)


def _native_of(stream: object) -> core.Stream | None:
    if stream is not None and not isinstance(stream, Stream):
        raise QuadrantsRuntimeTypeError(
            f"qd_stream must come from qd.create_stream() or qd.Stream.wrap(), got {type(stream).__name__}"
        )
    return None if stream is None else stream._native


def check_stream(kernel: Any, stream: object, is_derived: bool) -> core.Stream | None:
    """The driver's stream for the `qd_stream` of a launch, if it has one. Raises unless that suits the kernel."""
    native = _native_of(stream)
    obstacles = {
        "graph=True": kernel.graph,
        "autograd Tape or FwdMode": get_runtime().recorder is not None,
        "autodiff kernels": is_derived,
    }
    for name, applies in obstacles.items():
        if applies and stream is not None:
            raise QuadrantsRuntimeError(f"qd_stream is not compatible with {name}")
    return native
