"""Fields: arrays whose shape and layout are fixed when a kernel is compiled."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsRuntimeError, QuadrantsTypeError
from quadrants._base.lazy import cached_property
from quadrants._containers import cells, display, sharing, transfer
from quadrants._containers.base import Container, MatrixAccess
from quadrants._containers.packing import Format
from quadrants._containers.snode import Place, Placeable, SNode
from quadrants._containers.watching import check_index
from quadrants._native import core
from quadrants._scalars.dtypes import DataType
from quadrants._scalars.quantised import QuantisedType
from quadrants._session.runtime import get_runtime
from quadrants._values.matrix_type import with_shape
from quadrants._values.operands import Shape
from quadrants._values.struct import Struct, StructType, members_first

_NOT_PLACED = (
    "Field has no allocation: it was never placed. Give it a shape or place it under qd.root; "
    "for a gradient, pass needs_grad=True."
)


class Field(Placeable):
    """The base of all fields. Make one with `qd.field`."""

    def _components(self) -> Iterator[tuple[LeafField, int]]:
        """Each scalar of an element, as the field that owns its storage and its number there."""
        raise NotImplementedError

    def _shadow(self, name: str) -> Any:
        """Make the `grad` or the `dual`."""
        raise NotImplementedError

    def _derivative(self, name: str) -> Any:
        """The `grad` or the `dual`, even if a member has that name."""
        return getattr(self, name)

    def _element_type(self) -> Any:
        raise NotImplementedError

    def _is_placed(self) -> bool:
        return all(field._places[number] is not None for field, number in self._components())

    def _first_place(self) -> Place:
        field, number = next(self._components())
        place = field._places[number]
        if place is None:
            raise QuadrantsRuntimeError(_NOT_PLACED)
        return place

    @property
    def snode(self) -> Place:
        """The leaf node that holds the first component."""
        return self._first_place()

    @cached_property
    def shape(self) -> Shape:
        """The number of elements along each axis."""
        return self._first_place().shape

    @property
    def layout(self) -> tuple[int, ...] | None:
        """The axes from outermost in memory to innermost, if `order=` made that differ from their own order."""
        node = self._first_place().parent()
        order = tuple(axis for axis, _ in node._spans) if node else ()
        return None if list(order) == sorted(order) else order

    def parent(self, n: int = 1) -> SNode | None:
        """The node `n` levels above the field."""
        return self._first_place().parent(n)

    @cached_property
    def grad(self) -> Any:
        """The field for reverse-mode derivatives, which may still need placing. None if it holds no reals."""
        return self._shadow("grad")

    @cached_property
    def dual(self) -> Any:
        """The field for forward-mode derivatives, which may still need placing. None if it holds no reals."""
        return self._shadow("dual")

    def has_grad(self) -> bool:
        """Whether `grad` has been given storage."""
        return self._has_storage("grad")

    def has_dual(self) -> bool:
        """Whether `dual` has been given storage."""
        return self._has_storage("dual")

    def _has_storage(self, name: str) -> bool:
        shadow = self._derivative(name)
        return shadow is not None and shadow._is_placed()

    def append(self, val: Any) -> Any:
        """In a kernel, add an element to a field that is one list, and return its position."""
        return self._as_list("append").append(val)

    def length(self) -> Any:
        """In a kernel, the number of elements of a field that is one list."""
        return self._as_list("length").length()

    def deactivate(self) -> None:
        """In a kernel, empty a field that is one list."""
        self._as_list("deactivate").deactivate()

    def _as_list(self, operation: str) -> Any:
        return cells.only_list(self, operation)

    def __copy__(self) -> Field:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return upcalls.reduce_array(self)


class LeafField(Field, Container):
    """A field of scalars, vectors or matrices. Each component of its elements can be placed on its own."""

    _kind = "field"

    def __init__(
        self,
        dtype: DataType,
        element_shape: Shape = (),
        name: str = "",
        is_primal: bool = True,
        quantised: tuple[QuantisedType, ...] = (),
    ) -> None:
        self.dtype = dtype
        self.element_shape = element_shape
        self._name = name
        self._is_primal = is_primal
        self._quantised = quantised  # how each component is stored, if not as `dtype`
        self._places: list[Place | None] = [None] * math.prod(element_shape)
        self._latest_place: Place | None = None
        self._component_fields: dict[int, ScalarField] = {}
        self._required: list[str] = []
        get_runtime().containers.add(self)

    @cached_property
    def _array(self) -> core.Array:  # type: ignore[override]
        self.snode._tree.require_allocated()
        array: core.Array = vars(self)["_array"]
        return array

    def _shadow(self, name: str) -> Any:
        if self._quantised or not (self._is_primal and self.dtype.is_real):
            return None
        shadow = type(self)(self.dtype, self.element_shape, f"{self._name}.{name}", is_primal=False)
        shadow._is_adjoint = name == "grad"
        return shadow

    @property
    def _given_name(self) -> str:
        """Its `name=`, or nothing. The member or the shadow of a field without one has only a suffix."""
        name = str(self._name or "")
        return "" if name.startswith(".") else name

    def _element_type(self) -> Any:
        return with_shape(self.dtype, self.element_shape)

    def _require_shadows(self, names: list[str]) -> None:
        """Have the next allocation check that the program placed these shadows along with the field."""
        self._required = names
        get_runtime().defer(self)

    def _materialize(self) -> None:
        for name in self._required:
            if self._is_placed() and not getattr(self, name)._is_placed():
                # Programs match on this wording, spelling included.
                raise QuadrantsRuntimeError(
                    f"These field(s) requrie `needs_{name}=True`, however their {name} field(s) are not placed: "
                    f"{self._name or 'a field'} of shape {self.shape}. Place `.{name}` too, or use lazy_{name}()."
                )

    def _components(self) -> Iterator[tuple[LeafField, int]]:
        return ((self, number) for number in range(len(self._places)))

    def _component(self, number: int) -> LeafField:
        if not self.element_shape:
            return self
        if number not in self._component_fields:
            self._component_fields[number] = ComponentField(self, number)
        return self._component_fields[number]

    def _check_placement(self, number: int, node: SNode, offset: Shape) -> None:
        if self._places[number] is not None:
            raise QuadrantsRuntimeError("This variable has been placed; a field can be placed only once")
        other = self._latest_place
        if other is not None and (other._tree, other.shape, other.offset) != (node._tree, node.shape, offset):
            raise QuadrantsRuntimeError("The components of a field must share one tree, one shape and one offset")

    def _specification(self) -> tuple[str, Shape, Shape, list[Format]]:
        """The field as the native extension describes it."""
        if not self._is_placed():
            raise QuadrantsRuntimeError(f"Some components of {self._name or repr(self)} are not placed")
        formats = [place.format for place in self._places if place and place.format]
        return self.dtype.name, self.element_shape, self.snode.offset, formats

    def _release(self) -> None:
        self._array.forget_kernels()
        for field in (self, *self._component_fields.values()):
            vars(field).pop("_array", None)

    def __str__(self) -> str:
        return display.values_text(self) if self._is_placed() and not core.compiling() else repr(self)

    def __repr__(self) -> str:
        heading = f"qd.field of {self._element_type()}"
        if not self._is_placed():
            return f"<{heading}>"
        is_allocated = "_array" in vars(self) or not self.snode._tree.is_open
        return display.shown(self, f"<{heading}, shape={tuple(self.shape)}>", is_allocated)


class ScalarField(LeafField):
    """A field of scalars."""

    def __eq__(self, other: object) -> bool:
        """Plain Python that a kernel calls would find the field equal to no number, whatever it holds."""
        if isinstance(other, (int, float)) and core.compiling():
            raise QuadrantsTypeError("A whole field is no number; index it first, with [None] if it has no axes")
        return self is other or NotImplemented

    __hash__ = object.__hash__


class ComponentField(ScalarField):
    """One component of a vector or matrix field, over the same storage."""

    def __init__(self, owner: LeafField, number: int) -> None:
        super().__init__(owner.dtype)
        self._owner = owner
        self._number = number

    @cached_property
    def _array(self) -> core.Array:  # type: ignore[override]
        return self._owner._array.component(self._number)

    @property
    def _given_name(self) -> str:
        return self._owner._given_name

    def _shadow(self, name: str) -> Any:
        shadow = getattr(self._owner, name)
        return None if shadow is None else shadow._component(self._number)

    def _components(self) -> Iterator[tuple[LeafField, int]]:
        yield self._owner, self._number

    def __reduce__(self) -> tuple[Any, ...]:
        return LeafField._component, (self._owner, self._number)


class MatrixField(LeafField, MatrixAccess):
    """A field of vectors or matrices."""

    @property
    def ndim(self) -> int:
        """1 if the elements are vectors, and 2 if they are matrices."""
        return len(self.element_shape)

    def get_scalar_field(self, *indices: int) -> Any:
        """The scalar field of one component, which can be used or placed by itself."""
        row, column = (*indices, 0) if len(indices) == 1 and self.m == 1 else indices
        if not (0 <= row < self.n and 0 <= column < self.m):
            raise IndexError(f"Elements of shape {self.element_shape} have no component {indices}")
        return self._component(row * self.m + column)

    def to_numpy(self, keep_dims: bool = False, dtype: Any = None, *, copy: bool | None = True) -> Any:  # type: ignore[override]
        """The contents as a NumPy array. An element with one column has one axis, or two with `keep_dims`.

        `copy=False` gives a view of the storage or raises ValueError, and `copy=None` gives a view where it can.
        """
        return super().to_numpy(dtype, copy=copy).reshape(self._outward_shape(keep_dims))

    def to_torch(self, device: Any = None, keep_dims: bool = False, *, copy: bool | None = True) -> Any:
        """The contents as a torch tensor. `keep_dims` and `copy` are as for `to_numpy`."""
        if (shared := sharing.to_torch(self._array, device, copy)) is not None:
            return shared.view(self._outward_shape(keep_dims))
        return transfer.to_torch(self.to_numpy(keep_dims, copy=copy), device, copy)

    def _outward_shape(self, keep_dims: bool) -> Shape:
        return self.shape + ((self.n, self.m) if keep_dims or self.m > 1 else (self.n,))


@members_first
class StructField(Field):
    """A field of structs: one field for each member, which is also an attribute. Data moves in and out as dicts.

    A member hides any other attribute of its name. A method can then be called as `qd.StructField.fill(x, 0)`.
    """

    def __init__(self, members: dict[str, Any], methods: dict[str, Any], struct_type: StructType | None = None) -> None:
        self._members = members
        self._methods = methods
        self._type = struct_type
        self._shadows: dict[str, StructField | None] = {}

    def _declares(self, name: str) -> bool:
        return name in self._members

    def __getattr__(self, name: str) -> Any:
        if name in self._members:
            return self._members[name]
        raise AttributeError(f"The struct field has no member {name!r}; it has {', '.join(self._members)}")

    @property
    def keys(self) -> list[str]:
        """The names of the members."""
        return list(self._members)

    @property
    def field_dict(self) -> dict[str, Any]:
        """The field of each member, by its name."""
        return dict(self._members)

    def _shadow(self, name: str) -> StructField | None:
        """It has only the members that hold reals."""
        if name not in self._shadows:
            members = {key: found for key, member in self._members.items() if (found := member._derivative(name))}
            self._shadows[name] = StructField(members, self._methods) if members else None
        return self._shadows[name]

    def _derivative(self, name: str) -> StructField | None:
        return self._shadow(name)

    def _element_type(self) -> StructType:
        return StructType({name: member._element_type() for name, member in self._members.items()})

    @cached_property
    def _stored_type(self) -> StructType:
        """The members of `_type` may have changed since the field was made."""
        return self._element_type()

    def _components(self) -> Iterator[tuple[LeafField, int]]:
        for member in self._members.values():
            yield from member._components()

    def _leaves(self, source: Any) -> Iterator[tuple[LeafField, Any]]:
        """Pair each innermost member with the part of a nested dict, struct or struct field that has its name."""
        parts = source._members if isinstance(source, (Struct, StructField)) else source
        if not isinstance(parts, Mapping):
            raise TypeError(f"Expected a value for each of {list(self._members)}, got {type(source).__name__}")
        if missing := [name for name in self._members if name not in parts]:
            raise ValueError(f"No value was given for the members {missing}")
        for name, member in self._members.items():
            yield from member._leaves(parts[name]) if isinstance(member, StructField) else [(member, parts[name])]

    def get_member_field(self, key: str) -> Any:
        """The field of one member."""
        return self._members[key]

    def __getitem__(self, key: Any) -> Any:
        if core.evaluating():
            return core.intrinsic("subscript", self, key)
        first, _ = next(self._components())
        indices = first._indices(key)
        check_index(first._array, indices)
        element = object.__new__(_StructElement)
        vars(element).update(_fields=self._members, _key=indices, _methods=self._methods, _type=self._type)
        return element

    def __setitem__(self, key: Any, value: Any) -> None:
        if core.evaluating():
            core.intrinsic("assign", self[key], value)
            return
        for member, part in list(self._leaves(value if self._type is None else self._stored_type.cast(value))):
            member[key] = part

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError("Struct for is only available in Quadrants scope; in Python, use to_numpy()")

    def fill(self, val: Any) -> None:
        """Set every scalar to the number `val`, or every element to the struct `val`."""
        for name, member in self._members.items():
            type(member).fill(member, val[name] if isinstance(val, (Struct, dict)) else val)

    def copy_from(self, other: StructField) -> None:
        """Copy the members of another struct field."""
        if not isinstance(other, StructField):
            raise TypeError(f"A struct field can only copy from a struct field, not {type(other).__name__}")
        pairs = list(self._leaves(other))
        for member, source in pairs:
            member._check_copy_from(source)
        for member, source in pairs:
            member.copy_from(source)

    def from_numpy(self, array_dict: Mapping[str, Any]) -> None:
        """Overwrite each member with the array of its name. Nothing is written unless all of them fit."""
        checked = [(member, member._checked_source(data)) for member, data in self._leaves(array_dict)]
        for member, data in checked:
            member.from_numpy(data)

    def from_torch(self, array_dict: Mapping[str, Any]) -> None:
        """Overwrite each member with the tensor of its name. Nothing is written unless all of them fit."""
        StructField.from_numpy(self, array_dict)

    def to_numpy(self, *, copy: bool | None = True) -> dict[str, Any]:
        """A NumPy array for each member. Only members laid out as `Layout.SOA` can be had without a copy."""
        return {name: type(member).to_numpy(member, copy=copy) for name, member in self._members.items()}

    def to_torch(self, device: Any = None, *, copy: bool | None = True) -> dict[str, Any]:
        """A torch tensor for each member. `copy` is as for `to_numpy`."""
        return {name: type(member).to_torch(member, device, copy=copy) for name, member in self._members.items()}

    def __deepcopy__(self, memo: dict[int, Any]) -> StructField:
        return StructField(deepcopy(self._members, memo), self._methods, self._type)

    def __reduce__(self) -> tuple[Any, ...]:
        return StructField, (self._members, self._methods, self._type)

    def __repr__(self) -> str:
        return display.members_shown(f"<qd.Struct.field of {', '.join(self._members)}>", self._members)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._members]


class _StructElement(Struct):
    """An element of a struct field. It reads and writes the storage, so `x[i].mass = 2` has an effect."""

    _fields: dict[str, Any]
    _key: Shape

    @property
    def _members(self) -> dict[str, Any]:  # type: ignore[override]
        return {name: field[self._key] for name, field in self._fields.items()}

    def _has(self, name: str) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Any:
        return self._fields[name][self._key]

    def __setitem__(self, name: str, value: Any) -> None:
        self._fields[name][self._key] = value
