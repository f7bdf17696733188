"""Which cells of sparse trees are active, as NumPy arrays that can be put back."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from quadrants._containers.snode import NodeKind, SNode
from quadrants._define import kernel
from quadrants._native import core
from quadrants._values.annotations import AnyTemplate, NdarrayType
from quadrants._values.loops import grouped

if TYPE_CHECKING:
    _Mask = Any
else:
    _Mask = NdarrayType()


@kernel
def _mark(cells: AnyTemplate, mask: _Mask) -> None:
    for point in grouped(cells):
        mask[point] = 1


@kernel
def _activate(cells: AnyTemplate, mask: _Mask) -> None:
    for point in grouped(mask):
        if mask[point]:
            core.intrinsic("cell", "activate", cells, point)


def active_cells(node: SNode) -> Any:
    """An array in the shape of a node, with 1 for each active cell and 0 for the others."""
    if not node.shape or (cells := node._cells()) is None:
        return np.ones(node.shape, np.int32)
    mask = np.zeros(node.shape, np.int32)
    _mark(cells, mask)
    return mask


def sparse_nodes(node: SNode) -> Iterator[SNode]:
    """Those at or below a node that hold fields, parents first."""
    if node._kind in (NodeKind.pointer, NodeKind.bitmasked, NodeKind.dynamic) and node._cells() is not None:
        yield node
    for child in node._children:
        yield from sparse_nodes(child)


class Activity:
    """The active cells of one tree, as they were when this was made."""

    def __init__(self, root: SNode) -> None:
        self._root = root
        self._masks = [(node, active_cells(node)) for node in sparse_nodes(root)]

    def restore(self) -> None:
        """Make just those cells active. If they were not, all that the tree's sparse nodes hold becomes zero."""
        if not all(np.array_equal(active_cells(node), mask) for node, mask in self._masks):
            self._root.deactivate_all()
            for node, mask in self._masks:
                _activate(node._cells(), mask)
