"""One view of everything that arithmetic accepts: numbers, run-time values, host matrices and nested sequences."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._native import core
from quadrants._scalars.dtypes import DataType

Shape: TypeAlias = tuple[int, ...]


class HostTensor:
    """The storage of a host vector or matrix: all that elementwise operations need to know of `Matrix`."""

    _entries: list[Any]
    _shape: Shape
    _dtype: DataType | None

    def _like(self, entries: list[Any]) -> Any:
        """A new host value of the same shape."""
        raise NotImplementedError


def is_runtime(value: Any) -> bool:
    """Whether `value` is, or holds, a value that is only known when the kernel runs."""
    if isinstance(value, HostTensor):
        value = value._entries
    if isinstance(value, (list, tuple)):
        return any(map(is_runtime, value))
    return isinstance(value, core.Expr)


def plain(value: Any) -> Any:
    """Turn a NumPy scalar into a Python number, and leave anything else alone."""
    return value.item() if isinstance(value, np.generic) else value


def flatten(value: Any) -> tuple[list[Any], Shape]:
    """The scalars of `value` in row-major order, and its shape."""
    if isinstance(value, (int, float)):
        return [plain(value)], ()
    if isinstance(value, HostTensor):
        return list(value._entries), value._shape
    if isinstance(value, core.Expr):
        shape = value.get_shape()
        return (core.intrinsic("entries", value) if shape else [value]), shape
    if isinstance(value, (list, tuple, range)):
        parts = [flatten(part) for part in value]
        inner = parts[0][1] if parts else ()
        if any(shape != inner for _, shape in parts):
            raise QuadrantsTypeError(f"The rows of a matrix must have one length, got {[shape for _, shape in parts]}")
        return [entry for entries, _ in parts for entry in entries], (len(parts), *inner)
    if hasattr(value, "tolist"):
        return flatten(value.tolist())
    if hasattr(value, "__float__"):
        return [float(value)], ()
    raise QuadrantsTypeError(f"Expected a number, a vector or a matrix, got {type(value).__name__}")


def entries_of(value: Any) -> list[Any]:
    """The scalars of `value` in row-major order."""
    return flatten(value)[0]


def shape_of(value: Any) -> Shape:
    """`()` for a scalar, `(n,)` for a vector and `(n, m)` for a matrix."""
    return value.get_shape() if isinstance(value, core.Expr) else flatten(value)[1]


def broadcast(value: Any, shape: Shape) -> list[Any]:
    """The scalars of a value that has the given shape, or of a scalar repeated to fill it."""
    entries, found = flatten(value)
    if found == shape:
        return entries
    if found:
        raise QuadrantsTypeError(f"Expected a scalar or a value of shape {shape}, got shape {found}")
    return entries * math.prod(shape)


def nested(entries: list[Any], shape: Shape) -> list[Any]:
    """The entries of a vector as they are, and those of a matrix as a list of rows."""
    if len(shape) < 2:
        return entries
    return [entries[row * shape[1] : (row + 1) * shape[1]] for row in range(shape[0])]


def map_host(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a scalar function to host values, entry by entry if one of them is a vector or a matrix."""
    model = next((operand for operand in operands if isinstance(operand, HostTensor)), None)
    if model is None:
        return plain(function(*map(plain, operands)))
    columns = [broadcast(operand, model._shape) for operand in operands]
    return model._like([plain(function(*scalars)) for scalars in zip(*columns, strict=True)])


def elementwise(name: str, on_host: Callable[..., Any], *operands: Any) -> Any:
    """Emit the primitive `name` if any operand is a run-time value, and otherwise compute the result now."""
    if is_runtime(operands):
        return core.intrinsic(name, *operands)
    return map_host(on_host, *operands)


def require_kernel(name: str) -> None:
    """Refuse a call from outside a kernel."""
    if not core.compiling():
        raise RuntimeError(f"{name} cannot be called in Python-scope; call it from a kernel")
