"""The types of a kernel's arguments and of its result, where it has no annotations for them."""

from __future__ import annotations

import ast
import dataclasses
import enum
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._containers import Field, Ndarray
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME, BY_NUMPY
from quadrants._values.annotations import NdarrayType, Template
from quadrants._values.matrix import Matrix
from quadrants._values.matrix_type import with_shape
from quadrants._values.struct import Struct, StructType


def inferred_annotation(value: Any) -> tuple[Any, tuple[str, ...]]:
    """The annotation that suits an argument, and the attributes on which that depends besides its class."""
    if isinstance(value, np.generic) and value.dtype in BY_NUMPY:
        return BY_NUMPY[value.dtype], ()
    if isinstance(value, (int, float)) and not isinstance(value, enum.Enum):
        return next(kind for kind in (bool, int, float) if isinstance(value, kind)), ()
    if isinstance(value, Matrix):
        return with_shape(value.dtype, value.get_shape()), ("_shape", "dtype")
    if isinstance(value, Struct) and value._type is not None:
        return value._type, ("_type",)
    if isinstance(value, Ndarray) or (hasattr(type(value), "__dlpack__") and not isinstance(value, Field)):
        return NdarrayType(), ()
    is_record = dataclasses.is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "_data_oriented")
    return type(value) if is_record else Template, ()


def _structure(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return list(map(_structure, value))
    if isinstance(value, core.Expr):
        if (names := core.intrinsic("members", value)) is not None:
            return {name: _structure(value[name]) for name in names}
        if core.intrinsic("array", value) is None:
            return value.dtype.name, value.get_shape()
    raise QuadrantsTypeError(
        "A kernel can return numbers, vectors, matrices, structs and tuples of those; write anything larger into an "
        "array that the caller passes"
    )


def result_type_text(value: Any) -> str:
    """The type of a run-time value, as text that can be kept on disk."""
    return repr(_structure(value))


def _annotation(structure: Any) -> Any:
    if isinstance(structure, list):
        return tuple(map(_annotation, structure))
    if isinstance(structure, dict):
        return StructType({name: _annotation(member) for name, member in structure.items()})
    return with_shape(BY_NAME[structure[0]], structure[1])


def result_type(text: str) -> Any:
    """The annotation that `result_type_text` has spelled."""
    return _annotation(ast.literal_eval(text))
