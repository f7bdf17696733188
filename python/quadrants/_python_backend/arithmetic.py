"""The kernel language's arithmetic on NumPy arrays: its promotion rules, and its value for each odd case."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._dtypes import DataType, defaults, u1
from quadrants._errors import QuadrantsTypeError
from quadrants._host_arithmetic import round_half_away, shifted
from quadrants._python_backend.state import failure, state
from quadrants._session import current_cfg


class Operand:
    """Numbers, and the type that they have on their own.

    Literals stay Python numbers, in an array of objects, until they go straight to the type that they are used at.
    """

    __slots__ = ("data", "dtype")

    def __init__(self, dtype: DataType, data: Any) -> None:
        self.dtype = dtype
        self.data = data

    def to(self, dtype: DataType) -> Any:
        """The numbers in another type. Integers wrap, and reals saturate."""
        data = self.data
        if data.dtype == dtype.numpy:
            return data
        if data.dtype == object or (self.dtype.is_real and not dtype.is_real):
            return np.array([dtype.convert(number) for number in data.flat], dtype.numpy).reshape(data.shape)
        return data.astype(dtype.numpy)


def promote(*dtypes: DataType) -> DataType:
    """A real beats an integer, and a wider type a narrower one. At equal width, unsigned beats signed."""
    return max(dtypes, key=lambda dtype: (dtype.is_real, dtype.bits, not dtype.is_signed))


def _real(dtype: DataType) -> DataType:
    return dtype if dtype.is_real else defaults.fp


def _counting(dtype: DataType) -> DataType:
    return defaults.ip if dtype is u1 else dtype


def _require_integers(name: str, dtype: DataType) -> None:
    if dtype.is_real:
        raise QuadrantsTypeError(f"'{name}' takes integral inputs only, but got '{dtype}'")


def _require_one_shape(name: str, *operands: Operand) -> None:
    """Only scalars broadcast."""
    shapes = [operand.data.shape for operand in operands if operand.data.shape]
    if len(set(shapes)) > 1:
        raise QuadrantsTypeError(f"unsupported operand type(s) for '{name}': the shapes are {shapes}")


def _exactly(function: Callable[..., int], dtype: DataType, *arrays: Any) -> Any:
    """Apply a function of Python's unbounded integers to each entry, and wrap the results."""
    results = np.frompyfunc(function, len(arrays), 1)(*(array.astype(object) for array in arrays))
    return Operand(dtype, np.asarray(results, object)).to(dtype)


_ON_REALS: dict[str, Callable[[Any], Any]] = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: np.reciprocal(np.sqrt(x)),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "tanh": np.tanh,
    "exp": np.exp,
    "log": np.log,
}
_ROUNDINGS: dict[str, Callable[[Any], Any]] = {"floor": np.floor, "ceil": np.ceil, "round": round_half_away}
_BIT_COUNTS: dict[str, Callable[[int, int], int]] = {
    "popcnt": lambda word, width: word.bit_count(),
    "clz": lambda word, width: width - word.bit_length(),
    "ctz": lambda word, width: (word & -word).bit_length() - 1 if word else width,
}
UNARY = {*_ON_REALS, *_ROUNDINGS, *_BIT_COUNTS, "neg", "abs", "bit_not", "logical_not"}


def unary(name: str, x: Operand) -> Any:
    """One of `UNARY`, entry by entry."""
    dtype = x.dtype
    if name in _ON_REALS:
        return _ON_REALS[name](x.to(_real(dtype)))
    if name in _ROUNDINGS:
        if not dtype.is_real:
            raise QuadrantsTypeError(f"'{name}' takes real inputs only, but got '{dtype}'")
        return _ROUNDINGS[name](x.to(dtype))
    if name == "neg":
        return np.negative(x.to(_counting(dtype)))
    if name == "abs":
        return np.abs(x.to(dtype))
    _require_integers(name, dtype)
    if name in _BIT_COUNTS:
        return _exactly(lambda word: _BIT_COUNTS[name](word % (1 << dtype.bits), dtype.bits), dtype, x.to(dtype))
    return np.invert(x.to(dtype if name == "bit_not" else u1))


