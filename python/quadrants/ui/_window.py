"""`qd.ui.Window`: a window with a canvas, a scene in three dimensions and panels of widgets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from quadrants._media.pictures import File, write_picture
from quadrants.ui._canvas import Canvas
from quadrants.ui._events import EXIT, PRESS, RELEASE, Event
from quadrants.ui._frames import Frames
from quadrants.ui._scene import Scene
from quadrants.ui._widgets import Gui


class Window(Frames):
    """A window whose frames are drawn through `get_canvas()`.

    Args:
        name: The title.
        res: The width and the height in pixels.
        vsync: Show at most 60 frames a second.
        show_window: With False, frames are only drawn in memory, when they are asked for.
        fps_limit: The most frames to show in a second.
        pos: Where the window's top left corner is on the screen.
    """

    def __init__(
        self,
        name: str,
        res: Any,
        vsync: bool = False,
        show_window: bool = True,
        fps_limit: float = 1000,
        pos: tuple[int, int] = (100, 100),
    ) -> None:
        super().__init__(name, res, show_window, pos)
        self.fps_limit = min(fps_limit, 60) if vsync else fps_limit
        self._canvas, self._scene, self._gui = Canvas(self._painter), Scene(), Gui(self._painter, self._input)
        self._painted: tuple[int, ...] | None = None

    def get_canvas(self) -> Canvas:
        """What draws in this window."""
        return self._canvas

    def get_scene(self) -> Scene:
        """A scene for `Canvas.scene`."""
        return self._scene

    def get_gui(self) -> Gui:
        """The widgets of this window."""
        return self._gui

    GUI = property(get_gui)

    def get_window_shape(self) -> tuple[int, int]:
        """The width and the height in pixels."""
        return self.res

    def get_events(self, tag: str | None = None) -> list[Event]:
        """The presses and the releases that are waiting, or only those of one kind."""
        return list(self._presses(tag))

    def get_event(self, tag: str | None = None) -> bool:
        """Whether `get_events` has any. The first becomes `event`."""
        return self._take_first(self._presses(tag))

    def _presses(self, tag: str | None) -> Iterator[Event]:
        if tag not in (None, PRESS, RELEASE):
            raise ValueError(f"The tag of an event is qd.ui.PRESS or qd.ui.RELEASE, got {tag!r}")
        return self._events(lambda event: event.type in ([tag] if tag else [PRESS, RELEASE]) and event.key != EXIT)

    def show(self) -> None:
        """Show the frame, and start the next."""
        if self._display is not None or self._recording is not None:
            self._paint()
        self._present()
        self._canvas._drawing.clear()
        self._gui._start_frame()

    def save_image(self, filename: File) -> None:
        """Write the frame so far to a file."""
        self._paint()
        write_picture(self._painter.rows(), filename)

    def get_image_buffer_as_numpy(self) -> Any:
        """The frame so far, as reals of the shape `(width, height, 4)`."""
        self._paint()
        return self._rgba()

    def destroy(self) -> None:
        """The same as `close`."""
        self.close()

    def _paint(self) -> None:
        """A frame that is saved and then shown is painted once."""
        state = (self.frame, self._canvas._background, len(self._canvas._drawing), len(self._gui._drawing))
        if state != self._painted:
            self._canvas._paint()
            self._gui._paint()
            self._painted = state
