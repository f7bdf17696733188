"""Trees of nodes, which say how fields are laid out in memory.

A tree can grow until it is allocated, which happens at the next launch or the first access to a field. Until then it
keeps its fields alive. Afterwards only the fields keep the storage alive.
"""

from __future__ import annotations

import enum
import math
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from quadrants import _logging
from quadrants._containers.base import as_integers
from quadrants._errors import QuadrantsRuntimeError, not_supported_yet
from quadrants._native import core, replaceable
from quadrants._operands import Shape
from quadrants._session import get_runtime

if TYPE_CHECKING:
    from quadrants._containers.fields import LeafField

MAX_AXES = 12


def axes(*x: int) -> list[int]:
    """Name axes by number: `qd.axes(0, 1)` is `qd.ij`."""
    if not all(0 <= operator.index(axis) < MAX_AXES for axis in x):
        raise ValueError(f"Axes are numbered from 0 to {MAX_AXES - 1}, got {x}")
    return list(map(int, x))


class NodeKind(enum.Enum):
    """What a node does with its children."""

    root = enum.auto()
    dense = enum.auto()
    bitmasked = enum.auto()
    pointer = enum.auto()
    dynamic = enum.auto()
    place = enum.auto()


_SPARSE_KINDS = (NodeKind.bitmasked, NodeKind.pointer, NodeKind.dynamic)


def _spans(axes: Sequence[int], dimensions: Any) -> list[tuple[int, int]]:
    numbers, sizes = as_integers(axes), as_integers(dimensions)
    if len(sizes) == 1:
        sizes *= len(numbers)
    if len(sizes) != len(numbers) or len(set(numbers)) != len(numbers):
        raise QuadrantsRuntimeError(f"A node needs distinct axes and a size for each, got {numbers} and {sizes}")
    return sorted(zip(numbers, sizes, strict=True))


class _Names(dict[int, "core.Array"]):
    """The field that names each node of a tree, by the node's `id`. The real fields keep this alive."""