def _divide(name: str, dtype: DataType, a: Any, b: Any) -> Any:
    if dtype.is_real:
        if name in ("raw_div", "raw_mod"):
            return a / b if name == "raw_div" else np.fmod(a, b)
        quotient = np.floor(a / b)
        return quotient if name == "floordiv" else a - quotient * b
    if current_cfg().debug and not state.dry and not b.all():
        raise failure("Integer division by zero")
    # NumPy agrees with the language: dividing by zero gives zero, and the lowest integer divided by -1 wraps.
    if name in ("floordiv", "mod"):
        return np.floor_divide(a, b) if name == "floordiv" else np.mod(a, b)
    return np.fmod(a, b) if name == "raw_mod" else np.floor_divide(a - np.fmod(a, b), b)


def _shift(name: str, left: Operand, right: Operand) -> Any:
    dtype = _counting(left.dtype)
    return _exactly(functools.partial(shifted, name, dtype), dtype, left.to(dtype), right.to(right.dtype))


def _integer_power(base: int, exponent: int) -> int:
    """A negative exponent gives the true power rounded towards zero."""
    return pow(base, abs(exponent), 1 << 64) if exponent >= 0 or abs(base) == 1 else 0


def _matmul(left: Operand, right: Operand) -> Any:
    shapes = left.data.shape, right.data.shape
    if not all(shapes) or shapes[0][-1] != shapes[1][0]:
        raise QuadrantsTypeError(f"Dimension mismatch in `@` between the shapes {shapes[0]} and {shapes[1]}")
    dtype = _counting(promote(left.dtype, right.dtype))
    return np.matmul(left.to(dtype), right.to(dtype))


_BITWISE = {"bit_and": np.bitwise_and, "bit_or": np.bitwise_or, "bit_xor": np.bitwise_xor}
_IN_COMMON_TYPE = {
    **_BITWISE,
    "mul": np.multiply,
    "min": np.fmin,
    "max": np.fmax,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
_COUNTING = {"add": np.add, "sub": np.subtract}
_IN_REAL_TYPE = {"truediv": np.true_divide, "atan2": np.arctan2}
_LOGICAL = {"logical_and": np.logical_and, "logical_or": np.logical_or}
_DIVISIONS = {"floordiv", "mod", "raw_div", "raw_mod"}
_SHIFTS = {"bit_shl", "bit_sar", "bit_shr"}
BINARY = {*_IN_COMMON_TYPE, *_COUNTING, *_IN_REAL_TYPE, *_LOGICAL, *_DIVISIONS, *_SHIFTS, "pow", "matmul"}


def binary(name: str, left: Operand, right: Operand) -> Any:
    """One of `BINARY`. All but `matmul` work entry by entry."""
    if name == "matmul":
        return _matmul(left, right)
    _require_one_shape(name, left, right)
    dtype = promote(left.dtype, right.dtype)
    if name in _BITWISE or name in _SHIFTS:
        _require_integers(name, dtype)
    if name in _IN_COMMON_TYPE:
        return _IN_COMMON_TYPE[name](left.to(dtype), right.to(dtype))
    if name in _IN_REAL_TYPE:
        dtype = promote(_real(left.dtype), _real(right.dtype))
        return _IN_REAL_TYPE[name](left.to(dtype), right.to(dtype))
    if name in _LOGICAL:
        return _LOGICAL[name](left.to(u1), right.to(u1))
    if name in _SHIFTS:
        return _shift(name, left, right)
    if name == "pow" and not dtype.is_real:
        dtype = _counting(left.dtype)
        return _exactly(_integer_power, dtype, left.to(dtype), right.to(right.dtype))
    dtype = _counting(dtype)
    if name in _DIVISIONS:
        return _divide(name, dtype, left.to(dtype), right.to(dtype))
    if name == "pow":
        # `np.power` takes the square root for an exponent of one half, which is wrong for minus infinity.
        return np.float_power(left.to(dtype), right.to(dtype)).astype(dtype.numpy)
    return _COUNTING[name](left.to(dtype), right.to(dtype))


def select(condition: Operand, then: Operand, otherwise: Operand) -> Any:
    """Choose entry by entry, in the common type of the two sides."""
    _require_one_shape("select", condition, then, otherwise)
    dtype = promote(then.dtype, otherwise.dtype)
    return np.where(condition.to(u1), then.to(dtype), otherwise.to(dtype))
