"""Every name that the native extension looks up in Python. It imports this module on first use."""
# ruff: noqa: F401

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Sequence
from types import MethodType
from typing import Any

from numpy import ndarray as NumpyArray

from quadrants._base import upcalls
from quadrants._containers import Field, MatrixNdarray, Ndarray, ScalarNdarray, Tensor, VectorNdarray
from quadrants._containers.alignment import AlignedCopies
from quadrants._containers.base import fill_in_kernel, refuse_items_of_array
from quadrants._containers.cells import list_in
from quadrants._containers.fields import StructField
from quadrants._containers.shadows import check_shadow, declines_shadow, is_operand, shadow, shadow_annotation
from quadrants._containers.snode import SNode
from quadrants._containers.sparse_access import read_cell, write_cell
from quadrants._containers.views import BufferView, view_attribute
from quadrants._containers.views import slice_array as slice_to_view
from quadrants._containers.watching import note_read, note_write
from quadrants._define.decorators import Func
from quadrants._frontend.advice import (
    advice_for_attribute,
    advice_for_member,
    advice_for_name,
    advice_for_operand,
    check_iterable,
    check_run_time_key,
    public_name,
)
from quadrants._frontend.anchors import anchor_of
from quadrants._frontend.annotations import describe
from quadrants._frontend.arguments import (
    build_result,
    check_array,
    check_global,
    check_record,
    check_view,
    flatten_argument,
    foreign_array,
    is_frozen_member,
    member_annotation,
    template_value,
)
from quadrants._frontend.bounded import OPERATORS
from quadrants._frontend.dumps import show_ir
from quadrants._frontend.inference import inferred_annotation, result_type, result_type_text
from quadrants._frontend.keys import is_flat_record, keying
from quadrants._frontend.objects import inherits_lifting, is_ours, lifts_numbers, may_hold_arrays, module_of
from quadrants._frontend.plain import must_be_compiled
from quadrants._frontend.progress import end_progress, show_progress
from quadrants._frontend.purity import getter_that_stores
from quadrants._frontend.ranges import Progression, loop_space, needs_a_loop, positions_in_row
from quadrants._frontend.reports import (
    explain,
    failed_check,
    overflow_message,
    refusal,
    section_name,
    stack_overflow,
    warn_nested_name,
)
from quadrants._frontend.routes import routes
from quadrants._frontend.substitutes import SUBSTITUTES, are_equal, contains, name_of_fold, refuse_whole_array
from quadrants._frontend.syntax import match_as_branches, nested_function, refused_syntax
from quadrants._frontend.text import (
    encode_text,
    format_method,
    format_value,
    join_text,
    percent_format,
    write_message,
)
from quadrants._frontend.trace import Trace
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME, DataType, scalar_type
from quadrants._session.streams import check_stream
from quadrants._values import atomics
from quadrants._values.annotations import Keyed
from quadrants._values.loops import Grouped, NdRange
from quadrants._values.matrix import Matrix
from quadrants._values.matrix_type import MatrixType, with_shape
from quadrants._values.static import static
from quadrants._values.struct import Struct, StructType, member_views

Enum, Property, Range = enum.Enum, property, Progression


def slice_array(array: Any, keys: list[Any]) -> Any:
    """A subscript with a slice in it: a view of one axis, or a part of two for a register tile."""
    if len(array.shape) == 1 or len(keys) == 1:
        return slice_to_view(array, keys)
    return upcalls.slice_for_tile(array, keys)


def matrix_method(name: str) -> Any:
    """The method of `Matrix` that a run-time vector or matrix has under this name, or None."""
    method = vars(Matrix).get(name)
    return method if not name.startswith("_") and callable(method) and not isinstance(method, staticmethod) else None


def array_attribute(array: Any, name: str, dtype: DataType, element_shape: tuple[int, ...]) -> Any:
    """An attribute of an ndarray or a view in a kernel, or None."""
    attributes = {
        "dtype": dtype,
        "element_shape": lambda: list(element_shape),
        "element_type": with_shape(dtype, element_shape),
        "ndim": len(array.shape),
        "fill": functools.partial(fill_in_kernel, array),
        **dict(zip(("n", "m"), (*element_shape, 1) if element_shape else (), strict=False)),
    }
    if name in attributes:
        return attributes[name]
    if name == "size":
        return math.prod(array.shape[1:], start=array.shape[0]) if array.shape else 1
    return view_attribute(array, name) if len(array.shape) == 1 else None


def struct_attributes(struct: Any, methods: dict[str, Any]) -> dict[str, Any]:
    """What a run-time struct has besides its members and its own methods."""
    members = {name: struct[name] for name in core.intrinsic("members", struct)}

    def to_dict(value: Any = struct) -> Any:
        names = core.intrinsic("members", value)
        return value if names is None else {name: to_dict(value[name]) for name in names}

    return {**member_views(members, methods), "to_dict": to_dict}


def first_leaf(field: StructField) -> Any:
    """A field of numbers with the shape of a struct field."""
    return next(field._components())[0]


def item_hook(value: Any, name: str) -> Func | None:
    """A hook of the object's class, such as `__setitem__`, if it is a func."""
    hook = getattr(type(value), name, None)
    return hook if isinstance(hook, Func) else None


def takes_a_place(function: Any, position: int) -> bool | None:
    """Whether a function wants to know where an argument is, as an atomic does. None if it is the user's own."""
    if module_of(function) == atomics.__name__:
        return position == 0
    return False if is_ours(function) or module_of(function) in ("builtins", "math") else None


def typed_members(struct: Struct) -> dict[str, Any]:
    """The members of a host struct. A number is a literal, unless its declared type is wider than a literal's."""

    def typed(member: Any, declared: Any) -> Any:
        is_number = isinstance(declared, DataType) and isinstance(member, (int, float))
        is_wide = is_number and declared.bits > scalar_type(type(member)).bits and not isinstance(member, bool)
        return core.intrinsic("cast", member, declared) if is_wide else member

    declared = vars(struct).get("_member_types", {})
    return {name: typed(member, declared.get(name)) for name, member in struct._members.items()}


def are_plain(objects: Sequence[Any]) -> bool:
    """Whether objects that a func returns are sure to hold no run-time values, and can be returned more than once."""
    plain = (
        int,
        float,
        str,
        type(None),
        type,
        enum.Enum,
        Field,
        Ndarray,
        Tensor,
        DataType,
        MatrixType,
        StructType,
        Func,
    )
    return all(isinstance(value, plain) for value in objects)
