"""Pickling kernels and funcs: the Python function, the text of its file, and what the decorator found out.

The pickler decides whether the function goes by name or, with cloudpickle, by value. A function can refer to its own
kernel through its globals, so the kernel is made empty and filled afterwards.
"""

from __future__ import annotations

import dataclasses
from types import FunctionType
from typing import Any

from quadrants._base import upcalls
from quadrants._define.scopes import find_by_name

# What each back end makes from the source when it first needs it.
_DERIVED = ("_definitions", "_python_body", "grad")


def _by_name(cls: type, module: str, name: str, function: FunctionType) -> Any:
    """The kernel or func with this name, if it is the one around `function`. Otherwise None."""
    found = find_by_name(module, name)
    return found if isinstance(found, cls) and vars(found).get("function") is function else None


def reduce(decorated: Any) -> tuple[Any, ...]:
    """The result of `__reduce__` for a kernel or a func."""
    function, module, name = decorated.function, decorated.__module__, decorated.__qualname__
    if _by_name(type(decorated), module, name, function) is decorated:
        function.__qualname__ = f"{name}.function"  # the decorator took its name, and this is where it now is
    for annotation in decorated.annotations:
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            upcalls.record_annotations(annotation)  # annotations that are strings can only be evaluated on this side
    members = {key: value for key, value in vars(decorated).items() if key not in _DERIVED}
    # The globals in the annotations of local variables are not in the bytecode, where cloudpickle looks.
    annotation_globals = decorated.source.local_annotation_values(function, function.__globals__)
    return revive, (type(decorated), module, name, function), (members, annotation_globals)


def revive(cls: Any, module: str, name: str, function: FunctionType) -> Any:
    """The kernel or func that this process has around the function, or else an empty one."""
    return _by_name(cls, module, name, function) or cls.__new__(cls)
