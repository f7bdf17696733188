"""The memory that launches change, in the forms in which a tape can save a part of it and put that back."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers.shadows import is_torch
from quadrants._define import kernel
from quadrants._scalars.dtypes import i32
from quadrants._values.annotations import AnyTemplate, NdarrayType, Template
from quadrants._values.loops import grouped
from quadrants._values.static import static
from quadrants.ad import _boxes as boxes
from quadrants.ad._boxes import Box
from quadrants.ad._memory import Block, Charge, Pool

if TYPE_CHECKING:
    from typing import Any as _Array
    from typing import Any as _Index
else:
    _Array, _Index = Template | NdarrayType, i32

# A saved box starts anywhere on this many axes, and spans all of the others.
_FREE_AXES = 4


class Snapshot:
    """What a region has held."""

    def __init__(self, region: Region, pool: Pool, memory: list[Block | Charge]) -> None:
        self.region, self._pool, self._memory = region, pool, memory
        self.nbytes = sum(part.nbytes for part in memory)

    def restore(self) -> None:
        """Put it back."""
        raise NotImplementedError

    def restore_at_end(self) -> None:
        """The same, once all gradients have run."""
        self.restore()

    def release(self) -> None:
        """Give its memory back to the pool."""
        while self._memory:
            self._pool.release(self._memory.pop())


class Storage:
    """Some memory, whose parts are named by boxes."""

    # Adjoints belong to the backward sweep, so they are never put back.
    is_adjoint = False

    @functools.cached_property
    def touched(self) -> list[Box]:
        """What the recorded steps have read or written. Few programs ask, so the hull is taken only then."""
        return []

    def unit(self, box: Box) -> Region:
        """The region that has to be saved for a box to be."""
        return self, box

    def size(self, box: Box) -> int:
        """The bytes that a snapshot of a unit takes."""
        raise NotImplementedError

    def save(self, box: Box, pool: Pool) -> Snapshot:
        """A snapshot of a unit."""
        raise NotImplementedError

    def touch(self, box: Box) -> None:
        """Add to `touched`."""
        self.touched.append(box)

    def has_touched(self, box: Box) -> bool:
        """Whether a recorded step may have read or written anything in a box."""
        if len(self.touched) > 1:
            self.touched[:] = [functools.reduce(boxes.hull, self.touched)]
        return any(boxes.overlaps(own, box) for own in self.touched)


Region = tuple[Storage, Box]


def _shifted(index: Any, starts: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
    return tuple(index[axis] + starts[axis] for axis in range(rank))


@kernel
def _move(
    block: _Array, array: _Array, saves: AnyTemplate, rest: AnyTemplate, i: _Index, j: _Index, k: _Index, m: _Index
) -> None:
    for index in grouped(block):
        if static(saves):
            block[index] = array[_shifted(index, (i, j, k, m, *rest), len(block.shape))]
        else:
            array[_shifted(index, (i, j, k, m, *rest), len(block.shape))] = block[index]


class Dense(Storage):
    """An ndarray, or a field that has no sparse nodes."""

    def __init__(self, container: Any) -> None:
        self.container, self.is_adjoint = container, container._is_adjoint
        self._whole = whole_box(container._array)
        self._element_bytes: int = math.prod(container.element_shape) * container.dtype.numpy.itemsize

    def unit(self, box: Box) -> Region:
        if len(box[0]) > _FREE_AXES:
            box = box[0][:_FREE_AXES] + self._whole[0][_FREE_AXES:], box[1][:_FREE_AXES] + self._whole[1][_FREE_AXES:]
        return self, box

    def size(self, box: Box) -> int:
        return boxes.volume(box) * self._element_bytes

    def save(self, box: Box, pool: Pool) -> Snapshot:
        return _DenseSnapshot(self, box, pool)


def whole_box(array: Any) -> Box:
    """All the indices of a native array."""
    return tuple(array.origin), tuple(first + size for first, size in zip(array.origin, array.shape, strict=True))


class _DenseSnapshot(Snapshot):
    def __init__(self, storage: Dense, box: Box, pool: Pool) -> None:
        self._container = storage.container
        super().__init__(
            (storage, box), pool, [pool.take(self._container.dtype, boxes.extents(box), self._container.element_shape)]
        )
        self._move(saves=True)

    def _move(self, saves: bool) -> None:
        first = self.region[1][0]
        arguments = self._memory[0], self._container, saves, first[_FREE_AXES:], *(*first, 0, 0, 0, 0)[:_FREE_AXES]
        _move.launcher().launch(_move, arguments, {})

    def restore(self) -> None:
        self._move(saves=False)


class Buffer(Storage):
    """The bytes behind some NumPy arrays or torch tensors, on one axis.

    Python can write there unseen. So what launches touch is mirrored, and compared when it is touched again.
    """

    def __init__(self, data: Any) -> None:
        self.data = data
        self.is_writable = is_torch(data) or data.flags.writeable
        # The arrays over it that have adjoints, each as a view and as the object that has them.
        self.differentiated: list[tuple[Any, Any]] = []
        self._start, self._mirror = 0, data[:0]
        self._charge: Charge | None = None

    def size(self, box: Box) -> int:
        return box[1][0] - box[0][0]

    def save(self, box: Box, pool: Pool) -> Snapshot:
        return _BufferSnapshot(self, box, pool)

    def mirrored(self, box: Box) -> Any:
        """The mirror of some bytes that have one."""
        return self._mirror[box[0][0] - self._start : box[1][0] - self._start]

    def bytes_in(self, box: Box) -> Any:
        """A view of some bytes."""
        return self.data[box[0][0] : box[1][0]]

    def changed(self, box: Box) -> Box | None:
        """The hull of the bytes in a box that differ from their mirror."""
        known: Box = (self._start,), (self._start + len(self._mirror),)
        if not len(self._mirror) or not boxes.overlaps(box, known):
            return None
        box = boxes.intersection(box, known)
        differs = self.bytes_in(box) != self.mirrored(box)
        if not differs.any():
            return None
        positions = differs.nonzero()[:, 0] if is_torch(differs) else np.flatnonzero(differs)
        return (box[0][0] + int(positions[0]),), (box[0][0] + int(positions[-1]) + 1,)

    def mirror(self, box: Box, pool: Pool) -> None:
        """Have a mirror of a box too. It at least doubles, as a program may go through an array row by row."""
        old, old_start, (first,), (end,) = self._mirror, self._start, *box
        if len(old):
            if old_start <= first and end <= old_start + len(old):
                return
            first = max(min(first, old_start - len(old)), 0) if first < old_start else old_start
            end = max(end, old_start + (2 if end > old_start + len(old) else 1) * len(old))
        (self._mirror, charge), self._start = pool.copy(self.data[first:end]), first
        if self._charge is not None:
            self._mirror[old_start - first : old_start - first + len(old)] = old
            pool.release(self._charge)
        self._charge = charge

    def drop_mirror(self, pool: Pool) -> None:
        """Stop watching."""
        if self._charge is not None:
            pool.release(self._charge)
        self._mirror, self._charge = self.data[:0], None


class _BufferSnapshot(Snapshot):
    def __init__(self, storage: Buffer, box: Box, pool: Pool) -> None:
        self._bytes = storage.bytes_in(box)
        self._copy, charge = pool.copy(self._bytes)
        super().__init__((storage, box), pool, [charge])

    def restore(self) -> None:
        self._bytes[:] = self._copy

    def release(self) -> None:
        self._copy = None
        super().release()


class Unreachable(Storage):
    """An array on a GPU that belongs to another library than torch."""

    def __init__(self, label: str) -> None:
        self._label = label

    def size(self, box: Box) -> int:
        return 0

    def save(self, box: Box, pool: Pool) -> Snapshot:
        raise QuadrantsRuntimeError(
            f"The tape has to save {self._label} before it is overwritten, and on a GPU it can do that only for "
            "fields, ndarrays and torch tensors"
        )
