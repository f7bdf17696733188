"""What kernels can do with the cells of a tree. Indices count a node's own cells, from zero."""

from __future__ import annotations

from typing import Any

from quadrants._base.errors import QuadrantsIndexError, QuadrantsTypeError
from quadrants._containers.base import unwrapped
from quadrants._containers.snode import NodeKind, Place, Placeable, SNode
from quadrants._native import core
from quadrants._scalars.dtypes import u1
from quadrants._values.matrix import Vector
from quadrants._values.operands import Shape, entries_of, require_kernel
from quadrants._values.ops import cast
from quadrants._values.struct import Struct


def _node(node: Any, operation: str, *kinds: NodeKind) -> SNode:
    require_kernel(operation)
    if not isinstance(node, SNode) or (kinds and node._kind not in kinds):
        wanted = " or ".join(kind.name for kind in kinds) or "tree's"
        raise QuadrantsTypeError(f"{operation} needs a {wanted} node, such as field.parent(); got {node!r}")
    return node


def _point(indices: Any) -> list[Any]:
    return [] if indices is None or (isinstance(indices, (list, tuple)) and not indices) else entries_of(indices)


def _in_list(node: SNode, point: list[Any], position: Any) -> list[Any]:
    """The indices of a cell of a dynamic node, from those of its list. An index on the list's own axis is ignored."""
    axes = node._axes()
    at = axes.index(node._spans[0][0])
    if len(point) not in (len(axes) - 1, len(axes)):
        raise QuadrantsIndexError(f"A list of this node has {len(axes) - 1} indices, got {len(point)}")
    return [*point[:at], position, *point[at + (len(point) == len(axes)) :]]


def is_active(node: Any, indices: Any) -> Any:
    """Whether a cell is active. A cell of a dense node is, if the cell that holds it is."""
    cells = _node(node, "is_active")._cells()
    return cast(True, u1) if cells is None else core.intrinsic("cell", "is_active", cells, _point(indices))


def activate(node: Any, indices: Any) -> None:
    """Activate a cell, and those that hold it. A new cell holds zeros."""
    if (cells := _node(node, "activate")._cells()) is not None:
        core.intrinsic("cell", "activate", cells, _point(indices))


def deactivate(node: Any, indices: Any) -> None:
    """Deactivate a cell with all that it holds, or empty the list of a dynamic node."""
    node, point = _node(node, "deactivate", NodeKind.pointer, NodeKind.bitmasked, NodeKind.dynamic), _point(indices)
    if node._kind is NodeKind.dynamic:
        point = _in_list(node, point, 0)
    if (cells := node._cells()) is not None:
        core.intrinsic("cell", "deactivate", cells, point)


def _on_list(operation: str, node: Any, indices: Any) -> Any:
    node = _node(node, operation, NodeKind.dynamic)
    if (cells := node._cells()) is None:
        raise QuadrantsTypeError(f"{operation} needs a node that holds a field")
    return core.intrinsic("cell", operation, cells, _in_list(node, _point(indices), 0))


def length(node: Any, indices: Any) -> Any:
    """The length of a list of a dynamic node. `indices` are those of the cell that holds the list."""
    return _on_list("length", node, indices)


def _scalars(value: Any) -> list[Any]:
    is_struct = isinstance(value, Struct) or (isinstance(value, core.Expr) and core.intrinsic("members", value))
    return [scalar for member in value for scalar in _scalars(member)] if is_struct else entries_of(value)


def append(node: Any, indices: Any, val: Any) -> Any:
    """Add an element to a list of a dynamic node, and return its position.

    `val` has a scalar for each one that is placed in the node. Gradients and duals may be left out, and start at zero.
    """
    node, scalars = _node(node, "append", NodeKind.dynamic), _scalars(val)
    places = list(node._own_places())
    if len(scalars) != len(places):
        places = [place for place in places if place.is_primal]
    if len(scalars) != len(places):
        raise QuadrantsTypeError(f"A cell of this node holds {len(places)} scalars, but {len(scalars)} were appended")
    scalars = [core.intrinsic("value", scalar) if isinstance(scalar, core.Expr) else scalar for scalar in scalars]
    point = [core.intrinsic("value", index) for index in _point(indices)]
    position = _on_list("append", node, point)
    for place, scalar in zip(places, scalars, strict=True):
        if (field := place.field()) is not None:
            index = tuple(at + first for at, first in zip(_in_list(node, point, position), place.offset, strict=True))
            core.intrinsic("array", field._component(place.number))[index] = scalar
    return position


class List:
    """`field[i]` in a kernel, where the index that it lacks is that of a dynamic node."""

    def __init__(self, node: SNode, point: list[Any]) -> None:
        self._node, self._point = node, point

    def append(self, value: Any) -> Any:
        """Add an element, and return its position."""
        return append(self._node, self._point, value)

    def length(self) -> Any:
        """The number of elements."""
        return length(self._node, self._point)

    def deactivate(self) -> None:
        """Empty the list."""
        deactivate(self._node, self._point)


def list_in(field: Any, keys: list[Any]) -> List | None:
    """The list that these indices select, if the field is placed in a dynamic node."""
    place = unwrapped(field)._first_place()
    node = place.parent(2 if place.parent()._kind is NodeKind.bit_struct else 1)
    if node._kind is not NodeKind.dynamic:
        return None
    origin = [first for axis, first in zip(node._axes(), place.offset, strict=True) if axis != node._spans[0][0]]
    return List(node, [key - first for key, first in zip(keys, origin, strict=True)])


def only_list(field: Placeable, operation: str) -> List:
    """The list of a field whose one axis is that of a dynamic node."""
    require_kernel(operation)
    if len(field._first_place().shape) != 1 or (found := list_in(field, [])) is None:
        raise QuadrantsTypeError(
            f"{operation} needs a field in a dynamic node with no other axis; with others, write x[i].{operation}"
        )
    return found


def _shape(value: Any) -> Shape:
    value = unwrapped(value)
    if not isinstance(value, (Placeable, SNode)):
        raise QuadrantsTypeError("rescale_index needs two fields or nodes")
    return (value._first_place() if isinstance(value, Placeable) else value).shape


def rescale_index(a: Any, b: Any, I: Any) -> Any:  # noqa: E741
    """The cell of `b` that holds, or comes first in, cell `I` of `a`. Each is a field or a node."""
    source, target, point = _shape(a), _shape(b), _point(I)
    for axis, (own, other) in enumerate(zip(source[: len(point)], target, strict=False)):
        point[axis] = point[axis] // (own // other) if own > other else point[axis] * (other // own)
    return Vector(point)


def no_activate(*args: Any) -> None:
    """A promise that a loop writes only to active cells of these nodes. It is not relied on."""


def get_addr(f: Any, indices: Any) -> Any:
    """The address of the first scalar of the field element `f[indices]`, as a `u64`. An inactive one has 0.

    `f` is a field, or its `snode`.
    """
    require_kernel("get_addr")
    field = unwrapped(f)
    place = field._first_place() if isinstance(field, Placeable) else field
    if not isinstance(place, Place) or (leaf := place.field()) is None:
        raise QuadrantsTypeError(f"get_addr needs a field or its snode, got {f!r}")
    return core.intrinsic("cell", "address", leaf._component(place.number), _point(indices))
