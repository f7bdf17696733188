"""`qd.GUI`: a window for flat pictures, which draws each shape as it is given."""

from __future__ import annotations

import cmath
import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._media.pictures import File, write_picture
from quadrants._media.pixels import as_array, to_rgb
from quadrants.ui import _events as events
from quadrants.ui._frames import Frames
from quadrants.ui._widgets import Gui

_WHITE = 0xFFFFFF
_PANEL_WIDTH = 200  # pixels
# A shape fades out over the last pixel of its radius, so it looks this much smaller.
_SOFT_EDGE = 0.5


@dataclasses.dataclass
class WidgetValue:
    """What a slider or a label shows. A program may read and set `value`."""

    value: float


def _points(*arrays: Any) -> Any:
    """Arrays of `n` positions each, as one of the shape `(n, len(arrays), 2)`."""
    parts = [as_array(array).astype(float) for array in arrays]
    if any(part.shape[1:] not in ((2,), (2, 1)) or len(part) != len(parts[0]) for part in parts):
        raise ValueError(f"Positions need the shape (n, 2), got {' and '.join(str(part.shape) for part in parts)}")
    return np.stack([part.reshape(-1, 2) for part in parts], axis=1)


def _one(position: Any) -> Any:
    return [(position[0], position[1])]


def _lattice(shape: tuple[int, ...], bound: float) -> Any:
    """A position for each cell of a grid that fills the window, but for `bound` cells on each side."""
    axes = [np.linspace(bound / size, 1 - bound / size, size) for size in shape[:2]]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)


