"""What `GUI` and `Window` share: a frame to draw on, where it goes when it is shown, and the input."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from quadrants._media.pixels import from_rows
from quadrants.ui import _recording
from quadrants.ui._events import Event, Input, Point

# After its window has been closed, a program that does not look at `running` gets this many frames to end by itself.
_LAST_FRAMES = 5


class Frames:
    """The base of both kinds of window.

    Attributes:
        event: What `get_event` last found.
        fps_limit: The most frames that `show` puts on the screen in a second, or None.
        frame: The number of frames that have been shown.
    """

    def __init__(
        self, name: str, res: Any, is_visible: bool, position: tuple[int, int] | None = None, fullscreen: bool = False
    ) -> None:
        from quadrants.ui._display import Display
        from quadrants.ui._painter import Painter

        sizes = tuple(map(int, res if np.ndim(res) else (res, res)))
        if len(sizes) != 2 or min(sizes) < 1:
            raise ValueError(f"The size of a window is one positive integer or two, got {res!r}")
        self.name, self.res = name, (sizes[0], sizes[1])
        self.event: Event | None = None
        self.fps_limit: float | None = 60
        self.frame = self._frames_since_closed = 0
        self._painter, self._input = Painter(self.res), Input()
        self._recording = _recording.in_progress[-1] if _recording.in_progress else None
        is_on_screen = is_visible and self._recording is None
        self._display = Display(name, self.res, position, fullscreen, self._input) if is_on_screen else None

    @property
    def running(self) -> bool:
        """False once the user has closed the window. A program may set it too."""
        return not self._input.is_closed and (self._recording is None or self._recording.has_room(self.name))

    @running.setter
    def running(self, value: bool) -> None:
        self._input.is_closed = not value

    def is_pressed(self, *keys: str) -> bool:
        """Whether any of these keys or buttons is held."""
        return not self._input.held.isdisjoint(keys)

    def get_cursor_pos(self) -> Point:
        """Where the cursor is, from (0, 0) at the bottom left to (1, 1)."""
        return self._input.cursor

    def close(self) -> None:
        """Take the window off the screen."""
        if self._display is not None:
            self._display.close()
        self._display, self.running = None, False

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _poll(self) -> None:
        if self._display is not None:
            self._display.poll()

    def _events(self, is_wanted: Callable[[Event], bool]) -> Iterator[Event]:
        """Takes events from the queue as far as it is iterated. Those that are not wanted are dropped."""
        self._poll()
        while self._input.waiting:
            if is_wanted(event := self._input.waiting.popleft()):
                yield event

    def _take_first(self, events: Iterator[Event]) -> bool:
        found = next(events, None)
        self.event = found or self.event
        return found is not None

    def _rgba(self) -> Any:
        opaque = np.pad(from_rows(self._painter.rows()), [(0, 0), (0, 0), (0, 1)], constant_values=255)
        return opaque / np.float32(255)

    def _present(self) -> None:
        """Send the finished frame to the screen or the recording, and fetch the input for the next."""
        self._frames_since_closed = self._frames_since_closed + 1 if self._input.is_closed else 0
        if self._frames_since_closed > _LAST_FRAMES:
            raise SystemExit
        if self._recording is not None:
            self._recording.add(self.name, self._painter.rows)
        if self._display is not None:
            self._display.show(self._painter.surface, self.fps_limit)
        self._poll()
        self._input.start_frame()
        self.frame += 1
