"""Boxes of indices, and sets of them."""

from __future__ import annotations

import math
import operator

# The first index on each axis, and the one past the last.
Box = tuple[tuple[int, ...], tuple[int, ...]]
# The only box of what has no axes.
WHOLE: Box = ((), ())


def extents(box: Box) -> tuple[int, ...]:
    """The shape of a box."""
    return tuple(map(operator.sub, box[1], box[0]))


def volume(box: Box) -> int:
    """The number of elements in a box."""
    return math.prod(map(operator.sub, box[1], box[0]))


def contains(outer: Box, inner: Box) -> bool:
    """Whether every element of `inner` is in `outer`."""
    return outer == inner or (all(map(operator.le, outer[0], inner[0])) and all(map(operator.ge, outer[1], inner[1])))


def overlaps(left: Box, right: Box) -> bool:
    """Whether they have an element in common."""
    return all(map(operator.lt, left[0], right[1])) and all(map(operator.lt, right[0], left[1]))


def hull(left: Box, right: Box) -> Box:
    """The least box that contains both."""
    return tuple(map(min, left[0], right[0])), tuple(map(max, left[1], right[1]))


def intersection(left: Box, right: Box) -> Box:
    """Of two boxes that overlap."""
    return tuple(map(max, left[0], right[0])), tuple(map(min, left[1], right[1]))


def add(boxes: list[Box], new: Box) -> None:
    """Add a box to some others. It is merged with one if their union is a box, as that of consecutive rows is."""
    for position in range(len(boxes) - 1, -1, -1):
        old = boxes[position]
        if old == new:
            return
        # The usual case, which is worth telling without arithmetic: the rows that follow.
        if old[1][0] == new[0][0] and old[0][1:] == new[0][1:] and old[1][1:] == new[1][1:]:
            boxes[position] = old[0], new[1]
            return
        if contains(old, new):
            return
        both = hull(old, new)
        if volume(both) == volume(old) + volume(new) - (volume(intersection(old, new)) if overlaps(old, new) else 0):
            boxes[position] = both
            return
    boxes.append(new)
