"""Warnings about kernels that compile, but probably do not mean what they say."""

from __future__ import annotations

import types
import warnings
import weakref
from typing import Any

import numpy as np

from quadrants._define.decorators import Function
from quadrants._frontend.objects import module_of
from quadrants._session.runtime import get_runtime

_MESSAGES = {
    "unrolling": "You are unrolling {}; compiling may be slow",
    "truncation": "This stores a real as an integer ({}), which drops its fraction. If that is meant, convert it "
    "with int() or qd.cast; if not, start from a real such as 0.0.",
    "shared_store": "The iterations of this parallel loop all assign to {!r}, so they overwrite each other's values. "
    "Use += or an atomic, declare the variable inside the loop, or make the loop serial.",
    "ended_variable": "The variable {!r} ended with its loop or branch, so this reads the global of that name. Give "
    "the variable a first value before that block, or another name.",
    "frozen_call": "{}() runs only once, when the kernel is compiled, and its result is a constant from then on. "
    "Pass the data as an argument, or put the call in qd.static(...) if that is meant.",
}
# Functions that give another result at each call.
_VARYING_MODULES = ("numpy.random", "random", "time")

# For each function, the run in which it was last warned about, and those warnings.
_given: weakref.WeakKeyDictionary[Function, tuple[int, set[tuple[int, str, str]]]] = weakref.WeakKeyDictionary()


def caution(function: Function, line: int, kind: str, subject: str) -> None:
    """Warn about a line, once in each run of the runtime."""
    run, given = _given.get(function, (None, set()))
    if run != get_runtime().generation:
        _, given = _given[function] = get_runtime().generation, set()
    if (line, kind, subject) not in given:
        module = function.function.__globals__.get("__name__", function.file)
        category = SyntaxWarning if kind == "unrolling" else UserWarning
        warnings.warn_explicit(_MESSAGES[kind].format(subject), category, function.file, line, module)
        given.add((line, kind, subject))  # not before, as a filter may turn the warning into an error


def frozen_call(function: Any, outside_arguments: list[Any]) -> str | None:
    """The name of a library function whose result would differ from launch to launch if it ran at each."""
    owner = getattr(function, "__self__", None)
    is_method = owner is not None and not isinstance(owner, types.ModuleType)
    module = module_of(type(owner) if is_method else function) or module_of(type(function))
    is_varying = any(module == name or module.startswith(f"{name}.") for name in _VARYING_MODULES)
    reads_array = module.partition(".")[0] == "numpy" and any(type(each) is np.ndarray for each in outside_arguments)
    name = getattr(function, "__name__", None)
    asks_for_constants = name in ("tolist", "item")
    return name if is_varying or (reads_array and not asks_for_constants) else None
