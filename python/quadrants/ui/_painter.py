"""Flat shapes on a frame in memory.

Positions run from (0, 0) at the bottom left to (1, 1), sizes are in pixels, and colours are integers. A size or a
colour is one for all the shapes of a call, or an array with one for each.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from quadrants.ui._pygame import pygame

# A shape that reaches further than this many pixels from the frame is left out, as drawing it could take minutes.
_FARTHEST = 1e5
# Small discs are stamped from a cache. Their centres and radii are rounded to this fraction of a pixel.
_STEPS = 4
_LARGEST_STAMP = 16
# pygame's own font fills about three quarters of the size that it is given.
_FONT_SCALE = 4 / 3


@functools.lru_cache(maxsize=4096)
def _disc(radius: int, x: int, y: int) -> pygame.Surface:
    """A white disc with a soft edge. Its radius and its offset from the corner of a pixel are in steps."""
    reach = radius // _STEPS + 1
    side, fine = 2 * reach + 1, 4 * _STEPS
    large = pygame.Surface((side * fine, side * fine), pygame.SRCALPHA)
    large.fill((255, 255, 255, 0))
    pygame.draw.circle(large, "white", (reach * fine + 4 * x + 2, reach * fine + 4 * y + 2), 4 * radius)
    return pygame.transform.smoothscale(large, (side, side))


def _stamp(key: int) -> pygame.Surface:
    """`key` has a byte each for the radius and the two offsets, above the colour."""
    stamp = _disc(key >> 40, key >> 32 & 0xFF, key >> 24 & 0xFF).copy()
    stamp.fill(_rgb(key), special_flags=pygame.BLEND_RGB_MULT)
    return stamp


def _rgb(colour: int) -> tuple[int, int, int]:
    return colour >> 16 & 0xFF, colour >> 8 & 0xFF, colour & 0xFF


@functools.lru_cache(maxsize=64)
def _font(size: int) -> pygame.Font:
    pygame.font.init()
    return pygame.Font(None, size)


def _for_each(values: Any, count: int, what: str) -> Any:
    if np.shape(values) not in ((), (count,)):
        raise ValueError(f"Expected one {what}, or one for each of {count} shapes; got the shape {np.shape(values)}")
    return np.broadcast_to(values, count)


class Painter:
    """One frame."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.surface = pygame.Surface(size, depth=32)

    def rows(self) -> Any:
        """A copy of the pixels, as a file has them."""
        return np.frombuffer(pygame.image.tobytes(self.surface, "RGB"), np.uint8).reshape(*self.size[::-1], 3)

    def clear(self, colour: int) -> None:
        """Fill the whole frame."""
        self.surface.fill(_rgb(colour))

    def image(self, rgb: Any) -> None:
        """Stretch an image of bytes over the whole frame."""
        if rgb.shape[:2] == self.size:
            pygame.surfarray.blit_array(self.surface, rgb[:, ::-1])
        else:
            own = Painter(rgb.shape[:2])
            own.image(rgb)
            pygame.transform.smoothscale(own.surface, self.size, self.surface)

    def layer(self, rows: Any) -> None:
        """Lay rows of RGBA over the frame."""
        self.surface.blit(pygame.image.frombuffer(rows.tobytes(), self.size, "RGBA"))

    def _visible(self, corners: Any, sizes: Any, colours: Any) -> tuple[Any, Any, Any]:
        """The corners in pixels, the size and the colour of those shapes that can be drawn."""
        count, (width, height) = len(corners), self.size
        sizes, colours = _for_each(sizes, count, "size"), _for_each(colours, count, "colour")
        if colours.dtype.kind not in "iu":
            raise ValueError(f"A colour is an integer such as 0xFF8000, not a value of the type {colours.dtype}")
        pixels = corners * (width, -height) + (0, height)
        kept = (np.abs(pixels) < _FARTHEST).all(axis=(1, 2)) & (sizes > 0) & (sizes < _FARTHEST)
        return pixels[kept], sizes[kept], colours[kept].astype(np.int64) & 0xFFFFFF

    def _each(self, corners: Any, sizes: Any, colours: Any) -> Iterator[tuple[Any, float, int]]:
        return zip(*(array.tolist() for array in self._visible(corners, sizes, colours)), strict=True)

    def discs(self, centres: Any, radii: Any, colours: Any) -> None:
        """`centres` has the shape `(n, 2)`."""
        if np.any(radii > _LARGEST_STAMP):
            for (centre,), radius, colour in self._each(centres[:, None], radii, colours):
                pygame.draw.aacircle(self.surface, _rgb(colour), np.rint(centre), max(round(radius), 1))
            return
        pixels, radii, colours = self._visible(centres[:, None], radii, colours)
        whole, offsets = np.divmod(np.floor(pixels[:, 0] * _STEPS).astype(np.int64), _STEPS)
        steps = np.rint(radii * _STEPS).astype(np.int64).clip(1)
        keys, kinds = np.unique(steps << 40 | offsets[:, 0] << 32 | offsets[:, 1] << 24 | colours, return_inverse=True)
        stamps = [_stamp(key) for key in keys.tolist()]
        lefts, tops = (whole.T - (steps // _STEPS + 1)).tolist()
        self.surface.fblits(zip(map(stamps.__getitem__, kinds.tolist()), zip(lefts, tops, strict=True), strict=True))

    def lines(self, ends: Any, widths: Any, colours: Any) -> None:
        """`ends` has the shape `(n, 2, 2)`."""
        # pygame puts whole coordinates at the centres of pixels.
        centred = ends + (-0.5, 0.5) / np.array(self.size)
        for (start, end), width, colour in self._each(centred, widths, colours):
            pygame.draw.aaline(self.surface, _rgb(colour), start, end, max(round(width), 1))

    def triangles(self, corners: Any, colours: Any) -> None:
        """`corners` has the shape `(n, 3, 2)`."""
        for points, _, colour in self._each(corners, 1, colours):
            pygame.draw.polygon(self.surface, _rgb(colour), points)

    def box(self, area: tuple[float, float, float, float], colour: int) -> None:
        """`area` is the left, the top, the width and the height, in pixels from the top left."""
        self.surface.fill(_rgb(colour), pygame.Rect(area).clip(self.surface.get_rect()))

    def text(self, content: str, corner: tuple[float, float], height: float, colour: int) -> None:
        """`corner` is that at the top left, in pixels from the top left."""
        self.surface.blit(_font(round(height * _FONT_SCALE)).render(content, True, _rgb(colour)), corner)
