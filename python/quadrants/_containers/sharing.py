"""Shares memory with other libraries, in both directions, through DLPack and the CUDA array interface."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quadrants._containers import transfer
from quadrants._containers.watching import note_write
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME
from quadrants._session.runtime import current_cfg, get_runtime, sync

# DLPack's kinds of device. It names a device by its kind and its number.
_CUDA, _ROCM, _CUDA_MANAGED, _PINNED_KINDS = 2, 10, 13, (3, 11)
_KINDS = {"cuda": _CUDA, "amdgpu": _ROCM, "vulkan": 7, "metal": 8}
HOST = (1, 0)
# The flags of a versioned capsule.
_READ_ONLY, _IS_COPIED = 1, 2
# The number of the default stream, with which our own keeps its order, and the numbers that may not be used.
_DEFAULT_STREAMS = {_CUDA: 1, _ROCM: 0}
_FORBIDDEN_STREAMS = {_CUDA: (0,), _ROCM: (1, 2)}


def device() -> tuple[int, int]:
    """Where fields and ndarrays are."""
    config = current_cfg()
    return (_KINDS[config.arch.name], config.ordinal or 0) if config.arch.name in _KINDS else HOST


def has_pointers() -> bool:
    """Whether they are on a GPU whose addresses other libraries can use."""
    return device()[0] in _DEFAULT_STREAMS


def obstacle(array: core.Array) -> str | None:
    """Why DLPack cannot describe the storage, if it cannot."""
    get_runtime().materialize()
    if array.needs_kernels:
        return "the field is sparse or quantised"
    if device() != HOST and not has_pointers():
        return f"the elements are in the memory of a GPU, which {current_cfg().arch.name} does not share"
    if (placed := transfer.strides_of(array)) is None:
        return "DLPack cannot describe elements that are stored in blocks"
    itemsize = BY_NAME[array.dtype].numpy.itemsize
    return "a stride is no multiple of the scalar's size" if any(step % itemsize for step in placed[1]) else None


def _capsule(array: core.Array, versioned: bool, flags: int) -> Any:
    """A capsule over storage that has no `obstacle`."""
    if flags & _READ_ONLY and not versioned:
        raise BufferError("Only version 1 of DLPack can say that an array is read-only")
    offset, strides = transfer.strides_of(array) or (0, [])
    itemsize = BY_NAME[array.dtype].numpy.itemsize
    axes = [(size, step // itemsize) for size, step in zip(array.shape + array.element_shape, strides, strict=True)]
    return array.lease().capsule(device(), array.dtype, offset, axes, flags if versioned else None)


def to_dlpack(array: core.Array, versioned: bool) -> Any:
    """A capsule over the storage, once the launches so far have finished."""
    if reason := obstacle(array):
        raise ValueError(f"Zero-copy not available: {reason}")
    sync()
    return _capsule(array, versioned, 0)


def export(array: core.Array, is_const: bool, stream: Any, max_version: Any, target: Any, copy: bool | None) -> Any:
    """What `__dlpack__` returns."""
    reason, target = obstacle(array), device() if target is None else tuple(target)
    versioned = max_version is not None and max_version[0] >= 1
    if target not in (HOST, device()) or (target != HOST and not has_pointers()):
        raise BufferError(
            f"Cannot give an array on the DLPack device {target}; ask for the CPU, which is {HOST}. "
            "Where a library does not pass that on, as torch may not, copy with to_torch() or to_numpy()"
        )
    if stream is not None and (target == HOST or stream in _FORBIDDEN_STREAMS[target[0]] or stream < -1):
        raise ValueError(f"DLPack does not allow stream={stream} on the device {target}")
    reason = reason or (None if target == device() else "the elements are in the memory of a GPU")
    if reason and copy is False:
        raise BufferError(f"Zero-copy not available: {reason}")
    flags = _READ_ONLY * is_const
    if reason or copy:
        data = transfer.to_numpy(array)
        if target == HOST:
            return data.__dlpack__(max_version=(1, 0), copy=True) if versioned else data.__dlpack__()
        array = core.allocate_ndarray(array.dtype, data.shape, (), tuple(range(data.ndim)))
        transfer.write(array, data)
        flags = _IS_COPIED
    if stream != -1:
        sync()
    return _capsule(array, versioned, flags)


def cuda_array_interface(container: Any, is_const: bool) -> dict[str, Any]:
    """Version 3 of it. A consumer holds only the container, so that now keeps its memory across `qd.reset`."""
    array = container._array if device()[0] == _CUDA else None
    if array is None or obstacle(array):
        raise AttributeError("Only an array on CUDA that strides can describe has a __cuda_array_interface__")
    lease = vars(container)["_lease"] = array.lease()
    offset, strides = transfer.strides_of(array) or (0, [])
    shape = array.shape + array.element_shape
    sync()
    return {
        "version": 3,
        "shape": shape,
        "typestr": BY_NAME[array.dtype].numpy.str,
        "data": (0 if 0 in shape else lease.address + offset, is_const),
        "strides": tuple(strides),
        "stream": None,
    }


def _is_our_gpu(target: Any) -> bool:
    import torch

    if target is None or (place := torch.device(target)).type != "cuda":
        return False
    return bool((torch.cuda.current_device() if place.index is None else place.index) == device()[1])


def _torch_view(array: core.Array) -> Any:
    import torch

    return torch.from_dlpack(to_dlpack(array, versioned=False))


def to_torch(array: core.Array, target: Any, copy: bool | None) -> Any | None:
    """A torch tensor on the GPU that has the storage, if one is asked for and can be made without the host."""
    if not has_pointers() or (copy is not False and (not _is_our_gpu(target) or obstacle(array))):
        return None
    if target is not None and not _is_our_gpu(target):
        raise ValueError(f"Zero-copy not available for copy=False: the data is on GPU {device()[1]}, not on {target}")
    view = _torch_view(array)
    if copy:
        view = view.new_empty(view.shape).copy_(view)
        _wait_for_torch()
    return view


def from_torch(array: core.Array, tensor: Any) -> bool:
    """Copy a tensor of the same type and shape on the same GPU, without the host. Returns whether it is one."""
    if not (has_pointers() and getattr(tensor, "is_cuda", False) and _is_our_gpu(tensor.device)) or obstacle(array):
        return False
    view = _torch_view(array)
    if (view.dtype, view.shape) != (tensor.dtype, tensor.shape):
        return False
    note_write(array, tensor)
    view.copy_(tensor.detach().clone())  # the tensor may be another view of the same storage
    _wait_for_torch()
    return True


def _wait_for_torch() -> None:
    """Its current stream need not keep any order with ours."""
    import torch

    torch.cuda.current_stream(device()[1]).synchronize()


class DeviceArray(NamedTuple):
    """Another library's array in the memory of the GPU in use. `strides` are in bytes."""

    address: int
    dtype: str
    shape: list[int]
    strides: list[int] | None
    is_read_only: bool
    capsule: object


