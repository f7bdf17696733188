"""Colours are reals from 0 to 1 for red, green and blue, or one integer such as `0xFF8000`."""

from typing import Any

import numpy as np

from quadrants._media.pixels import as_array, to_bytes


def rgb_to_hex(c: Any) -> Any:
    """Red, green and blue as one integer. Each of the three may be an array."""
    red, green, blue = (to_bytes(np.asarray(c[channel], float)).astype(np.int32) for channel in range(3))
    packed = red << 16 | green << 8 | blue
    return packed if np.ndim(packed) else int(packed)


def hex_to_rgb(color: Any) -> tuple[Any, ...]:
    """The red, green and blue of an integer, from 0 to 1."""
    return tuple((color >> shift & 0xFF) / 255 for shift in (16, 8, 0))


def real_colours(colours: Any) -> Any:
    """One colour or an array of them, with a last axis of red, green and blue. Opacity is dropped."""
    data = as_array(colours)
    if data.shape[-1:] not in ((3,), (4,)):
        raise ValueError(f"A colour has 3 or 4 components, so colours cannot have the shape {data.shape}")
    return (data[..., :3] / (255 if data.dtype == np.uint8 else 1)).astype(np.float32)


def packed_colours(colours: Any) -> Any:
    """The same, as integers."""
    return rgb_to_hex(np.moveaxis(real_colours(colours), -1, 0))
