"""The steps of a tape, and the sweep that takes the arrays back through them.

A step saves what it is about to overwrite if the gradient of an earlier one needs that, and the sweep puts it back.
Under a memory limit only the first steps do so. The others are run again from checkpoints, a stretch at a time.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

from quadrants.ad import _boxes as boxes
from quadrants.ad._boxes import Box
from quadrants.ad._checkpoints import Checkpoint, split
from quadrants.ad._memory import Pool
from quadrants.ad._state import State
from quadrants.ad._steps import Step, units
from quadrants.ad._storage import Region, Storage

# The parts of a memory limit for the records of the first steps, and for all that is kept until the block ends. The
# rest is for the sweep. Both are estimates.
_RECORDED_SHARE, _FORWARD_SHARE = 1 / 8, 0.6
# More boxes than this in one storage are replaced by their hull, which only saves more.
_MOST_BOXES = 8


class _Needs:
    """The regions whose present contents the gradients of some steps will read."""

    def __init__(self) -> None:
        self._needs: dict[Storage, list[Box]] = {}
        self._wishes: dict[Storage, list[Box]] = {}

    def advance(self, step: Step) -> list[Region]:
        """Go past a step, and return the units that it has to save."""
        doomed = [part for region in step.writes for part in self._withdraw(self._needs, region)]
        if self._wishes and not step.is_replaced:
            doomed += [part for region in step.writes for part in self._withdraw(self._wishes, region)]
        for known, regions in ((self._needs, step.needs), (self._wishes, step.wishes)):
            for storage, box in regions:
                boxes.add(own := known.setdefault(storage, []), box)
                if len(own) > _MOST_BOXES:
                    own[:] = [functools.reduce(boxes.hull, own)]
        return doomed and units(doomed)

    @staticmethod
    def _withdraw(known: dict[Storage, list[Box]], written: Region) -> list[Region]:
        storage, box = written
        hit = storage in known and [needed for needed in known[storage] if boxes.overlaps(needed, box)]
        if not hit:
            return []
        known[storage] = [needed for needed in known[storage] if not boxes.contains(box, needed)]
        return [(storage, boxes.intersection(functools.reduce(boxes.hull, hit), box))]


def _size(regions: Iterable[Region]) -> int:
    return sum(storage.size(box) for storage, box in regions)


class History:
    """With `keeps_outcomes`, every step can be repeated."""

    def __init__(self, limit: float, keeps_outcomes: bool) -> None:
        self.pool, self.state = Pool(limit), State()
        self.steps: list[Step] = []
        self._needs, self._keeps_outcomes = _Needs(), keeps_outcomes
        # The step whose outcome has yet to be kept. A write from Python is recorded before it happens.
        self._unfinished: Step | None = None
        # What the sweep has changed, as the forward run left it.
        self._final = Checkpoint(0)
        self._checkpoints: list[Checkpoint] = []
        # The bytes of the records of the steps before each position, and the most that one step takes in passing.
        self._offsets, self._passing = [0], 0
        # The bytes of records that lie between checkpoints, and the size of a checkpoint.
        self._spacing, self._state_bytes = limit * _RECORDED_SHARE, 0

    def append(self, step: Step) -> Any:
        """Run a step, and return its result."""
        self.finish_step()
        for storage, box in (*step.reads, *step.writes):
            storage.touch(box)
        doomed = self._needs.advance(step)
        if self.pool.limit == math.inf:
            return self._record(step, doomed)
        saved_bytes, self._passing = _size(doomed), max(self._passing, step.passing_bytes)
        wanted = self.pool.used + saved_bytes + step.log_bytes + step.passing_bytes
        try:
            if self._checkpoints or wanted > self.pool.limit * _RECORDED_SHARE or step.passing_bytes:
                return self._run_after_checkpoint(step)
            return self._record(step, doomed)
        finally:
            if len(self._offsets) == len(self.steps):
                self._offsets.append(self._offsets[-1] + saved_bytes + step.log_bytes)

    def _record(self, step: Step, doomed: list[Region]) -> Any:
        if doomed:
            step.saved = [storage.save(box, self.pool) for storage, box in doomed]
        self.steps.append(step)
        self._unfinished = step if self._keeps_outcomes else None
        return step.run(self.pool, is_repeat=False)

    def _run_after_checkpoint(self, step: Step) -> Any:
        if not self._checkpoints or self._offsets[-1] - self._offsets[self._checkpoints[-1].position] > self._spacing:
            self._checkpoints.append(Checkpoint(len(self.steps)))
        self._cover(step, reserve=self.pool.limit * (1 - _FORWARD_SHARE))
        self.steps.append(step)
        self._unfinished = step
        return step.run(None, is_repeat=False)

    def finish_step(self) -> None:
        """The last step has happened in full."""
        step, self._unfinished = self._unfinished, None
        if step is not None:
            step.keep_outcome(self.pool)

    def _cover(self, step: Step, reserve: float = 0) -> None:
        """Have the newest checkpoint save what a step writes."""
        written = units(step.writes)
        if any(map(self._checkpoints[-1].lacks, written)):
            self._make_room(lambda: reserve + _size(filter(self._checkpoints[-1].lacks, written)))
            self._checkpoints[-1].cover(written, self.pool)
            self._state_bytes = max(self._state_bytes, self._checkpoints[-1].nbytes)

    def _make_room(self, wanted: Callable[[], float]) -> None:
        """Give up the checkpoints that leave the shortest stretches, for as long as memory is short."""
        while len(self._checkpoints) > 1 and self.pool.free < wanted():
            ends = [self._offsets[checkpoint.position] for checkpoint in self._checkpoints] + [self._offsets[-1]]
            # The newest one's stretch has only begun.
            ends[-1] = max(ends[-1], ends[-2] + int(self._spacing))
            merged, at = min((ends[at + 1] - ends[at - 1], at) for at in range(1, len(self._checkpoints)))
            self._spacing = max(self._spacing, merged * 3 / 4)
            self._checkpoints[at - 1].absorb(self._checkpoints.pop(at))

    def reverse(self) -> None:
        """Run the gradients, last first. Afterwards the arrays hold what they do now, even after an error."""
        self.finish_step()
        try:
            self._undo(0, self._reverse_from_checkpoints() if self._checkpoints else len(self.steps))
        finally:
            for snapshot in reversed(self._final.snapshots):
                snapshot.restore_at_end()

    def _undo(self, start: int, end: int) -> None:
        for step in reversed(self.steps[start:end]):
            step.differentiate()
            for snapshot in reversed(step.saved):
                self._final.cover([snapshot.region], self.pool)
                snapshot.restore()
            step.forget()

    def _reverse_from_checkpoints(self) -> int:
        """Returns the position of the first checkpoint, where the arrays then are."""
        checkpoints, end = self._checkpoints, len(self.steps)
        self._make_room(lambda: self._state_bytes)
        for region in [snapshot.region for checkpoint in checkpoints for snapshot in checkpoint.snapshots]:
            if self._final.lacks(region):
                self._make_room(lambda: _size([region]))  # noqa: B023
                self._final.cover([region], self.pool)
        while True:
            adjoints = [(tree, tree.take_adjoints()) for tree in self.state.trees.values()]
            while len(checkpoints) > 1 and checkpoints[-1].position >= end:
                checkpoints[-2].absorb(checkpoints.pop())
            self._make_room(lambda: self._offsets[end] - self._offsets[end - 1] + self._passing if end else 0)  # noqa: B023
            checkpoints[-1].restore()
            start = self._record_last_stretch(checkpoints[-1].position, end)
            for tree, taken in adjoints:
                tree.put_adjoints(taken)
            if start == end:
                return end
            self._undo(start, end)
            end = start

    def _record_last_stretch(self, start: int, end: int) -> int:
        """Run some steps again, with records for as many of the last as fit. Returns where those start."""

        def free() -> float:
            to_be_covered = max(self._state_bytes - self._checkpoints[-1].nbytes, 0)
            return self.pool.free - self._passing - to_be_covered

        while end - start > 1 and self._offsets[end] - self._offsets[start] > free():
            middle = split(self._offsets, start, end, free(), max(self._state_bytes, 1))
            for step in self.steps[start:middle]:
                self._cover(step)
                step.repeat()
            start, last_record = middle, self._offsets[end] - self._offsets[end - 1]
            if self._offsets[end] - self._offsets[start] > free() >= self._state_bytes + last_record:
                self._checkpoints.append(Checkpoint(start))
        needs = _Needs()
        for step in self.steps[start:end]:
            self._cover(step)
            doomed = needs.advance(step)
            self._make_room(lambda: _size(doomed) + step.log_bytes + step.passing_bytes)  # noqa: B023
            step.saved = [storage.save(box, self.pool) for storage, box in doomed]
            step.run(self.pool, is_repeat=True)
        return start

    def close(self) -> None:
        """Give back all memory."""
        for step in self.steps:
            step.close()
        for checkpoint in (self._final, *self._checkpoints):
            checkpoint.release()
        for buffer in self.state.buffers.values():
            buffer.drop_mirror(self.pool)
        self.steps.clear()