class HostCopy(NamedTuple):
    """A torch tensor that kernels cannot reach, and a copy of it on the host for one launch."""

    data: Any
    original: Any
    copy: Any
    storage: Any

    def write_back(self) -> None:
        """Give the tensor what a kernel has written."""
        self.original.copy_(self.copy)


_copied_storage: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


def copy_to_host(tensor: Any) -> HostCopy:
    """The tensors of one launch that share their storage share its copy, so they overlap as the originals do."""
    own = tensor.untyped_storage()
    key = (threading.get_ident(), tensor.device, own.data_ptr())
    if (storage := _copied_storage.get(key)) is None:
        storage = _copied_storage[key] = own.cpu()
    copy = tensor.new_empty(0, device="cpu").set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return HostCopy(copy.numpy(), tensor, copy, storage)


def is_in_reach(place: tuple[int, ...]) -> bool:
    """Whether kernels can use memory on this DLPack device, which is a GPU, in place."""
    return has_pointers() and (_CUDA if place[0] == _CUDA_MANAGED else place[0], place[1]) == device()


def borrow(value: Any) -> Any:
    """A NumPy array or a `DeviceArray` over the memory of an object that has `__dlpack__`, or is the latter."""
    if isinstance(value, DeviceArray):
        return value
    place = tuple(map(int, value.__dlpack_device__()))
    if place[0] in (HOST[0], *_PINNED_KINDS):
        return np.asarray(_OnHost(value))
    if not is_in_reach(place):
        raise ValueError(
            f"A kernel on {current_cfg().arch.name} cannot use an array on the DLPack device {place}; "
            f"move it to the CPU, or to the device {device()}"
        )
    # The producer makes this stream wait for its own work. Ours are in order with the default one.
    current = core.current_stream()
    stream = (current.handle if current is not None and current.is_foreign else 0) or _DEFAULT_STREAMS[device()[0]]
    return _take(
        value, stream, False, lambda: getattr(value, "__cuda_array_interface__", {"data": (0, False)})["data"][1]
    )


def _take(value: Any, stream: int | None, copy: bool | None, is_old_read_only: Callable[[], bool]) -> DeviceArray:
    """Ask for a capsule and read it. One from before version 1 does not say whether it may be written."""
    where = {} if stream is None else {"stream": stream}
    try:
        capsule = value.__dlpack__(**where, max_version=(1, 0), copy=copy)
    except TypeError:  # it is older than version 1
        capsule = value.__dlpack__(**where)
    dtype, address, shape, strides, flags = core.read_capsule(capsule)
    # A write to a copy would be lost.
    is_read_only = is_old_read_only() if flags is None else flags & (_READ_ONLY | _IS_COPIED)
    # The products wrap, as addresses do. CuPy gives a negative stride as the quotient of an unsigned number.
    steps = None if strides is None else (np.array(strides, np.int64) * BY_NAME[dtype].numpy.itemsize).tolist()
    return DeviceArray(address, dtype, shape, steps, bool(is_read_only), capsule)


class _OnHost:
    """Keeps a capsule for a NumPy view. Before NumPy 2.2.5, `np.from_dlpack` would make every view read-only."""

    def __init__(self, value: Any) -> None:
        address, dtype, shape, strides, is_read_only, self._capsule = _take(value, None, None, lambda: True)
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(shape),
            "typestr": BY_NAME[dtype].numpy.str,
            # An empty array may have no address, which NumPy would refuse.
            "data": bytearray() if 0 in shape else (address, is_read_only),
            "strides": None if strides is None or 0 in shape else tuple(strides),
        }
