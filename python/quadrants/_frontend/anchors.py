"""Stand-ins for weak references, to objects that allow none: a `SimpleNamespace`, or a class with `__slots__`.

A version of a kernel refers weakly to an anchor, which holds the object. The anchor is dropped, and the version with
it, once nothing else refers to the object. That is looked at in each full garbage collection, and for each new anchor.
"""

import gc
import sys
from typing import Any


class Anchor:
    """Keeps an object alive."""

    def __init__(self, held: Any) -> None:
        self.held = held

    def references(self) -> int:
        """How many there are to the object, with some that Python adds for the asking."""
        return sys.getrefcount(self.held)


_UNUSED = Anchor(object()).references()
_anchors: dict[int, Anchor] = {}


def _drop_unused() -> None:
    for address, anchor in list(_anchors.items()):
        if anchor.references() <= _UNUSED:
            _anchors.pop(address, None)


def _on_collection(phase: str, details: dict[str, int]) -> None:
    if phase == "start" and details["generation"] == 2:
        _drop_unused()


def anchor_of(value: Any) -> Anchor:
    """The one anchor of an object."""
    if _on_collection not in gc.callbacks:
        gc.callbacks.append(_on_collection)
    _drop_unused()
    return _anchors.setdefault(id(value), Anchor(value))
