"""Finds the slots that a function may read from its arguments.

All that an argument refers to can be a whole scene, with its history and the state of other threads. So the search
follows only the attributes that are named in the function's code, or in that of a function which it may call.
"""

from __future__ import annotations

import collections
import dataclasses
import dis
import functools
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from quadrants._containers import Tensor
from quadrants._containers.base import Container
from quadrants._containers.shadows import is_torch
from quadrants._define.decorators import BoundKernel, Function, Gradient
from quadrants._frontend.objects import is_written_in_python, variables_of
from quadrants._values.matrix import Matrix
from quadrants._values.struct import Struct
from quadrants.ad._slots import ClassMember, Entries, Items, Member, Number, Slot, SlotsMember

_ATOMS = (int, float, str, type(None), Container)
_DESCRIPTORS = (property, classmethod, functools.cached_property)
# Their classes and functions are not searched: a lock or a logger must never be rewound.
_LIBRARIES = sys.stdlib_module_names - {"builtins"} | {"quadrants", "numpy", "torch"}
# The package's own changeable objects, and the attribute that has the state of each.
_OWN_STATE = ((Tensor, "_impl"), (Matrix, "_entries"), (Struct, "_members"))
# Code that names one of these can read an attribute without naming it.
_REFLECTION = frozenset(
    {"getattr", "vars", "__dict__", "__getattribute__", "attrgetter", "methodcaller", "asdict", "astuple", "replace"}
)
# Operators call the other special methods without naming them.
_LIFE_CYCLE = frozenset(
    f"__{name}__"
    for name in """
    copy deepcopy del delattr eq getstate hash init init_subclass new post_init reduce reduce_ex repr setattr setstate
    """.split()  # noqa: SIM905
)


def _is_in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _is_users(cls: type) -> bool:
    is_marked = dataclasses.is_dataclass(cls) or hasattr(cls, "_data_oriented")
    return is_marked or (is_written_in_python(cls) and not _is_in_library(cls.__module__))


def _is_number_in_array(value: Any) -> bool:
    return (isinstance(value, np.ndarray) or (is_torch(value) and not value.requires_grad)) and value.ndim == 0


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _surroundings(function: FunctionType) -> list[Any]:
    """What a function has besides its arguments: the globals that it names, its closure and its defaults.

    It may call a class among them, so their constructors count too.
    """
    names = {name for code in _nested(function.__code__) for name in code.co_names}
    found = list(variables_of(function, names).values())
    classes = [value for value in found if isinstance(value, type)]
    found += [getattr(cls, name, None) for cls in classes for name in ("__init__", "__post_init__")]
    return [*found, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


class Reach:
    """What is known of one function. It grows, as arguments of other classes bring other methods."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._is_reflective = False
        # The attributes that its plain Python assigns to.
        self.assigned: set[str] = set()
        self._known: weakref.WeakSet[FunctionType | type] = weakref.WeakSet()
        self._has_grown = False
        self._lock = threading.Lock()

    def slots(self, function: Any, arguments: Iterable[Any]) -> list[Slot]:
        """The slots that a call may read, with their present values."""
        roots = [argument for argument in arguments if not isinstance(argument, _ATOMS)]
        if not roots:
            return []
        with self._lock:
            found = self._search([function, *roots])
            while self._has_grown:
                self._has_grown = False
                functions = [known for known in self._known if isinstance(known, FunctionType)]
                self._search([value for each in functions for value in _surroundings(each)])
                found = self._search([function, *roots])
        return found

    def _search(self, pending: list[Any]) -> list[Slot]:
        found: list[Slot] = []
        seen: dict[int, Any] = {}
        while pending:
            value = pending.pop()
            if not isinstance(value, _ATOMS) and id(value) not in seen:
                seen[id(value)] = value
                if callable(value) or isinstance(value, _DESCRIPTORS):
                    pending += self._callees(value)
                pending += self._parts(value, found)
        return found

    def _callees(self, value: Any) -> list[Any]:
        """Takes in the code of a function, and unwraps whatever stands for one."""
        if isinstance(value, Function):
            self._learn(value.function, is_plain=False)
        elif isinstance(value, FunctionType):
            if not _is_in_library(value.__module__):
                self._learn(value, is_plain=True)
                return list(vars(value).values())  # such as what it wraps, or its replaced gradient
        elif isinstance(value, Gradient):
            return [value._kernel]
        elif isinstance(value, (MethodType, BoundKernel)):
            return [value.__func__, value.__self__]
        elif isinstance(value, (staticmethod, classmethod)):
            return [value.__func__]
        elif isinstance(value, property):
            return [value.fget]
        elif isinstance(value, functools.partial):
            return [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, functools.cached_property):
            return [value.func]
        return []

    def _learn(self, function: FunctionType, is_plain: bool) -> None:
        if function in self._known:
            return
        self._known.add(function)
        self._has_grown = True
        for code in _nested(function.__code__):
            self._names.update(code.co_names)
            if is_plain:
                self.assigned.update(op.argval for op in dis.get_instructions(code) if op.opname == "STORE_ATTR")
        self._is_reflective = not _REFLECTION.isdisjoint(self._names)

    def _parts(self, value: Any, found: list[Slot]) -> list[Any]:
        """Adds the slots of one object to `found`, and returns the objects that it leads to."""
        if isinstance(value, type):
            return self._class_parts(value, found) if _is_users(value) else []
        if isinstance(value, ModuleType):
            return [] if _is_in_library(value.__name__) else [vars(value)[name] for name in self._named(vars(value))]

        parts = list(value) if isinstance(value, tuple) else []
        if isinstance(value, (list, collections.deque, dict)):
            found.append(Entries(value) if isinstance(value, dict) else Items(value))
            parts += found[-1].saved
        elif _is_number_in_array(value):
            found.append(Number(value))

        members: list[Slot] = [Member(value, name) for cls, name in _OWN_STATE if isinstance(value, cls)]
        if isinstance(value, SimpleNamespace) or _is_users(type(value)):
            members += self._members(value)
            parts.append(type(value))
        found += members
        return parts + [member.saved for member in members]

    def _members(self, instance: Any) -> list[Slot]:
        """Those that it takes from its class count too, as it may get its own later."""
        own, inherited = getattr(instance, "__dict__", None), {}
        for cls in filter(_is_users, reversed(type(instance).__mro__)):
            inherited.update({name: vars(cls)[name] for name in self._named(vars(cls))})
        declared = [name for name, member in inherited.items() if isinstance(member, MemberDescriptorType)]
        names = set() if own is None else {*self._named(own), *inherited}.difference(declared)
        return [*(SlotsMember(instance, name) for name in declared), *(Member(instance, name) for name in names)]

    def _class_parts(self, cls: type, found: list[Slot]) -> list[Any]:
        members = [ClassMember(cls, name) for name in self._named(vars(cls))]
        found += members
        parts = [*cls.__bases__, *(member.saved for member in members)]
        if cls not in self._known:
            self._known.add(cls)
            parts += [member for name, member in vars(cls).items() if _is_special(name) and name not in _LIFE_CYCLE]
        return parts

    def _named(self, namespace: Any) -> list[str]:
        names = list(namespace) if self._is_reflective else self._names.intersection(namespace)
        return [name for name in names if not _is_special(name)]


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


_reaches: weakref.WeakKeyDictionary[Any, Reach] = weakref.WeakKeyDictionary()


def reach_of(owner: Any) -> Reach:
    """The one that is kept for a kernel or a function."""
    return _reaches.get(owner) or _reaches.setdefault(owner, Reach())
