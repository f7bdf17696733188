"""Panels of widgets. A program names each widget again in every frame, and gets its new value back."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from quadrants.ui._colours import rgb_to_hex
from quadrants.ui._events import Input, Point

if TYPE_CHECKING:
    from quadrants.ui._painter import Painter

_ROW, _MARGIN, _TEXT = 22, 4, 13  # pixels
_PANEL, _TITLE, _TRACK, _FILL, _INK = 0x1C1F26, 0x2F4A73, 0x343B49, 0x3F7FD0, 0xF0F0F0


class _Area(NamedTuple):
    """In pixels from the top left."""

    left: float
    top: float
    width: float
    height: float


class Gui:
    """The widgets of a `Window`, from its `get_gui()`."""

    def __init__(self, painter: Painter, source: Input) -> None:
        self._painter, self._input = painter, source
        self._drawing: list[Callable[[], None]] = []
        self._free: _Area | None = None  # what is left of the panel that has begun

    def begin(self, name: str, x: float, y: float, width: float, height: float) -> None:
        """Start a panel. Its place and size are fractions of the window, from the top left. It grows to fit."""
        across, down = self._painter.size
        self._free = _Area(x * across, y * down, width * across, height * down)
        self._box(self._free, _PANEL)
        if name:
            self._text(self._row(_TITLE), name)

    def end(self) -> None:
        """End the panel."""
        self._free = None

    @contextlib.contextmanager
    def sub_window(self, name: str, x: float, y: float, width: float, height: float) -> Iterator[Gui]:
        """`begin` and `end` around a block."""
        self.begin(name, x, y, width, height)
        try:
            yield self
        finally:
            self.end()

    def text(self, text: str, color: Any = None) -> None:
        """Show some lines."""
        for line in str(text).splitlines() or [""]:
            self._text(self._row(), line, _INK if color is None else rgb_to_hex(color))

    def button(self, text: str) -> bool:
        """Whether the button has just been clicked."""
        area = self._row()
        self._box(area, _FILL if self._is_held(area) else _TITLE)
        self._text(area, text)
        return self._input.is_new_grip and self._is_held(area)

    def checkbox(self, text: str, old_value: bool) -> bool:
        """A click turns the value over."""
        area = self._row()
        value = bool(old_value) != (self._input.is_new_grip and self._is_held(area))
        self._box(area._replace(width=area.height), _FILL if value else _TRACK)
        self._text(area._replace(left=area.left + area.height), text)
        return value

    def slider_float(self, text: str, old_value: float, minimum: float, maximum: float) -> float:
        """The value, or while the slider is dragged the one under the cursor."""
        return self._slider(text, old_value, minimum, maximum, 0)

    def slider_int(self, text: str, old_value: int, minimum: int, maximum: int) -> int:
        """The same in whole steps."""
        return round(self._slider(text, old_value, minimum, maximum, 1))

    def color_edit_3(self, text: str, old_value: Any) -> tuple[float, ...]:
        """A sample of a colour, and a slider for each of red, green and blue."""
        area = self._row()
        colour = tuple(self.slider_float(name, old_value[at], 0, 1) for at, name in enumerate(["red", "green", "blue"]))
        self._box(area._replace(width=area.height), rgb_to_hex(colour))
        self._text(area._replace(left=area.left + area.height), text)
        return colour

    def _slider(self, text: str, value: float, minimum: float, maximum: float, step: float) -> float:
        area, span = self._row(), maximum - minimum
        if self._is_held(area):
            moved = span * _share((self._pixel(self._input.cursor)[0] - area.left) / area.width)
            value = min(minimum + (round(moved / step) * step if step else moved), max(minimum, maximum))
        self._box(area, _TRACK)
        self._box(area._replace(width=area.width * _share((value - minimum) / (span or 1))), _FILL)
        self._text(area, f"{text}: {value:.5g}")
        return value

    def _row(self, colour: int = _PANEL) -> _Area:
        """Take the next row of the panel, and give what is inside its margins."""
        if self._free is None:
            self.begin("", 0, 0, 0.4, 0)
        assert self._free is not None
        left, top, width, height = self._free
        self._box(_Area(left, top, width, _ROW), colour)
        self._free = _Area(left, top + _ROW, width, height - _ROW)
        return _Area(left + _MARGIN, top + _MARGIN / 2, max(width - 2 * _MARGIN, 1), _ROW - _MARGIN)

    def _pixel(self, point: Point) -> Point:
        return point[0] * self._painter.size[0], (1 - point[1]) * self._painter.size[1]

    def _is_held(self, area: _Area) -> bool:
        """Whether the left button went down there, and is still down or only just went."""
        if self._input.grip is None:
            return False
        x, y = self._pixel(self._input.grip)
        return 0 <= x - area.left < area.width and 0 <= y - area.top < area.height

    def _box(self, area: _Area, colour: int) -> None:
        self._drawing.append(lambda: self._painter.box(area, colour))

    def _text(self, area: _Area, text: str, colour: int = _INK) -> None:
        self._drawing.append(lambda: self._painter.text(text, (area.left + _MARGIN, area.top + 3), _TEXT, colour))

    def _paint(self) -> None:
        for step in self._drawing:
            step()

    def _start_frame(self) -> None:
        self._drawing, self._free = [], None


def _share(fraction: float) -> float:
    return min(1.0, max(0.0, fraction))
