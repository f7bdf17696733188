"""Describes the objects that a kernel reads, in text that means the same in any process.

The text of a *transparent* object says everything that the package, a builtin or NumPy could learn from it. An *opaque*
one, such as a module or an instance of the user's class, is described by its class alone. That is enough for as long as
the trace records the result of each read from it.
"""

from __future__ import annotations

import dataclasses
import enum
import types
import typing
from collections import defaultdict
from typing import Any, cast

import numpy as np

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers import BufferViewType, Field, SNode, StructField, Tensor
from quadrants._containers.snode import Place
from quadrants._define.decorators import Function
from quadrants._frontend.annotations import record_annotations
from quadrants._frontend.objects import SCALARS, attributes_of, is_ours, is_written_in_python, module_of
from quadrants._frontend.purity import is_fixed, is_pure
from quadrants._native import core
from quadrants._scalars.dtypes import DataType
from quadrants._scalars.quantised import QuantisedType
from quadrants._values.annotations import NdarrayType, OrNone, RefType, Template
from quadrants._values.loops import NdRange
from quadrants._values.matrix import Matrix
from quadrants._values.matrix_type import MatrixType
from quadrants._values.struct import Struct, StructType

# Larger containers and arrays are not worth describing: the front end runs again instead.
_MOST_OBJECTS, _MOST_BYTES = 100_000, 1 << 22

_RECORDS = (MatrixType, StructType, Template, NdarrayType, BufferViewType, RefType, OrNone, NdRange)
_KNOWN_BASES = (
    object,
    type,
    tuple,
    list,
    dict,
    int,
    float,
    str,
    types.SimpleNamespace,
    types.ModuleType,
    typing.Generic,
)
# Special methods that the compiler never calls, or only on an object that it then reports as having escaped.
_HARMLESS_METHODS = frozenset(
    f"__{name}__"
    for name in """
    annotate_func call class_getitem copy deepcopy del delattr dir enter eq exit format ge get getattr getattribute
    getnewargs getstate gt hash init init_subclass le lt ne new post_init reduce reduce_ex replace repr set set_name
    setattr setstate str subclasshook
    """.split()  # noqa: SIM905
)
# Of those, the ones that pure code might call. An object that has one of its own is opaque.
_SHOWING_METHODS = frozenset(
    f"__{name}__"
    for name in "call eq ge getattr getattribute gt hash le lt ne".split()  # noqa: SIM905
)
_TEXT_METHODS = frozenset({"__format__", "__repr__", "__str__"})
# The special methods that Python or NumPy knows. A program may give other methods names of that form.
_PROTOCOLS = frozenset(
    name
    for model in (int, float, list, dict, type, types.GeneratorType, np.ndarray, defaultdict)
    for name in dir(model)
)


