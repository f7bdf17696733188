"""Noticing what a call of plain Python changes while a kernel is compiled.

Such a call runs once, however often the kernel would reach it. So under a run-time branch or loop it must not change an
object from outside that branch or loop. And if it moves arrays about, the kernel's arguments no longer say where
those were at its start.
"""

from __future__ import annotations

import functools
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._frontend.objects import (
    ARRAYS,
    SCALARS,
    attributes_of,
    is_holder,
    is_ours,
    items_of,
    may_hold_arrays,
    variables_of,
)
from quadrants._values.matrix import Matrix
from quadrants._values.operands import is_runtime

# Each call of plain Python pays for a look at this many members, nearest first: about half a millisecond.
_MOST_MEMBERS = 2000
_ABSENT: Any = object()
# The one key in the state of a container that is not looked into.
_LENGTH = object()
_State = dict[Any, Any]


def _state_of(value: Any) -> _State | None:
    """What an object refers to, by name or key. None if it is not one to look into."""
    if isinstance(value, (list, tuple, dict, deque, set)):
        if len(value) > _MOST_MEMBERS or isinstance(value, set):
            return {_LENGTH: len(value)}
        return items_of(value)
    if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        return {"self": value.__self__, "function": getattr(value, "__func__", None)}
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args, "keywords": value.keywords}
    if isinstance(value, types.FunctionType):
        return None if is_ours(value) else variables_of(value, value.__code__.co_names)
    if isinstance(value, Iterator) and not is_holder(value):
        return {}  # its position cannot be seen
    if isinstance(value, Matrix):
        return dict(enumerate(vars(value).get("_entries", ())))
    if isinstance(value, np.ndarray):
        return {"contents": value.tobytes()} if value.size <= _MOST_MEMBERS else None
    return attributes_of(value) if is_holder(value) else None


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) in SCALARS and type(old) is type(new) and bool(old == new))


def _fills_a_cache(holder: Any, key: Any, new: Any) -> bool:
    """Whether a member that had no value looks like a cache: a key of a dict, a private name or a cached property."""
    if is_runtime(new) or isinstance(holder, (list, deque)):
        return False
    if isinstance(holder, (dict, types.FunctionType)):
        return True
    return str(key).startswith("_") or isinstance(getattr(type(holder), str(key), None), functools.cached_property)


def _has_changed(holder: Any, before: _State, after: _State) -> bool:
    changed = (key for key in before | after if not _is_same(before.get(key, _ABSENT), after.get(key, _ABSENT)))
    return any(before.get(key) is not None or not _fills_a_cache(holder, key, after.get(key)) for key in changed)


def _moved_arrays(before: _State, after: _State) -> list[Any]:
    """The keys whose array, or whose holder of arrays, has been replaced."""
    replaced = (key for key, old in before.items() if after.get(key, _ABSENT) is not old)
    return [key for key in replaced if isinstance(before[key], (*ARRAYS, np.ndarray)) or may_hold_arrays(before[key])]


class Snapshot:
    """The state of the objects that can be reached from some others."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.states: dict[int, tuple[Any, _State]] = {}
        pending, members_seen = deque(roots), 0
        while pending and members_seen < _MOST_MEMBERS:
            value = pending.popleft()
            if id(value) not in self.states and (state := _state_of(value)) is not None:
                self.states[id(value)] = value, state
                members_seen += len(state)
                pending.extend(member for member in state.values() if type(member) not in SCALARS)

    def changes(self) -> list[tuple[Any, _State, _State]]:
        """Each object that has changed since, with its old state and its new one."""
        now = ((value, before, _state_of(value) or {}) for value, before in self.states.values())
        return [change for change in now if _has_changed(*change)]

    def restore(self) -> None:
        """Take back those changes."""
        for value, before, _ in self.changes():
            _restore(value, before)


def _restore(value: Any, state: _State) -> None:
    if type(value) is list and _LENGTH not in state:
        value[:] = state.values()
    elif type(value) is dict and _LENGTH not in state:
        value.clear()
        value.update(state)
    elif is_holder(value) and not isinstance(value, (list, dict)):
        plain: Any = type if isinstance(value, type) else object
        present = attributes_of(value)
        for name in present.keys() - state.keys():
            plain.__delattr__(value, name)
        for name, member in state.items():
            if present.get(name, _ABSENT) is not member:
                plain.__setattr__(value, name, member)


class Changes:
    """Watches the calls of one evaluation. `is_from_outside` knows the objects that the kernel has read."""

    def __init__(self, is_from_outside: Callable[[Any], bool]) -> None:
        self._is_from_outside = is_from_outside
        self.have_happened = False
        # Where each array that has been moved was at first: its holder, and what that had under each key.
        self._origins: dict[int, tuple[Any, _State]] = {}

    def before(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Snapshot:
        """Call this before a call that may change anything."""
        return Snapshot([function, *arguments, *keywords.values()])

    def after(self, snapshot: Snapshot, function: Any, older: list[Any] | None) -> bool:
        """Call this after it. Returns whether it has moved arrays.

        Under a run-time branch or loop, `older` has the values of the variables from outside that.
        """
        changes = snapshot.changes()
        if older is not None:
            self._refuse_conditional(snapshot, changes, function, older)
        self.have_happened |= bool(changes)
        has_moved = False
        for value, before, after in changes:
            for key in _moved_arrays(before, after):
                self._origins.setdefault(id(value), (value, {}))[1].setdefault(key, before[key])
                has_moved = True
        return has_moved

    def _refuse_conditional(
        self, snapshot: Snapshot, changes: list[tuple[Any, _State, _State]], function: Any, older: list[Any]
    ) -> None:
        if isinstance(function, types.BuiltinMethodType) and isinstance(function.__self__, dict):
            # Here a new key is what the kernel asked for, and no cache of a helper's.
            mapping, before = snapshot.states[id(function.__self__)]
            changes = [*changes, *([(mapping, before, dict(mapping))] if len(mapping) > len(before) else [])]
        if function is next:
            changes = [
                *changes,
                *((each, {}, {}) for each, _ in snapshot.states.values() if isinstance(each, Iterator)),
            ]
        if not changes:
            return
        read = [value for value, _ in snapshot.states.values() if self._is_from_outside(value)]
        outside = Snapshot(read).states | Snapshot(older).states
        refused = [(value, before) for value, before, _ in changes if id(value) in outside]
        for value, before in refused:
            _restore(value, before)
        if refused:
            changed = refused[0][0]
            what = (
                "a global or closure variable"
                if isinstance(changed, types.FunctionType)
                else f"a {type(changed).__name__}"
            )
            raise QuadrantsSyntaxError(
                f"{getattr(function, '__name__', 'This call')}() changes {what} under a run-time branch or loop. "
                "Python runs it just once, when the kernel is compiled. Use qd.static, or keep the data in a field."
            )

    def leave_arrays_moved(self) -> bool:
        """Whether some array is not back where it was when the evaluation began."""
        return any(_moved_arrays(first, _state_of(holder) or {}) for holder, first in self._origins.values())
