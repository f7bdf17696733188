"""What tells one compile-time value from another. `key.rs` handles the commonest types, and asks here for the rest."""

from __future__ import annotations

import enum
import types
from typing import Any

import numpy as np

from quadrants._define.decorators import Function
from quadrants._frontend.objects import ARRAYS, attributes_of, is_written_in_python, lifts_numbers
from quadrants._scalars.dtypes import DataType
from quadrants._values.annotations import Keyed
from quadrants._values.matrix import Matrix
from quadrants._values.matrix_type import MatrixType
from quadrants._values.struct import Struct, StructType


class Keying:
    """The ways to compare an object, as `key.rs` numbers them."""

    SYMBOL = 0  # by identity, though it counts as data: a class, a func, a member of an enum
    IDENTITY = 1
    BUILTIN = 2  # by its own `==`, which is that of an immutable built-in type
    VALUE = 3  # by its parts
    FROZEN_RECORD = 4  # by its parts as the argument of a kernel, and by identity as that of a func
    MUTABLE_RECORD = 5  # the same, but only if its parts are all data


_SYMBOLS = (type, enum.Enum, Function, DataType, StructType, types.ModuleType)
# The built-in bases whose state `_builtin_state` can list.
_OPEN_BASES = (object, tuple, list, dict, set, frozenset, int, float, complex, str, types.SimpleNamespace)


def _builtin_state(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, (tuple, list, set, frozenset)):
        return list(value)
    if isinstance(value, (int, float, complex)):
        return [value.real, value.imag]
    return [str.__str__(value)] if isinstance(value, str) else []


def _value_parts(value: Any) -> Any:
    """The parts of a value of the package, of NumPy or of Python itself. None for any other object."""
    if isinstance(value, Matrix):
        return value.get_shape(), value._dtype, value._entries
    if isinstance(value, Struct):
        return value._members, value._methods, value._type
    if isinstance(value, MatrixType):
        return value.get_shape(), value.dtype
    if isinstance(value, np.generic):
        return value.dtype.str, value.tobytes()
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, (slice, range)):
        return value.start, value.stop, value.step
    return None


def keying(value: Any) -> tuple[int, Any]:
    """How to compare an object, and its parts if those matter."""
    cls: Any = type(value)
    if isinstance(value, _SYMBOLS):
        return Keying.SYMBOL, None
    if (parts := _value_parts(value)) is not None:
        return Keying.VALUE, parts
    if isinstance(value, Keyed):
        return Keying.FROZEN_RECORD, value.template_key()
    if cls is np.ndarray and not value.dtype.hasobject:
        return Keying.MUTABLE_RECORD, (value.dtype.str, value.shape, value.tobytes())
    if cls.__eq__ is object.__eq__ or isinstance(value, ARRAYS):
        return Keying.IDENTITY, None
    if not all(base in _OPEN_BASES or is_written_in_python(base) for base in cls.__mro__):
        is_builtin = not is_written_in_python(cls) and cls.__hash__ is not None and not callable(value)
        return Keying.BUILTIN if is_builtin else Keying.IDENTITY, None
    return _record_keying(value)


def _record_keying(value: Any) -> tuple[int, Any]:
    """For an object that defines equality, and whose whole state can be seen."""
    cls = type(value)
    if lifts_numbers(value) or (hasattr(cls, "_data_oriented") and cls.__hash__ is None):
        return Keying.IDENTITY, None
    attributes = attributes_of(value)
    parts = [*_builtin_state(value), *attributes, *attributes.values()]
    if isinstance(value, _OPEN_BASES[1:-1]):
        return Keying.VALUE, parts
    is_frozen = hasattr(cls, "__dataclass_params__") and cls.__dataclass_params__.frozen
    return Keying.FROZEN_RECORD if is_frozen else Keying.MUTABLE_RECORD, parts
