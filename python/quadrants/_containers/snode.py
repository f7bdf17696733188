"""The nodes of a tree, which say how fields are laid out in memory."""

from __future__ import annotations

import enum
import math
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, Protocol

from quadrants._base.errors import QuadrantsRuntimeError, not_supported_yet
from quadrants._containers.base import as_integers, unwrapped
from quadrants._native import core
from quadrants._values.operands import Shape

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


class Placeable:
    """What can be placed in a node: the base of fields."""

    def _first_place(self) -> Place:
        """The leaf that holds the first component."""
        raise NotImplementedError


class Leaf(Protocol):
    """What a node needs of a field of scalars, vectors or matrices."""

    _is_primal: bool
    _places: list[Place | None]
    _latest_place: Place | None

    def _component(self, number: int) -> Leaf: ...

    def _check_placement(self, number: int, node: SNode, offset: Shape) -> None: ...


class Owner(Protocol):
    """What a node needs of the tree that it is in, which `trees.py` has."""

    under_root: bool
    is_sparse: bool

    @property
    def is_open(self) -> bool: ...

    @property
    def names(self) -> Callable[[], Mapping[int, core.Array] | None]: ...

    def add(self, field: Any) -> None: ...

    def require_open(self) -> None: ...

    def require_allocated(self) -> None: ...


class SNode:
    """A node of a tree: a grid of cells, each of which holds one copy of every child."""

    def __init__(
        self, tree: Owner, kind: NodeKind, parent: SNode | None, spans: Sequence[tuple[int, int]] = ()
    ) -> None:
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
        names = self._tree.names()
        return names.get(id(self._parent if self._kind is NodeKind.place else self)) if names else None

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
            field._places[number] = field._latest_place = place
        return self

    def lazy_grad(self) -> None:
        """Place the gradient of each real field below this node beside the field, unless it has been placed."""
        self._place_shadows("grad")

    def lazy_dual(self) -> None:
        """Place the dual of each real field below this node beside the field, unless it has been placed."""
        self._place_shadows("dual")

    def _place_shadows(self, name: str) -> None:
        for child in list(self._children):
            if not isinstance(child, Place):
                child._place_shadows(name)
            elif (shadow := getattr(child.field(), name, None)) and shadow._places[child.number] is None:
                self.place(shadow._component(child.number), offset=child.offset)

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

    def __repr__(self) -> str:
        return f"<qd.SNode of type {self._kind.name}>"


class Place(SNode):
    """The leaf that holds one component of a field."""

    def __init__(self, parent: SNode, field: Leaf, number: int, offset: Shape) -> None:
        super().__init__(parent._tree, NodeKind.place, parent)
        self.field = weakref.ref(field)
        self.is_primal = field._is_primal
        self.number = number
        self.offset = offset

    def _describe(self, positions: dict[Any, int], named: list[SNode]) -> Any:
        return positions[self.field()], self.number


def _components(items: Sequence[Any]) -> Iterator[tuple[Leaf, int]]:
    for item in map(unwrapped, items):
        if isinstance(item, (list, tuple)):
            yield from _components(item)
        elif hasattr(item, "_components"):
            yield from item._components()
        else:
            raise ValueError(f"{item!r} cannot be placed: it is not a field")
