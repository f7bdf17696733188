"""Finds the storage behind each array of a launch."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._containers import Ndarray, sharing, transfer
from quadrants._containers.shadows import Operand, is_torch
from quadrants._containers.watching import owner_of
from quadrants._native import core
from quadrants.ad._boxes import WHOLE, Box
from quadrants.ad._sparse import SparsePart, SparseTree
from quadrants.ad._storage import Buffer, Dense, Region, Storage, Unreachable


class Layout:
    """How the indices of an array lead into its storage. `convert` maps a box of them, if the two differ."""

    def __init__(self, storage: Storage, convert: Callable[[Box], Box] | None = None) -> None:
        self.storage, self.convert = storage, convert
        # Steps share their regions. With one for each, Python's collector would take half the time of recording.
        self._regions: dict[Box, Region] = {}

    def region(self, box: Box) -> Region:
        """Where some elements are."""
        if (region := self._regions.get(box)) is None:
            region = self._regions[box] = self.storage, box if self.convert is None else self.convert(box)
        return region


def _byte_range(start: int, origin: Any, shape: Any, strides: Any, itemsize: int, box: Box) -> Box:
    """The bytes that a box of a strided array spans. It has all of the axes that it lacks."""
    low, high = start, start + itemsize
    for axis, (size, stride) in enumerate(zip(shape, strides, strict=True)):
        first, end = (box[0][axis] - origin[axis], box[1][axis] - origin[axis]) if axis < len(box[0]) else (0, size)
        low, high = low + min(first * stride, (end - 1) * stride), high + max(first * stride, (end - 1) * stride)
    return (low,), (high,)


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _all_bytes(view: Any) -> Any:
    """The whole of the memory that a NumPy array views."""
    while isinstance(view.base, np.ndarray):
        view = view.base
    owner = getattr(view.base, "obj", view.base)
    if isinstance(owner, core.Memory):
        return np.frombuffer(owner, np.uint8)  # type: ignore[call-overload]
    if is_torch(owner):
        return _tensor_bytes(owner).numpy()
    (low,), (high,) = _byte_range(0, (), view.shape, view.strides, view.itemsize, WHOLE)
    lowest = view[(..., *(slice(-1, None) if stride < 0 else slice(1) for stride in view.strides))]
    return np.lib.stride_tricks.as_strided(lowest.reshape(1).view(np.uint8), (high - low,), (1,))


def _tensor_bytes(tensor: Any) -> Any:
    import torch

    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


class State:
    """All the storage that the launches of one tape have used. It keeps their arrays alive."""

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[Any, Layout]] = {}
        self._by_place: dict[tuple[Any, ...], Layout] = {}
        self.buffers: dict[tuple[Any, ...], Buffer] = {}
        self.trees: dict[int, SparseTree] = {}

    def layout(self, array: Any, label: str = "") -> Layout:
        """That of a native array, an ndarray, or another library's array."""
        if (known := self._by_id.get(id(array))) is None:
            known = self._by_id[id(array)] = array, self._find(array, label)
        return known[1]

    def known_layout(self, array: core.Array) -> Layout | None:
        """That of the whole of a field or an ndarray, unless nothing that is saved with it has been used."""
        place = array.place()
        return self.layout(array) if place[0] in self.trees and array.is_sparse else self._by_place.get(place[:2])

    def _find(self, array: Any, label: str) -> Layout:
        if isinstance(array, Operand):
            return self._find(array.data, label)
        if isinstance(array, (Ndarray, core.Array)):
            native = array._array if isinstance(array, Ndarray) else array
            if (place := native.place()[:2]) not in self._by_place:
                self._by_place[place] = self._own(native, array if isinstance(array, Ndarray) else owner_of(native))
            return self._by_place[place]
        if is_torch(array):
            data = _tensor_bytes(array)
            size, data = array.element_size(), data.numpy() if array.device.type == "cpu" else data
            strides = [stride * size for stride in array.stride()]
            buffer = self._buffer(
                data, array.untyped_storage().data_ptr(), array.data if array.requires_grad else None, array
            )
            origin, start = (0,) * array.ndim, array.storage_offset() * size
            return Layout(buffer, functools.partial(_byte_range, start, origin, array.shape, strides, size))
        view = array if isinstance(array, np.ndarray) else sharing.borrow(array)
        return (
            self._strided(view, (0,) * view.ndim, None) if isinstance(view, np.ndarray) else Layout(Unreachable(label))
        )

    def _own(self, native: core.Array, container: Any) -> Layout:
        if native.is_sparse or container is None:
            allocation = native.place()[0]
            if allocation not in self.trees:
                self.trees[allocation] = SparseTree(owner_of(native, any_field=True).snode._tree)
            return Layout(SparsePart(self.trees[allocation], container is not None and container._is_adjoint))
        if (
            native.is_shared
            and not container._is_adjoint
            and (view := transfer.packed_view(container._array)) is not None
        ):
            return self._strided(view, native.origin, container if container.has_grad() else None)
        return Layout(Dense(container))

    def _strided(self, view: Any, origin: Any, differentiated: Any) -> Layout:
        data = _all_bytes(view)
        buffer = self._buffer(data, _address(data), None if differentiated is None else view, differentiated)
        start = _address(view) - _address(data)
        return Layout(buffer, functools.partial(_byte_range, start, origin, view.shape, view.strides, view.itemsize))

    def _buffer(self, data: Any, address: int, view: Any, differentiated: Any) -> Buffer:
        if (key := (address, len(data))) not in self.buffers:
            self.buffers[key] = Buffer(data)
        if view is not None:
            self.buffers[key].differentiated.append((view, differentiated))
        return self.buffers[key]
