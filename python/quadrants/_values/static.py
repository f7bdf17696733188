"""Evaluation at compile time."""

from typing import Any

from quadrants._base.effects import note_effect
from quadrants._base.errors import QuadrantsTypeError
from quadrants._values.operands import is_runtime


def static(x: Any, *xs: Any) -> Any:
    """Evaluate the arguments when the kernel is compiled.

    `if qd.static(c)` compiles one branch only, `for i in qd.static(r)` unrolls the loop, and `a = qd.static(b)` makes
    an alias. Outside a kernel it returns its argument, or a list if there are several.
    """
    return [x, *xs] if xs else x


def static_print(*args: Any, **kwargs: Any) -> None:
    """Print once, when the kernel is compiled."""
    note_effect()
    print(*args, **kwargs)


def static_assert(cond: Any, msg: str | None = None) -> None:
    """Raise AssertionError when the kernel is compiled, unless `cond` holds."""
    if is_runtime(cond):
        raise QuadrantsTypeError("Static assert with non-static condition")
    if not cond:
        raise AssertionError() if msg is None else AssertionError(msg)


def pure(fn: Any) -> Any:
    """Return the kernel `fn` unchanged. This is the older spelling of `fastcache=True`, and has no effect."""
    return fn
