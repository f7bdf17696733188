"""The device memory of tapes. Blocks are used again, by the same tape or the next, as fresh pages are slow."""

from __future__ import annotations

import itertools
import math
from typing import Any

from quadrants._containers import Ndarray
from quadrants._native import core
from quadrants._scalars.dtypes import DataType
from quadrants._session.runtime import get_runtime
from quadrants._values.operands import Shape

_Kind = tuple[DataType, Shape, Shape]
_clock = itertools.count()


class _Store:
    """What the tapes of one run of the runtime hold."""

    def __init__(self) -> None:
        self.generation = get_runtime().generation
        self.spare: dict[_Kind, list[Block]] = {}
        self.spare_bytes = 0
        # Of all blocks and copies that exist, spare or not.
        self.bytes = 0

    def drop_spare(self, down_to: float = 0, idle_since: float = math.inf) -> None:
        """Free spare blocks that have not been used since some time, until few enough bytes are spare."""
        for kind, blocks in list(self.spare.items()):
            while blocks and self.spare_bytes > down_to and blocks[0].last_use < idle_since:
                self.spare_bytes -= blocks.pop(0).nbytes
            if not blocks:
                self.spare.pop(kind, None)


_store = _Store()


def _present_store() -> _Store:
    global _store
    if _store.generation != get_runtime().generation:
        _store = _Store()
    return _store


def held_bytes() -> int:
    """The memory of all blocks and copies."""
    return _present_store().bytes


class Charge:
    """Some bytes that count as held for as long as this lives."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes, self._store = nbytes, _present_store()
        self._store.bytes += nbytes

    def __del__(self) -> None:
        self._store.bytes -= self.nbytes


class Block(Ndarray):
    """An ndarray that is not among the program's. What it holds at first is undefined."""

    def __init__(self, kind: _Kind, nbytes: int) -> None:
        self.dtype, self.shape, self.element_shape = self.kind = kind
        self.grad = self.dual = self.layout = None
        self._array = core.allocate_ndarray(self.dtype.name, kind[1], kind[2], range(len(kind[1])))
        self.nbytes, self._charge, self.last_use = nbytes, Charge(nbytes), 0


def rounded(count: int) -> int:
    """A count that varies from step to step, rounded up by at most an eighth, so that blocks can be used again."""
    step = 1 << max(count.bit_length() - 4, 0)
    return max(-(-count // step) * step, 1)


class Pool:
    """The memory of one tape."""

    def __init__(self, limit: float = math.inf) -> None:
        self.limit, self.used = limit, 0
        self._store, self._start = _present_store(), next(_clock)
        if limit < math.inf:
            core.release_tape()
            self._store.drop_spare(down_to=limit)

    @property
    def free(self) -> float:
        """What the limit leaves, beside the tape for the loops of gradient kernels."""
        return self.limit - self.used - core.tape_bytes()

    def shortage(self, nbytes: int) -> MemoryError:
        """The error for memory that cannot be had."""
        if self.limit == math.inf:
            advice = "Give qd.ad.Tape a memory_limit, so that it keeps checkpoints and runs steps again"
        elif nbytes > self.free:
            advice = f"Its memory_limit of {self.limit:.0f} must hold a few copies of all that the steps overwrite"
        else:
            advice = f"The device has less memory than its memory_limit of {self.limit:.0f}"
        return MemoryError(f"The tape holds {self.used} bytes, and cannot get {nbytes} more. {advice}")

    def _make_room(self, nbytes: int) -> None:
        if self.limit < math.inf:
            if nbytes > self.free:
                raise self.shortage(nbytes)
            self._store.drop_spare(down_to=self.free - nbytes)

    def take(self, dtype: DataType, shape: Shape, element_shape: Shape = ()) -> Block:
        """A block, which goes back through `release`."""
        kind, nbytes = (dtype, shape, element_shape), math.prod(shape + element_shape) * dtype.numpy.itemsize
        try:
            block = self._store.spare[kind].pop()
            self._store.spare_bytes -= nbytes
        except LookupError:
            self._make_room(nbytes)
            block = self._allocate(kind, nbytes)
        self.used += nbytes
        return block

    def _allocate(self, kind: _Kind, nbytes: int) -> Block:
        try:
            return Block(kind, nbytes)
        except MemoryError:
            if not self._store.spare_bytes:
                raise self.shortage(nbytes) from None
        self._store.drop_spare()
        return self._allocate(kind, nbytes)

    def copy(self, data: Any) -> tuple[Any, Charge]:
        """A copy of some bytes in a NumPy array or a torch tensor. Its charge goes back through `release`."""
        self._make_room(len(data))
        try:
            copy = data.clone() if hasattr(data, "clone") else data.copy()
        except MemoryError:
            raise self.shortage(len(data)) from None
        self.used += len(data)
        return copy, Charge(len(data))

    def release(self, memory: Block | Charge) -> None:
        """Take back what has been handed out."""
        self.used -= memory.nbytes
        if isinstance(memory, Block):
            memory.last_use = next(_clock)
            self._store.spare.setdefault(memory.kind, []).append(memory)
            self._store.spare_bytes += memory.nbytes

    def keep_only_own(self) -> None:
        """Free the spare blocks that this tape has had no use for."""
        self._store.drop_spare(idle_since=self._start)
        self._store.drop_spare(down_to=self.free)
