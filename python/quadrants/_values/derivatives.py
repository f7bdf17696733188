"""What a kernel can say about its own differentiation."""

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


def is_differentiating() -> bool:
    """Whether a kernel is being compiled for its gradient or with tangents."""
    return core.compiling() and bool(core.intrinsic("is_differentiating"))
