"""Structs and their types. As with matrices, the constructors give run-time values inside a kernel."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Iterator, Mapping
from types import MethodType
from typing import Any

import numpy as np

from quadrants import _ops
from quadrants._dtypes import scalar_type
from quadrants._errors import QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._matrix import MOST_ENTRIES, Matrix
from quadrants._matrix_type import MatrixType, UnpackedVectorType, VectorType
from quadrants._native import core
from quadrants._operands import plain, shape_of


def _make_struct(members: dict[str, Any], methods: dict[str, Any], struct_type: StructType | None = None) -> Any:
    if core.compiling():
        return core.intrinsic("struct", members, methods)
    return _host_struct(members, methods, struct_type)


def _host_struct(members: dict[str, Any], methods: dict[str, Any], struct_type: StructType | None) -> Struct:
    instance = object.__new__(Struct)
    vars(instance).update(_members=members, _methods=methods, _type=struct_type)
    return instance


def _as_member(value: Any) -> Any:
    """In a struct without a declared type, a list becomes a vector or matrix, and a dict another struct."""
    if isinstance(value, (list, tuple, np.ndarray)):
        return Matrix(value)
    return Struct(value) if isinstance(value, dict) else plain(value)


def member_views(members: dict[str, Any], methods: dict[str, Any]) -> dict[str, Any]:
    """The attributes through which a program can list the parts of a struct."""
    return {"keys": list(members), "items": members.items(), "entries": members, "methods": methods}


class Struct:
    """A value with named members, made from a dict or from keywords: `qd.Struct(mass=1.0, position=[0, 0])`."""

    _members: dict[str, Any]
    _methods: dict[str, Any]
    _type: StructType | None

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
        if args and (kwargs or len(args) > 1 or not isinstance(args[0], dict)):
            raise QuadrantsSyntaxError("A Struct is made from either one dict or keyword arguments")
        given = dict(args[0]) if args else kwargs
        methods = given.pop("__struct_methods", {})
        return _make_struct({name: _as_member(value) for name, value in given.items()}, methods)

    @classmethod
    def field(
        cls,
        members: Mapping[str, Any],
        methods: Mapping[str, Any] | None = None,
        shape: Any = None,
        name: str = "",
        offset: Any = None,
        needs_grad: bool = False,
        needs_dual: bool = False,
        layout: Any = None,
    ) -> Any:
        """A field of structs with these member types. The arguments from `shape` on are as for `qd.field`."""
        return StructType(members, methods).field(
            shape, name=name, offset=offset, needs_grad=needs_grad, needs_dual=needs_dual, layout=layout
        )

    def to_dict(self, include_methods: bool = False, include_ndim: bool = False) -> dict[str, Any]:
        """The members as nested dicts and lists. `include_ndim` has no effect: the nesting of a list shows it."""
        result: dict[str, Any] = {}
        for name, value in self._members.items():
            if isinstance(value, Struct):
                result[name] = value.to_dict(include_methods)
            else:
                result[name] = value.to_list() if isinstance(value, Matrix) else value
        return {**result, "__struct_methods": self._methods} if include_methods else result

    def _has(self, name: str) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if not self._has(name):
            raise KeyError(name)
        self._members[name] = _as_member(value) if self._type is None else convert(value, self._type.members[name])

    def __getattr__(self, name: str) -> Any:
        if self._has(name):
            return self[name]
        if name in self._methods:
            return MethodType(self._methods[name], self)
        # These are not properties, so that a member of the same name comes first.
        members = self._members
        views = member_views(members, self._methods)
        if name in views:
            return views[name]
        raise AttributeError(f"The struct has no member {name!r}; it has {', '.join(members)}")

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._has(name):
            raise AttributeError(f"The struct has no member {name!r}; it has {', '.join(self._members)}")
        self[name] = value

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members.values())

    def __repr__(self) -> str:
        return str(self.to_dict())

    def __reduce__(self) -> tuple[Any, ...]:
        return _host_struct, (dict(self._members), self._methods, self._type)


class StructType:
    """The type of a struct. Calling it makes a value from members in order or by name; those left out are zero."""

    def __init__(self, members: Mapping[str, Any], methods: Mapping[str, Any] | None = None) -> None:
        self._declared = dict(members)
        self.methods = dict(methods or {})
        self.entry_count: int = sum(entry_count(element_type(declared)) for declared in self._declared.values())
        if self.entry_count > MOST_ENTRIES:
            raise ValueError(f"A struct can have at most {MOST_ENTRIES:,} entries, counting those of its members")

    @property
    def members(self) -> dict[str, Any]:
        """The type of each member. One declared as `float` or `int` follows the current `qd.init`."""
        return {name: element_type(declared) for name, declared in self._declared.items()}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        members = self.members
        if len(args) > len(members):
            raise QuadrantsSyntaxError(f"{self} has {len(members)} members, but {len(args)} values were given")
        given = dict(zip(members, args, strict=False))
        for name in kwargs:
            if name not in members or name in given:
                problem = "two values for" if name in given else "no member"
                raise QuadrantsSyntaxError(f"{self} has {problem} {name!r}")
        given.update(kwargs)
        values = {name: convert(given.get(name, 0), member) for name, member in members.items()}
        return _make_struct(values, self.methods, self)

    def cast(self, struct: Any) -> Any:
        """Convert a struct or dict that has the same member names."""
        if isinstance(struct, core.Expr):
            return self(**{name: getattr(struct, name) for name in self._declared})
        given = struct._members if isinstance(struct, Struct) else struct
        if set(given) != set(self._declared):
            raise QuadrantsSyntaxError(f"Incompatible arguments for {self}: got the members {', '.join(given)}")
        return self(**given)

    def filled_with_scalar(self, value: Any) -> Any:
        """A struct with `value` in every scalar."""
        members = self.members.values()
        return self(
            *(member.filled_with_scalar(value) if isinstance(member, StructType) else value for member in members)
        )

    def field(self, shape: Any = None, **kwargs: Any) -> Any:
        """A field with elements of this type. The arguments are those of `qd.field`."""
        from quadrants._containers import field

        return field(self, shape, **kwargs)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Struct) and instance._type is self

    def __repr__(self) -> str:
        return f"StructType[{', '.join(f'{name}: {member}' for name, member in self.members.items())}]"


def element_type(declared: Any) -> Any:
    """Resolve the type of a struct member or of a container's elements."""
    if isinstance(declared, MatrixType) and (declared.dtype is None or None in declared.get_shape()):
        raise ValueError(f"{declared} needs both a size and a scalar type here")
    if isinstance(declared, UnpackedVectorType):
        return VectorType(declared.n, declared.dtype)
    return declared if isinstance(declared, (MatrixType, StructType)) else scalar_type(declared)


