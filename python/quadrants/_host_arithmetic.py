"""The kernel language's operations on numbers that are known now, with its value for each odd case.

Reals are computed in double precision, and integers have no bounds, except where they are shifted.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._dtypes import DataType, defaults, i64, u64


def on_reals(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a NumPy function reals only, and let it return infinity or NaN without a warning."""

    def compute(*operands: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*(operand * 1.0 for operand in operands))

    return compute


def _by_kind(of_integers: Callable[[int, int], Any], of_reals: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Keep integers away from NumPy's real functions, which would round the large ones."""
    of_reals = on_reals(of_reals)

    def compute(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int):
            return of_integers(a, b)
        if all(np.asarray(operand).dtype.kind in "biu" for operand in (a, b)):
            return np.vectorize(of_integers, otypes=[np.result_type(a, b)])(a, b)
        return of_reals(a, b)

    return compute


def _truncated_quotient(a: int, b: int) -> int:
    return 0 if b == 0 else a // b if (a < 0) == (b < 0) else -(-a // b)


larger = _by_kind(max, np.fmax)
smaller = _by_kind(min, np.fmin)
floordiv = _by_kind(lambda a, b: a // b if b else 0, lambda a, b: np.floor(np.divide(a, b)))
mod = _by_kind(lambda a, b: a % b if b else 0, lambda a, b: a - np.floor(np.divide(a, b)) * b)
raw_div = _by_kind(_truncated_quotient, np.divide)
raw_mod = _by_kind(lambda a, b: a - b * _truncated_quotient(a, b) if b else 0, np.fmod)


def truediv(a: Any, b: Any) -> Any:
    """`a / b`, which is infinite or NaN for a divisor of zero."""
    return a / b if isinstance(b, (int, float)) and b else on_reals(np.divide)(a, b)


def power(base: Any, exponent: Any) -> Any:
    """`base ** exponent`, with infinity or NaN where Python would raise an error or give a complex number."""
    try:
        result = base**exponent
    except (ZeroDivisionError, OverflowError):
        return on_reals(np.power)(base, exponent)
    return math.nan if isinstance(result, complex) else result


def round_half_away(x: Any) -> Any:
    """The nearest whole number. A tie goes away from zero."""
    with np.errstate(invalid="ignore"):
        whole = np.trunc(x)
        return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)[()]


def shifted(name: str, dtype: DataType, value: int, count: int) -> int:
    """`bit_shl`, `bit_sar` or `bit_shr` in a type. A negative count shifts everything out, as a large one does."""
    count = count if 0 <= count < dtype.bits else dtype.bits
    bits = value % (1 << dtype.bits) if name == "bit_shr" else value
    return int(dtype.convert(bits << count if name == "bit_shl" else bits >> count))


def literal_type(value: int, least: DataType | None = None) -> DataType:
    """The type of an integer that has none: `least`, by default `default_ip`, or a wider one if that is too narrow."""
    return next((dtype for dtype in (least or defaults.ip, i64) if dtype.convert(value) == value), u64)


def shift(name: str, least: DataType | None) -> Callable[[Any, Any], Any]:
    """One of the shifts, of integers whose type is `least` or wider."""

    def of_integers(value: int, count: int) -> int:
        return shifted(name, literal_type(int(value), least), int(value), int(count))

    return _by_kind(of_integers, functools.partial(_refuse_reals, name))


def _refuse_reals(name: str, *_: Any) -> None:
    raise TypeError(f"'{name}' takes integral inputs only")
