"""The point of view of a scene."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from quadrants._values.matrix import Vector
from quadrants.ui._events import Point
from quadrants.ui._frames import Frames
from quadrants.ui.utils import euler_to_vec, vec_to_euler

# Speeds are given for one frame at this rate.
_FRAMES_A_SECOND = 60
# Straight up or down, the camera would not know which way it is turned.
_STEEPEST = math.radians(89)


class Camera:
    """A perspective camera. It starts at the origin, and looks along z with y up.

    Attributes:
        curr_position: Where it is.
        curr_lookat: The point in the middle of its view.
        curr_up: The direction that is up in its view.
    """

    curr_position: Any
    curr_lookat: Any
    curr_up: Any

    def __init__(self) -> None:
        self.position(0, 0, 0)
        self.lookat(0, 0, 1)
        self.up(0, 1, 0)
        self._degrees, self._near, self._far = 45.0, 0.1, 1000.0
        self._last_input: tuple[float, Point] | None = None

    def position(self, x: float, y: float, z: float) -> None:
        """Move it."""
        self.curr_position = Vector([float(x), float(y), float(z)])

    def lookat(self, x: float, y: float, z: float) -> None:
        """Turn it towards a point."""
        self.curr_lookat = Vector([float(x), float(y), float(z)])

    def up(self, x: float, y: float, z: float) -> None:
        """Say which direction is up."""
        self.curr_up = Vector([float(x), float(y), float(z)])

    def fov(self, fov: float) -> None:
        """Set the angle from the bottom of the view to its top, in degrees. It starts at 45."""
        self._degrees = fov

    def z_near(self, z_near: float) -> None:
        """Set the least distance at which things are seen. It starts at 0.1."""
        self._near = z_near

    def z_far(self, z_far: float) -> None:
        """Set the greatest distance at which things are seen. It starts at 1000."""
        self._far = z_far

    def track_user_inputs(
        self,
        window: Frames,
        movement_speed: float = 1.0,
        yaw_speed: float = 2.0,
        pitch_speed: float = 2.0,
        hold_key: str | None = None,
    ) -> None:
        """Fly with W, A, S and D, sink and rise with Q and E, and turn with the mouse while `hold_key` is held.

        Call it in every frame. `movement_speed` is the distance in a 60th of a second, and the other two are the
        radians for a sweep of the cursor across the window.
        """
        now, cursor = time.perf_counter(), window.get_cursor_pos()
        (before, old_cursor), self._last_input = self._last_input or (now, cursor), (now, cursor)
        eye, up = np.array(list(self.curr_position)), np.array(list(self.curr_up))
        yaw, pitch = vec_to_euler(self.curr_lookat - self.curr_position)
        if cursor != old_cursor and (hold_key is None or window.is_pressed(hold_key)):
            yaw -= yaw_speed * (cursor[0] - old_cursor[0])
            pitch = min(max(pitch + pitch_speed * (cursor[1] - old_cursor[1]), -_STEEPEST), _STEEPEST)
        ahead = np.array(list(euler_to_vec(yaw, pitch)))
        for forth, back, direction in (("w", "s", ahead), ("d", "a", np.cross(ahead, up)), ("e", "q", up)):
            sense = window.is_pressed(forth) - window.is_pressed(back)
            eye += sense * movement_speed * (now - before) * _FRAMES_A_SECOND * direction
        self.position(*eye)
        self.lookat(*(eye + ahead))


def make_camera() -> Camera:
    """The same as `Camera()`."""
    return Camera()
