"""The common and geometric functions of GLSL. Those on scalars also work entry by entry."""

import math
from typing import Any

from quadrants._define import pyfunc
from quadrants._native import core
from quadrants._values import ops


def _constant(value: float, operand: Any) -> Any:
    """A constant with the precision of the real value that it is combined with."""
    return ops.cast(value, operand.dtype) if isinstance(operand, core.Expr) and operand.dtype.is_real else value


@pyfunc
def mix(x: Any, y: Any, a: Any) -> Any:
    """Interpolate linearly from `x` at `a == 0` to `y` at `a == 1`."""
    return x * (1 - a) + y * a


@pyfunc
def clamp(x: Any, xmin: Any, xmax: Any) -> Any:
    """The value in `[xmin, xmax]` that is nearest to `x`."""
    return ops.min(ops.max(x, xmin), xmax)


@pyfunc
def step(edge: Any, x: Any) -> Any:
    """1.0 where `x >= edge`, and 0.0 elsewhere."""
    return ops.cast(x >= edge, float)


@pyfunc
def sign(x: Any) -> Any:
    """-1.0, 0.0 or 1.0, as `x` is negative, zero or positive."""
    return ops.cast(x > 0, float) - ops.cast(x < 0, float)


@pyfunc
def fract(x: Any) -> Any:
    """`x - floor(x)`."""
    return x - ops.floor(x)


@pyfunc
def mod(x: Any, y: Any) -> Any:
    """`x - y * floor(x / y)`, as a real number."""
    return x - y * ops.floor(x / y)


@pyfunc
def smoothstep(edge0: Any, edge1: Any, x: Any) -> Any:
    """Rise from 0 at `edge0` to 1 at `edge1`, along a cubic that is flat at both ends."""
    t = clamp((x - edge0) / (edge1 - edge0), 0, 1)
    return t * t * (3 - 2 * t)


@pyfunc
def log2(x: Any) -> Any:
    """The logarithm to base two."""
    return ops.log(x) / _constant(math.log(2), x)


@pyfunc
def degrees(x: Any) -> Any:
    """Convert radians to degrees."""
    return x * _constant(180 / math.pi, x)


@pyfunc
def radians(x: Any) -> Any:
    """Convert degrees to radians."""
    return x * _constant(math.pi / 180, x)


@pyfunc
def isnan(x: Any) -> Any:
    """Whether `x` is not a number. This holds under `fast_math` too."""
    return x != x


@pyfunc
def isinf(x: Any) -> Any:
    """Whether `x` is infinite. This holds under `fast_math` too."""
    return abs(x) == _constant(math.inf, x)


@pyfunc
def dot(x: Any, y: Any) -> Any:
    """The dot product of two vectors."""
    return x.dot(y)


@pyfunc
def cross(x: Any, y: Any) -> Any:
    """The cross product of two vectors."""
    return x.cross(y)


@pyfunc
def length(x: Any) -> Any:
    """The Euclidean length of a vector."""
    return x.norm()


@pyfunc
def distance(x: Any, y: Any) -> Any:
    """The Euclidean distance between two points."""
    return (x - y).norm()


@pyfunc
def normalize(v: Any) -> Any:
    """The vector of length one in the direction of `v`."""
    return v / v.norm()


@pyfunc
def reflect(x: Any, n: Any) -> Any:
    """The direction `x` after it bounces off a surface with unit normal `n`."""
    return x - 2 * x.dot(n) * n


@pyfunc
def refract(x: Any, n: Any, eta: Any) -> Any:
    """The unit direction `x` after it crosses a surface with unit normal `n`, or zero on total internal reflection.

    `eta` is the ratio of the refractive index before the surface to that behind it.
    """
    incidence = x.dot(n)
    cosine_squared = 1 - eta * eta * (1 - incidence * incidence)
    bent = eta * x - (eta * incidence + ops.sqrt(ops.max(cosine_squared, 0))) * n
    return ops.select(cosine_squared < 0, 0, bent)
