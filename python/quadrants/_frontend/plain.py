"""Functions with no decorator. One runs as Python until it needs what a run-time value holds, and is then compiled."""

from __future__ import annotations

import inspect
import re
from types import FunctionType
from typing import Any

import numpy as np

from quadrants._base.errors import NeedsContentsError
from quadrants._define.decorators import Func
from quadrants._define.scopes import Scope
from quadrants._define.source import source_of
from quadrants._frontend.objects import is_ours, module_of
from quadrants._scalars.dtypes import DataType

_IS_NO_PLAIN_CALL = (
    inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
)
# What Python and NumPy say when a builtin, an operator or an index is given a run-time value, or `len` a field.
_ABOUT_RUN_TIME_VALUES = re.compile(
    r"\bExpr\b|(Field|Ndarray|Tensor)' has no len|^only integers, slices|^setting an array element"
)


class PlainFunc(Func):
    """Such a function, for the evaluator. Its annotations are only hints."""

    def __init__(self, function: FunctionType) -> None:
        super().__init__(function, "plain")
        self.source.require_unchanged(function)

    def _annotation(self, name: str, scope: Scope) -> None:
        return None

    def _names_in_local_annotations(self, scope: Scope) -> dict[str, Any]:
        return {}


def needs_contents(error: BaseException) -> bool:
    """Whether Python code has failed for want of the number behind a run-time value."""
    if isinstance(error, AttributeError):  # NumPy takes whatever has a `dtype` for one of its arrays
        return isinstance(error.obj, DataType) and hasattr(np.dtype, error.name or "")
    is_misuse = isinstance(error, (TypeError, IndexError, ValueError))
    return isinstance(error, NeedsContentsError) or (is_misuse and bool(_ABOUT_RUN_TIME_VALUES.search(str(error))))


def can_be_compiled(function: Any) -> bool:
    """Whether it is a function or a method of the user's, whose source says all that a call does."""
    plain = function.__func__ if inspect.ismethod(function) else function
    if not isinstance(plain, FunctionType) or is_ours(plain) or module_of(plain).partition(".")[0] == "numpy":
        return False
    is_simple = not plain.__code__.co_flags & _IS_NO_PLAIN_CALL and not hasattr(plain, "__wrapped__")
    return is_simple and bool(source_of(plain).lines)


def must_be_compiled(function: Any, error: BaseException) -> bool:
    """Whether a call that has failed as Python is to be tried again from its source."""
    return needs_contents(error) and can_be_compiled(function)
