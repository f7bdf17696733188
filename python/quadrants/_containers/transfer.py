"""Moves whole arrays to and from NumPy and torch. No other module knows how storage looks in memory.

Each axis of a native array is split into levels, each a size and a stride, as the nodes of a tree split it. Usually the
levels of an axis merge into one and the components are evenly spaced, and then one strided NumPy view covers the array.
Otherwise, as in a blocked tree, each component is copied through a view that has an axis for each level.

Memory that the host cannot address is viewed in the same way, through a copy of the bytes that the array spans.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from quadrants._containers.watching import note_read, note_write
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME, DataType
from quadrants._session.runtime import get_runtime

# The axis, the size and the stride in bytes of each level, outermost first.
_Levels: TypeAlias = list[tuple[int, int, int]]


class _Bytes:
    """The bytes of an array on the host: its storage, or room for a copy of that."""

    def __init__(self, array: core.Array) -> None:
        get_runtime().materialize()
        self.array, self.layout, self.dtype = array, array.layout(), BY_NAME[array.dtype].numpy
        self.memory: Any = array.memory()  # NumPy's stubs know the buffer protocol only from Python 3.12 on
        self.is_copy, self.start = self.memory is None, 0
        if self.is_copy:
            own = math.prod(array.shape + array.element_shape) * self.dtype.itemsize
            last = max(at + sum((size - 1) * stride for _, size, stride in levels) for at, levels in self.layout)
            self.start = min(at for at, _ in self.layout) if own else 0
            self.memory = np.empty(own and last + self.dtype.itemsize - self.start, np.uint8)
            self.has_gaps = self.memory.size > own

    def view(self, offset: int, shape: tuple[int, ...], strides: list[int]) -> Any:
        """Some of the scalars. `offset` counts from the start of the allocation."""
        return np.ndarray(shape, self.dtype, self.memory, 0 if 0 in shape else offset - self.start, strides)


def _axis_strides(levels: _Levels, rank: int) -> list[int] | None:
    """One stride for each axis, if its levels are contiguous."""
    strides, spans = [0] * rank, [1] * rank
    for axis, size, stride in reversed(levels):
        if spans[axis] == 1:
            strides[axis] = stride
        elif size > 1 and stride != strides[axis] * spans[axis]:
            return None
        spans[axis] *= size
    return strides


def strides_of(array: core.Array) -> tuple[int, list[int]] | None:
    """The offset and the strides in bytes, with the axes of an element last. None if they cannot describe the array."""
    layout, element = array.layout(), array.element_shape
    start, levels = layout[0]
    strides = _axis_strides(levels, len(array.shape))
    step = layout[1][0] - start if len(layout) > 1 else BY_NAME[array.dtype].numpy.itemsize
    if strides is None or step < 0 or layout != [(start + number * step, levels) for number in range(len(layout))]:
        return None
    return start, strides + [step * math.prod(element[axis + 1 :]) for axis in range(len(element))]


def _strided_view(host: _Bytes) -> Any | None:
    """The bytes as a NumPy array, if `strides_of` describes them."""
    placed = strides_of(host.array)
    return None if placed is None else host.view(placed[0], host.array.shape + host.array.element_shape, placed[1])


def _component_views(host: _Bytes) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """For each component, the index that picks it from a whole array, and its storage with an axis for each level."""
    for position, (offset, levels) in zip(np.ndindex(*host.array.element_shape), host.layout, strict=True):
        by_axis = sorted(levels, key=lambda level: level[0])
        sizes, strides = tuple(size for _, size, _ in by_axis), [stride for _, _, stride in by_axis]
        yield (..., *position), host.view(offset, sizes, strides)


def _is_interleaved(view: Any) -> bool:
    """Whether the scalars of other fields lie between those of this view."""
    reach = sum((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True))
    return bool(reach + view.itemsize > view.nbytes)


def to_numpy(array: core.Array, dtype: Any = None, copy: bool | None = True) -> Any:
    """The contents: a copy, a view if `copy` is False, or a view where possible if it is None."""
    core.require_host_scope()
    note_read(array)
    stored = BY_NAME[array.dtype].numpy
    wanted = stored if dtype is None else dtype.numpy if isinstance(dtype, DataType) else np.dtype(dtype)
    if array.needs_kernels:
        if copy is False:
            raise ValueError("Zero-copy not available: the field is sparse or quantised")
        from quadrants._containers import sparse_access

        return sparse_access.to_numpy(array).astype(wanted, copy=False)
    host = _Bytes(array)
    view = _strided_view(host)
    if not copy:
        if host.is_copy:
            obstacle = "the elements are in the memory of a GPU"
        elif wanted != stored:
            obstacle = f"converting {stored} to {wanted} takes a copy"
        elif view is None or _is_interleaved(view):
            obstacle = "the elements are stored in blocks, or between those of other fields"
        else:
            return view
        if copy is not None:
            raise ValueError(f"Zero-copy not available for copy=False: {obstacle}")
    if host.is_copy:
        array.download(host.start, host.memory)
    if view is not None:
        return view.astype(wanted, order="C", copy=not host.is_copy or host.has_gaps)
    result = np.empty(array.shape + array.element_shape, wanted)
    for component, storage in _component_views(host):
        result[component] = storage.reshape(array.shape)
    return result


def to_torch(data: Any, device: Any, copy: bool | None) -> Any:
    """A torch tensor over the result of `to_numpy`, moved to `device` if one is given."""
    import torch

    if copy is False and device is not None and torch.device(device).type != "cpu":
        raise ValueError(f"Zero-copy not available for copy=False: the data is on the CPU, not on {device}")
    tensor = torch.from_numpy(data)
    return tensor if device is None else tensor.to(device)


def host_view(array: core.Array) -> Any:
    """A NumPy array over strided storage on the host, even if other fields lie in its gaps."""
    return _strided_view(_Bytes(array))


def packed_view(array: core.Array) -> Any | None:
    """The same, if the storage is on the host and has nothing else in its gaps."""
    view = None if array.memory() is None else host_view(array)
    return None if view is None or _is_interleaved(view) else view


def refuse_view_of_storage(value: Any) -> None:
    """Refuse a NumPy array that a kernel is about to take constants from, if it views a field or an ndarray."""
    if isinstance(value, np.ndarray):
        while isinstance(value, np.ndarray):
            value = value.base
        if isinstance(getattr(value, "obj", value), core.Memory):
            core.require_host_scope()


def as_numpy(data: Any) -> Any:
    """A NumPy array or torch tensor of real numbers as a NumPy array."""
    if hasattr(data, "detach"):
        data = data.detach().cpu().resolve_neg()
        data = (data.float() if str(data.dtype) == "torch.bfloat16" else data).numpy()
    if not isinstance(data, (np.ndarray, np.generic)):
        raise TypeError(f"Expected a NumPy array or a torch tensor, got {type(data).__name__}")
    if data.dtype.kind not in "biuf":
        raise TypeError(f"Expected an array of real numbers, got one of {data.dtype}")
    return data


def write(array: core.Array, data: Any) -> None:
    """Overwrite the contents with a NumPy array that has their shape, or the shape of one element."""
    core.require_host_scope()
    note_write(array, data)
    if array.needs_kernels:
        from quadrants._containers import sparse_access

        return sparse_access.write(array, data)
    host = _Bytes(array)
    if host.is_copy and host.has_gaps:
        array.download(host.start, host.memory)
    view = _strided_view(host)
    if host.is_copy and view is not None and view.flags.c_contiguous and np.shape(data) == view.shape:
        return array.upload(host.start, np.ascontiguousarray(data, host.dtype).reshape(-1).view(np.uint8))
    if view is not None:
        np.copyto(view, data, casting="unsafe")
    else:
        whole = np.broadcast_to(np.array(data, host.dtype), array.shape + array.element_shape)
        for component, storage in _component_views(host):
            storage[...] = whole[component].reshape(storage.shape)
    if host.is_copy:
        array.upload(host.start, host.memory)