class SNode:
    """A node of a tree: a grid of cells, each of which holds one copy of every child."""

    def __init__(self, tree: Tree, kind: NodeKind, parent: SNode | None, spans: Sequence[tuple[int, int]] = ()) -> None:
        self._tree = tree
        self._kind = kind
        self._parent = parent
        self._spans = list(spans)  # (axis, size), outermost first
        self._children: list[SNode] = []
        self._chunk = 1  # the cells in each block of a dynamic node

    @property
    def shape(self) -> Shape:
        """The number of cells along each axis that this node or one above it spans."""
        spans = [span for node in self._lineage() for span in node._spans]
        return tuple(math.prod(size for axis, size in spans if axis == wanted) for wanted in self._axes())

    def _axes(self) -> list[int]:
        return sorted({axis for node in self._lineage() for axis, _ in node._spans})

    def parent(self, n: int = 1) -> SNode | None:
        """The node `n` levels up, or None above the root."""
        lineage = list(self._lineage())
        return lineage[n] if n < len(lineage) else None

    def dense(self, axes: Sequence[int], dimensions: Any) -> SNode:
        """Add a child whose cells all exist. `dimensions` is one size for every axis, or a size for each."""
        return self._add_node(_spans(axes, dimensions))

    def pointer(self, axes: Sequence[int], dimensions: Any) -> SNode:
        """Add a child whose cells take memory only while they are active."""
        return self._add_node(_spans(axes, dimensions), NodeKind.pointer)

    def bitmasked(self, axes: Sequence[int], dimensions: Any) -> SNode:
        """Add a child whose cells all take memory, and each have a bit that says whether they are active."""
        return self._add_node(_spans(axes, dimensions), NodeKind.bitmasked)

    def dynamic(self, axis: Sequence[int], dimension: int, chunk_size: int | None = None) -> SNode:
        """Add a list of up to `dimension` cells, along an axis of its own. It grows by `chunk_size` cells or more."""
        spans = _spans(axis, dimension)
        if len(spans) != 1 or spans[0][0] in self._axes():
            raise QuadrantsRuntimeError("A dynamic node needs exactly one axis, which no node above it may span")
        if chunk_size is not None and operator.index(chunk_size) < 1:
            raise QuadrantsRuntimeError(f"chunk_size must be positive, got {chunk_size}")
        child, size = self._add_node(spans, NodeKind.dynamic), spans[0][1]
        # Every list has a table of its chunks, which this keeps to about the square root of the size.
        child._chunk = min(size, max(int(chunk_size or 32), 1 << size.bit_length() // 2))
        return child

    def quant_array(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Quantised types are not supported yet."""
        not_supported_yet("Quantised types")

    def deactivate_all(self) -> None:
        """Deactivate the cells of every sparse node below. Dense cells are always active, so they stay as they are."""
        if self._kind not in _SPARSE_KINDS:
            for child in self._children:
                child.deactivate_all()
        elif (cells := self._cells()) is not None:
            from quadrants._containers import sparse_access

            if self._kind is NodeKind.dynamic and self._parent:
                sparse_access.deactivate_each(cells, self._parent._cells(), self._axes().index(self._spans[0][0]))
            else:
                sparse_access.deactivate_each(cells, cells, None)

    def _cells(self) -> core.Array | None:
        """The field that names this node to the compiler. None in a dense tree, or if no field needs the node."""
        if not self._tree.is_sparse:
            return None
        self._tree.require_allocated()
        return (self._tree.names() or _Names()).get(id(self._parent if self._kind is NodeKind.place else self))

    def place(self, *args: Any, offset: Any = None) -> SNode:
        """Store these fields side by side in each cell. `offset` is the index of the first element on each axis."""
        rank = len(self.shape)
        start = (0,) * rank if offset is None else as_integers(offset)
        if len(start) != rank:
            raise QuadrantsRuntimeError(f"The offset {start} does not fit a node with {rank} axes")
        self._tree.require_open()
        components = list(_components(args))
        if len(set(components)) != len(components):
            raise QuadrantsRuntimeError("A field can be placed only once")
        for field, number in components:
            field._check_placement(number, self, start)
        for field, number in components:
            place = Place(self, field, number, start)
            self._children.append(place)
            self._tree.add(field)
            field._places[number] = place
        return self

    def lazy_grad(self) -> None:
        """Place the gradient of each real field below this node beside the field, unless it has been placed."""
        self._place_companions("grad")

    def lazy_dual(self) -> None:
        """Place the dual of each real field below this node beside the field, unless it has been placed."""
        self._place_companions("dual")

    def _place_companions(self, name: str) -> None:
        for child in list(self._children):
            if not isinstance(child, Place):
                child._place_companions(name)
            elif (companion := getattr(child.field(), name, None)) and companion._places[child.number] is None:
                self.place(companion._component(child.number), offset=child.offset)

    def _add_node(self, spans: Sequence[tuple[int, int]], kind: NodeKind = NodeKind.dense) -> SNode:
        self._tree.require_open()
        axes(*(axis for axis, _ in spans))
        if any(size < 1 for _, size in spans):
            sizes = tuple(size for _, size in spans)
            raise QuadrantsRuntimeError(f"Every dimension of a Quadrants field should be positive, got {sizes}")
        if kind is not NodeKind.dense:
            if not spans or math.prod(size for _, size in spans) > 2**30:
                raise QuadrantsRuntimeError(f"A {kind.name} node needs an axis, and at most 2**30 cells; nest several")
            self._tree.is_sparse = True
        child = SNode(self._tree, kind, self, spans)
        self._children.append(child)
        return child

    def _lineage(self) -> Iterator[SNode]:
        node: SNode | None = self
        while node is not None:
            yield node
            node = node._parent

    def _describe(self, positions: dict[Any, int], named: list[SNode]) -> Any:
        """The subtree in the form that the native extension takes, or None if it holds no field.

        Each node of a sparse tree joins `named`, and gets a field that takes no room, numbered after the real ones.
        """
        children = [described for child in self._children if (described := child._describe(positions, named))]
        if children and self._tree.is_sparse:
            children.append((len(positions) + len(named), None))
            named.append(self)
        return (self._spans, children, self._kind.name, self._chunk) if children else None

    def __eq__(self, other: object) -> bool:
        return self is other or (other is root and self._kind is NodeKind.root and self._tree.under_root)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<qd.SNode of type {self._kind.name}>"


class Place(SNode):
    """The leaf that holds one component of a field."""

    def __init__(self, parent: SNode, field: LeafField, number: int, offset: Shape) -> None:
        super().__init__(parent._tree, NodeKind.place, parent)
        self.field = weakref.ref(field)
        self.number = number
        self.offset = offset

    def _describe(self, positions: dict[Any, int], named: list[SNode]) -> Any:
        return positions[self.field()], self.number


def _components(items: Sequence[Any]) -> Iterator[tuple[LeafField, int]]:
    for item in items:
        if isinstance(item, (list, tuple)):
            yield from _components(item)
        elif hasattr(type(item), "_unwrap"):
            yield from _components([item._unwrap()])
        elif hasattr(item, "_components"):
            yield from item._components()
        else:
            raise ValueError(f"{item!r} cannot be placed: it is not a field")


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
        self._destroyed = False
        self.has_failed = False
        self.is_sparse = False
        self.names: Callable[[], _Names | None] = lambda: None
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
        with get_runtime().lock:
            if self._allocated is not None:
                return
            fields = list(self._waiting)
            if fields:
                named: list[SNode] = []
                try:
                    specifications = [field._specification() for field in fields]
                    description = self.root._describe(self._waiting, named)
                    specifications += [("u8", (), ())] * len(named)
                    arrays = core.allocate_tree(description, specifications, get_runtime().config.pool_budget())
                except Exception:
                    self.has_failed = True  # so that later fields under `qd.root` do not share its fate
                    raise
                names = _Names(zip(map(id, named), arrays[len(fields) :], strict=True))
                self.names = weakref.ref(names)
                for field, array in zip(fields, arrays, strict=False):
                    vars(field).update(_array=array, _node_names=names)
            self._allocated = [weakref.ref(field) for field in fields]
            self._waiting = {}

    def destroy(self) -> None:
        """Take the storage away from the fields. It is freed once no exported view refers to it."""
        self._require_alive()
        self._destroyed = True
        (self.names() or _Names()).clear()
        for reference in self._allocated or ():
            if (field := reference()) is not None:
                field._release()


_trees: weakref.WeakSet[Tree] = weakref.WeakSet()


def _deactivate_trees(wanted: Callable[[Tree], bool]) -> None:
    get_runtime().materialize()
    for tree in list(_trees):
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

    def __init__(self) -> None:
        super().__init__(start_tree(under_root=False), NodeKind.root, None)
        self._tree.root = self

    def finalize(self, raise_warning: bool = True) -> Tree:
        """Allocate the fields, and return an object whose `destroy()` frees them."""
        self._tree.require_open()
        if raise_warning and not self._children:
            _logging.warn("Finalizing an empty FieldsBuilder")
        self._tree._materialize()
        return self._tree


class Root:
    """`qd.root`: it has the methods of an `SNode`, and starts a new tree whenever the last has been allocated."""

    def __init__(self) -> None:
        self._tree: Tree | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(SNode, name):
            raise AttributeError(f"qd.root has no attribute {name!r}")
        if self._tree is None or not self._tree.is_open or self._tree.has_failed:
            self._tree = start_tree(under_root=True)
        return getattr(self._tree.root, name)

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
        return [work for work in get_runtime().pending() if isinstance(work, Tree)]

    def __repr__(self) -> str:
        return "qd.root"


root = Root()
