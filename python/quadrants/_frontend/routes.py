"""Finding the ways from an argument to arrays that plain Python code took out of it.

The evaluator sees only that an array came back from a call, not where from. So each way that leads to the array is
checked at every launch, and the kernel is compiled again if one of them leads to another.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from quadrants._containers.base import unwrapped
from quadrants._frontend.objects import attributes_of, is_holder, items_of, may_hold_arrays

# Whether it is an attribute rather than an item, and its name or key.
Step = tuple[bool, Any]
# Bounds a search to some tens of milliseconds. The nearest members come first.
_MOST_MEMBERS = 50_000
# An array that many objects share has a way through each, and every way costs time at a launch.
_MOST_WAYS_THROUGH_AN_OBJECT = 4


def _members(value: Any) -> Iterator[tuple[Step, Any]]:
    yield from (((False, key), item) for key, item in items_of(value).items())
    if is_holder(value):
        yield from (((True, name), member) for name, member in attributes_of(value).items())
        if not isinstance(value, type):
            yield (True, "__class__"), type(value)


def routes(
    root: Any, arrays: Sequence[Any], measured: Sequence[Any], with_numbers: bool
) -> list[tuple[list[Step], Any]]:
    """Each way from `root` to one of `arrays` or to the shape of one of `measured`, and what is at its end.

    `with_numbers` adds the numbers in `root` itself.
    """
    wanted, wanted_shapes = set(map(id, arrays)), set(map(id, measured))
    found = [([step], member) for step, member in _members(root) if with_numbers and isinstance(member, (int, float))]
    pending: deque[tuple[list[Step], list[Any]]] = deque([([], [root])] if wanted or wanted_shapes else [])
    visits: dict[int, int] = {}
    members_seen = 0
    while pending and members_seen < _MOST_MEMBERS:
        route, holders = pending.popleft()
        for step, member in _members(holders[-1]):
            members_seen += 1
            if id(array := unwrapped(member)) in wanted:
                found.append(([*route, step], array))
            elif id(array) in wanted_shapes:
                found.append(([*route, step, (True, "shape")], array.shape))
            if may_hold_arrays(member) and not any(member is holder for holder in holders):
                visits[id(member)] = visits.get(id(member), 0) + 1
                if visits[id(member)] <= _MOST_WAYS_THROUGH_AN_OBJECT:
                    pending.append(([*route, step], [*holders, member]))
    return found
