"""The shadows of an array, which differentiation uses: its adjoint (`grad`), its tangent (`dual`), and its marks.

Marks say which elements have been read under `Tape(validation=True)`. They are made on first use. So are
the two that second derivatives take: the "tangent" is the `dual`, and the "curvature" is the `dual` of the `grad`.
"""

from __future__ import annotations

import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any

from quadrants._base.errors import QuadrantsAutodiffError, QuadrantsRuntimeTypeError
from quadrants._containers import Field, field
from quadrants._containers.base import Container
from quadrants._containers.factories import ndarray
from quadrants._containers.fields import ComponentField
from quadrants._session.runtime import get_runtime
from quadrants._values.annotations import NdarrayType
from quadrants._values.matrix_type import with_shape

# By `id`, as torch tensors compare elementwise.
_torch_marks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class Operand:
    """An array that torch or JAX hands to a kernel, with its shadows by name. It may stand for numbers."""

    def __init__(self, data: Any, shadows: dict[str, Operand] | None = None) -> None:
        self.data, self.shadows = data, shadows or {}


def is_operand(value: Any) -> bool:
    """Whether this is an `Operand`."""
    return isinstance(value, Operand)


def is_torch(value: Any) -> bool:
    """Whether this is a torch tensor. It does not import torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def torch_grad(tensor: Any) -> Any:
    """The gradient of a tensor that requires one, made of zeros if there is none yet. Otherwise None."""
    if not tensor.requires_grad:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns that autograd leaves it empty unless the tensor is a leaf
        if tensor.grad is None:
            tensor.grad = tensor.new_zeros(tensor.shape)
        return tensor.grad


def shadow(array: Any, name: str) -> Any:
    """The "grad", the "dual" or the "marks" of any kind of array, or None if it has no storage for that."""
    if isinstance(array, Operand):
        return array.shadows.get(name)
    if name in _MADE_ON_USE:
        return None if shadow(array, "grad") is None else _MADE_ON_USE[name](array)
    if not isinstance(array, Container):
        return torch_grad(array) if name == "grad" and is_torch(array) else None
    found = getattr(array, name, None)
    if found is None or (isinstance(found, Field) and not found._is_placed()):
        return None
    if found.shape != array.shape:
        raise ValueError(f"An array of shape {array.shape} has a .{name} of shape {found.shape}")
    return found


def _marks(array: Any) -> Any:
    if isinstance(array, ComponentField):
        return _marks(array._owner)._component(array._number)
    if "marks" not in vars(array):
        if is_torch(array):
            array.marks = array.new_zeros(array.shape)
            _torch_marks[id(array)] = array.marks
        else:
            vars(array)["marks"] = zeros_like(array)
    return vars(array)["marks"]


def zeros_like(array: Any, **options: Any) -> Any:
    """A dense field or an ndarray with the elements and the indices of another."""
    element = with_shape(array.dtype, array.element_shape)
    if isinstance(array, Field):
        return field(element, array.shape, offset=array.snode.offset, **options)
    return ndarray(element, array.shape, **options)


def _tangent(array: Any, is_adjoint: bool = False) -> Any:
    if is_torch(array) or array._array.is_sparse:
        raise QuadrantsAutodiffError("A Tape inside FwdMode differentiates only ndarrays and dense fields")
    if isinstance(array, ComponentField):
        return _tangent(array._owner, is_adjoint)._component(array._number)
    if not array.has_dual():
        array.dual = zeros_like(array)
        array.dual._is_adjoint = is_adjoint
    return array.dual


_MADE_ON_USE: dict[str, Callable[[Any], Any]] = {
    "marks": _marks,
    "tangent": _tangent,
    "curvature": lambda array: _tangent(array.grad, is_adjoint=True),
}


def declines_shadow(annotation: Any) -> bool:
    """Whether a parameter is declared to be a constant for differentiation."""
    return isinstance(annotation, NdarrayType) and annotation.needs_grad is False


def check_shadow(label: str, annotation: Any, name: str, exists: bool) -> None:
    """Refuse an array without a gradient for a parameter that is declared with one."""
    if name == "grad" and not exists and isinstance(annotation, NdarrayType) and annotation.needs_grad:
        raise QuadrantsRuntimeTypeError(f"Argument {label} is declared with needs_grad=True, and has no .grad")


def shadow_annotation(dtype: Any, element_shape: tuple[int, ...]) -> NdarrayType:
    """What the shadow of an array with such elements must be."""
    return NdarrayType(with_shape(dtype, element_shape))


def allocated() -> list[Any]:
    """Every field and ndarray that has storage of its own."""
    get_runtime().materialize()
    return [a for a in get_runtime().containers if "_array" in vars(a) and not isinstance(a, ComponentField)]


def fill(array: Any, value: float) -> None:
    """Set every scalar of a container or a torch tensor."""
    if is_torch(array):
        array.detach().fill_(value)
    else:
        array.fill(value)


def clear(name: str, kind: type) -> None:
    """Zero this shadow of every container of some class."""
    for array in allocated():
        found = vars(array).get(name)
        if isinstance(found, kind) and "_array" in vars(found):
            fill(found, 0)


def clear_curvatures() -> None:
    """Zero the dual of the gradient of every field."""
    for array in allocated():
        if isinstance(array, Field) and vars(array).get("_is_adjoint") and array.has_dual():
            array.dual.fill(0)


def clear_marks() -> None:
    """Forget what has been read."""
    clear("marks", Container)
    for marks in _torch_marks.values():
        fill(marks, 0)
