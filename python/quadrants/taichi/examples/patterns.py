"""A pattern to start a simulation from."""

from typing import Any

from quadrants._define import func
from quadrants._values.matrix import Vector
from quadrants._values.ops import abs


@func
def taichi_logo(pos: Any, scale: float = 1 / 1.11) -> Any:
    """The yin and yang in a ring, in the unit square: 0 where it is dark, and 1 where it is light and around it."""
    offset = (pos - 0.5) / scale
    # From the centre of the nearer eye, which is a quarter above the middle or below it.
    from_eye = Vector([offset[0], abs(offset[1]) - 0.25]).norm()
    is_light = offset[0] >= 0
    if from_eye <= 0.25:
        is_light = (offset[1] < 0) != (from_eye <= 0.08)
    if offset.norm() > 0.495:
        is_light = offset.norm() > 0.52
    return int(is_light)
