"""Images: fields or arrays that are indexed `[x, y]` with y upwards, and may have a last axis of channels."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from quadrants._media.pictures import File, picture_of, read_picture, write_picture
from quadrants._media.pixels import as_array, from_rows, to_channels, to_rows
from quadrants.ui import GUI

__all__ = ["imread", "imresize", "imshow", "imwrite"]


def imread(filename: File, channels: int = 0) -> Any:
    """Read a picture as bytes of the shape `(width, height, channels)`. By default it keeps the file's channels."""
    return from_rows(read_picture(filename, channels))


def imwrite(img: Any, filename: File) -> None:
    """Write an image of reals from 0 to 1, or of unsigned integers. The suffix of the file chooses its format."""
    write_picture(to_rows(to_channels(img)), filename)


def imresize(img: Any, w: int, h: int | None = None) -> Any:
    """An image at another size, which is square if `h` is left out. Each pixel is one of the original's."""
    data, h = as_array(img), w if h is None else h
    if min(w, h) < 1:
        raise ValueError(f"The size of an image must be positive, got {w} by {h}")
    return data[np.ix_(np.arange(w) * data.shape[0] // w, np.arange(h) * data.shape[1] // h)]


def imshow(img: Any, title: str = "imshow") -> None:
    """Show an image in a notebook, or else in a window until that is closed or Escape is pressed."""
    pixels, ipython = to_channels(img), sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        ipython.display.display(picture_of(to_rows(pixels)))
        return
    with GUI(title, pixels.shape[:2]) as gui:
        while gui.running and not gui.get_event(GUI.ESCAPE):
            gui.set_image(pixels)
            gui.show()
