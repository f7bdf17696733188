"""What Python does to arrays in the block of a `Tape` or `FwdMode`, where no derivative can follow."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import numpy as np

from quadrants._containers import shadows
from quadrants._containers.watching import Element, owner_of
from quadrants._native import core


def warn(message: str) -> None:
    """Warn at the line of the program that has led here."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("quadrants.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def zero_part(shadow: Any, array: core.Array, element: Element | None) -> None:
    """Zero what a write to an array, or to one element, covers in the shadow of its whole field or ndarray."""
    _, _, component, offset = array.place()
    if component is not None:
        shadow = shadow._component(component)
    elif array.shape != shadow._array.shape:
        shadow = shadow[offset : offset + array.shape[0]]
    if element is None:
        shadow.fill(0)
        return
    key = tuple(at + first for at, first in zip(element.indices, array.origin, strict=True))
    if element.components is None:
        shadow[key] = 0
    else:
        shadow[key]._store(element.components, [0] * len(element.components))


class HostFlow:
    """Notices when numbers that have derivatives may have gone through Python and back into an array."""

    def __init__(self, shadow: str, advice: str) -> None:
        self._shadow, self._advice = shadow, advice
        self._owners: dict[tuple[Any, ...], Any] = {}
        self._has_read = False

    def differentiated(self, array: core.Array) -> Any:
        """The whole field or ndarray of a native array, if that takes part."""
        if (place := array.place()[:2]) not in self._owners:
            self._owners[place] = owner_of(array)
        owner = self._owners[place]
        return None if owner is None or shadows.shadow(owner, self._shadow) is None else owner

    def note_read(self, array: core.Array) -> None:
        """Python reads an array."""
        self._has_read = self._has_read or self.differentiated(array) is not None

    def note_result(self) -> None:
        """Python has got numbers in another way that depend on an array that takes part."""
        self._has_read = True

    def note_write(self, array: core.Array, values: Any) -> None:
        """Python writes an array. Zeros are taken for a reset."""
        if self._has_read and self.differentiated(array) is not None:
            self._has_read = not (values.any() if shadows.is_torch(values) else np.any(values))
            if not self._has_read:
                warn(
                    "Python has read numbers that have gradients, and now writes to an array that has one. If it has "
                    f"computed these from those, the gradient ends here. {self._advice}"
                )