class Describer:
    """Numbers the objects that it meets, so that the text also says which of them are one and the same."""

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.numbers: dict[int, int] = {}
        self.opaque: set[int] = set()
        # One array for each allocation of fields.
        self.trees: list[core.Array] = []
        # How many things have happened, or been met, that no text accounts for.
        self.unproven = 0
        self._opaque_parts = 0

    def forget_from(self, objects: int, trees: int) -> None:
        """Go back to when this many had been met."""
        for value in self.objects[objects:]:
            del self.numbers[id(value)]
            self.opaque.discard(id(value))
        del self.objects[objects:], self.trees[trees:]

    def describe(self, value: Any) -> str:
        """The text of any object. If no text can do it justice, that counts as `unproven`."""
        if type(value) in SCALARS:
            return hex(value) if type(value) is int else repr(value)
        if type(value) in (DataType, QuantisedType):
            return repr(value)
        if (number := self.numbers.get(id(value))) is not None:
            self._opaque_parts += id(value) in self.opaque
            return f"#{number}"
        if len(self.objects) > _MOST_OBJECTS:
            return self.give_up()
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

    def give_up(self) -> str:
        """Count something as unproven, and give a text for it."""
        self.unproven += 1
        return self._as_opaque("?")

    def _contents(self, value: Any) -> str:
        kind = type(value)
        if kind in (tuple, list, set, frozenset):
            return kind.__name__ + self._all(*value)
        if kind is dict:
            return "dict" + self._all(*value, *value.values())
        if isinstance(value, Function):
            return self._function(value)
        if isinstance(value, (Field, SNode, Tensor, core.Array)):
            return self._container(value)
        if is_ours(kind) and (isinstance(value, _RECORDS) or upcalls.is_tile_type(value)):
            return kind.__name__ + self._all(*vars(value), *vars(value).values())
        if isinstance(value, (Matrix, Struct)) and "_key" in vars(value):
            return self.give_up()  # an element of a container, whose contents are no constants
        if isinstance(value, Matrix):
            return f"Matrix{value.get_shape()}{value._dtype}" + self._all(*value._entries)
        if isinstance(value, Struct):
            return "Struct" + self._all(value._members, value._methods, value._type)
        if kind is np.ndarray or isinstance(value, np.generic):
            is_plain = value.dtype.kind in "biufc" and value.nbytes <= _MOST_BYTES
            return f"{kind}{value.dtype.str}{value.shape}{core.digest(value.tobytes())}" if is_plain else self.give_up()
        if isinstance(value, np.dtype):
            return repr(value)
        if kind is slice:
            return "slice" + self._all(value.start, value.stop, value.step)
        if typing.get_origin(value) is not None:
            return repr(typing.get_origin(value)) + self._all(*typing.get_args(value))
        if isinstance(value, type):
            return self._class(value)
        if kind is super:
            return self._as_opaque("super")
        if isinstance(value, types.ModuleType):
            return self._as_opaque(f"module {value.__name__}")
        if callable(value) and hasattr(value, "__name__") and self._is_only_a_function(value):
            return self._callable(value)
        return repr(value) if module_of(kind) == "typing" else self._instance(value)

    def _is_only_a_function(self, value: Any) -> bool:
        cls = type(value)
        return not is_written_in_python(cls) or is_ours(cls)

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
            if isinstance(value, Place):
                return f"Place{value.number}{value.offset}" + self._all(value.field(), value.parent())
            if isinstance(value, SNode):
                return f"SNode{[(node._kind.name, node._spans) for node in value._lineage()]}" + self._all(
                    value._cells()
                )
            if not value._is_placed():
                return f"unplaced {value.dtype}{value.element_shape}"
            shadows = [
                vars(value).get(name) is not None and vars(value)[name]._is_placed() for name in ("grad", "dual")
            ]
            return f"Field{shadows}" + self._all(value._array)
        except QuadrantsRuntimeError:
            return self.give_up()

    def _callable(self, value: Any) -> str:
        owner = getattr(value, "__self__", None)
        if isinstance(value, types.MethodType):
            text = "method" + self._all(value.__func__, owner)
            return text if isinstance(value.__func__, Function) or is_pure(value) else self._as_opaque(text)
        name = getattr(value, "__qualname__", value.__name__)
        text = f"{module_of(getattr(value, 'func', value))}.{name}"
        text += "" if isinstance(owner, (types.ModuleType, type(None))) else self._all(owner)
        return text if is_pure(value) and "<" not in name else self._as_opaque(text)

    def _class(self, cls: type) -> str:
        text = " ".join(f"{base.__module__}.{base.__qualname__}" for base in cls.__mro__)
        if is_ours(cls) or module_of(cls) in ("builtins", "numpy", "typing"):
            return text if is_pure(cls) or cls is Any or cls is object else self._as_opaque(text)
        if not self.is_inert(type(cls)):
            return self.give_up()
        members = record_annotations(cls) if dataclasses.is_dataclass(cls) else {}
        if isinstance(cls, enum.EnumMeta):
            # Operators on flags depend on which there are.
            members = {name: member._value_ for name, member in cast(Any, cls).__members__.items()}
        marked = ("_data_oriented", "_template_primitives", "_fields", "_field_defaults")
        marks = [getattr(cls, name, None) for name in marked]
        hooks = [
            (name, member)
            for base in cls.__mro__
            for name, member in vars(base).items()
            if name.startswith("__") and name.endswith("__") and isinstance(member, Function)
        ]
        return self._as_opaque(text + self._all(*members, *members.values(), *marks, *hooks))

    def _instance(self, value: Any) -> str:
        cls = type(value)
        if not self.is_inert(cls):
            return self.give_up()
        base = next((base for base in (tuple, list, dict, int, float, str) if isinstance(value, base)), None)
        if isinstance(value, enum.Enum):
            text = self._sealed(cls) + self._all(value._name_, value._value_)
        elif base is not None and not attributes_of(value):
            text = self._sealed(cls) + self._all(str.__str__(value) if base is str else cast(Any, base)(value))
        else:
            return self._as_opaque(self._all(cls, None if base is None else cast(Any, base)(value)))
        own_methods = _special_methods(cls)
        if own_methods & _TEXT_METHODS:
            text += repr([repr(value), str(value), format(value)])
        return self._as_opaque(text) if own_methods & _SHOWING_METHODS else text

    @staticmethod
    def is_inert(cls: type) -> bool:
        """Whether an instance keeps its state from all that the trace does not see, such as `for`, `[]` or `float`."""
        if is_ours(cls):
            return True
        has_known_bases = all(_is_known(base) or is_written_in_python(base) for base in cls.__mro__)
        return has_known_bases and _special_methods(cls) <= _HARMLESS_METHODS


def _is_known(cls: type) -> bool:
    return cls in _KNOWN_BASES or cls.__module__ in ("enum", "abc", "typing") or is_ours(cls)


def _special_methods(cls: type) -> set[str]:
    """Those that the user has written in plain Python, for a class or for its bases."""
    return {
        name
        for base in cls.__mro__
        if not _is_known(base)
        for name, member in vars(base).items()
        if name[:2] == "__" and (name in _PROTOCOLS or name in _HARMLESS_METHODS) and _is_users_method(member)
    }


def _is_users_method(member: Any) -> bool:
    if not callable(member) or isinstance(member, (Function, type)):
        return False
    # `enum` and `namedtuple` put methods of their own into the classes that they make.
    if isinstance(member, types.FunctionType):
        return member.__globals__.get("__name__") not in ("enum", "collections")
    return not isinstance(member, (types.WrapperDescriptorType, types.MethodDescriptorType, types.BuiltinFunctionType))
