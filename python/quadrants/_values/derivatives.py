"""What a kernel can say about its own differentiation."""

import math
from typing import Any

from quadrants._native import core


def stop_grad(x: Any) -> Any:
    """Treat something as a constant when the kernel is differentiated.

    For a field or an ndarray, that applies to every read of it in the enclosing block. A number, a vector or a matrix
    is returned as a copy that has no derivative.
    """
    if not core.compiling():
        return x
    if hasattr(type(x), "get_member_field"):
        for name in x.keys:
            stop_grad(x.get_member_field(name))
        return None
    return core.intrinsic("stop_grad", x)


def derivative_order() -> int:
    """The order of the derivatives that a kernel is being compiled for, which is 0 if there are none."""
    return int(core.intrinsic("derivative_order")) if core.compiling() else 0


def surrogate(exact: Any, nearby: Any, is_fragile: bool = False) -> Any:
    """`exact`, but all that the kernel computes from it is differentiated as if it were `nearby`.

    If the kernel stores a value that `is_fragile` as it is, all of its surrogates are differentiated as `exact`.
    `qd-spread-surrogates` knows the form of this choice.
    """
    hidden = stop_grad(core.intrinsic("cast", math.nan, exact.dtype))
    return core.intrinsic("select", hidden == int(is_fragile), nearby, exact)
