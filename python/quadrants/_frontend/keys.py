"""What tells one compile-time value from another. The extension handles common types, and asks here for the rest."""

from __future__ import annotations

import enum
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._define.decorators import Function
from quadrants._frontend.objects import ARRAYS, instance_attributes, is_written_in_python, lifts_numbers, slots_of
from quadrants._scalars.dtypes import DataType
from quadrants._values.annotations import Keyed
from quadrants._values.matrix import Matrix
from quadrants._values.matrix_type import MatrixType
from quadrants._values.struct import Struct, StructType


class Keying:
    """The ways to compare an object, as the extension numbers them."""

    SYMBOL = 0  # by identity, though it counts as data: a class, a func, a member of an enum
    IDENTITY = 1
    BUILTIN = 2  # by its own `==`, which is that of an immutable built-in type
    VALUE = 3  # by its parts
    FROZEN_RECORD = 4  # by its parts as the argument of a kernel, and by identity as that of a func
    MUTABLE_RECORD = 5  # the same, but only if its parts are all data


# Gives the keying of an instance of one class, and its parts if those matter.
_Rule = Callable[[Any], tuple[int, Any]]
# Each launch needs the rules of its arguments, and choosing one costs more than the rest of the launch. They are kept
# by the address of the class, as a metaclass may define equality. No rule refers to its class, which is free to die.
_rules: dict[int, _Rule] = {}

# For the values of the package, of NumPy and of Python itself.
_VALUE_RULES: dict[type | tuple[type, ...], _Rule] = {
    Matrix: lambda value: (Keying.VALUE, (value.get_shape(), value._dtype, value._entries)),
    Struct: lambda value: (Keying.VALUE, (value._members, value._methods, value._type)),
    MatrixType: lambda value: (Keying.VALUE, (value.get_shape(), value.dtype)),
    np.generic: lambda value: (Keying.VALUE, (value.dtype.str, value.tobytes())),
    types.MethodType: lambda value: (Keying.VALUE, (value.__func__, value.__self__)),
    (slice, range): lambda value: (Keying.VALUE, (value.start, value.stop, value.step)),
    Keyed: lambda value: (Keying.FROZEN_RECORD, value.template_key()),
}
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


def keying(value: Any) -> tuple[int, Any]:
    """How to compare an object, and its parts if those matter."""
    if value.__class__ is not type(value):  # one class of proxy stands for objects of many
        return _choose_rule(value)(value)
    address = id(type(value))
    if address not in _rules:
        _rules[address] = _choose_rule(value)
        weakref.finalize(type(value), _rules.pop, address, None)
    return _rules[address](value)


def is_flat_record(record: Any) -> bool:
    """Whether a record's key follows from its class and from which objects its dict holds, none of which can change."""
    cls = type(record)
    if record.__class__ is not cls or isinstance(record, (Keyed, np.ndarray)) or slots_of(cls):
        return False
    return all(map(_is_immutable, vars(record).values()))


def _is_immutable(value: Any) -> bool:
    cls = type(value)
    is_numpy_scalar = issubclass(cls, (np.bool_, np.number))
    return cls in (bool, int, float, str, type(None)) or is_numpy_scalar or issubclass(cls, (enum.Enum, DataType))


def _choose_rule(value: Any) -> _Rule:
    """The rule for every instance of this object's class."""
    cls: Any = type(value)
    if isinstance(value, _SYMBOLS):
        return _without_parts(Keying.SYMBOL)
    for base, rule in _VALUE_RULES.items():
        if isinstance(value, base):
            return rule
    if cls is np.ndarray:
        return _array_rule
    if cls.__eq__ is object.__eq__ or isinstance(value, ARRAYS):
        return _without_parts(Keying.IDENTITY)
    if not all(base in _OPEN_BASES or is_written_in_python(base) for base in cls.__mro__):
        is_builtin = not is_written_in_python(cls) and cls.__hash__ is not None and not callable(value)
        return _without_parts(Keying.BUILTIN if is_builtin else Keying.IDENTITY)
    if lifts_numbers(value) or (hasattr(cls, "_data_oriented") and cls.__hash__ is None):
        return _without_parts(Keying.IDENTITY)
    return _record_rule(cls, has_builtin_state=isinstance(value, _OPEN_BASES[1:-1]))


def _without_parts(kind: int) -> _Rule:
    return lambda value: (kind, None)


def _array_rule(array: Any) -> tuple[int, Any]:
    if array.dtype.hasobject:
        return Keying.IDENTITY, None
    return Keying.MUTABLE_RECORD, (array.dtype.str, array.shape, array.tobytes())


def _record_rule(cls: Any, has_builtin_state: bool) -> _Rule:
    """For a class that defines equality, and whose whole state can be seen."""
    slots = slots_of(cls)
    is_frozen = hasattr(cls, "__dataclass_params__") and cls.__dataclass_params__.frozen
    kind = Keying.VALUE if has_builtin_state else Keying.FROZEN_RECORD if is_frozen else Keying.MUTABLE_RECORD

    def rule(value: Any) -> tuple[int, Any]:
        builtin_state = _builtin_state(value) if has_builtin_state else []
        attributes = instance_attributes(value, slots)
        return kind, [*builtin_state, *attributes, *attributes.values()]

    return rule
