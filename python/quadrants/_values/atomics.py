"""Indivisible updates. Each takes a place that can be written, and returns the value that it held before."""

from collections.abc import Callable
from typing import Any

from quadrants._native import core
from quadrants._values.operands import require_kernel


def _atomic(name: str, effect: str) -> Callable[[Any, Any], Any]:
    def operation(x: Any, y: Any) -> Any:
        require_kernel(name)
        return core.intrinsic(name, x, y)

    operation.__name__ = operation.__qualname__ = name
    operation.__doc__ = f"Perform `{effect}` as one indivisible step, and give what `x` held before."
    return operation


atomic_add = _atomic("atomic_add", "x += y")
atomic_sub = _atomic("atomic_sub", "x -= y")
atomic_mul = _atomic("atomic_mul", "x *= y")
atomic_min = _atomic("atomic_min", "x = min(x, y)")
atomic_max = _atomic("atomic_max", "x = max(x, y)")
atomic_and = _atomic("atomic_and", "x &= y")
atomic_or = _atomic("atomic_or", "x |= y")
atomic_xor = _atomic("atomic_xor", "x ^= y")
atomic_exchange = _atomic("atomic_exchange", "x = y")


def atomic_cas(x: Any, expected: Any, desired: Any) -> Any:
    """Store `desired` in `x` if it holds `expected`, as one indivisible step, and give what `x` held before."""
    require_kernel("atomic_cas")
    return core.intrinsic("atomic_cas", x, expected, desired)


def volatile_load(target: Any) -> Any:
    """Read an array element afresh each time, so that a loop can wait for another thread to write it."""
    require_kernel("volatile_load")
    return core.intrinsic("volatile_load", target)
