"""Elementwise operations. On run-time values they emit code; on anything else they compute the result at once."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from quadrants._base.errors import QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._native import core
from quadrants._scalars import operators
from quadrants._scalars.dtypes import BY_NAME, f32, i32, i64, scalar_type, u1
from quadrants._values.operands import (
    HostTensor,
    broadcast,
    elementwise,
    is_runtime,
    map_host,
    require_kernel,
    shape_of,
)

_Operation = TypeVar("_Operation", bound=Callable[..., Any])


def _named(operation: _Operation, name: str, doc: str) -> _Operation:
    operation.__name__ = operation.__qualname__ = name
    operation.__doc__ = doc
    return operation


def _unary(name: str, doc: str) -> Callable[[Any], Any]:
    on_host = operators.on_host(name)

    def operation(x: Any) -> Any:
        return elementwise(name, on_host, x)

    return _named(operation, name, doc)


def _binary(name: str, doc: str) -> Callable[[Any, Any], Any]:
    on_host = operators.on_host(name)

    def operation(x1: Any, x2: Any) -> Any:
        return elementwise(name, on_host, x1, x2)

    return _named(operation, name, doc)


def _shift(name: str, doc: str) -> Callable[[Any, Any], Any]:
    def operation(x1: Any, x2: Any) -> Any:
        # Arithmetic on the host drops the type of a vector, which may have been a wide one.
        declared = (x1._dtype or i64) if isinstance(x1, HostTensor) else None
        return elementwise(name, operators.on_host(name, i64 if declared is u1 else declared), x1, x2)

    return _named(operation, name, doc)


neg = _unary("neg", "`-x`.")
abs = _unary("abs", "The absolute value of `x`.")
bit_not = _unary("bit_not", "`~x`.")
logical_not = _unary("logical_not", "Whether `x` is zero.")
sqrt = _unary("sqrt", "The square root of `x`.")
rsqrt = _unary("rsqrt", "One over the square root of `x`.")
sin = _unary("sin", "The sine of an angle in radians.")
cos = _unary("cos", "The cosine of an angle in radians.")
tan = _unary("tan", "The tangent of an angle in radians.")
asin = _unary("asin", "The angle in [-pi/2, pi/2] whose sine is `x`.")
acos = _unary("acos", "The angle in [0, pi] whose cosine is `x`.")
tanh = _unary("tanh", "The hyperbolic tangent of `x`.")
exp = _unary("exp", "e to the power `x`.")
log = _unary("log", "The natural logarithm of `x`.")

add = _binary("add", "`x1 + x2`.")
sub = _binary("sub", "`x1 - x2`.")
mul = _binary("mul", "`x1 * x2`.")
truediv = _binary("truediv", "`x1 / x2`.")
floordiv = _binary("floordiv", "`x1 // x2`.")
mod = _binary("mod", "`x1 % x2`, which has the sign of `x2`.")
raw_div = _binary("raw_div", "Division as in C: an integer quotient is rounded towards zero.")
raw_mod = _binary("raw_mod", "The remainder as in C, which has the sign of `x1`.")
atan2 = _binary("atan2", "The angle in [-pi, pi] of the point with ordinate `x1` and abscissa `x2`.")
bit_and = _binary("bit_and", "`x1 & x2`.")
bit_or = _binary("bit_or", "`x1 | x2`.")
bit_xor = _binary("bit_xor", "`x1 ^ x2`.")
bit_shl = _shift("bit_shl", "`x1 << x2`.")
bit_sar = _shift("bit_sar", "`x1 >> x2`, which keeps the sign of a signed `x1`.")
bit_shr = _shift("bit_shr", "Shift `x1` right by `x2` bits, filling with zeros whatever its sign.")
logical_and = _binary("logical_and", "Whether neither operand is zero.")
logical_or = _binary("logical_or", "Whether either operand is not zero.")
cmp_lt = _binary("lt", "`x1 < x2`.")
cmp_le = _binary("le", "`x1 <= x2`.")
cmp_gt = _binary("gt", "`x1 > x2`.")
cmp_ge = _binary("ge", "`x1 >= x2`.")
cmp_eq = _binary("eq", "`x1 == x2`.")
cmp_ne = _binary("ne", "`x1 != x2`.")

_larger = _binary("max", "The larger operand.")
_smaller = _binary("min", "The smaller operand.")


def pow(base: Any, exponent: Any) -> Any:
    """`base ** exponent`."""
    return elementwise("pow", operators.on_host("pow"), base, exponent)


def max(*args: Any) -> Any:
    """The largest of the arguments, entry by entry. A NaN is passed over."""
    if not args:
        raise QuadrantsSyntaxError("max() needs at least one argument")
    return functools.reduce(_larger, args)


def min(*args: Any) -> Any:
    """The smallest of the arguments, entry by entry. A NaN is passed over."""
    if not args:
        raise QuadrantsSyntaxError("min() needs at least one argument")
    return functools.reduce(_smaller, args)


def _rounded(name: str, x: Any, dtype: Any) -> Any:
    result = elementwise(name, operators.on_host(name), x)
    return result if dtype is None else cast(result, dtype)


def floor(x: Any, dtype: Any = None) -> Any:
    """Round down to a whole number, then convert to `dtype` if one is given."""
    return _rounded("floor", x, dtype)


def ceil(x: Any, dtype: Any = None) -> Any:
    """Round up to a whole number, then convert to `dtype` if one is given."""
    return _rounded("ceil", x, dtype)


def round(x: Any, dtype: Any = None) -> Any:
    """Round to the nearest whole number, a tie away from zero, then convert to `dtype` if one is given."""
    return _rounded("round", x, dtype)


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
