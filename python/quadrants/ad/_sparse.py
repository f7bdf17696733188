"""Saving and restoring a sparse tree: which cells are active, and what they hold. The cost follows the active cells.

Adjoints often live in the same cells. They stay where a cell stays active, and are zero where one comes back.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from quadrants._containers import shadows
from quadrants._containers.activity import sparse_nodes
from quadrants._define import kernel
from quadrants._native import core
from quadrants._scalars.dtypes import i32
from quadrants._values.annotations import AnyTemplate, NdarrayType
from quadrants._values.atomics import atomic_add
from quadrants._values.loops import grouped
from quadrants._values.ops import cast
from quadrants._values.static import static
from quadrants.ad._boxes import WHOLE, Box
from quadrants.ad._memory import Block, Pool, rounded
from quadrants.ad._storage import Region, Snapshot, Storage

if TYPE_CHECKING:
    from typing import Any as _Block
    from typing import Any as _Count
else:
    _Block, _Count = NdarrayType(), i32


@kernel
def _count(cells: AnyTemplate) -> _Count:
    total = cast(0, i32)
    for _ in grouped(cells):
        total += 1
    return total


@kernel
def _list(cells: AnyTemplate, points: _Block) -> None:
    total = cast(0, i32)
    for point in grouped(cells):
        points[atomic_add(total, 1)] = point


@kernel
def _activate(cells: AnyTemplate, points: _Block, count: _Count) -> None:
    for at in range(count):
        core.intrinsic("cell", "activate", cells, points[at])


@kernel
def _move(field: AnyTemplate, guard: AnyTemplate, points: _Block, values: _Block, count: _Count) -> None:
    """Read the field, or with a `guard` write it wherever that is active."""
    for at in range(count):
        if static(guard is None):
            values[at] = field[points[at]]
        elif core.intrinsic("cell", "is_active", guard, points[at]):
            field[points[at]] = values[at]


def _launch(function: Any, *arguments: Any) -> Any:
    return function.launcher().launch(function, arguments, {})


class _Cells:
    """The active cells of a field or a node, and what some fields with the same indices hold there."""

    def __init__(self, cells: Any, fields: list[Any], pool: Pool) -> None:
        self._cells, self._fields, self._count = cells, fields, _launch(_count, cells)
        shape = (rounded(self._count),)
        self.blocks: list[Block] = [pool.take(i32, shape, (len(cells.shape),))]
        _launch(_list, cells, self.blocks[0])
        for field in fields:
            self.blocks.append(pool.take(field.dtype, shape, field.element_shape))
            _launch(_move, field, None, self.blocks[0], self.blocks[-1], self._count)

    def activate(self) -> None:
        _launch(_activate, self._cells, self.blocks[0], self._count)

    def write(self) -> None:
        for field, values in zip(self._fields, self.blocks[1:], strict=True):
            _launch(_move, field, self._cells, self.blocks[0], values, self._count)


class SparseTree(Storage):
    """The sparse fields of one allocation, which are saved together."""

    def __init__(self, tree: Any) -> None:
        self._root = tree.root
        fields = [field for reference in tree._allocated if (field := reference()) and field._array.is_sparse]
        self._fields = [field for field in fields if not field._is_adjoint]
        self._nodes = [node._cells() for node in sparse_nodes(tree.root)]
        self.is_adjoint = not self._fields
        # What a launch changes by activating or deactivating cells, and by deactivating them.
        self.activity, self.presence = SparsePart(self), SparsePart(self)

    def size(self, box: Box) -> int:
        sizes: list[tuple[Any, int]] = [(node, 0) for node in self._nodes]
        sizes += [(field, math.prod(field.element_shape) * field.dtype.numpy.itemsize) for field in self._fields]
        return sum(rounded(_launch(_count, cells)) * (4 * len(cells.shape) + each) for cells, each in sizes)

    def save(self, box: Box, pool: Pool) -> Snapshot:
        nodes = [_Cells(node, [], pool) for node in self._nodes]
        return _TreeSnapshot(self, nodes, [_Cells(field, [field], pool) for field in self._fields], pool)

    def _differentiated(self) -> list[tuple[Any, Any]]:
        return [(field, found) for field in self._fields if (found := shadows.shadow(field, "grad")) is not None]

    def take_adjoints(self) -> list[_Cells]:
        """The adjoints of the active cells."""
        return [_Cells(field, [adjoints], Pool()) for field, adjoints in self._differentiated()]

    def put_adjoints(self, taken: list[_Cells], clears_others: bool = True) -> None:
        """Give those cells their adjoints back that are still active."""
        for _, adjoints in self._differentiated() if clears_others else ():
            adjoints.fill(0)
        for cells in taken:
            cells.write()


class _TreeSnapshot(Snapshot):
    def __init__(self, tree: SparseTree, nodes: list[_Cells], values: list[_Cells], pool: Pool) -> None:
        super().__init__((tree, WHOLE), pool, [block for cells in nodes + values for block in cells.blocks])
        self._tree, self._nodes, self._values = tree, nodes, values

    def restore(self, is_final: bool = False) -> None:
        adjoints = self._tree.take_adjoints()
        self._tree._root.deactivate_all()
        for cells in self._nodes:
            cells.activate()
        for cells in self._values:
            cells.write()
        self._tree.put_adjoints(adjoints, clears_others=not is_final)

    def restore_at_end(self) -> None:
        """Adjoints that are stored elsewhere are now results, even those of cells that go."""
        self.restore(is_final=True)

    def release(self) -> None:
        self._nodes = self._values = []
        super().release()


class SparsePart(Storage):
    """A field of a sparse tree, or something about its cells."""

    def __init__(self, tree: SparseTree, is_adjoint: bool = False) -> None:
        self.tree, self.is_adjoint = tree, is_adjoint

    def unit(self, box: Box) -> Region:
        return self.tree, WHOLE

    def touch(self, box: Box) -> None:
        super().touch(box)
        self.tree.touch(WHOLE)
