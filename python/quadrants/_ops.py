"""Elementwise operations. On run-time values they emit code; on anything else they compute the result at once."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._dtypes import BY_NAME, f32, i32, scalar_type
from quadrants._errors import QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._native import core
from quadrants._operands import HostTensor, broadcast, elementwise, is_runtime, map_host, require_kernel, shape_of


def _total(exact: Callable[[Any, Any], Any], ieee: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Extend a Python operator to give infinity or NaN where it would raise an error or a complex number."""

    def compute(a: Any, b: Any) -> Any:
        try:
            result = exact(a, b)
        except (ZeroDivisionError, OverflowError):
            return ieee(a, b)
        return math.nan if isinstance(result, complex) else result

    return compute


def _extreme(of_integers: Callable[[Any, Any], Any], of_others: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Keep Python integers away from NumPy, which would round the large ones."""
    return lambda a, b: (of_integers if isinstance(a, int) and isinstance(b, int) else of_others)(a, b)


def _unary(name: str, on_host: Callable[[Any], Any], doc: str) -> Callable[[Any], Any]:
    def operation(x: Any) -> Any:
        return elementwise(name, on_host, x)

    operation.__name__ = operation.__qualname__ = name
    operation.__doc__ = doc
    return operation


def _binary(name: str, on_host: Callable[[Any, Any], Any], doc: str) -> Callable[[Any, Any], Any]:
    def operation(x1: Any, x2: Any) -> Any:
        return elementwise(name, on_host, x1, x2)

    operation.__name__ = operation.__qualname__ = name
    operation.__doc__ = doc
    return operation


def _truncated_remainder(a: Any, b: Any) -> Any:
    return a - b * _truncated_quotient(a, b) if isinstance(a, int) and isinstance(b, int) else np.fmod(a, b)


def _truncated_quotient(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return a // b if (a < 0) == (b < 0) else -(-a // b)
    return np.true_divide(a, b)


neg = _unary("neg", operator.neg, "`-x`.")
abs = _unary("abs", builtins.abs, "The absolute value of `x`.")
bit_not = _unary("bit_not", lambda x: not x if isinstance(x, bool) else ~x, "`~x`.")
logical_not = _unary("logical_not", np.logical_not, "Whether `x` is zero.")
sqrt = _unary("sqrt", lambda x: np.sqrt(x * 1.0), "The square root of `x`.")
rsqrt = _unary("rsqrt", lambda x: 1 / np.sqrt(x * 1.0), "One over the square root of `x`.")
sin = _unary("sin", np.sin, "The sine of an angle in radians.")
cos = _unary("cos", np.cos, "The cosine of an angle in radians.")
tan = _unary("tan", np.tan, "The tangent of an angle in radians.")
asin = _unary("asin", np.arcsin, "The angle in [-pi/2, pi/2] whose sine is `x`.")
acos = _unary("acos", np.arccos, "The angle in [0, pi] whose cosine is `x`.")
tanh = _unary("tanh", np.tanh, "The hyperbolic tangent of `x`.")
exp = _unary("exp", np.exp, "e to the power `x`.")
log = _unary("log", lambda x: np.log(x * 1.0), "The natural logarithm of `x`.")

add = _binary("add", operator.add, "`x1 + x2`.")
sub = _binary("sub", operator.sub, "`x1 - x2`.")
mul = _binary("mul", operator.mul, "`x1 * x2`.")
truediv = _binary("truediv", _total(operator.truediv, np.true_divide), "`x1 / x2`.")
floordiv = _binary("floordiv", _total(operator.floordiv, np.floor_divide), "`x1 // x2`.")
mod = _binary("mod", _total(operator.mod, np.mod), "`x1 % x2`, which has the sign of `x2`.")
raw_div = _binary("raw_div", _truncated_quotient, "Division as in C: an integer quotient is rounded towards zero.")
raw_mod = _binary("raw_mod", _truncated_remainder, "The remainder as in C, which has the sign of `x1`.")
atan2 = _binary("atan2", np.arctan2, "The angle in [-pi, pi] of the point with ordinate `x1` and abscissa `x2`.")
bit_and = _binary("bit_and", operator.and_, "`x1 & x2`.")
bit_or = _binary("bit_or", operator.or_, "`x1 | x2`.")
bit_xor = _binary("bit_xor", operator.xor, "`x1 ^ x2`.")
bit_shl = _binary("bit_shl", operator.lshift, "`x1 << x2`.")
bit_sar = _binary("bit_sar", operator.rshift, "`x1 >> x2`, which keeps the sign of a signed `x1`.")
logical_and = _binary("logical_and", np.logical_and, "Whether neither operand is zero.")
logical_or = _binary("logical_or", np.logical_or, "Whether either operand is not zero.")
cmp_lt = _binary("lt", operator.lt, "`x1 < x2`.")
cmp_le = _binary("le", operator.le, "`x1 <= x2`.")
cmp_gt = _binary("gt", operator.gt, "`x1 > x2`.")
cmp_ge = _binary("ge", operator.ge, "`x1 >= x2`.")
cmp_eq = _binary("eq", operator.eq, "`x1 == x2`.")
cmp_ne = _binary("ne", operator.ne, "`x1 != x2`.")

_power = _total(operator.pow, np.float_power)
_larger = _binary("max", _extreme(builtins.max, np.maximum), "The larger operand.")
_smaller = _binary("min", _extreme(builtins.min, np.minimum), "The smaller operand.")


def pow(base: Any, exponent: Any) -> Any:
    """`base ** exponent`."""
    return elementwise("pow", _power, base, exponent)


def max(*args: Any) -> Any:
    """The largest of the arguments, entry by entry."""
    if not args:
        raise QuadrantsSyntaxError("max() needs at least one argument")
    return functools.reduce(_larger, args)


def min(*args: Any) -> Any:
    """The smallest of the arguments, entry by entry."""
    if not args:
        raise QuadrantsSyntaxError("min() needs at least one argument")
    return functools.reduce(_smaller, args)


def bit_shr(x1: Any, x2: Any) -> Any:
    """Shift `x1` right by `x2` bits, filling with zeros whatever its sign."""
    require_kernel("bit_shr")
    return core.intrinsic("bit_shr", x1, x2)


def _rounded(name: str, on_host: Callable[[Any], Any], x: Any, dtype: Any) -> Any:
    result = elementwise(name, on_host, x)
    return result if dtype is None else cast(result, dtype)


def floor(x: Any, dtype: Any = None) -> Any:
    """Round down to a whole number, then convert to `dtype` if one is given."""
    return _rounded("floor", np.floor, x, dtype)


def ceil(x: Any, dtype: Any = None) -> Any:
    """Round up to a whole number, then convert to `dtype` if one is given."""
    return _rounded("ceil", np.ceil, x, dtype)


def round(x: Any, dtype: Any = None) -> Any:
    """Round to the nearest whole number, then convert to `dtype` if one is given."""
    return _rounded("round", _round_as_kernels_do if core.compiling() else np.round, x, dtype)


def _round_as_kernels_do(x: Any) -> Any:
    """Break ties away from zero, so that a constant in a kernel rounds as a variable does."""
    whole = np.trunc(x)
    return whole + np.sign(x) * (np.abs(x - whole) >= 0.5) if np.all(np.isfinite(x)) else np.round(x)


def select(cond: Any, x1: Any, x2: Any) -> Any:
    """`x1` where `cond` is not zero, and `x2` elsewhere. Both are evaluated."""
    return elementwise("select", _choose, cond, x1, x2)


def _choose(cond: Any, x1: Any, x2: Any) -> Any:
    if np.ndim(cond):
        return np.where(cond, x1, x2)
    chosen = x1 if cond else x2
    return chosen * 1.0 if isinstance(x1, float) or isinstance(x2, float) else chosen


def cast(obj: Any, dtype: Any) -> Any:
    """Convert a scalar, or each entry of a vector or matrix, to a scalar type."""
    target = scalar_type(dtype)
    if core.compiling() or is_runtime(obj):
        return core.intrinsic("cast", obj, target)
    return target(obj)


def bit_cast(obj: Any, dtype: Any) -> Any:
    """Read the bits of a scalar as another type of the same width."""
    require_kernel("bit_cast")
    return core.intrinsic("bit_cast", obj, scalar_type(dtype))


def _filled_like(x: Any, number: int) -> Any:
    if isinstance(x, core.Expr):
        shape = shape_of(x)
        return core.intrinsic("tensor", broadcast(number, shape), shape, x.dtype) if shape else cast(number, x.dtype)
    if isinstance(x, HostTensor) and is_runtime(x):
        return x._like([_filled_like(entry, number) for entry in x._entries])
    return map_host(lambda entry: type(entry)(number), x)


def zero(x: Any) -> Any:
    """Zeros, with the type and shape of `x`."""
    return _filled_like(x, 0)


def one(x: Any) -> Any:
    """Ones, with the type and shape of `x`."""
    return _filled_like(x, 1)


def frexp(x: Any) -> tuple[Any, Any]:
    """Split a real scalar into a fraction of magnitude in [0.5, 1) and an `i32` power of two.

    Zero, infinity and NaN come back as they are, with the exponent 0. In a kernel, so do denormals.
    """
    if not isinstance(x, core.Expr):
        return math.frexp(x)
    if shape_of(x) or not x.dtype.is_real:
        raise QuadrantsTypeError("'frexp' takes a real scalar")
    dtype = x.dtype
    if dtype.bits == 16:
        fraction, exponent = frexp(cast(x, f32))
        return cast(fraction, dtype), exponent

    word = BY_NAME[f"u{dtype.bits}"]
    fraction_bits, exponent_bits = (23, 8) if dtype is f32 else (52, 11)
    all_ones, biased_half = (1 << exponent_bits) - 1, (1 << (exponent_bits - 1)) - 2
    mask = cast(all_ones, word) << fraction_bits
    bits = bit_cast(x, word)
    biased = cast((bits & mask) >> fraction_bits, i32)
    fraction = bit_cast((bits & ~mask) | (cast(biased_half, word) << fraction_bits), dtype)
    normal = logical_and(biased != 0, biased != all_ones)
    return select(normal, fraction, x), cast(select(normal, biased - biased_half, 0), i32)
