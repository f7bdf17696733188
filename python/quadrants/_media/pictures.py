"""Files of single pictures."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from quadrants._base.extras import from_extra

File: TypeAlias = "str | os.PathLike[str]"

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
# The gamma with which Taichi, through stb_image, brings a picture of high dynamic range down to bytes.
_GAMMA = 2.2


def picture_of(rows: Any) -> Any:
    """Rows as an image of Pillow's."""
    with from_extra("ui"):
        from PIL import Image

    return Image.fromarray(rows[..., 0] if rows.shape[2] == 1 else rows)


def write_picture(rows: Any, file: File) -> None:
    """The suffix of the file chooses its format."""
    is_jpeg = Path(file).suffix.lower() in (".jpg", ".jpeg")
    picture_of(rows[..., :3] if is_jpeg else rows).save(file, quality=95)


def read_picture(file: File, channels: int = 0) -> Any:
    """The rows of a picture, with this many channels, or with those that it has."""
    with from_extra("ui"):
        from PIL import Image

    if channels not in (0, *_MODES):
        raise ValueError(f"channels must be from 1 to 4, or 0 for those of the file; got {channels}")
    with picture_of(_read_radiance(file)) if Path(file).suffix.lower() == ".hdr" else Image.open(file) as opened:
        # Converting would clip 16 bits of grey, where it has to scale them.
        picture = Image.fromarray((np.array(opened) >> 8).astype(np.uint8)) if opened.mode[0] == "I" else opened
        own = (1 if Image.getmodebase(picture.mode) == "L" else 3) + picture.has_transparency_data
        return np.atleast_3d(np.array(picture.convert(_MODES[channels or own])))


def _read_radiance(file: File) -> Any:
    with from_extra("ui"):
        import av

    with av.open(os.fspath(file)) as container:
        radiance = next(container.decode(video=0)).to_ndarray()
    return np.rint(255 * radiance.clip(0, 1) ** (1 / _GAMMA)).astype(np.uint8)
