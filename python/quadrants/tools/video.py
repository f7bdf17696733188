"""Videos from the images of a simulation."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from quadrants._media.pictures import File, picture_of, read_picture
from quadrants._media.videos import open_video
from quadrants.tools.image import imwrite

__all__ = ["VideoManager"]


class VideoManager:
    """Keeps frames as PNG files in `output_dir/frames`, and makes videos of them.

    Args:
        output_dir: The folder for everything. It is made if need be.
        video_filename: The name of the videos, without regard to its suffix. The default is "video".
        width: With `height`, the size of the videos. The default is that of the first frame.
        height: See `width`.
        post_processor: An object whose `process(image)` gives the image to write.
        framerate: The frames in a second of video.
        automatic_build: Make the videos whenever the number of frames reaches 4, 8, 16 and so on.
    """

    def __init__(
        self,
        output_dir: File,
        video_filename: str | None = None,
        width: int | None = None,
        height: int | None = None,
        post_processor: Any = None,
        framerate: float = 24,
        automatic_build: bool = True,
    ) -> None:
        if (width is None) != (height is None):
            raise ValueError("Give both the width and the height of a video, or neither")
        self.directory, self.frame_directory = os.fspath(output_dir), os.path.join(output_dir, "frames")
        self.video_filename, self.width, self.height = video_filename, width, height
        self.post_processor, self.framerate, self.automatic_build = post_processor, framerate, automatic_build
        self._frames: list[str] = []
        os.makedirs(self.frame_directory, exist_ok=True)

    def get_output_filename(self, suffix: str) -> str:
        """The path of the video that has this suffix, such as ".mp4"."""
        return os.path.join(self.directory, os.path.splitext(self.video_filename or "video")[0] + suffix)

    def get_frame_directory(self) -> str:
        """The folder of the frames."""
        return self.frame_directory

    def write_frame(self, img: Any) -> None:
        """Add an image, as `imwrite` takes it."""
        file = os.path.join(self.frame_directory, f"{len(self._frames):06}.png")
        imwrite(self.post_processor.process(img) if self.post_processor else img, file)
        self._frames.append(file)
        if self.automatic_build and len(self._frames) >= 4 and len(self._frames).bit_count() == 1:
            self.make_video()

    def write_frames(self, images: Iterable[Any]) -> None:
        """Add several images."""
        for image in images:
            self.write_frame(image)

    def clean_frames(self) -> None:
        """Delete the frames that this object has written, and start again."""
        while self._frames:
            os.remove(self._frames.pop())

    def make_video(self, mp4: bool = True, gif: bool = True) -> None:
        """Write the frames so far as an MP4 file, a GIF or both."""
        for suffix in [".mp4"] * bool(mp4) + [".gif"] * bool(gif):
            with contextlib.closing(open_video(self.get_output_filename(suffix), self.framerate)) as video:
                for rows in (read_picture(file, 3) for file in self._frames):
                    video.add(np.array(picture_of(rows).resize((self.width, self.height))) if self.width else rows)
