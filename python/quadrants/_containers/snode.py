"""The nodes of a tree, which say how fields are laid out in memory."""

from __future__ import annotations

import enum
import math
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers.base import as_integers, unwrapped
from quadrants._containers.packing import Format, pack, word_size
from quadrants._native import core
from quadrants._scalars.quantised import QuantisedType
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
    bit_struct = enum.auto()
    quant_array = enum.auto()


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
    _quantised: tuple[QuantisedType, ...]
    _places: list[Place | None]
    _latest_place: Place | None

    @property
    def _array(self) -> core.Array: ...

    def _component(self, number: int) -> Leaf: ...

    def _check_placement(self, number: int, node: SNode, offset: Shape) -> None: ...


Component = tuple[Leaf, int]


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
        # For a dynamic node, the cells in each block. For a word, its bits and those of each cell.
        self._sizes: tuple[int, ...] = ()

    @property
    def shape(self) -> Shape:
        """The number of cells along each axis that this node or one above it spans."""
        spans = [span for node in self._lineage() for span in node._spans]
        return tuple(math.prod(size for axis, size in spans if axis == wanted) for wanted in self._axes())

    @property
    def _cell_size_bytes(self) -> int:
        """The bytes of one cell, which programs print. Asking allocates the tree."""
        below = [self]
        for node in below:
            if isinstance(node, Place) and (field := node.field()) is not None:
                return field._array.cell_sizes(node.number)[len(list(self._lineage())) - 1]
            below += node._children
        return 0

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
        child._sizes = (min(size, max(int(chunk_size or 32), 1 << size.bit_length() // 2)),)
        return child

    def quant_array(self, axes: Sequence[int] = (0,), dimensions: Any = 32, max_num_bits: int = 32) -> SNode:
        """Add a child whose cells all lie in one word, for quantised fields. By default it has 32 flags along `i`."""
        word = word_size(max_num_bits)
        child = self._add_node(_spans(axes, dimensions), NodeKind.quant_array)
        child._sizes = (word, 0)
        return child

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
        items = list(_items(args))
        components = [part for item in items for part in item._components()]
        if len(set(components)) != len(components):
            raise QuadrantsRuntimeError("A field can be placed only once")
        for field, number in components:
            field._check_placement(number, self, start)
        loose = [part for item in items if not isinstance(item, BitpackedFields) for part in item._components()]
        if self._is_word:
            self._place_in_word(loose, len(loose) == len(components), start)
            return self
        if any(field._quantised for field, _ in loose):
            raise QuadrantsRuntimeError("A quantised field has to be placed in qd.BitpackedFields, or in a quant_array")
        for item in items:
            if isinstance(item, BitpackedFields):
                word = self._add_node([], NodeKind.bit_struct)
                word._sizes = (item._word, item._used)
                word._add_places(item._formats, start)
            else:
                self._add_places(dict.fromkeys(item._components()), start)
        return self

    @property
    def _is_word(self) -> bool:
        return self._kind in (NodeKind.bit_struct, NodeKind.quant_array)

    def _place_in_word(self, components: list[Component], are_all_loose: bool, start: Shape) -> None:
        if not are_all_loose or any(isinstance(child, Place) and child.offset != start for child in self._children):
            raise QuadrantsRuntimeError("A word takes fields that all have one offset, and no qd.BitpackedFields")
        word, used = self._sizes
        formats, used = pack(_quantised_types(components), used, word // math.prod(n for _, n in self._spans), False)
        self._sizes = (word, used)
        self._add_places(dict(zip(components, formats, strict=True)), start)

    def _add_places(self, formats: Mapping[Component, Format | None], start: Shape) -> None:
        for (field, number), stored_as in formats.items():
            place = Place(self, field, number, start, stored_as)
            self._children.append(place)
            self._tree.add(field)
            field._places[number] = field._latest_place = place

    def _own_places(self) -> Iterator[Place]:
        """The leaves that have one scalar in each cell."""
        for child in self._children:
            if isinstance(child, Place):
                yield child
            elif child._kind is NodeKind.bit_struct:
                yield from child._own_places()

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
        if self._is_word:
            raise QuadrantsRuntimeError(f"A {self._kind.name} node holds quantised fields, and no other nodes")
        axes(*(axis for axis, _ in spans))
        if any(size < 1 for _, size in spans):
            sizes = tuple(size for _, size in spans)
            raise QuadrantsRuntimeError(f"Every dimension of a Quadrants field should be positive, got {sizes}")
        if kind in _SPARSE_KINDS:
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
        return (self._spans, children, self._kind.name, self._sizes) if children else None

    def __repr__(self) -> str:
        return f"<qd.SNode of type {self._kind.name}>"


class Place(SNode):
    """The leaf that holds one component of a field."""

    def __init__(self, parent: SNode, field: Leaf, number: int, offset: Shape, stored_as: Format | None) -> None:
        super().__init__(parent._tree, NodeKind.place, parent)
        self.field = weakref.ref(field)
        self.is_primal = field._is_primal
        self.number = number
        self.offset = offset
        self.format = stored_as

    def _describe(self, positions: dict[Any, int], named: list[SNode]) -> Any:
        return positions[self.field()], self.number


class BitpackedFields:
    """Quantised fields that share a word of `max_num_bits` bits. It is placed in a node as a field is."""

    def __init__(self, max_num_bits: int) -> None:
        self._word = word_size(max_num_bits)
        self._used = 0
        self._formats: dict[Component, Format] = {}

    def place(self, *args: Any, shared_exponent: bool = False) -> None:
        """Add fields to the word. With `shared_exponent` they are floats, which store one exponent between them."""
        items = list(_items(args))
        components = [part for item in items for part in item._components()]
        is_nested = any(isinstance(item, BitpackedFields) for item in items)
        if is_nested or len({*components, *self._formats}) != len(components) + len(self._formats):
            raise QuadrantsRuntimeError("A field can be placed only once")
        formats, self._used = pack(_quantised_types(components), self._used, self._word, shared_exponent)
        self._formats.update(zip(components, formats, strict=True))

    def _components(self) -> Iterator[Component]:
        return iter(self._formats)


def _quantised_types(components: list[Component]) -> list[QuantisedType]:
    if not all(field._quantised for field, _ in components):
        raise QuadrantsRuntimeError("Only fields of the types in qd.types.quant can be packed into a word")
    return [field._quantised[number] for field, number in components]


def _items(items: Sequence[Any]) -> Iterator[Any]:
    """The fields and the `BitpackedFields` in nested lists."""
    for item in map(unwrapped, items):
        if isinstance(item, (list, tuple)):
            yield from _items(item)
        elif hasattr(item, "_components"):
            yield item
        else:
            raise ValueError(f"{item!r} cannot be placed: it is not a field")
