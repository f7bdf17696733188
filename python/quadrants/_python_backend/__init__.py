"""The Python backend: a second implementation of the native extension's interface, which computes at once.

A run-time value is an `Expr` that holds its numbers, so the language's functions and the library run on it unchanged.
`rewrite` gives a kernel's own statements their compiled meaning, through calls into `hooks`. `qd.init(qd.python)`
imports this package, and `_native` then installs the names in `__all__` and the `REPLACEMENTS`.
"""

from collections.abc import Callable
from typing import Any

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsRuntimeError

try:
    import torch  # noqa: F401
except ImportError as error:
    raise QuadrantsRuntimeError(
        f"The Python backend keeps its arrays in PyTorch tensors, and torch could not be imported ({error}). "
        "Install it with `pip install torch`"
    ) from error

from quadrants._containers import factories, trees
from quadrants._define.decorators import call_outside_kernel
from quadrants._python_backend import calls, rewrite, tensors
from quadrants._python_backend.calls import Launcher, call_function
from quadrants._python_backend.intrinsics import intrinsic
from quadrants._python_backend.state import compiling, limits, start, stop, synchronize
from quadrants._python_backend.storage import Array, allocate_ndarray, allocate_tree
from quadrants._python_backend.values import Expr

upcalls.rewrite_for_python.register(rewrite.rewritten)

REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {
    factories.field: tensors.field,
    factories.make_ndarray: tensors.ndarray,
    trees.start_tree: tensors.refuse_tree,
    call_outside_kernel: calls.call_from_host,
}

__all__ = [
    "Array",
    "Expr",
    "Launcher",
    "allocate_ndarray",
    "allocate_tree",
    "call_function",
    "compiling",
    "intrinsic",
    "limits",
    "start",
    "stop",
    "synchronize",
]
