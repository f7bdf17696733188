"""Fields and ndarrays as the host sees them: the usual containers, which are torch tensors as well."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers import Field, StructField
from quadrants._containers.base import _MatrixElement, refuse_items_of_array
from quadrants._python_backend.arrays import ArrayAccess
from quadrants._python_backend.state import state
from quadrants._python_backend.values import store
from quadrants._values.matrix import Matrix


class _TensorLike:
    """What code written for tensors calls on an element."""

    def item(self: Any) -> Any:
        """The plain number."""
        return self.real

    def tolist(self: Any) -> Any:
        """The plain number, or the entries as lists."""
        return self.to_list() if isinstance(self, Matrix) else self.real


class _Integer(_TensorLike, int):
    pass


class _Real(_TensorLike, float):
    pass


def _tensor_like(element: Any) -> Any:
    if isinstance(element, _MatrixElement):
        plain: type = type(element)
        element.__class__ = _element_class(plain)
        return element
    return element if isinstance(element, bool) else (_Real if isinstance(element, float) else _Integer)(element)


@functools.cache
def _element_class(plain: type) -> type:
    def __getitem__(self: Any, key: Any) -> Any:
        return _tensor_like(Matrix.__getitem__(self, key)) if isinstance(key, int) else Matrix.__getitem__(self, key)

    return type(plain.__name__, (_TensorLike, plain), {"__getitem__": __getitem__})


def _unwrapped(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_unwrapped, value))
    return value._tensor if isinstance(value, TensorAccess) else value


class TensorAccess:
    """Goes before a container's class and `torch.Tensor`. Where those two have one name, the container's wins."""

    _array: Any
    _tensor: Any  # a plain tensor over the same memory

    # torch's descriptors would hide the attributes that a container keeps in its instance.
    dtype: Any = None
    shape: Any = None
    layout: Any = None
    grad: Any = None
    __eq__ = torch.Tensor.__eq__  # a field's own only refuses numbers while a kernel is compiled

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """torch computes on the whole tensor, and returns plain ones."""
        return function(*_unwrapped(args), **{name: _unwrapped(value) for name, value in (kwargs or {}).items()})

    def _container_key(self, key: Any) -> tuple[bool, Any]:
        """Whether a key means something to the container, rather than only to torch, and the key to use."""
        if isinstance(key, torch.Tensor) and key.dim() == 1 and key.dtype is not torch.bool:
            key = tuple(key.tolist())
        if not self.shape and isinstance(key, int) and key == 0 and not self._array.element_shape:
            key = None
        if isinstance(key, slice):
            return not isinstance(self, Field), key
        parts = key if isinstance(key, tuple) else () if key is None else (key,)
        is_for_torch = any(isinstance(part, slice) or part is ... or _is_mask(part) for part in parts)
        return len(parts) <= len(self.shape) and not is_for_torch, key

    def __getitem__(self, key: Any) -> Any:
        if state.in_kernel:
            return ArrayAccess(self)[key]
        is_ours, key = self._container_key(key)
        if not is_ours:
            return self._tensor[key]
        element = super().__getitem__(key)  # type: ignore[misc]
        return element if isinstance(key, slice) else _tensor_like(element)

    def __setitem__(self, key: Any, value: Any) -> None:
        if state.in_kernel:
            return store(ArrayAccess(self)[key], value)
        is_ours, key = self._container_key(key)
        if is_ours and not isinstance(key, slice):
            return super().__setitem__(key, value)  # type: ignore[misc, no-any-return]
        self._tensor[key] = _unwrapped(value)

    def __iter__(self) -> Any:
        if state.in_kernel:
            refuse_items_of_array()
        return (self[index] for index in range(self.shape[0])) if len(self.shape) == 1 else iter(self._tensor)

    def __len__(self) -> int:
        return len(self._tensor)

    def __bool__(self) -> bool:
        return True  # as for any container: `if x.grad:` asks whether there is one

    def __hash__(self) -> int:
        return id(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__reduce__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        restore, arguments = self.__reduce_ex__(0)
        return restore(*copy.deepcopy(arguments, memo))


def _is_mask(part: Any) -> bool:
    return isinstance(part, torch.Tensor) and part.dim() > 0


@functools.cache
def _tensor_class(container_class: type) -> type:
    return type(container_class.__name__, (TensorAccess, container_class, torch.Tensor), {})


def _as_tensor(container: Any) -> Any:
    """A tensor that takes over from a container that has just been made."""
    if container is None or isinstance(container, TensorAccess):
        return container
    if isinstance(container, StructField):
        members = {name: _as_tensor(member) for name, member in container._members.items()}
        return StructField(members, container._methods, container._type)
    plain = torch.from_numpy(container._array.data)
    container_class: type = type(container)
    result: Any = plain.as_subclass(_tensor_class(container_class))
    vars(result).update(vars(container), _tensor=plain, shape=torch.Size(container.shape), layout=container.layout)
    result.grad = _as_tensor(container.grad) if container.has_grad() else None
    result.dual = _as_tensor(container.dual) if container.has_dual() else None
    return result


def field(make: Callable[..., Any], dtype: Any, shape: Any = None, *args: Any, **kwargs: Any) -> Any:
    """`qd.field`. There is no tree to place one in later, so without a shape it has one element."""
    return _as_tensor(make(dtype, () if shape is None else shape, *args, **kwargs))


def ndarray(make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`qd.ndarray`."""
    return _as_tensor(make(*args, **kwargs))


def refuse_tree(start: Callable[..., Any], under_root: bool) -> NoReturn:
    """`qd.root` and `qd.FieldsBuilder`."""
    raise QuadrantsRuntimeError(
        "The Python backend has no SNode trees: its fields are flat tensors. Give the field a shape, "
        "as in qd.field(qd.f32, shape=(4, 4)), or use qd.init(qd.cpu)"
    )
