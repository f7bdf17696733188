"""Finding what names stand for: in a closure, in a module, and in the scope that wrote an annotation.

Under `from __future__ import annotations` an annotation is a string, and Python puts none of its names into a closure.
They can only be found on the stack, while the functions and classes around the definition are still running.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _enclosing(code: CodeType, frames: Iterator[FrameType]) -> Iterator[FrameType]:
    """The frames of the bodies that `code` is nested in, innermost first, up to the module's."""
    for frame in frames:
        if any(constant is code for constant in frame.f_code.co_consts):
            if frame.f_locals is frame.f_globals:
                return
            yield frame
            code = frame.f_code


def _is_function(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & inspect.CO_OPTIMIZED)


class Scope:
    """The local names around a function that is being decorated."""

    def __init__(self, code: CodeType) -> None:
        frames = list(_enclosing(code, _stack()))
        # What the body sees. The signature also sees the names of a class that the function is directly in.
        self.of_body: dict[str, Any] = {}
        for frame in filter(_is_function, reversed(frames)):
            self.of_body.update(frame.f_locals)
        self.of_signature = {**self.of_body, **frames[0].f_locals} if frames else self.of_body


def _defines(frame: FrameType, cls: type) -> bool:
    """Whether the class statement is in the code that a frame runs."""
    bodies = [code for code in frame.f_code.co_consts if isinstance(code, CodeType) and code.co_name == cls.__name__]
    is_named = any(getattr(body, "co_qualname", cls.__qualname__) == cls.__qualname__ for body in bodies)
    return is_named and frame.f_globals.get("__name__", "builtins") == cls.__module__


def _holds(frame: FrameType, cls: type) -> bool:
    return any(value is cls for value in frame.f_locals.values())


def scope_of_class(cls: type, *, is_bound: bool = False) -> tuple[dict[str, Any], dict[str, Any]]:
    """The globals around a class statement, and the locals of the bodies around it that are still running.

    With `is_bound` the statement has finished, so the call that ran it can be told from other calls of that function.
    """
    frames = _stack()
    defining = next((frame for frame in frames if _defines(frame, cls) and (not is_bound or _holds(frame, cls))), None)
    if defining is None:
        return getattr(sys.modules.get(cls.__module__), "__dict__", {}), {}
    names: dict[str, Any] = {}
    for frame in reversed([defining, *_enclosing(defining.f_code, frames)]):
        names.update(frame.f_locals)
    return defining.f_globals, names


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The value of each variable in a function's closure, unless it has none yet."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def evaluate_annotation(annotation: Any, global_names: dict[str, Any], local_names: dict[str, Any]) -> Any:
    """The value of an annotation that is a string. Any other is returned as it is."""
    # A quoted annotation under `from __future__ import annotations` is a string twice over.
    for _ in range(2):
        if isinstance(annotation, str):
            annotation = eval(annotation, global_names, local_names)
    return annotation


def find_by_name(module: str, qualified_name: str) -> Any:
    """What a module that is already imported has under a dotted name, or None."""
    found: Any = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    return found
