"""Converting values to the types that annotations declare."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._frontend.annotations import describe
from quadrants._python_backend.arrays import array_argument
from quadrants._python_backend.values import Record, Value, cast, is_numeric, variables
from quadrants._values.struct import Struct


@dataclasses.dataclass
class Noted:
    """An argument, and what it held before the later ones were evaluated."""

    place: Any
    earlier: Any


def follow_hint(value: Any, hint: Any) -> Any:
    """The result of an inlined func. Only the scalar types in its annotation convert, entry by entry."""
    kind, _, *details = describe(hint)
    if kind == "numbers" and not details[1] and is_numeric(value):
        return cast(value, details[0])
    if kind == "numbers" and isinstance(value, list) and len(value) in details[1][:1]:
        return cast(value)  # a list of the right length is how programs write a vector
    if kind == "tuple" and isinstance(value, (tuple, list)) and len(value) == len(details[0]):
        return tuple(map(follow_hint, value, details[0]))
    return value


def conform(value: Any, annotation: Any, role: str) -> Any:
    """A copy of the value in the declared type. An annotation that is not a type of values leaves it as it is."""
    kind, plain, *details = describe(annotation)
    if kind == "numbers":
        if is_numeric(value) or isinstance(value, (list, tuple)):
            data, shape = cast(value, details[0]).data, tuple(details[1])
            # A size of zero is one that the annotation left open.
            if len(shape) == data.ndim and all(want in (0, size) for want, size in zip(shape, data.shape, strict=True)):
                return Value(data)
            if shape and shape[:1] == data.shape[:1] and np.prod(shape) == data.size:
                return Value(data.reshape(shape))
    elif kind == "struct":
        given = value._members if isinstance(value, (Record, Struct)) else value
        if isinstance(given, dict) and given.keys() == plain.members.keys():
            return Record({name: conform(given[name], member, role) for name, member in details[0]}, details[1])
    elif kind != "tuple":
        return value
    elif isinstance(value, (tuple, list)) and len(value) == len(details[0]):
        return tuple(conform(part, declared, role) for part, declared in zip(value, details[0], strict=True))
    raise QuadrantsTypeError(f"Type mismatch: {role} is declared as {plain}, but it is {value!r}")


def zeros(annotation: Any) -> Any:
    """The zero of a declared type, or None if it is not a type of values."""
    kind, _, *details = describe(annotation)
    if kind == "struct":
        return Record({name: zeros(member) for name, member in details[0]}, details[1])
    if kind == "tuple":
        return tuple(map(zeros, details[0]))
    return Value(np.zeros(details[1], details[0].numpy)) if kind == "numbers" else None


def argument(name: str, annotation: Any, value: Any) -> Any:
    """An argument as the callee gets it. Templates, arrays and dataclasses go by reference, and the rest by value."""
    kind, plain, *_ = describe(annotation)
    is_reference = kind in ("template", "container", "record")
    if isinstance(value, Noted):
        value = value.place if is_reference else value.earlier
    if kind == "array":
        return array_argument(name, plain, value)
    if is_reference:
        return value
    return variables(conform(value, annotation, f"argument '{name}'"))
