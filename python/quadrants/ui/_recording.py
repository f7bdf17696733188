"""Running windows without a display."""

from __future__ import annotations

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from quadrants._media.pictures import File
from quadrants._media.videos import Video, open_video


class OutOfFrames(SystemExit):
    """Ends a program that goes on showing frames after the last."""


@dataclasses.dataclass
class Recording:
    """Windows are told apart by their titles, as some programs open a new one for each pass."""

    video: Video | None
    limit: int | None
    shown: Counter[str] = dataclasses.field(default_factory=Counter)

    def has_room(self, title: str) -> bool:
        """Whether a window may show another frame."""
        return self.limit is None or self.shown[title] < self.limit

    def add(self, title: str, rows: Callable[[], Any]) -> None:
        """Count a frame, and record it if it is of the first window that showed any."""
        if not self.has_room(title):
            raise OutOfFrames
        self.shown[title] += 1
        if self.video is not None and title == next(iter(self.shown)):
            self.video.add(rows())


# The innermost is last.
in_progress: list[Recording] = []


@contextlib.contextmanager
def record(file: File | None = None, frames: int | None = None, framerate: float = 25) -> Iterator[None]:
    """Windows that are opened in this block need no display, and run as fast as they can.

    Args:
        file: A GIF or a video, such as "out.mp4", for the frames of the first window that shows any.
        frames: A window stops `running` after this many. If it shows another all the same, the block ends there.
        framerate: The frames in a second of the file.
    """
    if frames is not None and frames < 1:
        raise ValueError(f"frames must be at least 1, got {frames}")
    with contextlib.ExitStack() as stack:
        video = None if file is None else stack.enter_context(contextlib.closing(open_video(file, framerate)))
        in_progress.append(Recording(video, frames))
        stack.callback(in_progress.pop)
        with contextlib.suppress(OutOfFrames):
            yield
