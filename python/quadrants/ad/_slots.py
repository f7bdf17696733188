"""The changeable parts of Python objects, whose earlier values a `Tape` puts back while a gradient runs."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

# The value of an attribute that an instance leaves to its class.
ABSENT = object()


class Slot:
    """A part of `owner`, with the value that it had when this was made."""

    __slots__ = ("name", "owner", "saved")

    def __init__(self, owner: Any, name: str = "") -> None:
        self.owner, self.name = owner, name
        self.saved = self.read()

    def read(self) -> Any:
        """The present value."""
        raise NotImplementedError

    def write(self, value: Any) -> None:
        """Put back what `read` gave."""
        raise NotImplementedError

    def holds(self, value: Any) -> bool:
        """Whether `read` would give this again."""
        return self.read() is value


class Member(Slot):
    """An entry of an object's `__dict__`. It goes past `__setattr__`, so frozen objects and hooks notice nothing."""

    __slots__ = ()

    def read(self) -> Any:
        return vars(self.owner).get(self.name, ABSENT)

    def write(self, value: Any) -> None:
        if value is ABSENT:
            del vars(self.owner)[self.name]
        else:
            vars(self.owner)[self.name] = value


class ClassMember(Member):
    """An attribute of a class, whose `__dict__` is read-only."""

    __slots__ = ()

    def write(self, value: Any) -> None:
        if value is ABSENT:
            type.__delattr__(self.owner, self.name)
        else:
            type.__setattr__(self.owner, self.name, value)


class SlotsMember(Slot):
    """An attribute that a class declares in `__slots__`."""

    __slots__ = ()

    def read(self) -> Any:
        try:
            return object.__getattribute__(self.owner, self.name)
        except AttributeError:
            return ABSENT

    def write(self, value: Any) -> None:
        if value is ABSENT:
            object.__delattr__(self.owner, self.name)
        else:
            object.__setattr__(self.owner, self.name, value)


class Items(Slot):
    """All that is in a list or a deque."""

    __slots__ = ()

    def read(self) -> Any:
        return tuple(self.owner)

    def write(self, value: Any) -> None:
        self.owner.clear()
        self.owner.extend(value)

    def holds(self, value: Any) -> bool:
        present = self.read()
        return len(present) == len(value) and all(map(operator.is_, present, value))


class Entries(Items):
    """All that is in a dict: its keys, and then its values."""

    __slots__ = ()

    def read(self) -> Any:
        return (*self.owner, *self.owner.values())

    def write(self, value: Any) -> None:
        self.owner.clear()
        for key, item in zip(value, value[len(value) // 2 :], strict=False):
            self.owner[key] = item


class Number(Slot):
    """The number in a NumPy array or a torch tensor with no axes."""

    __slots__ = ()

    def read(self) -> Any:
        return self.owner.item()

    def write(self, value: Any) -> None:
        self.owner[...] = value

    def holds(self, value: Any) -> bool:
        return repr(self.read()) == repr(value)  # a NaN is itself, and the two zeros differ


@contextlib.contextmanager
def rewound(slots: Sequence[Slot]) -> Iterator[None]:
    """Give slots their saved values for a while. Whatever happens meanwhile, they then get their present ones back."""
    present = [slot.read() for slot in slots]
    try:
        _assign(slots, [slot.saved for slot in slots])
        yield
    finally:
        _assign(slots, present)


def _assign(slots: Sequence[Slot], values: Sequence[Any]) -> None:
    for slot, value in zip(slots, values, strict=True):
        if not slot.holds(value):
            slot.write(value)
