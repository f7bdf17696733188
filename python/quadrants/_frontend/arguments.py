"""Checking and converting the arguments and results of kernels."""

from __future__ import annotations

import copy
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from types import GeneratorType
from typing import Any

import numpy as np

from quadrants._base.effects import note_effect
from quadrants._base.errors import QuadrantsRuntimeTypeError, QuadrantsSyntaxError, QuadrantsValueError
from quadrants._containers import BufferViewType, Ndarray, Tensor
from quadrants._containers.base import Container
from quadrants._containers.shadows import Operand, is_torch, torch_grad
from quadrants._containers.sharing import DeviceArray, borrow, copy_to_host, is_in_reach
from quadrants._define.decorators import Function
from quadrants._frontend.annotations import describe, record_annotations
from quadrants._scalars.dtypes import DataType
from quadrants._session.runtime import current_cfg
from quadrants._values.annotations import NdarrayType, Template
from quadrants._values.matrix import Matrix, host_matrix, require_few_entries
from quadrants._values.matrix_type import MatrixType, with_shape
from quadrants._values.operands import flatten
from quadrants._values.struct import Struct


def foreign_array(value: Any, may_copy: bool = False) -> Any:
    """Another library's array as a NumPy view, a `DeviceArray` or a `HostCopy`. None for any other object."""
    if isinstance(value, Operand):
        value = value.data
        if isinstance(value, (np.ndarray, DeviceArray)):
            return value
    if is_torch(value):
        torch_grad(value)  # programs seed or clear it between the kernel and its gradient
        tensor = value.detach()
        if tensor.device.type == "cpu":
            view = tensor.resolve_neg().numpy()
            if tensor.is_neg():  # then this is a copy, and a write to it would be lost
                view.flags.writeable = False
            return view
        if tensor.is_neg():
            raise ValueError("Torch has not yet negated the elements of this tensor; pass its .resolve_neg()")
        # Torch has no DLPack number for some kinds of device.
        is_near = tensor.is_cuda and is_in_reach(tensor.__dlpack_device__())
        return copy_to_host(tensor) if may_copy and not is_near else borrow(tensor)
    is_foreign = hasattr(type(value), "__dlpack__") and not isinstance(value, (Container, Tensor))
    return borrow(value) if is_foreign else None


def check_array(
    label: str, annotation: Any, dtype: DataType, shape: Sequence[int], element: Sequence[int] | None
) -> tuple[int, bool]:
    """Refuse an array that does not suit its annotation. `element` is None for a NumPy array or a torch tensor.

    Returns how many dimensions make up an element, and whether indices are clamped.
    """
    wanted = annotation if isinstance(annotation, NdarrayType) else NdarrayType()
    wanted_element = wanted.dtype.get_shape() if isinstance(wanted.dtype, MatrixType) else ()
    wanted_scalar = getattr(wanted.dtype, "dtype", wanted.dtype)
    rank = len(wanted_element)

    def refuse(requirement: str) -> ValueError:
        return ValueError(f"Invalid value for argument {label} - required {requirement}")

    def fits(sizes: Sequence[int]) -> bool:
        return len(sizes) == rank and all(
            want in (None, size) for want, size in zip(wanted_element, sizes, strict=True)
        )

    if element is None:
        if len(shape) < rank or wanted.ndim not in (None, len(shape) - rank):
            dimensions = f"ndim={wanted.ndim}" + (f" element_dim={rank}" if rank else "")
            raise refuse(f"array has {dimensions}, array with {len(shape)} dimensions is provided")
        trailing = tuple(shape[len(shape) - rank :])
        require_few_entries(trailing)
        if not fits(trailing):
            raise refuse(f"element_shape={wanted_element}, array with element shape of {trailing} is provided")
        # Existing programs give `vec3` and its kin for the shape alone, and compute in the array's own type.
        if not rank and wanted_scalar not in (None, dtype):
            advice = f"convert it, as with astype(np.{wanted_scalar.numpy.name}), or change the annotation"
            raise refuse(f"array has dtype={wanted_scalar}, array with dtype={dtype} is provided; {advice}")
    else:
        if rank and not (fits(element) and wanted_scalar in (None, dtype)):
            raise refuse(f"element type: {_spelled(wanted.dtype)}, but {with_shape(dtype, tuple(element))} is provided")
        if not rank and wanted_scalar is not None and (element or wanted_scalar is not dtype):
            actual = f"[Tensor ({', '.join(map(str, element))}) {dtype}]" if element else dtype
            raise TypeError(f"Expect element type {wanted_scalar} for argument {label}, but get {actual}")
        if wanted.ndim not in (None, len(shape)):
            raise refuse(f"ndim={wanted.ndim}, but {len(shape)}d ndarray with shape {tuple(shape)} is provided")
    return rank, wanted.boundary == "clamp"


def check_view(label: str, annotation: Any, is_view: bool) -> bool:
    """Refuse a whole array where a view is asked for. Returns whether the annotation makes it const."""
    if isinstance(annotation, BufferViewType) and not is_view:
        raise QuadrantsRuntimeTypeError(f"Argument {label} must be a BufferView; make one with a slice, as in data[:]")
    return isinstance(annotation, BufferViewType) and annotation.const


