"""The scope that wrote an annotation.

Under `from __future__ import annotations` an annotation is a string, and Python puts none of its names into a closure.
They can only be found on the stack, while the functions and classes around the definition are still running.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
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


def names_around_class(cls: type) -> dict[str, Any]:
    """The locals of the function that defines a class, if that is still running."""
    owner = cls.__qualname__.rpartition(".<locals>.")[0].rpartition(".")[2]
    for frame in _stack() if owner else ():
        if frame.f_code.co_name == owner and any(value is cls for value in frame.f_locals.values()):
            return {**Scope(frame.f_code).of_body, **frame.f_locals}
    return {}
