"""Variables and arrays. Each scalar in them is a `Cell`, which notices when parallel iterations race for it."""

import functools
import itertools
import math
import operator

import numpy as np

from .scalars import FUNCTIONS, I32, OPERATORS, TYPES, U1, Undefined, type_of

_UPDATES = {**OPERATORS, **FUNCTIONS, "exchange": lambda _, new: new}
_NUMPY_TYPES = {x: np.dtype(bool if x is U1 else f"{x.name[0]}{x.bits // 8}") for x in TYPES.values()}


class Now:
    """Where the program is. `loop` is None unless it is in a parallel one, and `iteration` is that loop's indices."""

    loop = iteration = None
    serialize, fuel = False, 0


class Cell:
    """A write to it activates its `flags`, which are those of the sparse nodes above it."""

    __slots__ = ("content", "flags", "loop", "owner", "use")

    def __init__(self, content):
        self.content, self.flags, self.loop = content, (), None

    def touch(self, use):
        """Iterations may share a cell if they all read it, or all update it in one way that commutes."""
        if self.loop is not Now.loop:
            self.loop, self.owner, self.use = Now.loop, Now.iteration, use
        elif Now.loop:
            self.owner = self.owner if self.owner == Now.iteration else None
            self.use = use if use == self.use else "write"
            if self.owner is None and self.use == "write":
                raise Undefined("iterations race")
        return self.content

    def clear(self):
        self.content = self.touch("write").type(0)


def points(ranges):
    """What a loop over an iteration space gives its variables."""
    return (tuple(map(I32, point)) if len(point) > 1 else I32(point[0]) for point in itertools.product(*ranges))


def indices(index):
    return tuple(map(operator.index, index)) if type(index) in (tuple, list, np.ndarray) else (operator.index(index),)


class Cells:
    """A vector or a matrix in memory."""

    def __init__(self, cells, offset=None):
        self.cells, self.offset = cells, (0,) * cells.ndim if offset is None else offset
        self.shape = cells.shape[: len(self.offset)]

    def __getitem__(self, index):
        index = tuple(at - first for at, first in zip(indices(index), self.offset, strict=True))
        if any(at < 0 for at in index):
            raise Undefined("an index is out of range")
        found = self.cells[index]
        return found if type(found) is Cell else Cells(found)


class Array(Cells):
    """A field, an ndarray, an array of NumPy or a view. The axes after the first `len(offset)` are an element's."""

    node = None

    def __getitem__(self, index):
        if type(index[0] if type(index) is tuple else index) is slice:
            return Array(self.cells[index], self.offset)
        if index is not None and len(indices(index)) == 1 < len(self.offset):
            return Array(Cells(self.cells, self.offset[:1])[index].cells, self.offset[1:])
        return super().__getitem__(() if index is None else index)

    def __iter__(self):
        ranges = [range(first, first + size) for first, size in zip(self.offset, self.shape, strict=True)]
        return iter(self.node or points(ranges))

    def transpose(self, axes):
        return Array(self.cells.transpose(axes))

    def from_numpy(self, values):
        for cell, value in zip(self.cells.flat, values.ravel().tolist(), strict=True):
            cell.content = cell.content.type(value)
            for flag in cell.flags * bool(value):
                flag.activate()

    def to_numpy(self):
        dtype = _NUMPY_TYPES[self.cells.flat[0].content.type]
        return np.array([cell.content.value for cell in self.cells.flat], dtype).reshape(self.cells.shape)


class HostArray(Array):
    """What `np.array` makes."""

    def __init__(self, values, dtype):
        (dtype,) = (ours for ours, theirs in _NUMPY_TYPES.items() if theirs == dtype)
        super().__init__(zeros(dtype, values.shape))
        self.from_numpy(values)


def zeros(dtype, shape):
    zero = dtype(0)
    return np.fromiter((Cell(zero) for _ in range(math.prod(shape))), object).reshape(shape)


class Struct:
    """Its members are all values, all places or all fields."""

    def __init__(self, members):
        vars(self).update(members)

    def each(self, function):
        return Struct({name: function(member) for name, member in vars(self).items()})

    def __getitem__(self, index):
        return self.each(lambda field: field[index])

    def __iter__(self):
        return iter(next(iter(vars(self).values())))

    def to_numpy(self):
        return vars(self.each(lambda field: field.to_numpy()))


def load(place):
    if type(place) is Cell:
        return place.touch("read")
    if type(place) is Struct:
        return place.each(load)
    return np.frompyfunc(load, 1, 1)(place.cells) if type(place) is Cells else place


def declare(value):
    if type(value) is Struct:
        return value.each(declare)
    if type(value) is np.ndarray:
        return Cells(np.frompyfunc(Cell, 1, 1)(value))
    return value if type(value) is Array else Cell(type_of(value)(value))


def update(name, is_used, place, value):
    """Returns the old value. If the program uses that, the order of the iterations shows."""
    if type(place) is Struct:
        return [update(name, is_used, member, vars(value)[key]) for key, member in vars(place).items()]
    if type(place) is Cells:
        if np.shape(value) not in [(), place.shape]:
            raise Undefined("shapes differ")
        return np.frompyfunc(functools.partial(update, name, is_used), 2, 1)(place.cells, value)
    dtype = place.content.type
    if (type_of(value).is_real > dtype.is_real or dtype is U1) and name != "exchange":
        raise Undefined("an update of a flag, or of an integer by a real")
    may_round = dtype.is_real and (name == "mul" or (dtype.bits == 16 and name in ["add", "sub"]))
    old = place.touch("write" if is_used or may_round or name == "exchange" else name.replace("sub", "add"))
    new = dtype(_UPDATES[name](old, dtype(value)))
    for flag in place.flags:
        flag.activate()
    place.content = new
    return old


def compare_and_swap(place, expected, value):
    old = load(place)
    if old.type.is_real or old.type is U1:
        raise Undefined("only integers are compared and swapped")
    return update("exchange", True, place, value if old == old.type(expected) else old)
