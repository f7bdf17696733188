"""What annotations mean."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import types
import typing
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._containers import BufferView, BufferViewType, Field, Ndarray, Tensor
from quadrants._define.scopes import scope_of_class
from quadrants._scalars.dtypes import DataType, scalar_type
from quadrants._values.annotations import NdarrayType, OrNone, RefType, Template
from quadrants._values.matrix import Matrix
from quadrants._values.matrix_type import MatrixType
from quadrants._values.struct import StructType


def _is_a(annotation: Any, classes: type | tuple[type, ...]) -> bool:
    """Whether an annotation is one of the classes, a subclass, or an instance."""
    return issubclass(annotation if isinstance(annotation, type) else type(annotation), classes)


def _stated_type(annotation: Any) -> Any:
    """In `Annotated[A, B]`, a type checker takes `A`. We take `B` if it is a type of the kernel language."""
    hint, *extras = typing.get_args(annotation)
    ours = (Template, RefType, NdarrayType, OrNone, MatrixType, StructType, DataType)
    return next((extra for extra in extras if _is_a(extra, ours)), hint)


def describe(annotation: Any) -> tuple[Any, ...]:
    """The kind of an annotation, the annotation in its plain form, and the details of that kind."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is None or annotation is Any or annotation is type(None):
        return "any", None
    if origin is typing.Annotated:
        return describe(_stated_type(annotation))
    if origin is tuple or isinstance(annotation, (tuple, list)):
        return "tuple", annotation, parts or annotation
    if origin is typing.Final or annotation is typing.Final:
        return "template", Template
    if origin in (typing.Union, types.UnionType) or isinstance(annotation, OrNone):
        choices = [describe(part) for part in parts or [annotation.inner] if part is not type(None)]
        if all(choice[0] == "template" for choice in choices):
            return "template", Template
        if all(choice[0] in ("array", "container", "template") for choice in choices):
            return "container", choices[0][1] if len(choices) == 1 else Tensor
    if _is_a(annotation, (Template, RefType)):
        return "template", annotation
    if annotation is BufferView:
        return "array", BufferViewType()
    if _is_a(annotation, NdarrayType):
        return "array", annotation() if isinstance(annotation, type) else annotation
    if isinstance(annotation, type) and issubclass(annotation, (Tensor, Field, Ndarray)):
        return "container", annotation
    if isinstance(annotation, MatrixType):
        return "numbers", annotation, annotation.dtype, [size or 0 for size in annotation.get_shape()]
    if isinstance(annotation, StructType):
        return "struct", annotation, list(annotation.members.items()), annotation.methods
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return "record", annotation
    return "numbers", scalar_type(annotation), scalar_type(annotation), ()


def is_template(annotation: Any) -> bool:
    """Whether each distinct argument gets a version of the kernel."""
    return bool(describe(annotation)[0] == "template")


def _from_python_hint(annotation: Any) -> Any:
    """What one of Python's own classes means for a parameter that the caller fills. Others stay as they are."""
    cls = typing.get_origin(annotation) or annotation
    if not isinstance(cls, type):
        return annotation
    if issubclass(cls, np.ndarray) or (cls.__module__, cls.__name__) == ("torch", "Tensor"):
        return NdarrayType()
    if issubclass(cls, enum.Enum):
        return int if issubclass(cls, int) else Template
    if hasattr(cls, "_data_oriented") and not dataclasses.is_dataclass(cls):
        return Template
    return None if issubclass(cls, Matrix) else annotation


def checked(annotation: Any, name: str, function: str, decorator: str, is_method: bool) -> Any:
    """The annotation to use for a parameter or, under the name "return", for the result."""
    if typing.get_origin(annotation) is typing.Annotated:
        annotation = _stated_type(annotation)
    if decorator in ("kernel", "real_func") and name != "return":
        annotation = _from_python_hint(annotation)
    try:
        kind = describe(annotation)[0]
    except ValueError:
        is_class = isinstance(typing.get_origin(annotation) or annotation, type)
        if decorator == "pyfunc" or (decorator == "func" and (name == "return" or is_class)):
            return None  # a hint for a type checker, such as the class of a data-oriented object
        raise QuadrantsSyntaxError(
            f"Invalid type annotation of {name!r} in {function}: {inspect.formatannotation(annotation)}. Write a type "
            "such as int, qd.f32, qd.math.vec3 or np.ndarray, or qd.template() for any other object, or leave it out."
        ) from None
    if kind == "record" and "<locals>" in annotation.__qualname__:
        record_annotations(annotation)  # while the function that defines the class may still be running
    if kind == "any" and name != "return" and decorator in ("kernel", "real_func"):
        if is_method:
            return Template
        if decorator == "real_func":
            raise QuadrantsSyntaxError(
                f"The parameters of a real_func must be type annotated; write, say, `{name}: qd.f32` in {function}"
            )
    return annotation


def _evaluated(cls: type, name: str, text: str) -> Any:
    """A postponed annotation of a dataclass, in the scope of the class or the base that declares the member."""
    owner = next((base for base in cls.__mro__ if name in inspect.get_annotations(base)), cls)
    return eval(text, *scope_of_class(owner, is_bound=True))


def record_annotations(cls: type) -> dict[str, Any]:
    """The annotation of each member of a dataclass. One that is not a type of the kernel language is None."""
    known: dict[str, Any] | None = vars(cls).get("_kernel_annotations")
    if known is None:
        known = cls._kernel_annotations = {}  # type: ignore[attr-defined]
        for member in dataclasses.fields(cls):
            try:
                known[member.name] = member.type
                if isinstance(member.type, str):
                    known[member.name] = _evaluated(cls, member.name, member.type)
                if describe(known[member.name])[0] == "record":
                    record_annotations(known[member.name])
            except (NameError, ValueError):
                known[member.name] = None
    return known
