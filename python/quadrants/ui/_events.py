"""What the mouse and the keyboard have done, in terms that no library defines."""

from __future__ import annotations

import dataclasses
from collections import deque

# A key that types a character is that character, in lower case.
SHIFT, ALT, CTRL, CAPSLOCK = "Shift", "Alt", "Control", "CapsLock"
ESCAPE, RETURN, TAB, BACKSPACE, SPACE = "Escape", "Return", "Tab", "BackSpace", " "
UP, DOWN, LEFT, RIGHT = "Up", "Down", "Left", "Right"
LMB, MMB, RMB = "LMB", "MMB", "RMB"
EXIT, WHEEL, MOVE = "WMClose", "Wheel", "Motion"

PRESS, RELEASE, MOTION = "Press", "Release", "Move"

Point = tuple[float, float]

# A program that never asks for events must not collect them for ever.
_MOST_WAITING = 4096


@dataclasses.dataclass
class Event:
    """One thing that the user did.

    Attributes:
        type: `PRESS`, `RELEASE` or `MOTION`.
        key: The key or the button. For a motion, `MOVE` or `WHEEL`.
        pos: Where the cursor was, from (0, 0) at the bottom left to (1, 1).
        delta: How far the wheel turned, across and up, at 120 for a notch.
        modifier: Those of `SHIFT`, `ALT` and `CTRL` that were held.
    """

    type: str
    key: str
    pos: Point
    delta: tuple[int, int] = (0, 0)
    modifier: list[str] = dataclasses.field(default_factory=list)


class Input:
    """The state of one window's input."""

    def __init__(self) -> None:
        self.waiting: deque[Event] = deque(maxlen=_MOST_WAITING)
        self.held: set[str] = set()
        self.cursor: Point = (0.0, 0.0)
        self.is_closed = False
        # Where the left button went down, if it is still held or that was during the last frame, which makes it new.
        self.grip: Point | None = None
        self.is_new_grip = False
        self._next_grip: Point | None = None

    def report(self, kind: str, key: str, delta: tuple[int, int] = (0, 0)) -> None:
        """Note an event at the cursor."""
        self.waiting.append(
            Event(kind, key, self.cursor, delta, [each for each in (SHIFT, ALT, CTRL) if each in self.held])
        )
        if key == EXIT:
            self.is_closed = True
        elif kind == PRESS:
            self.held.add(key)
        else:
            self.held.discard(key)
        if (kind, key) == (PRESS, LMB):
            self._next_grip = self.cursor

    def start_frame(self) -> None:
        """Widgets see a click for exactly one frame."""
        held_grip = self.grip if LMB in self.held else None
        self.grip, self.is_new_grip, self._next_grip = self._next_grip or held_grip, bool(self._next_grip), None
