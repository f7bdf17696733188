"""Tells a `Tape` or `FwdMode` of the reads and writes that Python makes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from quadrants._native import core
from quadrants._session.runtime import get_runtime


def note_read(array: core.Array) -> None:
    """Python is about to read some of an array."""
    if (recorder := get_runtime().recorder) is not None:
        recorder.note_read(array)


def check_index(array: core.Array, key: Any) -> None:
    """Report a bad index where an element is named, rather than where it is first used. To a tape this is no read."""
    if get_runtime().recorder is None:
        array.get(key)
    else:
        with get_runtime().unrecorded():
            array.get(key)


class Element(NamedTuple):
    """The element at an index that counts from zero, or only some of its components."""

    indices: Sequence[int]
    components: Sequence[int] | None


def note_write(
    array: core.Array, values: Any, index: Sequence[int] | None = None, components: Sequence[int] | None = None
) -> None:
    """Python is about to write all of an array, or an `Element`."""
    if (recorder := get_runtime().recorder) is not None:
        recorder.note_write(array, values, None if index is None else Element(index, components))


def owner_of(array: core.Array, any_field: bool = False) -> Any:
    """The field or the ndarray that a native array is, or is a part of. Or any field in the same allocation."""
    length = 1 if any_field else 2
    wanted = array.place()[:length]
    for container in reversed(get_runtime().containers):
        own = vars(container).get("_array")
        if own is not None and (place := own.place())[:length] == wanted and place[2] is None:
            return container
    return None


class Operation:
    """Work on arrays that a library differentiates by itself, through the `give_gradient` of a `Tape` or `FwdMode`."""

    name = "This operation"
    # The fields and ndarrays that it reads, and those that it writes.
    inputs: Sequence[Any] = ()
    outputs: Sequence[Any] = ()
    # The program's functions that it calls. The objects that they use are put back as they were when it runs later.
    callees: tuple[Any, ...] = ()

    def probe(self) -> None:
        """Launch once each kernel of the program that `compute` launches, which shows a tape what they touch."""

    def compute(self) -> Any:
        """Do the work, with no launch recorded. A tape may call this again from the same arrays."""

    def gradient(self, new_tape: Any) -> None:
        """Move the gradients of the outputs to the inputs. `new_tape()` makes a `Tape` that clears nothing."""

    def tangent(self) -> None:
        """Give the outputs their duals, after `compute`. Launches compute tangents meanwhile."""