def entry_count(element: Any) -> int:
    """The number of scalars in a value of a scalar, matrix or struct type. An empty struct counts as one."""
    if isinstance(element, StructType):
        return max(element.entry_count, 1)
    return int(math.prod(element.get_shape())) if isinstance(element, MatrixType) else 1


def convert(value: Any, target: Any) -> Any:
    """Convert a value to a scalar, matrix or struct type. A number given for a struct goes to its first member."""
    if isinstance(target, StructType):
        if isinstance(value, (Struct, dict, core.Expr)):
            return target.cast(value)
        return target(value) if target.members else target()
    if isinstance(target, MatrixType):
        return target(value)
    if shape_of(value):
        raise QuadrantsTypeError(f"Expected a scalar of type {target}, got shape {shape_of(value)}")
    return _ops.cast(value, target)


def struct(**kwargs: Any) -> StructType:
    """The type of structs with these members: `qd.types.struct(mass=qd.f32, position=qd.math.vec3)`."""
    methods = kwargs.pop("__struct_methods", None)
    return StructType(kwargs, methods)


def dataclass(cls: type) -> Any:
    """Turn a class into a struct type. Its annotations become the members, and its functions the methods."""
    members = inspect.get_annotations(cls, locals=dict(sys._getframe(1).f_locals), eval_str=True)
    if any(name in vars(cls) for name in members):
        raise QuadrantsSyntaxError("Default value in @dataclass is not supported.")
    attributes = {name: getattr(cls, name) for name in dir(cls) if not name.startswith("__")}
    return StructType(members, {name: value for name, value in attributes.items() if callable(value)})
