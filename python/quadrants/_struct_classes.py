"""Reading the members and the methods of a struct from a class and its bases."""

from __future__ import annotations

import inspect
import sys
import typing
from collections import ChainMap
from types import CodeType, FrameType
from typing import Any

from quadrants._errors import QuadrantsSyntaxError


def _defines(frame: FrameType, cls: type) -> bool:
    """Whether the class statement is in the code that a frame runs."""
    bodies = [code for code in frame.f_code.co_consts if isinstance(code, CodeType) and code.co_name == cls.__name__]
    is_named = any(getattr(body, "co_qualname", cls.__qualname__) == cls.__qualname__ for body in bodies)
    return is_named and frame.f_globals.get("__name__", "builtins") == cls.__module__


def _scope_of(cls: type) -> tuple[dict[str, Any], ChainMap[str, Any]]:
    """The globals and the other names of the body of a class, from the functions around it that are still running."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not _defines(frame, cls):
        frame = frame.f_back
    names = ChainMap(dict(vars(cls)))
    if frame is None:
        return getattr(sys.modules.get(cls.__module__), "__dict__", {}), names
    global_names, inner = frame.f_globals, None
    while frame is not None:
        if inner is None or any(constant is inner for constant in frame.f_code.co_consts):
            names.maps.append(frame.f_locals)
            inner = frame.f_code
        frame = frame.f_back
    return global_names, names


def own_annotations(cls: type) -> dict[str, Any]:
    """The annotations in the body of a class. Strings are evaluated in the scope that wrote them."""
    annotations = inspect.get_annotations(cls)
    for name, annotation in annotations.items():
        # A quoted annotation under `from __future__ import annotations` is a string twice over.
        for _ in range(2):
            if isinstance(annotation, str):
                try:
                    annotation = annotations[name] = eval(annotation, *_scope_of(cls))
                except Exception as error:
                    raise QuadrantsSyntaxError(
                        f"Invalid type annotation of {name!r} in {cls.__name__}: {error}"
                    ) from None
    return annotations


def members_of(cls: type) -> dict[str, Any]:
    """The declared type of each member, those of the bases first. One that is declared again keeps its position."""
    members = {}
    for base in reversed(cls.__mro__):
        for name, annotation in own_annotations(base).items():
            if typing.ClassVar in (annotation, typing.get_origin(annotation)):
                continue
            if name in vars(base):
                raise QuadrantsSyntaxError(f"Default value in @dataclass is not supported: {base.__name__}.{name}")
            members[name] = annotation
    return members


def methods_of(cls: type) -> dict[str, Any]:
    """The functions of a class and its bases."""
    attributes = {name: getattr(cls, name) for name in dir(cls) if not name.startswith("__")}
    return {name: value for name, value in attributes.items() if callable(value)}
