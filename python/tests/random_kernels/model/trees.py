"""The nodes of docs/layouts.md. Where a cell lies does not matter to the model, but whether it is active does."""

import numpy as np

from .memory import Cell, Now, Struct, indices, points, zeros
from .scalars import U1, Undefined


class _Flag(Cell):
    """Whether one cell of a sparse node is active. Its content is False, or else the loop that activated it."""

    def __init__(self, root):
        super().__init__(False)
        self.root, self.below, self.was_cleared = root, [], False

    def activate(self):
        if not self.content and self.root.visited:
            raise Undefined("a loop activates what it may visit")
        self.touch("read" if self.content and self.content is not Now.loop else "activate")
        self.content = self.content or Now.loop or True

    def clear(self):
        if self.touch("write"):
            if self.was_cleared:
                raise Undefined("a pool may run out")
            self.content, self.was_cleared = False, True


class Node:
    """`paths` has, for each cell, the flags that must all be set for it to be active.

    The root knows which of its nodes a loop is visiting.
    """

    def __init__(self, parent=None, sizes=(), is_sparse=False):
        self.root, self.visited = parent.root if parent else self, None
        self.shape = tuple(np.multiply(parent.shape or 1, sizes).tolist()) if parent else ()
        self.paths = {}
        for index in np.ndindex(self.shape):
            path = parent.paths[tuple(map(int.__floordiv__, index, sizes)) if parent.shape else ()] if parent else ()
            own = (_Flag(self.root),) if is_sparse else ()
            for flag in path:
                flag.below += own
            self.paths[index] = path + own

    def dense(self, _axes, sizes):
        return Node(self, sizes)

    def pointer(self, _axes, sizes):
        return Node(self, sizes, is_sparse=True)

    bitmasked = pointer

    def place(self, *fields):
        for field in fields:
            if type(field) is Struct:
                self.place(*vars(field).values())
                continue
            field.__init__(zeros(field.element.dtype, self.shape + field.element.shape), (0,) * len(self.shape))
            field.node = self
            for index, cell in np.ndenumerate(field.cells):
                cell.flags = self.paths[index[: len(self.shape)]]
                for flag in cell.flags:
                    flag.below.append(cell)

    def finalize(self):
        pass

    def __iter__(self):
        active = [all(flag.content for flag in path) for path in self.paths.values()]
        self.root.visited = self
        for point, is_active in zip(points(map(range, self.shape)), active, strict=True):
            if is_active:
                yield point
        self.root.visited = None

    def is_active(self, index):
        return U1(all(flag.touch("read") for flag in self.paths[indices(index)]))

    def activate(self, index):
        for flag in self.paths[indices(index)]:
            flag.activate()

    def deactivate(self, index):
        flag = self.paths[indices(index)][-1]
        if self.root.visited and (self.root.visited.shape, Now.iteration) != (self.shape, indices(index)):
            raise Undefined("a loop deactivates what it may visit")
        for cell in [flag, *flag.below]:
            cell.clear()
