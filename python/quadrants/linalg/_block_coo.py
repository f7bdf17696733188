"""A sparse matrix of dense blocks that kernels assemble.

It uses only what any library can: funcs as `__getitem__`, `__setitem__` and `__additem__`, numbers that are read at
each launch, and `qd.check`.
"""

import copy
import operator
from typing import Any

import numpy as np

from quadrants._containers import Ndarray, ndarray
from quadrants._define import data_oriented, func, kernel
from quadrants._scalars.dtypes import f32, i32, scalar_type
from quadrants._values.annotations import Keyed, NdarrayType
from quadrants._values.atomics import atomic_add, atomic_min
from quadrants._values.checks import check
from quadrants._values.matrix import Vector
from quadrants._values.matrix_type import matrix, vector
from quadrants._values.static import static

_Array: Any = NdarrayType


def _pair(value: Any, name: str) -> tuple[int, int]:
    if np.shape(value) != (2,) or min(map(operator.index, value)) < 1:
        raise ValueError(f"{name} must be two positive integers, got {value!r}")
    return operator.index(value[0]), operator.index(value[1])


def _range(name: str, key: Any, length: int) -> range:
    if not isinstance(key, slice):
        raise TypeError(f"A {name} takes slices, such as m[1:3, :], not {key!r}; a kernel can only add to an entry")
    if key.step not in (None, 1):
        raise ValueError(f"A slice of a {name} must have step=1, got {key.step}")
    return range(length)[key]


@data_oriented(template_primitives=False)
class _Window(Keyed):
    """The storage of a matrix, and a rectangle of its blocks. One compiled kernel serves every rectangle."""

    _name = "BlockCOO"  # for messages: the class that the program made
    _rows: Any
    _columns: Any
    _blocks: Any
    _count: Any
    _top: int
    _left: int
    _height: int
    _width: int

    def template_key(self) -> tuple[Any, ...]:
        return self._name, self._blocks.dtype, self._blocks.element_shape

    @func
    def _record(self: Any, slot: Any, row: Any, column: Any, block: Any) -> None:
        check(
            0 <= row < self._height and 0 <= column < self._width,
            f"{self._name} index out of range",
            "got index [{index}, {index}] in a matrix of [{end}, {end}] blocks",
            row, column, self._height, self._width,
            debug=True,
        )  # fmt: skip
        self._rows[slot], self._columns[slot], self._blocks[slot] = self._top + row, self._left + column, block


class TripletSlots(_Window):
    """A range of the slots of a matrix. In a kernel, `slots[k] = (row, column, block)` fills one."""

    _first: int
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, key: Any) -> "TripletSlots":
        picked, part = _range(self._name, key, self.size), copy.copy(self)
        part._first, part.size = self._first + picked.start, len(picked)
        return part

    @func
    def __setitem__(self: Any, slot: Any, triplet: Any) -> None:
        check(
            0 <= slot < self.size,
            f"{self._name} slot out of range",
            "got slot {index} of {end}",
            slot,
            self.size,
            debug=True,
        )
        self._record(self._first + slot, triplet[0], triplet[1], triplet[2])


