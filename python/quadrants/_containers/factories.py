"""`qd.field` and `qd.ndarray`."""

from __future__ import annotations

import enum
from typing import Any

from quadrants._base.errors import QuadrantsRuntimeError, QuadrantsSyntaxError
from quadrants._containers.base import as_integers, require_differentiable
from quadrants._containers.fields import MatrixField, ScalarField, StructField
from quadrants._containers.ndarrays import MatrixNdarray, ScalarNdarray, VectorNdarray
from quadrants._containers.trees import Tree
from quadrants._native import replaceable
from quadrants._scalars.quantised import QuantisedType, split_storage
from quadrants._session.runtime import get_runtime
from quadrants._values.matrix_type import MatrixType
from quadrants._values.operands import Shape
from quadrants._values.struct import StructType, element_type, entry_count

# Each scalar in the element of a field is a node of its tree.
_MOST_COMPONENTS = 2**16


class Layout(enum.Enum):
    """Where the parts of a field's elements go: side by side (array of structs), or each in an array of its own."""

    AOS = enum.auto()
    SOA = enum.auto()


@replaceable
def field(
    dtype: Any,
    shape: Any = None,
    order: str | None = None,
    name: str = "",
    offset: Any = None,
    needs_grad: bool = False,
    needs_dual: bool = False,
    layout: Layout | None = Layout.AOS,
) -> Any:
    """Make a field, filled with zeros.

    Args:
        dtype: The type of an element: a scalar, vector, matrix or struct type.
        shape: The size of each axis. Without one, the field must be placed under `qd.root` or a `FieldsBuilder`.
        order: The axes from outermost in memory to innermost, as letters from "i" on: "ji" is column-major.
        name: A name for messages and for IR.
        offset: The index of the first element on each axis.
        needs_grad: Also make storage for `.grad`.
        needs_dual: Also make storage for `.dual`.
        layout: Whether the components or members of an element are stored together.
    """
    get_runtime().require_started("a field")
    if layout is not None and not isinstance(layout, Layout):
        raise TypeError(f"layout must be qd.Layout.AOS or qd.Layout.SOA, got {layout!r}; order= permutes the axes")
    if entry_count(element_type(dtype)) > _MOST_COMPONENTS:
        raise ValueError(
            f"An element of a field can have at most {_MOST_COMPONENTS:,} entries; give the field more axes"
        )
    result = _unplaced(dtype, name)
    leaves = list(dict.fromkeys(leaf for leaf, _ in result._components()))
    shadows = [shadow for shadow, needed in (("grad", needs_grad), ("dual", needs_dual)) if needed]
    for leaf in leaves if shadows else ():
        require_differentiable(leaf._quantised[0] if leaf._quantised else leaf.dtype, "field")

    if shape is None:
        for argument, value in (("offset", offset), ("order", order)):
            if value is not None:
                raise QuadrantsSyntaxError(f"shape cannot be None when {argument} is set")
        for leaf in leaves if shadows else ():
            leaf._require_shadows(shadows)
        return result

    sizes = as_integers(shape)
    if offset is not None and len(as_integers(offset)) != len(sizes):
        raise QuadrantsSyntaxError(f"The dimensionality of shape and offset must be the same: {sizes} and {offset}")
    spans = [(axis, sizes[axis]) for axis in _axis_order(order, len(sizes))]
    top = Tree(under_root=True).root
    for whole in [result, *(result._derivative(shadow) for shadow in shadows)]:
        for part in _parts(whole) if layout is Layout.SOA else [whole]:
            (top._add_node(spans) if spans else top).place(part, offset=offset)
    return result


def _quantised(declared: Any) -> tuple[QuantisedType, ...]:
    return declared.quantised if isinstance(declared, MatrixType) else split_storage(declared)[1]


def _unplaced(declared: Any, name: str) -> Any:
    element = element_type(declared)
    if isinstance(element, StructType):
        if not element.members:
            raise ValueError("A struct field needs at least one member")
        members = {key: _unplaced(member, f"{name}.{key}") for key, member in element._declarations().items()}
        return StructField(members, element.methods, element)
    if isinstance(element, MatrixType):
        return MatrixField(element.dtype, element.get_shape(), name, quantised=_quantised(declared))
    return ScalarField(element, (), name, quantised=_quantised(declared))


def _parts(whole: Any) -> list[Any]:
    """What `Layout.SOA` stores apart: the members of a struct, or the components of a vector or matrix."""
    if isinstance(whole, StructField):
        return list(whole._members.values())
    return [leaf._component(number) for leaf, number in whole._components()]


def _axis_order(order: str | None, rank: int) -> list[int]:
    if order is None:
        return list(range(rank))
    if len(order) != rank:
        raise QuadrantsSyntaxError(f"The dimensionality of shape and order must be the same: {rank} and {len(order)}")
    if len(set(order)) != rank:
        raise QuadrantsSyntaxError(f"The axes in order must be different, got {order!r}")
    numbers = [ord(letter) - ord("i") for letter in order]
    for letter, number in zip(order, numbers, strict=True):
        if not 0 <= number < rank:
            raise QuadrantsSyntaxError(f"Invalid axis {letter!r} for a field with {rank} axes")
    return numbers


def order_letters(layout: Shape | None) -> str | None:
    """The `order=` of a field whose axes are nested as `layout` says."""
    return None if layout is None else "".join(chr(ord("i") + axis) for axis in layout)


def ndarray(dtype: Any, shape: Any, needs_grad: bool = False, needs_dual: bool = False) -> Any:
    """Make an ndarray of scalars, vectors or matrices, filled with zeros, and its `.grad` and `.dual` if asked."""
    return make_ndarray(dtype, shape, needs_grad, None, needs_dual)


@replaceable
def make_ndarray(dtype: Any, shape: Any, needs_grad: bool, layout: Shape | None, needs_dual: bool = False) -> Any:
    """`qd.ndarray`, with a choice of axis order for scalar elements."""
    element = element_type(dtype)
    if isinstance(element, StructType):
        raise QuadrantsRuntimeError(f"An ndarray of {element} is not supported; structs go in a field")
    if _quantised(dtype):
        raise QuadrantsRuntimeError("An ndarray cannot be quantised; quantised types go in a field")
    result: Any
    if not isinstance(element, MatrixType):
        result = ScalarNdarray(element, shape, layout)
    elif element.ndim == 1:
        result = VectorNdarray(element.n, element.dtype, shape)
    else:
        result = MatrixNdarray(element.n, element.m, element.dtype, shape)
    for name, needed in (("grad", needs_grad), ("dual", needs_dual)):
        if needed:
            require_differentiable(result.dtype, "ndarray")
            setattr(result, name, make_ndarray(element, shape, False, layout))
            getattr(result, name)._is_adjoint = name == "grad"
    return result
