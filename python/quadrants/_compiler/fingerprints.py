"""Describes the objects that a kernel reads, in text that means the same in any process.

The text of a *transparent* object says everything that the package, a builtin or NumPy could learn from it. An *opaque*
one, such as a module or an instance of the user's class, is described by its class alone. That is enough for as long as
the compiler only reads its attributes, each of which is described in turn.
"""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import types
import typing
from typing import Any, cast

import numpy as np

from quadrants._annotations import NdarrayType, OrNone, RefType, Template
from quadrants._compiler.annotations import record_annotations
from quadrants._compiler.decorators import Function
from quadrants._containers import BufferViewType, Field, SNode, StructField, Tensor
from quadrants._dtypes import DataType
from quadrants._errors import QuadrantsRuntimeError
from quadrants._loops import NdRange
from quadrants._matrix import Matrix
from quadrants._matrix_type import MatrixType
from quadrants._native import core
from quadrants._struct import Struct, StructType
from quadrants.simt._tiles import TileType

SCALARS = frozenset({int, float, bool, str, bytes, complex, range, type(None), type(...)})
# Larger containers and arrays are not worth describing: the front end runs again instead.
_MOST_OBJECTS, _MOST_BYTES = 100_000, 1 << 22
_HEAP_TYPE = 1 << 9

_RECORDS = (MatrixType, StructType, Template, NdarrayType, BufferViewType, RefType, OrNone, NdRange, TileType)
_KNOWN_BASES = (object, tuple, list, dict, int, float, str, types.SimpleNamespace, types.ModuleType, typing.Generic)
# Special methods that the compiler never calls, or only on an object that it then reports as having escaped.
_HARMLESS_METHODS = frozenset(
    f"__{name}__"
    for name in """
    annotate_func call class_getitem copy deepcopy del delattr dir enter eq exit format ge get getattr getattribute
    getnewargs getstate gt hash init init_subclass le lt ne new post_init reduce reduce_ex replace repr set set_name
    setattr setstate str subclasshook
    """.split()  # noqa: SIM905
)
_PURE_BUILTINS = frozenset(
    getattr(builtins, name)
    for name in """
    abs all any bool dict divmod enumerate float hasattr int isinstance len list max min pow print range reversed round
    slice sorted str sum tuple zip
    """.split()  # noqa: SIM905
)
_IMPURE_NUMPY = ("load", "save", "from", "gen", "empty", "set", "get", "put", "place", "fill", "copyto", "memmap", "nd")
_PURE_METHODS = frozenset(
    """
    astype copy count dot fill flatten get get_member_field get_scalar_field has_dual has_grad index item items keys max
    min parent reshape sum tolist transpose values _unwrap
    """.split()  # noqa: SIM905
)


def _module_of(value: Any) -> str:
    return getattr(value, "__module__", None) or ""


def is_ours(value: Any) -> bool:
    """Whether a class or a function is part of this package."""
    return _module_of(value).startswith("quadrants.")


def is_fixed(function: Function) -> bool:
    """Whether the build of the package decides all that a func reads from its globals."""
    return function.is_library and not function.function.__closure__


def is_pure(function: Any) -> bool:
    """Whether a callable, given transparent arguments, does the same in every process."""
    if isinstance(function, functools.partial):
        return is_ours(function.func)
    if isinstance(function, types.MethodType):
        return is_ours(function.__func__) and _suits(function.__self__, function.__name__)
    owner, module = getattr(function, "__self__", None), _module_of(function)
    if isinstance(function, types.BuiltinMethodType) and not isinstance(owner, (types.ModuleType, type(None))):
        return _suits(owner, function.__name__) and function.__name__ != "fill"
    if module == "numpy":
        return not getattr(function, "__name__", "load").startswith(_IMPURE_NUMPY)
    is_builtin = module == "builtins" and function in _PURE_BUILTINS
    return is_builtin or module in ("math", "itertools") or is_ours(function) or isinstance(function, np.ufunc)


