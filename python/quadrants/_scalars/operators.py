"""The scalar operators of the kernel language, with its value for each odd case.

`OPERATORS` is the one table of them, and it is read in two ways:

- `apply` computes as a compiled kernel does, in the types of the operands. The Python backend runs on it, and the tests
  hold the compiler to it.
- `on_host` computes on numbers that have no type, as when Python calls `qd.max` or a kernel gives it only constants.
  Reals then have double precision, and integers have no bounds, except where they are shifted.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._scalars.dtypes import DataType, defaults, literal_type, promote, u1

# Typing rules. Each takes the types that the operands have, and gives those that they are converted to.


def counting_type(dtype: DataType) -> DataType:
    """Arithmetic on booleans counts them."""
    return defaults.ip if dtype is u1 else dtype


def _common(*dtypes: DataType) -> list[DataType]:
    return [promote(*dtypes)] * len(dtypes)


def _counting(*dtypes: DataType) -> list[DataType]:
    return [counting_type(promote(*dtypes))] * len(dtypes)


def _real(*dtypes: DataType) -> list[DataType]:
    return _common(*(dtype if dtype.is_real else defaults.fp for dtype in dtypes))


def _boolean(*dtypes: DataType) -> list[DataType]:
    return [u1] * len(dtypes)


def _of_left(left: DataType, right: DataType) -> list[DataType]:
    return [counting_type(left), right]


def _of_power(base: DataType, exponent: DataType) -> list[DataType]:
    return _common(base, exponent) if base.is_real or exponent.is_real else _of_left(base, exponent)


# Operators on Python's integers


def _floored_quotient(a: int, b: int) -> int:
    return a // b if b else 0


def _floored_remainder(a: int, b: int) -> int:
    return a % b if b else 0


def _truncated_quotient(a: int, b: int) -> int:
    magnitude = _floored_quotient(abs(a), abs(b))
    return magnitude if (a < 0) == (b < 0) else -magnitude


def _truncated_remainder(a: int, b: int) -> int:
    return a - b * _truncated_quotient(a, b) if b else 0


# Operators on the integers of one type, whose width matters


def _unsigned(dtype: DataType, value: int) -> int:
    return value % (1 << dtype.bits)


def _shift_count(dtype: DataType, count: int) -> int:
    """A negative count shifts everything out, as a large one does."""
    return count if 0 <= count < dtype.bits else dtype.bits


def _shift_left(dtype: DataType, value: int, count: int) -> int:
    return value << _shift_count(dtype, count)


def _shift_right(dtype: DataType, value: int, count: int) -> int:
    return value >> _shift_count(dtype, count)


def _shift_right_logical(dtype: DataType, value: int, count: int) -> int:
    return _shift_right(dtype, _unsigned(dtype, value), count)


def _count_ones(dtype: DataType, value: int) -> int:
    return _unsigned(dtype, value).bit_count()


def _count_leading_zeros(dtype: DataType, value: int) -> int:
    return dtype.bits - _unsigned(dtype, value).bit_length()


def _count_trailing_zeros(dtype: DataType, value: int) -> int:
    return (value & -value).bit_length() - 1 if value else dtype.bits


def _integer_power(dtype: DataType, base: int, exponent: int) -> int:
    """A negative exponent gives the true power rounded towards zero."""
    return pow(base, abs(exponent), 1 << dtype.bits) if exponent >= 0 or abs(base) == 1 else 0


# Operators on numbers and NumPy arrays alike


def _invert(x: Any) -> Any:
    return not x if isinstance(x, bool) else ~x


def _round_half_away(x: Any) -> Any:
    with np.errstate(invalid="ignore"):
        whole = np.trunc(x)
        return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)[()]


def _real_quotient(a: Any, b: Any) -> Any:
    return np.floor(np.divide(a, b))


def _real_remainder(a: Any, b: Any) -> Any:
    return a - _real_quotient(a, b) * b


def _real_power(base: Any, exponent: Any) -> Any:
    """`np.power` takes the square root for an exponent of one half, which is wrong for minus infinity."""
    return np.float_power(base, exponent).astype(np.result_type(base, exponent))


# The two operators that keep Python's result on the host, wherever Python has a real one


def _host_quotient(a: Any, b: Any) -> Any:
    return a / b if isinstance(b, (int, float)) and b else _in_reals(np.divide, a, b)


def _host_power(base: Any, exponent: Any) -> Any:
    try:
        result = base**exponent
    except (ZeroDivisionError, OverflowError):
        return _in_reals(_real_power, base, exponent)
    return math.nan if isinstance(result, complex) else result


class Operator(NamedTuple):
    """One row of the table."""

    arity: int
    typing_rule: Callable[..., list[DataType]]
    # For reals, and for integers too unless one of the next two is given.
    compute: Any = None
    # Takes Python's integers. The result is wrapped afterwards, if it has a type.
    on_integers: Callable[..., int] | None = None
    # The same, with the type of the result as a first argument.
    on_words: Callable[..., int] | None = None
    # Replaces all of those for operands that have no type.
    on_host: Callable[..., Any] | None = None
    # "real" or "integral", if a kernel refuses operands of the other kind.
    only: str | None = None


OPERATORS = {
    "neg": Operator(1, _counting, operator.neg),
    "abs": Operator(1, _common, abs),
    "add": Operator(2, _counting, operator.add),
    "sub": Operator(2, _counting, operator.sub),
    "mul": Operator(2, _common, operator.mul),
    "truediv": Operator(2, _real, np.divide, on_host=_host_quotient),
    "floordiv": Operator(2, _counting, _real_quotient, on_integers=_floored_quotient),
    "mod": Operator(2, _counting, _real_remainder, on_integers=_floored_remainder),
    "raw_div": Operator(2, _counting, np.divide, on_integers=_truncated_quotient),
    "raw_mod": Operator(2, _counting, np.fmod, on_integers=_truncated_remainder),
    "pow": Operator(2, _of_power, _real_power, on_words=_integer_power, on_host=_host_power),
    "min": Operator(2, _common, np.fmin, on_integers=min),
    "max": Operator(2, _common, np.fmax, on_integers=max),
    "floor": Operator(1, _common, np.floor, only="real"),
    "ceil": Operator(1, _common, np.ceil, only="real"),
    "round": Operator(1, _common, _round_half_away, only="real"),
    "sqrt": Operator(1, _real, np.sqrt),
    "rsqrt": Operator(1, _real, lambda x: np.reciprocal(np.sqrt(x))),
    "sin": Operator(1, _real, np.sin),
    "cos": Operator(1, _real, np.cos),
    "tan": Operator(1, _real, np.tan),
    "asin": Operator(1, _real, np.arcsin),
    "acos": Operator(1, _real, np.arccos),
    "atan2": Operator(2, _real, np.arctan2),
    "tanh": Operator(1, _real, np.tanh),
    "exp": Operator(1, _real, np.exp),
    "log": Operator(1, _real, np.log),
    "lt": Operator(2, _common, operator.lt),
    "le": Operator(2, _common, operator.le),
    "gt": Operator(2, _common, operator.gt),
    "ge": Operator(2, _common, operator.ge),
    "eq": Operator(2, _common, operator.eq),
    "ne": Operator(2, _common, operator.ne),
    "logical_not": Operator(1, _boolean, np.logical_not, only="integral"),
    "logical_and": Operator(2, _boolean, np.logical_and),
    "logical_or": Operator(2, _boolean, np.logical_or),
    "bit_not": Operator(1, _common, _invert, only="integral"),
    "bit_and": Operator(2, _common, operator.and_, only="integral"),
    "bit_or": Operator(2, _common, operator.or_, only="integral"),
    "bit_xor": Operator(2, _common, operator.xor, only="integral"),
    "bit_shl": Operator(2, _of_left, on_words=_shift_left, only="integral"),
    "bit_sar": Operator(2, _of_left, on_words=_shift_right, only="integral"),
    "bit_shr": Operator(2, _of_left, on_words=_shift_right_logical, only="integral"),
    "popcnt": Operator(1, _common, on_words=_count_ones, only="integral"),
    "clz": Operator(1, _common, on_words=_count_leading_zeros, only="integral"),
    "ctz": Operator(1, _common, on_words=_count_trailing_zeros, only="integral"),
}


# Operands that have a type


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


def apply(name: str, *operands: Operand) -> Any:
    """The result of an operator in a kernel, entry by entry, as a NumPy value of its type."""
    row, given = OPERATORS[name], [operand.dtype for operand in operands]
    if row.only and row.only != ("real" if promote(*given).is_real else "integral"):
        raise QuadrantsTypeError(f"'{name}' takes {row.only} inputs only, but got '{promote(*given)}'")
    dtypes = row.typing_rule(*given)
    dtype, arrays = dtypes[0], list(map(Operand.to, operands, dtypes))
    exact = functools.partial(row.on_words, dtype) if row.on_words else row.on_integers
    if dtype.is_real or exact is None:
        return row.compute(*arrays)
    results = np.frompyfunc(exact, row.arity, 1)(*(array.astype(object) for array in arrays))
    return Operand(dtype, np.asarray(results, object)).to(dtype)


# Operands that have none


def on_host(name: str, least: DataType | None = None) -> Callable[..., Any]:
    """An operator as a function of Python's numbers or NumPy arrays. A shift is done in `least` or a wider type."""
    row = OPERATORS[name]
    if row.on_host:
        return row.on_host
    if row.on_words:
        exact = functools.partial(_in_literal_type, row.on_words, least)
        return functools.partial(_by_kind, exact, functools.partial(_refuse_reals, name))
    if row.on_integers:
        return functools.partial(_by_kind, row.on_integers, row.compute)
    compute: Callable[..., Any] = row.compute
    return functools.partial(_in_reals, compute) if row.typing_rule is _real else compute


def _in_reals(function: Callable[..., Any], *operands: Any) -> Any:
    """Give a NumPy function reals only, and let it return infinity or NaN without a warning."""
    with np.errstate(all="ignore"):
        return function(*(operand * 1.0 for operand in operands))


def _by_kind(on_integers: Callable[..., int], on_reals: Callable[..., Any], *operands: Any) -> Any:
    """Keep integers away from NumPy's real functions, which would round the large ones."""
    if all(isinstance(operand, int) for operand in operands):
        return on_integers(*operands)
    if all(np.asarray(operand).dtype.kind in "biu" for operand in operands):
        return np.vectorize(on_integers, otypes=[np.result_type(*operands)])(*operands)
    return _in_reals(on_reals, *operands)


def _in_literal_type(on_words: Callable[..., int], least: DataType | None, *operands: int) -> int:
    dtype = literal_type(int(operands[0]), least)
    return int(dtype.convert(on_words(dtype, *map(int, operands))))


def _refuse_reals(name: str, *operands: Any) -> None:
    raise TypeError(f"'{name}' takes integral inputs only")
