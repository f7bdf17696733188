"""Converting values to the types that annotations declare."""

from __future__ import annotations

from typing import Any

import numpy as np

from quadrants._compiler.annotations import describe
from quadrants._errors import QuadrantsTypeError
from quadrants._python_backend.arrays import array_argument
from quadrants._python_backend.values import Record, Value, cast, is_numeric, variables
from quadrants._struct import Struct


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
    if kind == "array":
        return array_argument(name, plain, value)
    if kind in ("template", "container", "record"):
        return value
    return variables(conform(value, annotation, f"argument '{name}'"))
