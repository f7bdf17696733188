"""Looking inside the program's own Python objects, without running their code."""

from __future__ import annotations

import dataclasses
import enum
import types
from collections import deque
from collections.abc import Iterable
from typing import Any

from quadrants._containers import Field, Ndarray, Tensor
from quadrants._define.scopes import closure_of

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
SCALARS = frozenset({int, float, bool, str, bytes, complex, range, type(None), type(...)})
ARRAYS = (Field, Ndarray, Tensor)


def module_of(value: Any) -> str:
    """The name of the module that defines a class or a function, or an empty string."""
    return getattr(value, "__module__", None) or ""


def is_ours(value: Any) -> bool:
    """Whether a class or a function is part of this package."""
    return module_of(value).startswith("quadrants.")


def is_written_in_python(cls: type) -> bool:
    """Whether a `class` statement made it, so that it adds no state that Python cannot see."""
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def is_named_tuple(cls: Any) -> bool:
    """Whether this is a class from `typing.NamedTuple` or `collections.namedtuple`."""
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_make")


def attributes_of(value: Any) -> dict[str, Any]:
    """What an instance stores, in its dict and in its slots. For a class, its data and that of its bases."""
    if isinstance(value, type):
        members = {name: member for base in reversed(value.__mro__) for name, member in vars(base).items()}
        return {name: member for name, member in members.items() if name[:2] != "__" and not _is_descriptor(member)}
    return instance_attributes(value, slots_of(type(value)))


def slots_of(cls: type) -> list[str]:
    """The names of the slots that a class and its bases declare."""
    members = (member for base in cls.__mro__ if "__slots__" in vars(base) for member in vars(base).items())
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def instance_attributes(value: Any, slots: Iterable[str]) -> dict[str, Any]:
    """What an instance stores in its dict, and in those of these slots that are set."""
    found = vars(value).copy() if type(value).__dictoffset__ else {}
    for name in slots:
        if hasattr(value, name):
            found[name] = getattr(value, name)
    return found


def _is_descriptor(member: Any) -> bool:
    return hasattr(type(member), "__get__")


def items_of(value: Any) -> dict[Any, Any]:
    """What a list, a tuple or a dict holds, by key. Empty for anything else."""
    if isinstance(value, dict):
        return dict(value)
    return dict(enumerate(value)) if isinstance(value, (list, tuple, deque)) else {}


def variables_of(function: types.FunctionType, names: Iterable[str]) -> dict[str, Any]:
    """The closure variables of a function, and those of its globals that are among `names`."""
    known = function.__globals__
    return {name: known[name] for name in names if name in known} | closure_of(function)


def is_holder(value: Any) -> bool:
    """Whether this is an instance or a class that a program may keep arrays in, as attributes."""
    if type(value) is types.SimpleNamespace:
        return True
    cls = value if isinstance(value, type) else type(value)
    is_other = issubclass(cls, (enum.Enum, types.ModuleType)) or hasattr(cls, "__dlpack__")
    return is_written_in_python(cls) and not is_other and (not is_ours(cls) or hasattr(cls, "_data_oriented"))


def may_hold_arrays(value: Any) -> bool:
    """Whether fields or ndarrays may be reached from a member of an argument, now or once a list has grown."""
    if not isinstance(value, (list, tuple, dict, deque)):
        return is_holder(value)
    parts = value.values() if isinstance(value, dict) else value
    return any(type(part) not in SCALARS for part in parts) if parts else not isinstance(value, tuple)


def lifts_numbers(value: Any) -> bool:
    """Whether the object's class asks for its numbers to be read at each launch."""
    return not getattr(type(value), "_template_primitives", True)


def inherits_lifting(value: Any) -> bool:
    """Whether its numbers are read at each launch if those of its owner are. Those of a plain object stay constants."""
    is_container = isinstance(value, (list, tuple, dict, types.SimpleNamespace))
    return is_container or dataclasses.is_dataclass(value) or hasattr(value, "_data_oriented")