class GUI(Frames):
    """A window for images, discs, lines, triangles and text.

    Positions run from (0, 0) at the bottom left to (1, 1), radii are in pixels, and colours are integers such as
    `0xFF8000`. Where a method draws many shapes, a radius or a colour may be an array with one for each.

    Args:
        name: The title.
        res: The width and the height in pixels, or one number for both.
        background_color: What each frame starts as.
        show_gui: With False, frames are only drawn in memory.
        fullscreen: Stretch the frames over the whole screen.
        fast_gui: Start each frame from the last, so that an image stays until another is set.
    """

    Event = events.Event
    SHIFT, ALT, CTRL, CAPSLOCK = events.SHIFT, events.ALT, events.CTRL, events.CAPSLOCK
    ESCAPE, RETURN, TAB, BACKSPACE, SPACE = events.ESCAPE, events.RETURN, events.TAB, events.BACKSPACE, events.SPACE
    UP, DOWN, LEFT, RIGHT = events.UP, events.DOWN, events.LEFT, events.RIGHT
    LMB, MMB, RMB = events.LMB, events.MMB, events.RMB
    EXIT, WHEEL, MOVE = events.EXIT, events.WHEEL, events.MOVE
    PRESS, RELEASE, MOTION = events.PRESS, events.RELEASE, events.MOTION

    def __init__(
        self,
        name: str = "Quadrants",
        res: Any = 512,
        background_color: int = 0x0,
        show_gui: bool = True,
        fullscreen: bool = False,
        fast_gui: bool = False,
    ) -> None:
        super().__init__(name, res, show_gui, fullscreen=fullscreen)
        self.background_color, self.fast_gui = background_color, fast_gui
        self._panel = Gui(self._painter, self._input)
        self._widgets: list[Callable[[], None]] = []
        self.clear()

    def clear(self, color: int | None = None) -> None:
        """Fill the frame with a colour, by default the background's."""
        self._painter.clear(int(self.background_color if color is None else color))

    def set_image(self, img: Any) -> None:
        """Fill the frame with an image of the window's size, as `qd.tools.imwrite` takes one."""
        pixels = to_rgb(img)
        if pixels.shape[:2] != self.res:
            raise ValueError(f"Image resolution does not match GUI resolution: {pixels.shape[:2]} and {self.res}")
        self._painter.image(pixels)

    def get_image(self) -> Any:
        """The frame so far, as reals of the shape `(width, height, 4)`."""
        return self._rgba()

    def circle(self, pos: Any, color: int = _WHITE, radius: float = 1) -> None:
        """Draw a disc."""
        self.circles(_one(pos), radius, color)

    def circles(
        self, pos: Any, radius: Any = 1, color: Any = _WHITE, palette: Any = None, palette_indices: Any = None
    ) -> None:
        """Draw discs. With a `palette` of colours, `palette_indices` chooses one for each."""
        if palette is not None:
            choices = as_array(-1 if palette_indices is None else palette_indices).astype(int)
            if np.any((choices < 0) | (choices >= len(palette))):
                raise ValueError(f"A palette needs palette_indices, from 0 to {len(palette) - 1}")
            color = np.asarray(palette)[choices]
        radii = as_array(radius)
        self._painter.discs(_points(pos)[:, 0], np.maximum(radii - _SOFT_EDGE, radii / 2), as_array(color))

    def line(self, begin: Any, end: Any, radius: float = 1, color: int = _WHITE) -> None:
        """Draw a line. The radius is half its width."""
        self.lines(_one(begin), _one(end), radius, color)

    def lines(self, begin: Any, end: Any, radius: Any = 1, color: Any = _WHITE) -> None:
        """Draw lines."""
        radii = as_array(radius)
        self._painter.lines(_points(begin, end), 2 * np.maximum(radii - _SOFT_EDGE, radii / 2), as_array(color))

    def triangle(self, a: Any, b: Any, c: Any, color: int = _WHITE) -> None:
        """Fill a triangle."""
        self.triangles(_one(a), _one(b), _one(c), color)

    def triangles(self, a: Any, b: Any, c: Any, color: Any = _WHITE) -> None:
        """Fill triangles."""
        self._painter.triangles(_points(a, b, c), as_array(color))

    def rect(self, topleft: Any, bottomright: Any, radius: float = 1, color: int = _WHITE) -> None:
        """Draw the outline of a rectangle."""
        (left, top), (right, bottom) = _one(topleft) + _one(bottomright)
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        self.lines(corners, np.roll(corners, 1, axis=0), radius, color)

    def arrow(self, orig: Any, direction: Any, radius: float = 1, color: int = _WHITE, **tip: float) -> None:
        """Draw an arrow. The keywords are those of `arrows`."""
        self.arrows(_one(orig), _one(direction), radius, color, **tip)

    def arrows(
        self, orig: Any, direction: Any, radius: Any = 1, color: Any = _WHITE, tip_scale: float = 0.2, angle: float = 45
    ) -> None:
        """Draw arrows. Each barb has `tip_scale` of the shaft's length, and stands `angle` degrees off it."""
        tail, shaft = (_points(orig, direction) @ (1, 1j)).T
        head, barb = tail + shaft, cmath.rect(tip_scale, math.radians(angle))
        for start in (tail, head - shaft * barb, head - shaft * barb.conjugate()):
            self.lines(np.c_[start.real, start.imag], np.c_[head.real, head.imag], radius, color)

    def point_field(self, radius: Any, color: Any = _WHITE, bound: float = 0.5) -> None:
        """Draw a grid of discs, from a grid of radii."""
        radii = as_array(radius)
        self.circles(_lattice(radii.shape, bound), radii.ravel(), color)

    def arrow_field(
        self, direction: Any, radius: Any = 1, color: Any = _WHITE, bound: float = 0.5, **tip: float
    ) -> None:
        """Draw a grid of arrows, from a grid of vectors."""
        vectors = as_array(direction)
        self.arrows(_lattice(vectors.shape, bound), vectors.reshape(-1, 2), radius, color, **tip)

    def text(self, content: str, pos: Any, font_size: float = 15, color: int = _WHITE) -> None:
        """Write text, with its top left corner at `pos`."""
        self._painter.text(str(content), (pos[0] * self.res[0], (1 - pos[1]) * self.res[1]), font_size, int(color))

    def slider(self, text: str, minimum: float, maximum: float, step: float = 1) -> WidgetValue:
        """Add a slider to every frame from now on. It starts at `minimum`. `step` is accepted, with no effect."""
        held, panel = WidgetValue(minimum), self._panel
        self._widgets.append(lambda: setattr(held, "value", panel.slider_float(text, held.value, minimum, maximum)))
        return held

    def label(self, text: str) -> WidgetValue:
        """Add a number to every frame from now on."""
        held, panel = WidgetValue(0.0), self._panel
        self._widgets.append(lambda: panel.text(f"{text}: {held.value:.5g}"))
        return held

    def button(self, text: str, event_name: str | None = None) -> str:
        """Add a button to every frame from now on. Returns the key of the event that a click on it makes."""
        key, panel, source = event_name or f"WidgetButton_{text}", self._panel, self._input

        def widget() -> None:
            if panel.button(text):
                source.waiting.append(events.Event(events.PRESS, key, source.cursor))

        self._widgets.append(widget)
        return key

    def show(self, file: File | None = None) -> None:
        """Show the frame, write it to `file` if one is given, and start the next."""
        if self._widgets:
            width = min(_PANEL_WIDTH / self.res[0], 1)
            with self._panel.sub_window("", 1 - width, 0, width, 0):
                for widget in self._widgets:
                    widget()
            self._panel._paint()
            self._panel._start_frame()
        self._present()
        if file:
            write_picture(self._painter.rows(), file)
        if not self.fast_gui:
            self.clear()

    def get_events(self, *e_filter: Any) -> Iterator[events.Event]:
        """The events that are waiting. With filters, those whose type, key or `(type, key)` is one of them."""
        wanted = {tuple(each) if isinstance(each, list) else each for each in e_filter}
        return self._events(lambda event: not wanted or bool(wanted & {event.type, event.key, (event.type, event.key)}))

    def get_event(self, *e_filter: Any) -> bool:
        """Whether `get_events` has any. The first becomes `event`."""
        return self._take_first(self.get_events(*e_filter))

    def has_key_event(self) -> bool:
        """Whether any event is waiting."""
        self._poll()
        return bool(self._input.waiting)

    def get_key_event(self) -> events.Event:
        """Wait for the next event."""
        while not self.has_key_event():
            if self._display is None:
                raise QuadrantsRuntimeError("No event can come to a window that is not on the screen")
            time.sleep(0.01)
        return self._input.waiting.popleft()
