"""Structs and their types. As with matrices, the constructors give run-time values inside a kernel."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Mapping
from types import MethodType
from typing import Any, TypeVar

import numpy as np

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._define.scopes import find_by_name
from quadrants._native import core
from quadrants._scalars.dtypes import scalar_type
from quadrants._scalars.quantised import split_storage
from quadrants._values import ops
from quadrants._values.matrix import MOST_ENTRIES, Matrix
from quadrants._values.matrix_type import MatrixType, UnpackedVectorType, VectorType
from quadrants._values.operands import plain, shape_of
from quadrants._values.struct_classes import members_of, methods_of, own_annotations

_Class = TypeVar("_Class", bound=type)


class _Yielding:
    """An attribute of a class that gives way to a member of the same name."""

    def __init__(self, name: str, attribute: Any) -> None:
        self._name, self._attribute = name, attribute

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is not None:
            if instance._declares(self._name):
                return instance.__getattr__(self._name)
            if self._name in vars(instance):
                return vars(instance)[self._name]
        return self._attribute.__get__(instance, owner)

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self._name] = value


def members_first(cls: _Class) -> _Class:
    """Let a member have any public name. So the package calls a method of such a class as `cls.method(instance)`."""
    attributes = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
    for name, attribute in attributes.items():
        if not name.startswith("_"):
            setattr(cls, name, _Yielding(name, attribute))
    return cls


def _make_struct(members: dict[str, Any], methods: dict[str, Any], struct_type: StructType | None = None) -> Any:
    if core.compiling():
        return core.intrinsic("struct", members, methods)
    return _host_struct(members, methods, struct_type)


def _host_struct(members: dict[str, Any], methods: dict[str, Any], struct_type: StructType | None) -> Struct:
    instance = object.__new__(Struct)
    types = dict(struct_type.members) if struct_type else {}
    vars(instance).update(_members=members, _methods=methods, _type=struct_type, _member_types=types)
    return instance


def _as_member(value: Any) -> Any:
    """In a struct without a declared type, a list becomes a vector or matrix, and a dict another struct."""
    if isinstance(value, (list, tuple, np.ndarray)):
        return Matrix(value)
    return Struct(value) if isinstance(value, dict) else plain(value)


def member_views(members: dict[str, Any], methods: dict[str, Any]) -> dict[str, Any]:
    """The attributes through which a program can list the parts of a struct."""
    return {"keys": list(members), "items": members.items(), "entries": members, "methods": methods}


@members_first
class Struct:
    """A value with named members, made from a dict or from keywords: `qd.Struct(mass=1.0, position=[0, 0])`."""

    _members: dict[str, Any]
    _methods: dict[str, Any]
    _type: StructType | None
    # As they were when it was made.
    _member_types: dict[str, Any]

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
                result[name] = Struct.to_dict(value, include_methods)
            else:
                result[name] = value.to_list() if isinstance(value, Matrix) else value
        return {**result, "__struct_methods": self._methods} if include_methods else result

    def _has(self, name: str) -> bool:
        return name in self._members

    def _declares(self, name: str) -> bool:
        return self._has(name) or name in self._methods

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if not self._has(name):
            raise KeyError(name)
        declared = self._member_types.get(name)
        self._members[name] = _as_member(value) if declared is None else convert(value, declared)

    def __getattr__(self, name: str) -> Any:
        if self._has(name):
            return self[name]
        if name in self._methods:
            return MethodType(self._methods[name], self)
        members = self._members
        views = member_views(members, self._methods)
        if name in views:
            return views[name]
        raise AttributeError(f"The struct has no member {name!r}; it has {', '.join(members)}")

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._has(name):
            raise AttributeError(f"The struct has no member {name!r}; it has {', '.join(self._members)}")
        self[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._members, *self._methods]

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members.values())

    def __repr__(self) -> str:
        return str(Struct.to_dict(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Struct:
        return _host_struct(copy.deepcopy(self._members, memo), self._methods, self._type)

    def __reduce__(self) -> tuple[Any, ...]:
        return _host_struct, (dict(self._members), self._methods, self._type)


class StructType:
    """The type of a struct. Calling it makes a value from members in order or by name; those left out are zero."""

    # The class that it was made from is kept out of `vars`, which says all that compiled code can depend on.
    __slots__ = ("__dict__", "__weakref__", "_class")

    def __init__(self, members: Mapping[str, Any], methods: Mapping[str, Any] | None = None) -> None:
        self._class: type | None = None
        self.members = dict(members)
        self.methods = dict(methods or {})

    @property
    def members(self) -> dict[str, Any]:
        """The type of each member. One declared as `float` or `int` follows the current `qd.init`.

        A change to this dict applies to the values and fields that are made afterwards.
        """
        self._resolve(self._declarations())
        return self._members

    @members.setter
    def members(self, members: dict[str, Any]) -> None:
        self._members = members
        self._resolve(dict(members))

    def _resolve(self, declared: dict[str, Any]) -> None:
        self._declared, self._resolved = declared, {name: element_type(given) for name, given in declared.items()}
        self._members.update(self._resolved)
        self.entry_count: int = sum(map(entry_count, self._resolved.values()))
        if self.entry_count > MOST_ENTRIES:
            raise ValueError(f"A struct can have at most {MOST_ENTRIES:,} entries, counting those of its members")

    def _declarations(self) -> dict[str, Any]:
        """The members as the program gave them, at first or through `members`."""
        return {
            name: self._declared[name] if given is self._resolved.get(name, self) else given
            for name, given in self._members.items()
        }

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
            return self(**{name: getattr(struct, name) for name in self._members})
        given = struct._members if isinstance(struct, Struct) else struct
        if set(given) != set(self._members):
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
        return upcalls.field(self, shape, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """A method, as in `Base.energy(self)`. Pickle finds methods this way too."""
        if name in vars(self).get("methods", ()):
            return self.methods[name]
        raise AttributeError(f"The struct type has no attribute {name!r}")

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        """What stands for this type among the bases of a class."""
        base = self._class or object
        methods = {name: method for name, method in self.methods.items() if getattr(base, name, None) is not method}
        return (type(base.__name__, (base,), {**methods, "__annotations__": self._declarations()}),)

    def __copy__(self) -> StructType:
        return StructType(self._declarations(), self.methods)

    def __deepcopy__(self, memo: dict[int, Any]) -> StructType:
        return StructType(copy.deepcopy(self._declarations(), memo), self.methods)

    def __reduce__(self) -> tuple[Any, ...]:
        """A method can refer to its own type, so the type is made empty and filled afterwards."""
        path = (self._class.__module__, self._class.__qualname__) if self._class else ("", "")
        return (
            _revive,
            (*path, repr(self), list(self.methods)),
            {"_declared": self._declarations(), "methods": self.methods},
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        if not vars(self):  # one that was found by its name is complete
            StructType.__init__(self, state["_declared"], state["methods"])

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Struct) and instance._type is self

    def __repr__(self) -> str:
        return f"StructType[{', '.join(f'{name}: {member}' for name, member in self.members.items())}]"


def _revive(module: str, name: str, text: str, methods: list[str]) -> StructType:
    """The type that this process has under a name, if it has the same members and methods, or else an empty one."""
    found = find_by_name(module, name)
    if isinstance(found, StructType) and (repr(found), list(found.methods)) == (text, methods):
        return found
    return StructType.__new__(StructType)


def element_type(declared: Any) -> Any:
    """Resolve the type of a struct member or of a container's elements."""
    if isinstance(declared, MatrixType) and (declared.dtype is None or None in declared.get_shape()):
        raise ValueError(f"{declared} needs both a size and a scalar type here")
    if isinstance(declared, UnpackedVectorType):
        return VectorType(declared.n, declared.dtype)
    return declared if isinstance(declared, (MatrixType, StructType)) else scalar_type(split_storage(declared)[0])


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
    return ops.cast(value, target)


def struct(**kwargs: Any) -> StructType:
    """The type of structs with these members: `qd.types.struct(mass=qd.f32, position=qd.math.vec3)`."""
    methods = kwargs.pop("__struct_methods", None)
    return StructType(kwargs, methods)


def dataclass(cls: type) -> Any:
    """Turn a class into a struct type. Its annotations become the members, and its functions the methods.

    It inherits both from its bases, which may be struct types or plain classes.
    """
    cls.__annotations__ = own_annotations(cls)  # their scope may be gone by the time that a subclass needs them
    result = StructType(members_of(cls), methods_of(cls))
    result._class = cls
    return result
