"""A window on the screen, and its events."""

from __future__ import annotations

import os
import weakref

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants.ui import _events as events
from quadrants.ui._pygame import pygame

_BUTTONS = {pygame.BUTTON_LEFT: events.LMB, pygame.BUTTON_MIDDLE: events.MMB, pygame.BUTTON_RIGHT: events.RMB}
_KEYS = {
    **dict.fromkeys([pygame.K_LSHIFT, pygame.K_RSHIFT], events.SHIFT),
    **dict.fromkeys([pygame.K_LALT, pygame.K_RALT], events.ALT),
    **dict.fromkeys([pygame.K_LCTRL, pygame.K_RCTRL], events.CTRL),
    **dict.fromkeys([pygame.K_RETURN, pygame.K_KP_ENTER], events.RETURN),
    pygame.K_CAPSLOCK: events.CAPSLOCK,
    pygame.K_BACKSPACE: events.BACKSPACE,
    pygame.K_SPACE: events.SPACE,
}
_NOTCH = 120

# SDL has one queue for the events of all windows.
_open: weakref.WeakValueDictionary[int, Display] = weakref.WeakValueDictionary()


def _key_name(code: int) -> str:
    """Longer names have a capital, as in "Escape", "Left" and "F1"."""
    name = pygame.key.name(code)
    return _KEYS.get(code) or (name.capitalize() if len(name) > 1 else name)


class Display:
    """Shows frames, and reports what the user does to `target`."""

    def __init__(
        self,
        title: str,
        size: tuple[int, int],
        position: tuple[int, int] | None,
        fullscreen: bool,
        target: events.Input,
    ) -> None:
        pygame.display.init()
        if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
            raise QuadrantsRuntimeError(
                "There is no display to open a window on. Record it instead: run the program with "
                "`python -m quadrants.taichi --frames 100 --record out.gif`, or inside `with qd.ui.record(...)`"
            )
        where = position or pygame.WINDOWPOS_UNDEFINED
        self._window = pygame.Window(title, size, where, fullscreen_desktop=fullscreen)
        self._input, self._clock = target, pygame.Clock()
        self.close = weakref.finalize(self, self._window.destroy)
        _open[self._window.id] = self

    def show(self, frame: pygame.Surface, fps_limit: float | None) -> None:
        """Put a frame on the screen, and wait for as long as the limit on frames a second asks."""
        screen = self._window.get_surface()
        screen.blit(frame if frame.size == screen.size else pygame.transform.scale(frame, screen.size))
        self._window.flip()
        self._clock.tick(fps_limit or 0)

    def poll(self) -> None:
        """Hand each new event to its window."""
        for event in pygame.event.get():
            window = getattr(event, "window", None)
            for display in list(_open.values()):
                if display._window is window:
                    display._handle(event)

    def _handle(self, event: pygame.Event) -> None:
        if hasattr(event, "pos"):
            (x, y), (width, height) = event.pos, self._window.size
            self._input.cursor = (x / width, 1 - y / height)
        change = events.PRESS if event.type in (pygame.KEYDOWN, pygame.MOUSEBUTTONDOWN) else events.RELEASE
        match event.type:
            case pygame.KEYDOWN | pygame.KEYUP:
                self._input.report(change, _key_name(event.key))
            case pygame.MOUSEBUTTONDOWN | pygame.MOUSEBUTTONUP if event.button in _BUTTONS:
                self._input.report(change, _BUTTONS[event.button])
            case pygame.MOUSEMOTION:
                self._input.report(events.MOTION, events.MOVE)
            case pygame.MOUSEWHEEL:
                self._input.report(events.MOTION, events.WHEEL, (_NOTCH * event.x, _NOTCH * event.y))
            case pygame.WINDOWCLOSE:
                self._input.report(events.PRESS, events.EXIT)
