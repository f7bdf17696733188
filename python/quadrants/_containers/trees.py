"""The life of a tree of nodes: `qd.root` and builders start one, and its fields share one allocation.

A tree can grow until it is allocated, which happens at the next launch or the first access to a field. Until then it
keeps its fields alive. Afterwards only the fields keep the storage alive.

Each thread grows trees of its own under `qd.root`, and a launch allocates only those of its thread.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

from quadrants._base import logging
from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers.fields import LeafField
from quadrants._containers.snode import NodeKind, SNode
from quadrants._native import core, replaceable
from quadrants._session.runtime import get_runtime

# Laying a tree out recurses once for each level, on a stack that may be small.
_MOST_LEVELS = 64


class _Names(dict[int, "core.Array"]):
    """The field that names each node of a tree, by the node's `id`. The real fields keep this alive."""


class Tree:
    """A tree of nodes and the one allocation that holds its fields.

    A tree `under_root` is allocated when it is needed; any other waits for its builder's `finalize`.
    """

    def __init__(self, under_root: bool) -> None:
        runtime = get_runtime()
        runtime.require_started("a field")
        self.under_root = under_root
        self.root = SNode(self, NodeKind.root, None)
        self._generation = runtime.generation
        self._waiting: dict[LeafField, int] = {}  # each field, and its position in the native description
        self._allocated: list[weakref.ref[LeafField]] | None = None
        # The attributes that allocated fields have yet to be given, so that Ctrl-C cannot leave some without.
        self._undelivered: list[tuple[LeafField, dict[str, Any]]] = []
        self._destroyed = False
        self.has_failed = False
        self.is_sparse = False
        self.names: Callable[[], _Names | None] = lambda: None
        with _lock:
            _trees.add(self)

    @property
    def is_open(self) -> bool:
        """Whether nodes and fields can still be added."""
        return self._allocated is None and self._generation == get_runtime().generation

    def require_open(self) -> None:
        """Refuse to change a tree that has been allocated."""
        self._require_alive()
        if not self.is_open:
            raise QuadrantsRuntimeError("This tree of fields is finalized; start a new one from qd.root or a builder")

    def _require_alive(self) -> None:
        if self._destroyed:
            raise QuadrantsRuntimeError("This tree of fields has been destroyed")
        if self._generation != get_runtime().generation:
            raise QuadrantsRuntimeError("This field was declared before the last qd.init() or qd.reset()")

    def add(self, field: LeafField) -> None:
        """Record that a component of `field` has been placed in this tree."""
        self._waiting.setdefault(field, len(self._waiting))
        if self.under_root:
            get_runtime().defer(self)

    def require_allocated(self) -> None:
        """Make sure that the fields have their storage."""
        self._require_alive()
        if self._allocated is None and not self.under_root:
            raise QuadrantsRuntimeError("This field's FieldsBuilder is not finalized; call its finalize() first")
        get_runtime().materialize()
        self._materialize()

    def _materialize(self) -> None:
        with _lock:
            if self._allocated is None:
                attributes = self._allocate() if self._waiting else []
                self._undelivered, self._allocated = attributes, [weakref.ref(field) for field, _ in attributes]
            for field, own in self._undelivered:
                vars(field).update(own)
            self._undelivered, self._waiting = [], {}

    def _allocate(self) -> list[tuple[LeafField, dict[str, Any]]]:
        """Each field, with the attributes that give it its storage."""
        fields = list(self._waiting)
        named: list[SNode] = []
        try:
            self._require_shallow()
            specifications = [field._specification() for field in fields]
            description = self.root._describe(self._waiting, named)
            specifications += [("u8", (), (), [])] * len(named)
            arrays = core.allocate_tree(description, specifications, get_runtime().config.pool_budget())
        except Exception:
            self.has_failed = True  # so that later fields under `qd.root` do not share its fate
            raise
        names = _Names(zip(map(id, named), arrays[len(fields) :], strict=True))
        self.names = weakref.ref(names)
        return [(field, {"_array": array, "_node_names": names}) for field, array in zip(fields, arrays, strict=False)]

    def _require_shallow(self) -> None:
        level = [self.root]
        for _ in range(_MOST_LEVELS + 2):  # the root and the fields are levels too
            level = [child for node in level for child in node._children]
            if not level:
                return
        raise QuadrantsRuntimeError(f"A tree of fields can be at most {_MOST_LEVELS} nodes deep")

    def destroy(self) -> None:
        """Take the storage away from the fields. It is freed once no exported view refers to it."""
        self._require_alive()
        self._destroyed = True
        (self.names() or _Names()).clear()
        for reference in self._allocated or ():
            if (field := reference()) is not None:
                field._release()


_trees: weakref.WeakSet[Tree] = weakref.WeakSet()
# A child would wait for ever for a lock that another thread held at the fork.
_lock = get_runtime().lock
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _all_trees() -> list[Tree]:
    with _lock:
        return list(_trees)


def _deactivate_trees(wanted: Callable[[Tree], bool]) -> None:
    get_runtime().materialize()
    for tree in _all_trees():
        if tree.names() and tree._generation == get_runtime().generation and wanted(tree):
            tree.root.deactivate_all()


def deactivate_all_snodes() -> None:
    """Deactivate every cell of every sparse node."""
    _deactivate_trees(lambda tree: True)


@replaceable
def start_tree(under_root: bool) -> Tree:
    """A tree for the program to lay out by itself."""
    return Tree(under_root)


class FieldsBuilder(SNode):
    """The root of a tree that is allocated by `finalize`, and can be freed on its own."""

    _tree: Tree

    def __init__(self) -> None:
        super().__init__(start_tree(under_root=False), NodeKind.root, None)
        self._tree.root = self

    def finalize(self, raise_warning: bool = True) -> Tree:
        """Allocate the fields, and return an object whose `destroy()` frees them."""
        self._tree.require_open()
        if raise_warning and not self._children:
            logging.warn("Finalizing an empty FieldsBuilder")
        self._tree._materialize()
        return self._tree


class _Growing(threading.local):
    """The tree that `qd.root` stands for on this thread."""

    tree: Tree | None = None


_growing = _Growing()


class Root:
    """`qd.root`: it has the methods of an `SNode`, and starts a new tree whenever the last has been allocated."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(SNode, name):
            raise AttributeError(f"qd.root has no attribute {name!r}")
        tree = _growing.tree
        if tree is None or not tree.is_open or tree.has_failed:
            tree = _growing.tree = start_tree(under_root=True)
        return getattr(tree.root, name)

    def deactivate_all(self) -> None:
        """Deactivate every cell of the sparse nodes under `qd.root`."""
        _deactivate_trees(lambda tree: tree.under_root)

    def lazy_grad(self) -> None:
        """Place a gradient beside every real field that has been declared but not yet allocated."""
        for tree in self._unfinished():
            tree.root.lazy_grad()

    def lazy_dual(self) -> None:
        """Place a dual beside every real field that has been declared but not yet allocated."""
        for tree in self._unfinished():
            tree.root.lazy_dual()

    def _unfinished(self) -> list[Tree]:
        return [tree for tree in _all_trees() if tree.under_root and tree.is_open and not tree.has_failed]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, SNode) and other._kind is NodeKind.root and other._tree.under_root)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "qd.root"


root = Root()
