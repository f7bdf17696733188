"""Records what the front end reads from Python, so that another process can tell whether it would emit the same.

A step is one read: of a global, an attribute or a partner, from an object that an earlier step or an argument gave.
Repeating the steps and finding the same descriptions stands in for running the front end. Once an opaque object or an
unknown function gets into Python code, nothing says what that read, and the trace is of no use.
"""

from __future__ import annotations

import builtins
import marshal
import types
from collections.abc import Sequence
from typing import Any

from quadrants._compiler.annotations import describe
from quadrants._compiler.decorators import Function
from quadrants._compiler.fingerprints import SCALARS, Describer, is_fixed, is_pure
from quadrants._containers import Field
from quadrants._containers.base import unwrapped
from quadrants._effects import effects
from quadrants._partners import partner

_GLOBAL, _ATTRIBUTE, _INPUT, _PARTNER = range(4)
_MISSING = NotImplemented
# They show how a container is built, or what class an object has, and nothing of what is inside an opaque one.
_STRUCTURAL = (len, enumerate, zip, reversed, list, tuple, isinstance)


def _kind_of(value: Any) -> str:
    """All that the code depends on in a run-time input, beyond what each launch checks."""
    cls = type(unwrapped(value))
    return f"{cls.__module__}.{cls.__qualname__}"


class Trace(Describer):
    """The reads of one evaluation. `heading` describes the kernel and its arguments."""

    def __init__(self, kernel: Function, arguments: Sequence[Any]) -> None:
        super().__init__()
        self._steps: list[tuple[int, int, str, str]] = []
        self._values: dict[tuple[int, int, str], Any] = {}
        self._effects = effects()
        self.heading = " ".join([self._safely(kernel), *map(self._argument, kernel.annotations, arguments)])

    def _safely(self, value: Any) -> str:
        try:
            return "missing" if value is _MISSING else self.describe(value)
        except RecursionError:
            return self._give_up()

    def _argument(self, annotation: Any, value: Any) -> str:
        kind = describe(annotation)[0]
        if kind in ("template", "record") or (
            kind == "container" and isinstance(unwrapped(value), (Field, type(None)))
        ):
            return self._safely(value)
        return _kind_of(value) if kind in ("array", "container") else kind

    def _text(self, kind: int, value: Any) -> str:
        return _kind_of(value) if kind == _INPUT else self._safely(value)

    def _record(self, kind: int, owner: Any, name: str, value: Any) -> None:
        number = self.numbers.get(id(owner))
        if number is None or not self.is_complete:
            return  # the package made the owner, from transparent objects
        known = self._values.get((kind, number, name), self)
        is_alike = type(known) is type(value) and type(value) in (*SCALARS, types.MethodType) and known == value
        if known is not value and not is_alike:
            self._values[kind, number, name] = value
            self._steps.append((kind, number, name, self._text(kind, value)))

    def read_global(self, function: Function, name: str, value: Any) -> None:
        """A function has read a name from its closure, its globals or the builtins."""
        if not is_fixed(function):
            self.is_complete &= id(function) in self.numbers
            self._record(_GLOBAL, function, name, value)

    def read_attribute(self, owner: Any, name: str, value: Any, is_input: bool) -> None:
        """An attribute has been read. An input is one that each launch reads again."""
        self._record(_INPUT if is_input else _ATTRIBUTE, owner, name, value)

    def read_partner(self, field: Any, name: str, value: Any) -> None:
        """The gradient or the like of a field has been looked for."""
        self.is_complete &= id(field) in self.numbers
        self._record(_PARTNER, field, name, value)

    def escape(self, value: Any) -> None:
        """Python code has been given this."""
        if id(value) in self.numbers:
            self.is_complete &= id(value) not in self.opaque
        elif isinstance(value, (tuple, list, dict)):
            for part in [*value, *value.values()] if isinstance(value, dict) else value:
                self.escape(part)

    def call(self, caller: Function, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """A kernel or a func is about to call Python code."""
        if function is hasattr and len(arguments) == 2 and type(arguments[1]) is str:
            self.read_attribute(*arguments, getattr(*arguments, _MISSING), is_input=True)
        elif not any(function is structural for structural in _STRUCTURAL):
            self.is_complete &= is_pure(function) or (is_fixed(caller) and id(function) not in self.numbers)
            self.escape((function, arguments, keywords))

    def number_of(self, value: Any) -> int | None:
        """The position of an object in `objects`."""
        return self.numbers.get(id(value))

    def dump(self) -> bytes | None:
        """The steps, if they cover all that the evaluation depended on and all that it did."""
        return marshal.dumps(self._steps) if self.is_complete and effects() == self._effects else None

    def replay(self, dumped: bytes) -> tuple[list[Any], list[Any]] | None:
        """Repeat the steps of another trace with this heading. If all agree, return its `objects` and `trees`."""
        start, was_complete = (len(self.objects), len(self.trees)), self.is_complete
        try:
            agrees = all(
                self._text(kind, _read(kind, self.objects[number], name)) == text
                for kind, number, name, text in marshal.loads(dumped)
            )
        except Exception:
            agrees = False
        found = (self.objects.copy(), self.trees.copy()) if agrees and self.is_complete else None
        self.forget_from(*start)
        self.is_complete = was_complete
        return found


def _read(kind: int, owner: Any, name: str) -> Any:
    if kind == _PARTNER:
        return partner(owner, name)
    if kind != _GLOBAL:
        return getattr(owner, name, _MISSING)
    function = owner.function
    if name in function.__code__.co_freevars:
        return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
    return function.__globals__[name] if name in function.__globals__ else getattr(builtins, name)
