"""Reading the members and the methods of a struct from a class and its bases."""

from __future__ import annotations

import inspect
import typing
from typing import Any

from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._define.scopes import evaluate_annotation, scope_of_class


def own_annotations(cls: type) -> dict[str, Any]:
    """The annotations in the body of a class. Strings are evaluated in the scope that wrote them."""
    annotations = inspect.get_annotations(cls)
    for name, annotation in annotations.items():
        if isinstance(annotation, str):
            global_names, local_names = scope_of_class(cls)
            try:
                annotations[name] = evaluate_annotation(annotation, global_names, {**local_names, **vars(cls)})
            except Exception as error:
                raise QuadrantsSyntaxError(f"Invalid type annotation of {name!r} in {cls.__name__}: {error}") from None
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
