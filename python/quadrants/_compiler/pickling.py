"""Pickling kernels and funcs: the Python function, the text of its file, and what the decorator found out.

The pickler decides whether the function goes by name or, with cloudpickle, by value. A function can refer to its own
kernel through its globals, so the kernel is made empty and filled afterwards.
"""

from __future__ import annotations

import ast
import dataclasses
import functools
import sys
from types import FunctionType
from typing import Any

from quadrants._compiler.annotations import record_annotations
from quadrants._compiler.decorators import Function

# What each back end makes from the source when it first needs it.
_DERIVED = ("definition", "_python_body", "grad")


def _by_name(module: str, name: str, function: FunctionType) -> Function | None:
    """The kernel or func with this name, if it is the one around `function`."""
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    return found if isinstance(found, Function) and vars(found).get("function") is function else None


def _annotation_globals(decorated: Function) -> dict[str, Any]:
    """The globals in the annotations of local variables. They are not in the bytecode, where cloudpickle looks."""
    node, _ = decorated.source.find(decorated.function)
    annotations = [part.annotation for part in ast.walk(node) if isinstance(part, ast.AnnAssign)]
    names = {part.id for annotation in annotations for part in ast.walk(annotation) if isinstance(part, ast.Name)}
    known = decorated.function.__globals__
    return {name: known[name] for name in sorted(names & known.keys())}


def reduce(decorated: Function) -> tuple[Any, ...]:
    """The result of `__reduce__`."""
    function, module, name = decorated.function, decorated.__module__, decorated.__qualname__
    if _by_name(module, name, function) is decorated:
        function.__qualname__ = f"{name}.function"  # the decorator took its name, and this is where it now is
    for annotation in decorated.annotations:
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            record_annotations(annotation)  # annotations that are strings can only be evaluated on this side
    members = {key: value for key, value in vars(decorated).items() if key not in _DERIVED}
    return revive, (type(decorated), module, name, function), (members, _annotation_globals(decorated))


def revive(cls: type[Function], module: str, name: str, function: FunctionType) -> Function:
    """The kernel or func that this process has around the function, or else an empty one."""
    return _by_name(module, name, function) or cls.__new__(cls)
