"""Files of moving pictures."""

from __future__ import annotations

import os
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

from quadrants._base.extras import from_extra
from quadrants._media.pictures import File, picture_of

_FEW_COLOURS = 4096


class Video(Protocol):
    """A file that is being written. Each frame is scaled to the size of the first, and none means no file."""

    def add(self, rows: Any) -> None: ...

    def close(self) -> None: ...


def open_video(file: File, framerate: float) -> Video:
    """The suffix of the file chooses its format, such as `.gif`, `.mp4` or `.webm`."""
    if not framerate > 0:
        raise ValueError(f"The frame rate must be positive, got {framerate}")
    if not Path(file).absolute().parent.is_dir():
        raise FileNotFoundError(f"There is no folder to write {file} in")
    return (_Gif if Path(file).suffix.lower() == ".gif" else _Stream)(file, framerate)


class _Gif:
    """Pillow writes all the frames at once, so they wait here, at a byte for each pixel."""

    def __init__(self, file: File, framerate: float) -> None:
        with from_extra("ui"):
            from PIL.Image import Quantize

        self._methods = Quantize
        self._file, self._milliseconds = file, 1000 / framerate
        self._frames: list[Any] = []

    def add(self, rows: Any) -> None:
        picture = picture_of(rows).convert("RGB")
        picture = picture.resize((self._frames or [picture])[0].size)
        # The median cut takes a second for a frame with many colours. The octree is quick, but leaves few greys.
        method = self._methods.MEDIANCUT if picture.getcolors(_FEW_COLOURS) else self._methods.FASTOCTREE
        self._frames.append(picture.quantize(method=method))

    def close(self) -> None:
        if self._frames:
            first, *rest = self._frames
            first.save(self._file, save_all=True, append_images=rest, duration=self._milliseconds, loop=0)


class _Stream:
    def __init__(self, file: File, framerate: float) -> None:
        with from_extra("ui"):
            import av

        self._frame_of: Any = av.VideoFrame.from_image
        self._container = av.open(os.fspath(file), "w")
        self._rate = Fraction(framerate).limit_denominator(1001)
        self._stream: Any = None

    def add(self, rows: Any) -> None:
        if self._stream is None:
            self._stream = self._container.add_stream(self._container.default_video_codec, self._rate)
            # Players want colours at half the resolution, which takes even sizes.
            self._stream.height, self._stream.width = (size + size % 2 for size in rows.shape[:2])
            self._stream.pix_fmt = "yuv420p"
        self._container.mux(self._stream.encode(self._frame_of(picture_of(rows))))

    def close(self) -> None:
        if self._stream is not None:
            self._container.mux(self._stream.encode())
        self._container.close()