def _suits(owner: Any, method: str) -> bool:
    """Other methods of these change their object, or read its storage."""
    return method in _PURE_METHODS or not isinstance(owner, (list, dict, np.ndarray, Field, Tensor, SNode))


class Describer:
    """Numbers the objects that it meets, so that the text also says which of them are one and the same."""

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}
        self.opaque: set[int] = set()
        # One array for each allocation of fields.
        self.trees: list[core.Array] = []
        self.is_complete = True
        self._opaque_parts = 0

    def forget_from(self, objects: int, trees: int) -> None:
        """Go back to when this many had been met."""
        for value in self.objects[objects:]:
            del self.numbers[id(value)]
            self.opaque.discard(id(value))
        del self.objects[objects:], self.trees[trees:]

    def describe(self, value: Any) -> str:
        """The text of any object. If no text can do it justice, `is_complete` is cleared."""
        if type(value) in SCALARS:
            return hex(value) if type(value) is int else repr(value)
        if type(value) is DataType:
            return repr(value)
        if (number := self.numbers.get(id(value))) is not None:
            self._opaque_parts += id(value) in self.opaque
            return f"#{number}"
        if len(self.objects) > _MOST_OBJECTS:
            return self._give_up()
        self.numbers[id(value)], before = len(self.objects), self._opaque_parts
        self.objects.append(value)
        text = self._contents(value)
        if self._opaque_parts > before:
            self.opaque.add(id(value))
        return text

    def _all(self, *values: Any) -> str:
        return f"({','.join(map(self.describe, values))})"

    def _sealed(self, *values: Any) -> str:
        """Parts that do not make their owner opaque."""
        before, text = self._opaque_parts, self._all(*values)
        self._opaque_parts = before
        return text

    def _as_opaque(self, text: str) -> str:
        self._opaque_parts += 1
        return text

    def _give_up(self) -> str:
        self.is_complete = False
        return "?"

    def _contents(self, value: Any) -> str:
        kind = type(value)
        if kind in (tuple, list):
            return kind.__name__ + self._all(*value)
        if kind is dict:
            return "dict" + self._all(*value, *value.values())
        if isinstance(value, Function):
            return self._function(value)
        if isinstance(value, (Field, SNode, Tensor, core.Array)):
            return self._container(value)
        if isinstance(value, _RECORDS) and is_ours(kind):
            return kind.__name__ + self._all(*vars(value), *vars(value).values())
        if isinstance(value, Matrix):
            return f"Matrix{value.get_shape()}{value._dtype}" + self._all(*value._entries)
        if isinstance(value, Struct):
            return "Struct" + self._all(value._members, value._methods, value._type)
        if kind is np.ndarray or isinstance(value, np.generic):
            is_plain = value.dtype.kind in "biufc" and value.nbytes <= _MOST_BYTES
            return (
                f"{kind}{value.dtype.str}{value.shape}{core.digest(value.tobytes())}" if is_plain else self._give_up()
            )
        if isinstance(value, np.dtype):
            return repr(value)
        if kind is slice:
            return "slice" + self._all(value.start, value.stop, value.step)
        if typing.get_origin(value) is not None:
            return repr(typing.get_origin(value)) + self._all(*typing.get_args(value))
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.ModuleType):
            return self._as_opaque(f"module {value.__name__}")
        if callable(value) and hasattr(value, "__name__"):
            return self._callable(value)
        return repr(value) if _module_of(kind) == "typing" else self._instance(value)

    def _function(self, function: Function) -> str:
        code, settings = function.function.__code__, vars(function).items()
        text = f"{function.file}:{code.co_firstlineno}:{function.name}"
        if is_fixed(function):
            return text
        text += function.source.digest + repr([item for item in settings if type(item[1]) in (bool, int, str)])
        text += self._sealed(*function.annotations, function.result_annotation, function.defaults)
        # Python code may run a pyfunc as it is.
        return self._as_opaque(text) if function.decorator == "pyfunc" else text

    def _container(self, value: Any) -> str:
        if isinstance(value, core.Array):
            tree, text = value.identity()
            known = [other.identity()[0] for other in self.trees]
            self.trees += [] if tree in known else [value]
            return f"{[*known, tree].index(tree)}{text}"
        if isinstance(value, Tensor):
            return "Tensor" + self._all(value._impl)
        if isinstance(value, StructField):
            return "StructField" + self._all(value._members, value._methods)
        try:
            if isinstance(value, SNode):
                return f"SNode{[(node._kind.name, node._spans) for node in value._lineage()]}" + self._all(
                    value._cells()
                )
            if not value._is_placed():
                return f"unplaced {value.dtype}{value.element_shape}"
            partners = [
                vars(value).get(name) is not None and vars(value)[name]._is_placed() for name in ("grad", "dual")
            ]
            return f"Field{partners}" + self._all(value._array)
        except QuadrantsRuntimeError:
            return self._give_up()

    def _callable(self, value: Any) -> str:
        owner = getattr(value, "__self__", None)
        if isinstance(value, types.MethodType):
            text = "method" + self._all(value.__func__, owner)
            return text if isinstance(value.__func__, Function) or is_pure(value) else self._as_opaque(text)
        name = getattr(value, "__qualname__", value.__name__)
        text = f"{_module_of(getattr(value, 'func', value))}.{name}"
        text += "" if isinstance(owner, (types.ModuleType, type(None))) else self._all(owner)
        return text if is_pure(value) and "<" not in name else self._as_opaque(text)

    def _class(self, cls: type) -> str:
        text = " ".join(f"{base.__module__}.{base.__qualname__}" for base in cls.__mro__)
        if is_ours(cls) or _module_of(cls) in ("builtins", "numpy", "typing"):
            return text if is_pure(cls) or cls is Any or cls is object else self._as_opaque(text)
        members = record_annotations(cls) if dataclasses.is_dataclass(cls) else {}
        marks = [getattr(cls, name, None) for name in ("_data_oriented", "_template_primitives")]
        hooks = [
            (name, member)
            for base in cls.__mro__
            for name, member in vars(base).items()
            if name.startswith("__") and name.endswith("__") and isinstance(member, Function)
        ]
        return self._as_opaque(text + self._all(*members, *members.values(), *marks, *hooks))

    def _instance(self, value: Any) -> str:
        cls = type(value)
        if not is_ours(cls) and not all(map(_is_inert, cls.__mro__)):
            return self._give_up()
        if isinstance(value, enum.Enum):
            return self._sealed(cls) + self._all(value.name, value.value)
        for base in (tuple, list, dict, int, float, str):
            if isinstance(value, base):
                return self._sealed(cls) + self._all(cast(Any, base)(value))
        return self._as_opaque(self._all(cls) + self._equals(value))

    def _equals(self, value: Any) -> str:
        """The earlier objects that it equals, as the compiler evaluates a func once for all of those."""
        cls: Any = type(value)
        if cls.__eq__ is object.__eq__ or cls.__hash__ is None:
            return ""
        others = [other for other in self.objects if type(other) is type(value) and other is not value]
        try:
            return repr([hash(other) == hash(value) and bool(other == value) for other in others])
        except Exception:
            return "unhashable"


def _is_inert(cls: type) -> bool:
    """Whether a base class keeps an instance from showing its state to an operator, such as `if`, `[]` or `for`."""
    if cls in _KNOWN_BASES or cls.__module__ in ("enum", "abc") or is_ours(cls):
        return True
    special = (
        name
        for name, member in vars(cls).items()
        if name.startswith("__") and name.endswith("__") and callable(member) and not isinstance(member, Function)
    )
    return bool(cls.__flags__ & _HEAP_TYPE) and _HARMLESS_METHODS.issuperset(special)