class BlockCOOView(_Window):
    """A rectangle of the blocks of a `BlockCOO`, with indices of its own. `m[a:b, c:d]` makes one.

    In a kernel, `m[i, j] += block` records a triplet. Triplets with the same indices add up.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and columns of blocks."""
        return self._height, self._width

    @property
    def block_shape(self) -> Any:
        """The number of rows and columns in a block."""
        return self._blocks.element_shape

    @property
    def dtype(self) -> Any:
        """The type of the entries."""
        return self._blocks.dtype

    @property
    def capacity(self) -> int:
        """How many triplets the whole matrix has room for."""
        return int(self._rows.shape[0])

    @property
    def size(self) -> int:
        """How many triplets the whole matrix holds."""
        return min(int(self._count[0]), self.capacity)

    @property
    def triplets(self) -> TripletSlots:
        """The slots in use, to be sliced and written. Rows and columns are those of this view."""
        slots = TripletSlots()
        vars(slots).update(vars(self), _first=0, size=self.size)
        return slots

    def __getitem__(self, key: Any) -> "BlockCOOView":
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError(f"A {self._name} takes two slices, such as m[1:3, :], not {key!r}")
        rows, columns = _range(self._name, key[0], self._height), _range(self._name, key[1], self._width)
        view = BlockCOOView()
        vars(view).update(vars(self), _top=self._top + rows.start, _left=self._left + columns.start)
        view._height, view._width = len(rows), len(columns)
        return view

    @func
    def __additem__(self: Any, key: Any, block: Any) -> None:
        slot, capacity = atomic_add(self._count[0], 1), self._rows.shape[0]
        if slot >= capacity:
            atomic_min(self._count[0], capacity)
        check(slot < capacity, f"{self._name} is full", "all {end} triplets of its capacity are in use", capacity)
        self._record(slot, key[0], key[1], block)

    def _entries(self) -> tuple[Any, Any, Any]:
        """The rows, columns and blocks of the triplets that lie in this view."""
        rows, columns, blocks = (array[: self.size].to_numpy() for array in (self._rows, self._columns, self._blocks))
        rows, columns = rows - self._top, columns - self._left
        inside = (rows >= 0) & (rows < self._height) & (columns >= 0) & (columns < self._width)
        return rows[inside], columns[inside], blocks[inside]

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_matrix` of the scalars."""
        from scipy.sparse import coo_matrix

        (n, m), (rows, columns, blocks) = self.block_shape, self._entries()
        inner_rows, inner_columns = np.indices((n, m))
        at = (rows[:, None, None] * n + inner_rows).ravel(), (columns[:, None, None] * m + inner_columns).ravel()
        return coo_matrix((blocks.ravel(), at), shape=(self._height * n, self._width * m)).tocsr()

    def __matmul__(self, x: Any) -> Any:
        """The product with an ndarray or a view: of one vector for each column of blocks, or of all their scalars."""
        if not isinstance(x, Ndarray):
            return NotImplemented
        n, m = self.block_shape
        if (x.shape, x.element_shape) == ((self._width,), (m,)):
            product = ndarray(vector(n, self.dtype), max(self._height, 1))[: self._height]
        elif (x.shape, x.element_shape) == ((self._width * m,), ()):
            product = ndarray(self.dtype, max(self._height * n, 1))[: self._height * n]
        else:
            raise ValueError(
                f"A matrix of {self.shape} blocks of {self.block_shape} cannot multiply "
                f"an array of shape {x.shape} with elements of shape {x.element_shape}"
            )
        self._multiply(x, product, self.size)
        return product.get_ndarray() if len(product) else product

    @kernel
    def _multiply(self: Any, x: _Array, product: _Array, count: i32) -> None:  # type: ignore[valid-type]
        n, m = static(self._blocks.n, self._blocks.m)
        for slot in range(count):
            row, column = self._rows[slot] - self._top, self._columns[slot] - self._left
            if 0 <= row < self._height and 0 <= column < self._width:
                if static(x.element_shape()):
                    product[row] += self._blocks[slot] @ x[column]
                else:
                    term = self._blocks[slot] @ Vector([x[column * m + k] for k in range(m)])
                    for k in static(range(n)):
                        product[row * n + k] += term[k]


class BlockCOO(BlockCOOView):
    """A matrix of `shape` blocks, each of `block_shape`, stored as up to `capacity` triplets (row, column, block)."""

    def __init__(self, shape: Any, block_shape: Any, dtype: Any = f32, capacity: int = 1024) -> None:
        self._name, self._top, self._left = type(self).__name__, 0, 0
        self._height, self._width = _pair(shape, "shape")
        if operator.index(capacity) < 1:
            raise ValueError(f"capacity must be positive, got {capacity}")
        self._blocks = ndarray(matrix(*_pair(block_shape, "block_shape"), scalar_type(dtype)), capacity)
        self._rows, self._columns, self._count = ndarray(i32, capacity), ndarray(i32, capacity), ndarray(i32, 1)

    def resize(self, size: int) -> None:
        """Set the number of triplets. New ones are zero until `triplets` fills them."""
        if not 0 <= operator.index(size) <= self.capacity:
            raise ValueError(f"A {self._name} with capacity {self.capacity} cannot hold {size} triplets")
        # Unused slots are kept zero, so that a launch that fails halfway leaves no old triplet behind.
        for array in (self._rows, self._columns, self._blocks):
            array[size : self.size].fill(0)
        self._count[0] = size

    def clear(self) -> None:
        """Drop every triplet."""
        self.resize(0)

    def merge_duplicates(self) -> None:
        """Add up the triplets that have the same indices, and sort the rest by row and column."""
        rows, columns, blocks = self._entries()
        keys, positions = np.unique(rows.astype(np.int64) * self._width + columns, return_inverse=True)
        sums = np.zeros((len(keys), *self.block_shape), blocks.dtype)
        np.add.at(sums, positions, blocks)
        self.resize(len(keys))
        for array, values in (
            (self._rows, keys // self._width),
            (self._columns, keys % self._width),
            (self._blocks, sums),
        ):
            array[: len(keys)].from_numpy(values)
