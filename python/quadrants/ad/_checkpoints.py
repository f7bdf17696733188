"""Checkpoints, and where to put them.

A checkpoint saves a region just before it is first written, and only the newest checkpoint does. So one holds what has
changed until the next, and nothing has to be known of the steps to come.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable

from quadrants.ad import _boxes as boxes
from quadrants.ad._boxes import Box
from quadrants.ad._memory import Pool
from quadrants.ad._storage import Region, Snapshot, Storage


class Checkpoint:
    """What some regions held before the step at `position`."""

    def __init__(self, position: int) -> None:
        self.position, self.nbytes = position, 0
        self.snapshots: list[Snapshot] = []
        self._covered: dict[Storage, list[Box]] = {}

    def lacks(self, region: Region) -> bool:
        """Whether a unit may have parts that are not saved."""
        return not any(boxes.contains(box, region[1]) for box in self._covered.get(region[0], ()))

    def _add(self, snapshot: Snapshot) -> None:
        self.snapshots.append(snapshot)
        self.nbytes += snapshot.nbytes
        boxes.add(self._covered.setdefault(snapshot.region[0], []), snapshot.region[1])

    def cover(self, units: Iterable[Region], pool: Pool) -> None:
        """Save what is about to be written."""
        for unit in units:
            if self.lacks(unit):
                self._add(unit[0].save(unit[1], pool))

    def absorb(self, later: Checkpoint) -> None:
        """Take the place of the next checkpoint too."""
        for snapshot in later.snapshots:
            if self.lacks(snapshot.region):
                self._add(snapshot)
            else:
                snapshot.release()

    def restore(self) -> None:
        """Where snapshots overlap, the oldest is right."""
        for snapshot in reversed(self.snapshots):
            snapshot.restore()

    def release(self) -> None:
        """Give back its memory."""
        for snapshot in self.snapshots:
            snapshot.release()


def _reach(free: float, state: float, sweeps: int, enough: float) -> float:
    """The records that can be reversed with so many further runs of each step, or at least `enough` if they are more.

    With none that is what fits. Otherwise a checkpoint splits them into a first part, which has had one run, and a
    second with less memory. That is Griewank and Walther's recurrence, except that free memory holds the records of
    whole stretches. Once no checkpoint fits, each further run adds one stretch.
    """
    if sweeps <= 0:
        return free if sweeps == 0 else 0
    total, taken = 0.0, 0
    while total < enough and (left := free - taken * state) > 0:
        total += math.comb(taken + sweeps - 1, sweeps - 1) * left
        taken += 1
    return total


def split(offsets: list[int], start: int, end: int, free: float, state: float) -> int:
    """The position of the next checkpoint, among steps whose records do not fit.

    `offsets` has the bytes of the records before each position, and `state` is the size of a checkpoint.
    """
    total, sweeps = offsets[end] - offsets[start], 1
    while sweeps < end - start and _reach(free, state, sweeps, total) < total:
        sweeps += 1
    least_rest = max(_reach(free - state, state, sweeps - 1, total), free)
    first_part = min(_reach(free, state, sweeps - 1, total), total - least_rest)
    return min(max(bisect.bisect_left(offsets, offsets[start] + first_part, start, end), start + 1), end - 1)
