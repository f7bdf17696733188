"""The functions of Python's `math` module that the compiler has no op for, on run-time scalars.

They are formulas over its ops, so every back end has them and can differentiate them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._define import func
from quadrants._scalars.dtypes import BY_NAME, i64
from quadrants._values import ops
from quadrants._values.annotations import AnyTemplate
from quadrants._values.derivatives import stop_grad
from quadrants._values.operands import is_runtime
from quadrants._values.static import static

# From here on, x * x + 1 is x * x in every type.
_LARGE = 2.0**28
# `erf` takes its series below this, and `erfc` its continued fraction above.
_ERF_SPLIT = 2
# Stirling's series is accurate to the last bit of an f64 from here on.
_STIRLING_START = 12
# B(2k) / (2k (2k - 1)), with the Bernoulli numbers B, from k = 7 down to 1.
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def real(x: Any) -> Any:
    """A run-time value of a real type. An integer becomes `default_fp`."""
    return x if is_runtime(x) and x.dtype.is_real else ops.cast(x, float)


def signbit(x: Any) -> Any:
    """Whether the sign bit is set, as it is in -0.0."""
    return ops.bit_cast(x, BY_NAME[f"i{x.dtype.bits}"]) < 0


def copysign(x: Any, y: Any) -> Any:
    """The magnitude of `x` with the sign of `y`."""
    return ops.select(signbit(y), -abs(x), abs(x))


def trunc(x: Any) -> Any:
    """Round towards zero."""
    return ops.select(x < 0, ops.ceil(x), ops.floor(x))


def rint(x: Any) -> Any:
    """Round to the nearest whole number, a tie to the even one."""
    half = ops.cast(0.5, x.dtype)
    return ops.select(ops.floor(x) + half == x, 2 * ops.round(x * half), ops.round(x))


def _halves(x: Any) -> tuple[Any, Any]:
    """Veltkamp's split: two numbers of half the digits, whose sum is `x`."""
    scaled = x * ops.cast(2.0 ** (np.finfo(x.dtype.numpy).nmant // 2 + 1) + 1, x.dtype)
    high = scaled - (scaled - x)
    return high, x - high


def _error_of_product(x: Any, y: Any, product: Any) -> Any:
    """What rounding took from `x * y`, by Dekker's method."""
    (a, b), (c, d) = _halves(x), _halves(y)
    return a * c - product + a * d + b * c + b * d


@func
def round_to_digits(x: Any, digits: AnyTemplate) -> Any:
    """`round(x, digits)`. A tie that only the scaling has made goes the way of the exact number, as in Python."""
    scale = ops.cast(10.0 ** abs(digits), x.dtype)
    scaled = x * scale if static(digits >= 0) else x / scale
    if not abs(scaled) < 1 / float(np.finfo(x.dtype.numpy).eps):
        return x
    whole = rint(scaled)
    if abs(scaled - whole) == 0.5:
        excess = _error_of_product(x, scale, scaled) if static(digits >= 0) else x - scaled * scale
        if excess != 0:
            whole = ops.floor(scaled) + (excess > 0)
    return whole / scale if static(digits >= 0) else whole * scale


def hypot(*coordinates: Any) -> Any:
    """The length of a vector. A power of two keeps the squares in range, and changes no digit."""
    largest = real(ops.max(*map(abs, coordinates)))
    exponent = np.finfo(largest.dtype.numpy).maxexp // 8
    limit, factor = (ops.cast(2.0 ** (times * exponent), largest.dtype) for times in (3, 5))
    scale = ops.select(largest > limit, 1 / factor, ops.select(largest * limit < 1, factor, 1))
    return ops.sqrt(sum((x * scale) ** 2 for x in coordinates)) / scale


@func
def log1p(x: Any) -> Any:
    """`log(1 + x)`, corrected for what the sum has lost."""
    total = 1 + x
    if 0 < total < math.inf:
        return ops.log(total) - stop_grad((total - 1 - x) / total)
    return ops.log(total)


@func
def expm1(x: Any) -> Any:
    """`exp(x) - 1`, without the cancellation near zero."""
    if abs(x) < 1:
        tangent = ops.tanh(x / 2)
        return 2 * tangent / (1 - tangent)
    return ops.exp(x) - 1


@func
def log2(x: Any) -> Any:
    """Exact for a power of two."""
    estimate = ops.log(x) / math.log(2)
    fraction, exponent = ops.frexp(x)
    if fraction == 0.5:
        return estimate + stop_grad(exponent - 1 - estimate)
    return estimate


@func
def log10(x: Any) -> Any:
    """Exact for a power of ten, where `pow` is."""
    estimate = ops.log(x) / math.log(10)
    whole = ops.round(estimate)
    if 0 < x < math.inf and ops.pow(10, ops.cast(whole, x.dtype)) == x:
        return estimate + stop_grad(whole - estimate)
    return estimate


@func
def cbrt(x: Any) -> Any:
    """A power, and one step of Newton's method for the error in the exponent."""
    if not 0 < abs(x) < math.inf:
        return x
    root = copysign(abs(x) ** (1 / 3), x)
    return root - (root - x / (root * root)) / 3


@func
def sinh(x: Any) -> Any:
    """From half the argument, which neither cancels near zero nor overflows too soon."""
    if abs(x) < 1:
        tangent = ops.tanh(x / 2)
        return 2 * tangent / (1 - tangent * tangent)
    root = ops.exp(abs(x) / 2)
    return copysign(root / 2 * root - 0.5 / root / root, x)


@func
def cosh(x: Any) -> Any:
    """From half the argument, which does not overflow too soon."""
    root = ops.exp(abs(x) / 2)
    return root / 2 * root + 0.5 / root / root


@func
def asinh(x: Any) -> Any:
    """`log(x + sqrt(x * x + 1))`. The sign is a factor, as `abs` would have no slope at zero."""
    sign = ops.select(x < 0, -1, 1)
    size = sign * x
    if size > _LARGE:
        return sign * (ops.log(size) + math.log(2))
    return sign * log1p(size + size * size / (1 + ops.sqrt(1 + size * size)))


@func
def acosh(x: Any) -> Any:
    """`log(x + sqrt(x * x - 1))`."""
    if x > _LARGE:
        return ops.log(x) + math.log(2)
    return log1p(x - 1 + ops.sqrt(x - 1) * ops.sqrt(x + 1))


@func
def atanh(x: Any) -> Any:
    """`log((1 + x) / (1 - x)) / 2`."""
    return (log1p(x) - log1p(-x)) / 2


@func
def _erf_near_zero(x: Any) -> Any:
    """The series in `(2 x²)ⁿ / (2n + 1)!!`, whose terms are all positive. The last is below the type's precision."""
    total = ops.cast(1, x.dtype)
    for n in static(range(32 if x.dtype.bits == 64 else 19, 0, -1)):
        total = ops.cast(1 + total * x * x * (2 / (2 * n + 1)), x.dtype)
    return total * x * ops.exp(-x * x) * (2 / math.sqrt(math.pi))


@func
def _erfc_far_out(x: Any) -> Any:
    """Laplace's continued fraction, with enough levels for the type's precision at `_ERF_SPLIT`."""
    denominator = x
    for n in static(range(60 if x.dtype.bits == 64 else 16, 0, -1)):
        denominator = ops.cast(x + n / 2 / denominator, x.dtype)
    return ops.exp(-x * x) / denominator / math.sqrt(math.pi)


@func
def erf(x: Any) -> Any:
    """The error function."""
    if abs(x) < _ERF_SPLIT:
        return _erf_near_zero(x)
    return copysign(1 - _erfc_far_out(abs(x)), x)


@func
def erfc(x: Any) -> Any:
    """`1 - erf(x)`, without the cancellation for a large `x`."""
    if x >= _ERF_SPLIT:
        return _erfc_far_out(x)
    return 1 - erf(x)


@func
def _log_gamma_and_divisor(x: Any) -> Any:
    """For a positive `x`: the logarithm of the gamma function at a larger argument, and the product leading there."""
    product = ops.cast(1, x.dtype)
    for _ in static(range(_STIRLING_START)):
        product *= ops.select(x < _STIRLING_START, x, 1)
        x += ops.select(x < _STIRLING_START, 1, 0)
    series = ops.cast(0, x.dtype)
    for coefficient in static(_STIRLING):
        series = ops.cast(coefficient + series / (x * x), x.dtype)
    return (x - 0.5) * (ops.log(x) - 1) + (math.log(math.tau) - 1) / 2 + series / x, product


@func
def _sine_of_half_turns(x: Any) -> Any:
    """`sin(pi * x)`, which is exactly zero for a whole `x`."""
    whole = ops.round(x)
    return ops.sin((x - whole) * math.pi) * (1 - 2 * (whole % 2))


@func
def lgamma(x: Any) -> Any:
    """The logarithm of the magnitude of the gamma function. The reflection formula covers negative arguments."""
    logarithm, divisor = _log_gamma_and_divisor(ops.select(x > 0, x, 1 - x))
    if x > 0:
        return logarithm - ops.log(divisor)
    return ops.log(divisor * math.pi / abs(_sine_of_half_turns(x))) - logarithm


@func
def gamma(x: Any) -> Any:
    """The gamma function."""
    logarithm, divisor = _log_gamma_and_divisor(ops.select(x > 0, x, 1 - x))
    if x > 0:
        return ops.exp(logarithm) / divisor
    return divisor * math.pi / _sine_of_half_turns(x) * ops.exp(-logarithm)


def integer(n: Any) -> Any:
    """A run-time integer of at least the width of `default_ip`. A real is refused."""
    if n.dtype.is_real if is_runtime(n) else isinstance(n, float):
        raise QuadrantsTypeError("This function takes integers; convert a real with int(...)")
    return n + 0


@func
def gcd(a: Any, b: Any) -> Any:
    """Euclid's algorithm."""
    larger, smaller = abs(a) + 0 * b, abs(b) + 0 * a
    while smaller != 0:
        larger, smaller = smaller, larger % smaller
    return larger


@func
def lcm(a: Any, b: Any) -> Any:
    """The least common multiple."""
    return abs(a // ops.max(gcd(a, b), 1) * b)


@func
def isqrt(n: Any) -> Any:
    """The integer root, by Newton's method from above. That of a negative number is 0."""
    root = ops.max(n // 2 + n % 2, 0)
    while root > 1 and n // root < root:
        root = (root + n // root) // 2
    return root


@func
def perm(n: Any, k: Any) -> Any:
    """The product of the `k` integers from `n` down."""
    product, taken = ops.cast(k <= n, (n + k).dtype), 0 * k
    while taken < k <= n:
        product *= n - taken
        taken += 1
    return product


@func
def comb(n: Any, k: Any) -> Any:
    """The binomial coefficient. Each partial result is one too, so the divisions are exact."""
    ways, taken = ops.cast(0 <= k <= n, i64), 0 * k
    while taken < ops.min(k, n - k):
        taken += 1
        ways = ways // taken * (n - taken + 1) + ways % taken * (n - taken + 1) // taken
    return ops.cast(ways, (n + k).dtype)
