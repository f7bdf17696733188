"""Runs a program as plain Python, with a `qd` of its own that uses nothing of the product.

A race between iterations, an index out of range, a real that may be rounded and a loop that does not end are
`Undefined`.
"""

import ast
import functools
import math
import types

import numpy as np

from . import memory
from .memory import Array, HostArray, Now, Struct
from .scalars import FUNCTIONS, I32, TYPES, Scalar, Type, Undefined, common, type_of
from .translate import Translator
from .trees import Node

__all__ = ["FILE", "QD", "TYPES", "HostArray", "Undefined", "run"]

FILE = "<model>"
_MOST_POINTS = 10_000
# How many iterations of inner loops one iteration of an outermost loop may have.
_FUEL = 1000


class _TensorType:
    def __init__(self, *sizes_and_dtype):
        self.shape, self.dtype = sizes_and_dtype[:-1], sizes_and_dtype[-1]

    def __call__(self, value):
        if np.shape(value) != self.shape:
            raise Undefined("shapes differ")
        return self.dtype(np.array(value, object))


class _StructType:
    def __init__(self, **members):
        self.members = members

    def __call__(self, whole=None, **values):
        values = values if whole is None else vars(whole)
        return Struct({name: member(values[name]) for name, member in self.members.items()})

    def field(self, **options):
        return _container(self, **options)


def _container(element, shape=None, offset=None, **_layout):
    if type(element) is _StructType:
        return Struct({name: _container(member, shape, offset) for name, member in element.members.items()})
    if shape is None:
        field = Array(np.empty(0))
        field.element = element
        return field
    return Array(memory.zeros(element.dtype, shape + element.shape), offset or (0,) * len(shape))


def _tensor(entries):
    entries = np.array(entries, object)
    return functools.reduce(lambda a, b: common(a, b)(0), entries.flat).type(entries)


def _bind(annotation, argument):
    """A parameter is a copy if its annotation is a type. That of an array is its number of axes, or else None."""
    if isinstance(annotation, Type | _TensorType | _StructType):
        return memory.declare(annotation(memory.load(argument)))
    if isinstance(argument, Array):
        return Array(argument.cells, (0,) * annotation if annotation else argument.offset)
    return argument


def _tick():
    Now.fuel -= 1
    if Now.fuel < 0:
        raise Undefined("a loop is too long")
    return True


def _ndrange(*bounds):
    bounds = [pair if type(pair) is tuple else (0, pair) for pair in bounds]
    if any(type_of(bound) is not I32 for pair in bounds for bound in pair):
        raise Undefined("a bound is not an i32")
    ranges = [range(*pair) for pair in bounds]
    if math.prod(max(1, len(axis)) for axis in ranges) > _MOST_POINTS:
        raise Undefined("a loop is too long")
    return (point for point in memory.points(ranges) if _tick())


class _Range:
    def __init__(self, *bounds):
        if any(type_of(bound) is not I32 for bound in bounds):
            raise Undefined("a bound is not an i32")
        self.numbers = range(*bounds)
        if len(self.numbers) > _MOST_POINTS:
            raise Undefined("a loop is too long")

    def __iter__(self):
        return (I32(number) for number in self.numbers if _tick())

    def __reversed__(self):
        return (I32(number) for number in reversed(self.numbers) if _tick())

    def __contains__(self, item):
        return item.value in self.numbers


def _rounded_to_int(function):
    def apply(real):
        if not math.isfinite(real.value):
            raise Undefined("Python has no integer for this")
        return I32(function(real.value))

    return apply


def _from_end(vector, count):
    return vector[vector.shape[0] - count]


def _outermost(points):
    Now.loop, Now.serialize = None if Now.serialize else object(), False
    for point in points:
        Now.iteration, Now.fuel = memory.indices(point), _FUEL
        yield point
    Now.loop = None


QD = types.SimpleNamespace(
    **TYPES,
    **FUNCTIONS,
    cast=lambda value, dtype: dtype(value),
    field=_container,
    ndarray=_container,
    Vector=_tensor,
    Matrix=_tensor,
    Layout=types.SimpleNamespace(AOS=None, SOA=None),
    FieldsBuilder=Node,
    is_active=Node.is_active,
    activate=Node.activate,
    deactivate=Node.deactivate,
    i=None,
    ij=None,
    ijk=None,
    static=lambda items: items,
    ndrange=_ndrange,
    grouped=lambda points: (np.array(point, object).reshape(-1) for point in points),
    template=lambda: None,
    ref=lambda _: None,
    loop_config=lambda serialize=False, block_dim=None: setattr(Now, "serialize", serialize),
    types=types.SimpleNamespace(
        ndarray=lambda dtype=None, ndim=None: ndim, vector=_TensorType, matrix=_TensorType, struct=_StructType
    ),
)
_GLOBALS = {
    "qd": QD,
    "np": types.SimpleNamespace(
        array=HostArray,
        random=np.random,
        inf=math.inf,
        nan=math.nan,
        where=FUNCTIONS["select"],
        maximum=lambda a, b: common(a, b)(a if a > b or a != a else b),
    ),
    "math": types.SimpleNamespace(floor=_rounded_to_int(math.floor)),
    "range": _Range,
    "round": _rounded_to_int(round),
    "divmod": lambda a, b: (a // b, a % b),
    "len": lambda array: I32(array.shape[0]),
    **{f"_{x.__name__}": x for x in [memory.load, memory.declare, memory.update, memory.compare_and_swap]},
    **{x.__name__: x for x in [_bind, _tick, _outermost, _from_end]},
}


def run(source):
    """The globals of a program after it has run. What Python raises on the way is `Undefined` too."""
    Now.loop, Now.serialize, Now.fuel = None, False, _FUEL
    scope = dict(_GLOBALS)
    try:
        # NumPy would report what Python's arithmetic on a NaN leaves in the processor's flags.
        with np.errstate(invalid="ignore"):
            exec(compile(ast.fix_missing_locations(Translator().visit(ast.parse(source))), FILE, "exec"), scope)
    except (ArithmeticError, AttributeError, LookupError, NameError, SyntaxError, TypeError, ValueError) as error:
        raise Undefined(repr(error)).with_traceback(error.__traceback__) from error
    return {name: value.value if type(value) is Scalar else value for name, value in scope.items()}
