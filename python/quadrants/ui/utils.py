"""Directions as angles. The yaw turns about y, from z towards x, and the pitch rises towards y."""

import math
from typing import Any

from quadrants._values.matrix import Vector

__all__ = ["euler_to_vec", "vec_to_euler"]


def euler_to_vec(yaw: float, pitch: float) -> Any:
    """The unit vector with these angles, in radians."""
    level = math.cos(pitch)
    return Vector([level * math.sin(yaw), math.sin(pitch), level * math.cos(yaw)])


def vec_to_euler(v: Any) -> tuple[float, float]:
    """The yaw and the pitch of a direction."""
    x, y, z = v
    return math.atan2(x, z), math.atan2(y, math.hypot(x, z))
