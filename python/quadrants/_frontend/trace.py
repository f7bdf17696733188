"""Records what the front end reads from Python, as proof that evaluating it again would emit the same.

A step is one read and a description of its result: a global, an attribute, a shadow, or an operation such as `len` or
`==` on objects that earlier steps or the arguments gave. Another process repeats the steps in place of the front end.
Nothing needs recording when a pure function gets transparent objects, as their descriptions decide its result.

Whatever else happens is *unproven*. After that the disk cache cannot skip the front end, and the evaluator forgets the
funcs that it has specialised so far.
"""

from __future__ import annotations

import builtins
import enum
import marshal
import types
from collections.abc import Callable, Sequence
from typing import Any

from quadrants._base.effects import effects
from quadrants._containers import Field
from quadrants._containers.base import unwrapped
from quadrants._containers.fields import LeafField
from quadrants._containers.shadows import shadow
from quadrants._containers.transfer import refuse_view_of_storage
from quadrants._define.decorators import Function
from quadrants._frontend.annotations import describe
from quadrants._frontend.bounded import OPERATORS
from quadrants._frontend.cautions import caution, frozen_call
from quadrants._frontend.changes import Changes
from quadrants._frontend.fingerprints import Describer
from quadrants._frontend.inference import inferred_annotation
from quadrants._frontend.objects import SCALARS, is_named_tuple, is_ours, is_written_in_python
from quadrants._frontend.plain import PlainFunc
from quadrants._frontend.purity import is_fixed, is_pure, only_builds_a_tuple, writes_an_argument
from quadrants._session.runtime import current_cfg, get_runtime
from quadrants._values.operands import is_runtime

_MISSING = NotImplemented
# The builtins whose results are recorded when they are given an opaque object.
_READING_BUILTINS = (bool, callable, getattr, hasattr, int, isinstance, issubclass, len, str, type)
# They pass on the items of their arguments, and look into none of them.
_REARRANGING_BUILTINS = (enumerate, list, reversed, tuple, zip)
_REARRANGING_METHODS = ("copy", "items", "keys", "values")
_PLAIN_CONTAINERS = (tuple, list, dict)

_READS: dict[str, Callable[..., Any]] = {
    "global": Function.look_up,
    "attribute": lambda owner, name: getattr(owner, name, _MISSING),
    "input": lambda owner, name: getattr(owner, name, _MISSING),
    "shadow": shadow,
    "member": lambda enumeration, value: enumeration(value),
    "items": list,
    "super": super,
    "source": PlainFunc,
}


class Call:
    """What the evaluator has to do around a call, as `eval/python.rs` numbers it."""

    PURE = 0
    OBSERVED = 1  # report the result to `called`
    UNPROVEN = 2  # watch it with `changes`


def _kind_of(value: Any) -> str:
    """All that the code depends on in a run-time input, beyond what each launch checks."""
    cls = type(unwrapped(value))
    return f"{cls.__module__}.{cls.__qualname__}"


def _reader(name: str) -> Any:
    return _READS.get(name) or getattr(OPERATORS, name, None) or getattr(builtins, name)


def _rearranges(function: Any) -> bool:
    if isinstance(function, types.BuiltinMethodType) and type(function.__self__) in _PLAIN_CONTAINERS:
        return function.__name__ in _REARRANGING_METHODS
    return any(function is builtin for builtin in _REARRANGING_BUILTINS) or only_builds_a_tuple(function)


def _name_of_read(function: Any) -> str | None:
    if isinstance(function, enum.EnumMeta):
        return "member"
    return next((builtin.__name__ for builtin in _READING_BUILTINS if function is builtin), None)


