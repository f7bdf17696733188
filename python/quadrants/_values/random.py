"""Random numbers in kernels. `qd.init(random_seed=...)` seeds them."""

import math
from typing import Any

from quadrants._base.errors import QuadrantsTypeError
from quadrants._native import core
from quadrants._scalars.dtypes import scalar_type
from quadrants._values.operands import require_kernel
from quadrants._values.ops import cast, cos, log, sqrt


def random(dtype: Any = float) -> Any:
    """A uniform random number: in [0, 1) for a real type, and over the whole range of an integer type."""
    require_kernel("random")
    return core.intrinsic("random", scalar_type(dtype))


def randn(dt: Any = None) -> Any:
    """A random number from the standard normal distribution, by the Box-Muller transform."""
    dtype = scalar_type(float if dt is None else dt)
    if not dtype.is_real:
        raise QuadrantsTypeError(f"randn() needs a real type, got {dtype}")
    radius = sqrt(-2 * log(1 - random(dtype)))
    return cast(radius * cos(cast(math.tau, dtype) * random(dtype)), dtype)
