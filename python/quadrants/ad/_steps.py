"""What a tape records: launches, writes from Python, and gradients that the program or a library gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from quadrants._containers.shadows import is_torch
from quadrants._native import core
from quadrants._scalars.dtypes import i32
from quadrants.ad._boxes import WHOLE
from quadrants.ad._memory import Block, Pool, rounded
from quadrants.ad._sparse import SparsePart
from quadrants.ad._state import State
from quadrants.ad._storage import Region, Snapshot

_WORD_BYTES = 4
# The kernel counts the words of a log in 32 bits. The longest axis of an ndarray is half of that.
_MOST_WORDS = 2**31 - 1
# For each version of a kernel whose log cannot be measured ahead, the words that it took last.
_guesses: dict[int, int] = {}


def units(regions: Sequence[Region]) -> list[Region]:
    """What has to be saved for some regions to be."""
    return list(dict.fromkeys(storage.unit(box) for storage, box in regions))


class Step:
    """Something that has happened under a tape. Its gradient runs on the arrays as the step left them."""

    reads: Sequence[Region] = ()
    writes: Sequence[Region] = ()
    # What the gradient reads.
    needs: Sequence[Region] = ()
    # The same, but only steps outside any function with a replaced gradient have to keep it.
    wishes: Sequence[Region] = ()
    # Whether it is inside such a function.
    is_replaced = False
    # What it has overwritten that an earlier step needs.
    saved: Sequence[Snapshot] = ()
    # The memory that its gradient takes besides, and that which it takes while it runs.
    log_bytes = 0
    passing_bytes = 0

    def run(self, pool: Pool | None, is_repeat: bool) -> Any:
        """Do it. With a pool, keep what the gradient will need."""

    def repeat(self) -> None:
        """Do it again, for no gradient."""
        self.run(None, is_repeat=True)

    def keep_outcome(self, pool: Pool) -> None:
        """It has been done, and may have to be repeated."""

    def differentiate(self) -> None:
        """Run the gradient."""

    def forget(self) -> None:
        """Give back what was kept for the gradient."""
        for snapshot in self.saved:
            snapshot.release()
        self.saved = ()

    def close(self) -> None:
        """It will not run again."""
        self.forget()


class LaunchStep(Step):
    """A launch of a kernel."""

    def __init__(self, launch: core.Launch, state: State) -> None:
        self._launch = launch
        self._log: Block | None = None
        self._pool: Pool | None = None
        self._has_gradient = launch.has_gradient
        arrays, self._words = launch.survey()
        self.log_bytes = _WORD_BYTES * (_guesses.get(launch.version, 0) if self._words is None else self._words)
        reads: list[Region] = []
        writes: list[Region] = []
        needs: list[Region] = []
        self.reads, self.writes, self.needs = reads, writes, needs
        self._written_adjoints: list[Region] = []
        # The torch tensors that take part, and the labels of the arrays in which a derivative ends.
        self.tensors: list[Any] = []
        self.dead_ends: list[str] = []
        for array, label, read, written, needed, (activates, deactivates, needs_cells, drops) in arrays:
            layout = state.layout(array, label)
            if layout.storage.is_adjoint:
                self._written_adjoints += [layout.region(written)] if written else []
                continue
            for regions, box in ((reads, read), (writes, written), (needs, needed)):
                if box:
                    regions.append(layout.region(box))
            if isinstance(layout.storage, SparsePart):
                tree = layout.storage.tree
                writes += [(tree.activity, WHOLE)] * activates + [(tree.presence, WHOLE)] * deactivates
                # Cells that come after a deactivation must go again before it is undone, and take their adjoints along.
                needs += [(tree.activity, WHOLE)] * (needs_cells or deactivates)
                needs += [(tree.presence, WHOLE)] * self._has_gradient
            elif layout.convert is not None and is_torch(array) and array.requires_grad:
                self.tensors.append(array)
            if drops:
                self.dead_ends.append(label)
        if self._words is None:
            self.passing_bytes = sum(storage.size(box) for storage, box in units(writes))

    def run(self, pool: Pool | None, is_repeat: bool) -> Any:
        # The backward sweep is under way, and the adjoints are its own.
        kept = [storage.save(box, Pool()) for storage, box in units(self._written_adjoints)] if is_repeat else ()
        self._has_gradient = False
        if pool is None or self._words is not None:
            result, _ = self._attempt(pool, self._words or 0, is_repeat)
        else:
            result = self._run_until_log_fits(pool, is_repeat)
        self._has_gradient = self._launch.has_gradient
        for snapshot in kept:
            snapshot.restore()
        return result

    def _attempt(self, pool: Pool | None, capacity: int, is_repeat: bool) -> tuple[Any, int]:
        if pool is not None and capacity:
            if capacity > _MOST_WORDS:
                raise MemoryError(f"One launch would put {capacity * _WORD_BYTES} bytes on the tape; split it up")
            self._log, self._pool = pool.take(i32, (capacity,)), pool
        result, words = self._launch.run(None if self._log is None else self._log._array, self._words, is_repeat)
        self.log_bytes = _WORD_BYTES * (words if self._words is not None else rounded(words))
        return result, words

    def _run_until_log_fits(self, pool: Pool, is_repeat: bool) -> Any:
        """Only running the kernel tells how long its loops are. If the log is too short, the launch is undone."""
        before = [storage.save(box, pool) for storage, box in units(self.writes)]
        try:
            capacity = self.log_bytes // _WORD_BYTES
            result, words = self._attempt(pool, capacity, is_repeat)
            while words > capacity:
                self._drop_log()
                for snapshot in reversed(before):
                    snapshot.restore()
                capacity = rounded(words)
                result, words = self._attempt(pool, capacity, is_repeat=True)
            _guesses[self._launch.version] = rounded(words + words // 16)
            return result
        finally:
            for snapshot in before:
                snapshot.release()

    def differentiate(self) -> None:
        if self._has_gradient:
            self._launch.differentiate(None if self._log is None else self._log._array)

    def _drop_log(self) -> None:
        if self._log is not None and self._pool is not None:
            self._pool.release(self._log)
        self._log = None

    def forget(self) -> None:
        self._drop_log()
        super().forget()


class HostWrite(Step):
    """Python has written a constant over something that steps have used, which ends the derivative of that."""

    def __init__(self, region: Region, end_derivative: Callable[[], None] | None) -> None:
        self.writes, self._end_derivative = [region], end_derivative
        self._outcome: Snapshot | None = None

    def run(self, pool: Pool | None, is_repeat: bool) -> None:
        if is_repeat and self._outcome is not None:
            self._outcome.restore()

    def keep_outcome(self, pool: Pool) -> None:
        ((storage, box),) = units(self.writes)
        self._outcome = storage.save(box, pool)

    def differentiate(self) -> None:
        if self._end_derivative is not None:
            self._end_derivative()

    def close(self) -> None:
        if self._outcome is not None:
            self._outcome.release()
        super().close()


class GivenStep(Step):
    """A step whose gradient is a Python function. It may have a function that computes it, too."""

    def __init__(self, gradient: Callable[[], Any], compute: Callable[[], Any] | None = None) -> None:
        self._gradient, self._compute = gradient, compute

    def run(self, pool: Pool | None, is_repeat: bool) -> Any:
        return None if self._compute is None else self._compute()

    def differentiate(self) -> None:
        self._gradient()