class Trace(Describer):
    """The reads of one evaluation. `heading` describes the kernel and its arguments."""

    def __init__(self, kernel: Function, arguments: Sequence[Any]) -> None:
        super().__init__()
        self._steps: list[tuple[str, tuple[Any, ...], str]] = []
        self._results: dict[tuple[str, tuple[Any, ...]], Any] = {}
        self._cautions: dict[tuple[int, int, str, str], None] = {}
        # Iterators and views that were made from opaque objects, such as the `enumerate` of a list of those.
        self._carriers: dict[int, Any] = {}
        self._sources: dict[types.FunctionType, PlainFunc] = {}
        self._effects = effects()
        described = map(self._safely, (get_runtime(), current_cfg(), kernel))
        self.heading = " ".join([*described, *map(self._argument, kernel.annotations, arguments)])
        numbers = self.numbers
        self.changes = Changes(lambda value: id(value) in numbers)

    def _safely(self, value: Any) -> str:
        try:
            return "missing" if value is _MISSING else self.describe(value)
        except RecursionError:
            return self.give_up()

    def _argument(self, annotation: Any, value: Any) -> str:
        kind = describe(annotation)[0]
        if kind == "any":
            inferred, _ = inferred_annotation(unwrapped(value))
            return _kind_of(value) + self._safely(inferred) + self._argument(inferred, value)
        if kind in ("template", "record") or (
            kind == "container" and isinstance(unwrapped(value), (Field, type(None)))
        ):
            return self._safely(value)
        return _kind_of(value) if kind in ("array", "container") else kind

    def unproven_steps(self) -> int:
        """How many things have happened that a replay would miss."""
        return self.unproven + effects() - self._effects

    # Recording

    def _text(self, read: str, result: Any) -> str:
        return _kind_of(result) if read == "input" else self._safely(result)

    def _encoded(self, operand: Any) -> Any:
        """How another process finds an operand: as a literal, by its number, or by its items. None if it cannot."""
        if type(operand) in (int, bool, str, type(None)):
            return "literal", repr(operand), operand  # the text tells 1 from True
        if id(operand) in self.numbers:
            return "object", self.numbers[id(operand)]
        parts = tuple(map(self._encoded, operand)) if type(operand) in (tuple, list) else (None,)
        return None if None in parts else (type(operand).__name__, parts)

    def _decoded(self, encoded: Any) -> Any:
        if encoded[0] in ("tuple", "list"):
            return getattr(builtins, encoded[0])(map(self._decoded, encoded[1]))
        return self.objects[encoded[1]] if encoded[0] == "object" else encoded[2]

    def _record(self, read: str, operands: tuple[Any, ...], result: Any) -> None:
        encoded = tuple(map(self._encoded, operands))
        if None in encoded:
            self.give_up()
            return
        known = self._results.get((read, encoded), self)
        is_alike = type(known) is type(result) and type(result) in (*SCALARS, types.MethodType) and known == result
        if known is not result and not is_alike:
            self._results[read, encoded] = result
            self._steps.append((read, encoded, self._text(read, result)))

    def _is_transparent(self, value: Any) -> bool:
        """Whether the steps so far decide all that pure code could learn from an object."""
        if type(value) in SCALARS:
            return True
        refuse_view_of_storage(value)
        if id(value) in self.numbers:
            return id(value) not in self.opaque
        # Nothing was read to get it, so the kernel or pure code has made it.
        if isinstance(value, _PLAIN_CONTAINERS):
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            return type(value) in _PLAIN_CONTAINERS and all(map(self._is_transparent, parts))
        if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
            return self._is_transparent(value.__self__)
        is_users = is_written_in_python(type(value)) and not is_ours(type(value))
        return id(value) not in self._carriers and (not is_users or type(value).__module__.startswith("numpy"))

    def _shows_its_items(self, value: Any) -> bool:
        """Whether it is known which objects a container holds, though those may be opaque."""
        return type(value) in _PLAIN_CONTAINERS or id(value) in self._carriers or self._is_made_tuple(value)

    def _is_made_tuple(self, value: Any) -> bool:
        cls = type(value)
        return only_builds_a_tuple(cls) and id(value) not in self.numbers and self.is_inert(cls)

    def read_global(self, function: Function, name: str, value: Any) -> None:
        """A function has read a name from its closure, its globals or the builtins."""
        if not is_fixed(function):
            self._record("global", (function, name), value)

    def read_attribute(self, owner: Any, name: str, value: Any, is_input: bool) -> None:
        """An attribute has been read. An input is one that each launch reads again."""
        if id(owner) in self.numbers:
            self._record("input" if is_input else "attribute", (owner, name), value)
        elif not self._follows_from_making(owner, name):
            self.give_up()

    def _follows_from_making(self, owner: Any, name: str) -> bool:
        """Whether an attribute of an object that the kernel has made is decided by what it was made from."""
        if is_named_tuple(type(owner)):
            return name in owner._fields
        if isinstance(owner, enum.Flag):
            return name in ("name", "value")
        return type(owner) in _PLAIN_CONTAINERS or self._is_transparent(owner)

    def read_shadow(self, field: Any, name: str, value: Any) -> None:
        """The gradient or the like of a field has been looked for."""
        self._record("shadow", (field, name), value)

    def read_name(self, field: Any) -> str:
        """The `name=` of a field, for IR. It is empty if there is none, or if a replay could not find the field."""
        if not isinstance(field, LeafField) or id(field) not in self.numbers:
            return ""
        self._record("attribute", (field, "_given_name"), field._given_name)
        return field._given_name

    def read_source(self, function: types.FunctionType) -> PlainFunc:
        """The function of the latest call is compiled instead, and what it did as Python has been undone."""
        self.unproven -= 1
        if function not in self._sources:
            self._sources[function] = PlainFunc(function)
            self._record("source", (function,), self._sources[function])
        return self._sources[function]

    def observe(self, read: str, operands: tuple[Any, ...], result: Any) -> None:
        """An operator, a subscript, a test of truth or an iteration has given a result."""
        first, *others = operands
        looks_only_at_items = read in ("items", "len", "truth", "getitem") and self._shows_its_items(first)
        if not all(map(self._is_transparent, others if looks_only_at_items else operands)):
            self._record(read, operands, result)

    def escape(self, value: Any) -> None:
        """Pure code has been given this, and what it reads from it cannot be seen."""
        if not self._is_transparent(value):
            self.give_up()

    def call(
        self, caller: Function, line: int | None, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> int:
        """A kernel or a func is about to call Python code, at a line outside `qd.static`. Returns one of `Call`."""
        if not is_ours(function):
            refuse_view_of_storage(getattr(function, "__self__", None))
            if line is not None and not is_runtime(arguments):
                self._caution_if_frozen(caller, line, function, arguments)
        is_library_helper = is_fixed(caller) and id(function) not in self.numbers
        is_known = is_library_helper or (is_pure(function) and not writes_an_argument(function, arguments, keywords))
        if is_known and all(map(self._is_transparent, (function, *arguments, *keywords.values()))):
            return Call.PURE
        if _rearranges(function) or (_name_of_read(function) and not keywords):
            return Call.OBSERVED
        self.give_up()
        return Call.UNPROVEN

    def called(self, function: Any, arguments: tuple[Any, ...], result: Any) -> None:
        """A call that is `OBSERVED` has given a result."""
        if read := _name_of_read(function):
            self.observe(read, (function, *arguments) if read == "member" else arguments, result)
        elif not is_named_tuple(function):
            for source in arguments:
                if not self._shows_its_items(source) and not self._is_transparent(source):
                    self._record_items(source)
            if type(result) not in _PLAIN_CONTAINERS:
                self._carriers[id(result)] = result

    def _record_items(self, source: Any) -> None:
        """Only an enum is known to give the same items when it is asked again."""
        if isinstance(source, enum.EnumMeta):
            self._record("items", (source,), list(source))
        elif not (isinstance(source, _PLAIN_CONTAINERS) and id(source) in self.numbers and self.is_inert(type(source))):
            self.give_up()

    # Warnings, which a replay gives again

    def caution(self, function: Function, line: int, kind: str, subject: str) -> None:
        """Warn about a line of the user's."""
        if not function.is_library:
            caution(function, line, kind, subject)
            if id(function) in self.numbers:
                self._cautions[self.numbers[id(function)], line, kind, subject] = None
            else:
                self.give_up()

    def _caution_if_frozen(self, caller: Function, line: int, function: Any, arguments: tuple[Any, ...]) -> None:
        """Warn if a call looks as if it ran at each launch."""
        outside = [value for value in (getattr(function, "__self__", None), *arguments) if id(value) in self.numbers]
        if name := frozen_call(function, outside):
            self.caution(caller, line, "frozen_call", name)

    # Storing and replaying

    def number_of(self, value: Any) -> int | None:
        """The position of an object in `objects`."""
        return self.numbers.get(id(value))

    def dump(self) -> bytes | None:
        """The steps, if they cover all that the evaluation depended on and all that it did."""
        return None if self.unproven_steps() else marshal.dumps((self._steps, list(self._cautions)))

    def replay(self, dumped: bytes) -> tuple[list[Any], list[Any]] | None:
        """Repeat the steps of another trace with this heading. If all agree, return its `objects` and `trees`."""
        start, unproven = (len(self.objects), len(self.trees)), self.unproven
        steps, cautions = marshal.loads(dumped)
        try:
            agrees = all(
                self._text(read, _reader(read)(*map(self._decoded, operands))) == text for read, operands, text in steps
            )
        except Exception:
            agrees = False
        found = (self.objects.copy(), self.trees.copy()) if agrees and not self.unproven else None
        self.forget_from(*start)
        self.unproven = unproven
        if found:
            for number, *details in cautions:
                caution(found[0][number], *details)
        return found
