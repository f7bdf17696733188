"""Complex numbers, each held in a vector as (real, imaginary)."""

from typing import Any

from quadrants._define import pyfunc
from quadrants._values.matrix import Vector
from quadrants._values.ops import atan2, cos, exp, log, select, sin, sqrt


@pyfunc
def cconj(z: Any) -> Any:
    """The conjugate of `z`."""
    return Vector([z[0], -z[1]])


@pyfunc
def cmul(z1: Any, z2: Any) -> Any:
    """`z1 * z2`."""
    return Vector([z1[0] * z2[0] - z1[1] * z2[1], z1[0] * z2[1] + z1[1] * z2[0]])


@pyfunc
def cinv(z: Any) -> Any:
    """`1 / z`."""
    return cconj(z) / z.norm_sqr()


@pyfunc
def cdiv(z1: Any, z2: Any) -> Any:
    """`z1 / z2`."""
    return cmul(z1, cconj(z2)) / z2.norm_sqr()


@pyfunc
def csqrt(z: Any) -> Any:
    """The square root of `z` whose real part is not negative."""
    larger = sqrt((z.norm() + abs(z[0])) / 2)
    smaller = abs(z[1]) / select(larger > 0, 2 * larger, 1)
    imaginary = select(z[0] < 0, larger, smaller)
    return Vector([select(z[0] < 0, smaller, larger), select(z[1] < 0, -imaginary, imaginary)])


@pyfunc
def cexp(z: Any) -> Any:
    """e to the power `z`."""
    return exp(z[0]) * Vector([cos(z[1]), sin(z[1])])


@pyfunc
def clog(z: Any) -> Any:
    """The logarithm of `z` whose imaginary part is in [-pi, pi]."""
    return Vector([log(z.norm_sqr()) / 2, atan2(z[1], z[0])])


@pyfunc
def cpow(z: Any, n: Any) -> Any:
    """`z` to the real power `n`, on the branch of `clog`."""
    angle = n * atan2(z[1], z[0])
    return z.norm() ** n * Vector([cos(angle), sin(angle)])
