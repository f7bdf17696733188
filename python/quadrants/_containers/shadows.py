"""The shadows of an array, which differentiation uses: its adjoint (`grad`), its tangent (`dual`), and its marks.

Marks say which elements have been read under `Tape(validation=True)`. They are made on first use.
"""

import sys
import warnings
import weakref
from typing import Any

from quadrants._base.errors import QuadrantsRuntimeTypeError
from quadrants._containers import Field, field
from quadrants._containers.base import Container
from quadrants._containers.factories import make_ndarray
from quadrants._containers.fields import ComponentField
from quadrants._session.runtime import get_runtime
from quadrants._values.annotations import NdarrayType
from quadrants._values.matrix_type import with_shape

# By `id`, as torch tensors compare elementwise.
_torch_marks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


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
    if name == "marks":
        return None if shadow(array, "grad") is None else _marks(array)
    if not isinstance(array, Container):
        return torch_grad(array) if name == "grad" and is_torch(array) else None
    found = getattr(array, name)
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
        elif isinstance(array, Field):
            element = with_shape(array.dtype, array.element_shape)  # type: ignore[attr-defined]
            vars(array)["marks"] = field(element, array.shape, offset=array.snode.offset)
        else:
            array.marks = make_ndarray(array.element_type, array.shape, False, None)
    return vars(array)["marks"]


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


def clear_marks() -> None:
    """Forget what has been read."""
    clear("marks", Container)
    for marks in _torch_marks.values():
        fill(marks, 0)
