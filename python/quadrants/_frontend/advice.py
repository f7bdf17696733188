"""What error messages call things, and what they suggest writing instead."""

from __future__ import annotations

import difflib
import re
import sys
import types
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._containers import Field, Ndarray, Tensor
from quadrants._frontend.objects import ARRAYS
from quadrants._values import ops
from quadrants._values.matrix import Matrix

# The classes of ours that a user meets without having named them.
_PUBLIC_NAMES = {
    "Expr": "run-time value",
    "Closure": "function",
    "Func": "func",
    "Kernel": "kernel",
    "BoundKernel": "kernel",
    "BoundCallable": "kernel",
    "Range": "range",
    "Reversed": "reversed",
    "Enumerated": "enumerate",
    "Zipped": "zip",
    "NdRange": "ndrange",
    "Grouped": "grouped",
    "Text": "str",
    "DataType": "scalar type",
    "_VectorElement": "Vector",
    "_MatrixElement": "Matrix",
    "_StructElement": "Struct",
}
_QUOTED_CLASS = re.compile(
    rf"(?<=')(?:quadrants\.[\w.]+\.)?({'|'.join(_PUBLIC_NAMES)})(?=')|quadrants\._core\.(Expr|Closure)"
)
_MODULES = {"np": "import numpy as np", "math": "import math", "qd": "import quadrants as qd"}
# What NumPy and other languages call the methods of a vector or matrix.
_OTHER_NAMES = {
    "T": "transpose()",
    "length": "norm()",
    "magnitude": "norm()",
    "normalize": "normalized()",
    "astype": "cast(...)",
    "size": "n",
    "tolist": "to_list()",
}


def public_name(value: Any) -> str:
    """What a message calls the class of an object."""
    if isinstance(value, ARRAYS):
        return next(
            name for cls, name in ((Field, "field"), (Ndarray, "ndarray"), (Tensor, "Tensor")) if isinstance(value, cls)
        )
    name = type(value).__name__
    if type(value).__module__.startswith("quadrants."):
        return _PUBLIC_NAMES.get(name, name)
    return "function" if isinstance(value, (types.BuiltinFunctionType, types.MethodType)) else name


def in_public_names(message: str) -> str:
    """One of Python's own messages, with our classes under the names that a user knows."""
    return _QUOTED_CLASS.sub(lambda found: _PUBLIC_NAMES[found[1] or found[2]], message)


def suggest(name: str, *groups: Iterable[str]) -> str:
    """A hint that names the nearest of some candidates, or nothing."""
    candidates = [candidate for group in groups for candidate in group if not str(candidate).startswith("_")]
    return "".join(f". Did you mean {match!r}?" for match in difflib.get_close_matches(name, candidates, 1))


def advice_for_name(name: str, variables: Iterable[str], namespaces: Sequence[dict[str, Any]]) -> str:
    """For a name that is not defined. `namespaces` are the closure, the globals and the builtins."""
    if name in _MODULES:
        return f"; put `{_MODULES[name]}` at the top of the file"
    if name in vars(sys.modules["math"]) or (name in vars(ops) and name in vars(sys.modules["quadrants"])):
        return f"; write {'qd' if name in vars(ops) else 'math'}.{name}"
    return suggest(name, variables, *namespaces[:2]) or "; assign it before this line, or pass it as an argument"


def advice_for_member(name: str, members: Sequence[str], methods: Iterable[str]) -> str:
    """For an attribute that a struct lacks."""
    return suggest(name, members, methods) or "; use one of its members, or declare this one in its type"


def advice_for_attribute(name: str, rank: int | None) -> str:
    """For an attribute that a run-time value lacks. `rank` is that of numbers, and None for an array."""
    if rank is None:
        return suggest(name, ["shape", "dtype", "fill"]) or (
            "; in a kernel an array has shape, dtype and fill(). Loop over its elements, or do this outside the kernel."
        )
    if rank == 0:
        return "; it is a single number, so use a function such as qd.sqrt(x), abs(x) or int(x)"
    if name in _OTHER_NAMES:
        return f"; write .{_OTHER_NAMES[name]}"
    return suggest(name, dir(Matrix)) or "; a vector or matrix has a fixed size, and the methods of qd.Matrix"


def advice_for_operand(value: Any, description: str) -> str:
    """For what stands where a number should. `value` is None unless it is a compile-time one."""
    if isinstance(value, np.ndarray):
        return "; pass a NumPy array as an argument and index it, or make a small one with qd.Vector([...])"
    if isinstance(value, ARRAYS) or description in ("ndarray", "BufferView", "row of an array"):
        return "; index it first, with [None] if it has no axes"
    if description == "NoneType":
        return "; if this comes from a call, give that function a `return`"
    if description in ("str", "bytes"):
        return "; text can only be printed, so use a number or an enum"
    if description == "complex":
        return "; keep a complex number in a qd.math.vec2, and use qd.math.cmul and its kin"
    if description.startswith("struct("):
        return "; take one of its members"
    if callable(value) or description == "method":
        return "; call it, with parentheses"
    return "; use numbers, vectors or arrays of those"


def advice_for_python_error(error: Exception) -> str:
    """For an error that Python or NumPy has raised, and that knows nothing of kernels."""
    if isinstance(error, AttributeError) and error.name and error.obj is not None:
        is_array = isinstance(error.obj, ARRAYS)
        return suggest(error.name, dir(error.obj)) or (advice_for_attribute(error.name, None) if is_array else "")
    if type(error) is TypeError and re.match(r"unsupported operand.*(Field|Ndarray|Tensor)'", str(error)):
        return advice_for_operand(None, "ndarray")
    if type(error) is TypeError and "'<run-time " in str(error):
        return "; it runs as the kernel is compiled, so give it constants, or call it outside and pass the result"
    return ""


def check_iterable(source: Any) -> None:
    """Refuse a compile-time value that a loop without `qd.static` should not unroll."""
    if isinstance(source, np.ndarray):
        raise QuadrantsTypeError(
            "A loop cannot run over a global NumPy array; pass it as an argument, and write `for i in range(len(a)):`"
        )
    if isinstance(source, (int, float)):
        raise QuadrantsTypeError(f"A loop cannot run over one number; to count up to it, write range({source})")


def check_run_time_key(container: Any) -> None:
    """Refuse a run-time index into a Python object that would fail on it, or take it for another key."""
    if isinstance(container, np.ndarray):
        raise QuadrantsTypeError(
            "A global NumPy array is read when the kernel is compiled, so it cannot take a run-time index; pass it to "
            "the kernel as an argument"
        )
    if isinstance(container, (dict, str, range)):
        raise QuadrantsTypeError(
            f"The key of a {type(container).__name__} must be a compile-time constant; use `match`, a tuple or an array"
        )