def _spelled(element: MatrixType) -> str:
    """Programs match on this spelling."""
    return f"{type(element).__name__}[{','.join(map(str, element.get_shape()))}, {element.dtype}]"


def template_value(kernel: Function, name: str, value: Any) -> Any:
    """The argument for a template parameter, checked. An element of a container is copied, as its key was."""
    if name == kernel.receiver_name and not kernel.is_library and not hasattr(value, "_data_oriented"):
        raise QuadrantsSyntaxError(f"Please decorate class {type(value).__name__} with @qd.data_oriented")
    if isinstance(value, Ndarray):
        raise QuadrantsRuntimeTypeError(
            f"Ndarray shouldn't be passed in via `qd.template()`; annotate {name} with `qd.types.ndarray()`"
        )
    if isinstance(value, float) and current_cfg().raise_on_templated_floats:
        raise ValueError(f"Floats not allowed as templated types, as each value compiles anew: {name}={value}")
    if dataclasses.is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "_data_oriented"):
        hint = f"annotate {name} with {type(value).__name__}"
        message = f"A dataclass for a qd.Template-annotated kernel parameter is deprecated; {hint}"
        note_effect()
        warnings.warn(message, DeprecationWarning, stacklevel=3)
    return copy.deepcopy(value) if isinstance(value, (Matrix, Struct)) and "_key" in vars(value) else value


def check_global(function: Function, name: str, value: float | Iterator[Any]) -> None:
    """Refuse a real or an iterator that a function should not read from its globals or its closure."""
    if isinstance(value, GeneratorType):
        raise QuadrantsValueError(f"{name} is a generator, which one compilation would use up; make it a tuple")
    if isinstance(value, float) and current_cfg().raise_on_templated_floats and not function.is_library:
        raise QuadrantsValueError(f"raise_on_templated_floats forbids floats as global values, such as {name}")


def check_record(label: str, annotation: type, value: Any) -> None:
    """Refuse an argument that lacks members of its dataclass, or a dataclass that cannot be a parameter."""
    for member in dataclasses.fields(annotation):
        if hasattr(member.type, "_data_oriented") and not dataclasses.is_dataclass(member.type):
            raise QuadrantsRuntimeTypeError(
                f"{label}.{member.name} is declared as a data_oriented class; annotate it with qd.template()"
            )
    if not dataclasses.is_dataclass(value) or not set(record_annotations(annotation)) <= set(dir(value)):
        raise QuadrantsRuntimeTypeError(f"Argument {label} must be a {annotation.__name__}, got {type(value).__name__}")


def member_annotation(owner: Any, name: str, value: Any, is_record: bool, lifts_numbers: bool) -> Any:
    """How a kernel takes a member of an argument. None makes it a compile-time value that is read only once."""
    declared = record_annotations(type(owner)).get(name) if is_record else None
    if declared is not None:
        return declared
    if is_record:
        return type(value) if dataclasses.is_dataclass(value) and not isinstance(value, type) else Template
    if lifts_numbers and type(value) in (bool, int, float):
        return float if isinstance(value, float) else int
    return None


def is_frozen_member(cls: Any, name: str) -> bool:
    """Whether an instance keeps this attribute for life."""
    return (
        name in getattr(cls, "__dataclass_fields__", ())
        and cls.__dataclass_params__.frozen
        and not hasattr(getattr(cls, name, None), "fget")
    )


def flatten_argument(label: str, annotation: Any, value: Any) -> list[Any]:
    """The scalars of a vector, matrix, struct or tuple argument."""
    kind, _, *details = describe(annotation)
    try:
        if kind == "struct":
            return [s for name, member in details[0] for s in flatten_argument(label, member, value[name])]
        if kind == "tuple":
            return [
                s for part, item in zip(details[0], value, strict=True) for s in flatten_argument(label, part, item)
            ]
        entries, shape = flatten(value)
        if (*shape, 1, 1)[:2] == (*details[1], 1, 1)[:2]:
            return entries
    except (TypeError, KeyError, IndexError, ValueError):
        pass
    raise QuadrantsRuntimeTypeError(f"Argument {label} cannot be converted into required type {annotation}: {value!r}")


def build_result(annotation: Any, scalars: Sequence[Any]) -> Any:
    """A value of the annotated type from its scalars."""
    return _build(annotation, iter(scalars))


def _build(annotation: Any, scalars: Iterator[Any]) -> Any:
    kind, _, *details = describe(annotation)
    if kind == "struct":
        return annotation(*(_build(member, scalars) for _, member in details[0]))
    if kind == "tuple":
        return tuple(_build(part, scalars) for part in details[0])
    if not isinstance(annotation, MatrixType):
        return next(scalars)
    count = (annotation.n or 1) * (annotation.m or 1)
    return host_matrix([next(scalars) for _ in range(count)], annotation.get_shape(), annotation.dtype)
