"""The table of scalar operators, applied to vectors and matrices and with the checks of debug mode."""

from __future__ import annotations

from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._python_backend.state import failure, state
from quadrants._scalars import operators
from quadrants._scalars.dtypes import promote, u1
from quadrants._scalars.operators import OPERATORS, Operand
from quadrants._session.runtime import current_cfg

UNARY = {name for name, row in OPERATORS.items() if row.arity == 1}
BINARY = {name for name, row in OPERATORS.items() if row.arity == 2} | {"matmul"}
_DIVISIONS = {"floordiv", "mod", "raw_div", "raw_mod"}


def _require_one_shape(name: str, *operands: Operand) -> None:
    """Only scalars broadcast."""
    shapes = [operand.data.shape for operand in operands if operand.data.shape]
    if len(set(shapes)) > 1:
        raise QuadrantsTypeError(f"unsupported operand type(s) for '{name}': the shapes are {shapes}")


def _check_divisor(left: Operand, right: Operand) -> None:
    dtype = operators.counting_type(promote(left.dtype, right.dtype))
    if not dtype.is_real and not right.to(dtype).all():
        raise failure("Integer division by zero")


def _matmul(left: Operand, right: Operand) -> Any:
    shapes = left.data.shape, right.data.shape
    if not all(shapes) or shapes[0][-1] != shapes[1][0]:
        raise QuadrantsTypeError(f"Dimension mismatch in `@` between the shapes {shapes[0]} and {shapes[1]}")
    dtype = operators.counting_type(promote(left.dtype, right.dtype))
    return np.matmul(left.to(dtype), right.to(dtype))


def binary(name: str, left: Operand, right: Operand) -> Any:
    """One of `BINARY`. All but `matmul` work entry by entry."""
    if name == "matmul":
        return _matmul(left, right)
    _require_one_shape(name, left, right)
    if name in _DIVISIONS and current_cfg().debug and not state.dry:
        _check_divisor(left, right)
    return operators.apply(name, left, right)


def select(condition: Operand, then: Operand, otherwise: Operand) -> Any:
    """Choose entry by entry, in the common type of the two sides."""
    _require_one_shape("select", condition, then, otherwise)
    dtype = promote(then.dtype, otherwise.dtype)
    return np.where(condition.to(u1), then.to(dtype), otherwise.to(dtype))
