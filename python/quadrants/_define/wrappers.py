"""Other decorators, which stand under or over `@qd.kernel` and its kin."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from types import CellType, FunctionType, MethodType
from typing import Any

from quadrants._base.errors import QuadrantsSyntaxError


def _holds(cell: CellType, value: Any) -> bool:
    with contextlib.suppress(ValueError):  # not assigned yet
        return cell.cell_contents is value
    return False


def decorate_inside(function: Any, decorate: Callable[[Any], Any], decorator: str) -> Any:
    """Decorate the function at the heart of some wrappers, and put the wrappers around the result.

    A wrapper is plain Python, which cannot be compiled with the function, so the order of the decorators is exchanged.
    """
    inner = getattr(function, "__wrapped__", None)
    if inner is None or hasattr(type(function), "namespaces"):  # not wrapped, or by one of our own decorators
        return decorate(function)
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate_inside(inner, decorate, decorator))
    cells = getattr(function, "__closure__", None) or ()
    if not isinstance(function, FunctionType) or not any(_holds(cell, inner) for cell in cells):
        name = getattr(function, "__name__", "a function")
        raise QuadrantsSyntaxError(f"The wrapper of {name} cannot be compiled: put its decorator above @qd.{decorator}")
    decorated = decorate_inside(inner, decorate, decorator)
    closure = tuple(CellType(decorated) if _holds(cell, inner) else cell for cell in cells)
    wrapper = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, closure)
    wrapper.__kwdefaults__ = function.__kwdefaults__
    vars(wrapper).update(vars(function))
    return functools.update_wrapper(wrapper, decorated)


class WrappedKernelMethod:
    """A wrapper around a kernel, as a member of a class. Once it is bound, so is its `grad`."""

    def __init__(self, wrapper: FunctionType) -> None:
        self._wrapper = wrapper

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self._wrapper
        bound: Any = functools.update_wrapper(functools.partial(self._wrapper, instance), self._wrapper)
        bound.grad = MethodType(vars(self._wrapper)["grad"], instance)
        return bound
