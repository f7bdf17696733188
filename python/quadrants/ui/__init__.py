"""Windows that show a simulation, and the mouse and keyboard. They need the extra `ui`."""

from quadrants.ui import utils
from quadrants.ui._camera import Camera, make_camera
from quadrants.ui._canvas import Canvas
from quadrants.ui._colours import hex_to_rgb, rgb_to_hex
from quadrants.ui._events import (
    ALT,
    BACKSPACE,
    CAPSLOCK,
    CTRL,
    DOWN,
    ESCAPE,
    LEFT,
    LMB,
    MMB,
    PRESS,
    RELEASE,
    RETURN,
    RIGHT,
    RMB,
    SHIFT,
    SPACE,
    TAB,
    UP,
    Event,
)
from quadrants.ui._gui import GUI
from quadrants.ui._recording import record
from quadrants.ui._scene import Scene
from quadrants.ui._widgets import Gui
from quadrants.ui._window import Window

__all__ = [
    "ALT",
    "BACKSPACE",
    "CAPSLOCK",
    "CTRL",
    "DOWN",
    "ESCAPE",
    "GUI",
    "LEFT",
    "LMB",
    "MMB",
    "PRESS",
    "RELEASE",
    "RETURN",
    "RIGHT",
    "RMB",
    "SHIFT",
    "SPACE",
    "TAB",
    "UP",
    "Camera",
    "Canvas",
    "Event",
    "Gui",
    "Scene",
    "Window",
    "hex_to_rgb",
    "make_camera",
    "record",
    "rgb_to_hex",
    "utils",
]
