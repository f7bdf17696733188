"""Former homes of features that are no longer experimental."""

import warnings
from collections.abc import Callable
from typing import Any

from quadrants import _define

__all__ = ["real_func"]


def real_func(func: Callable[..., Any]) -> Any:
    """`qd.real_func`, with a warning."""
    warnings.warn("qd.experimental.real_func is deprecated; use qd.real_func", DeprecationWarning, stacklevel=2)
    return _define.real_func(func)
