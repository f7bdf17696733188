"""Square matrices in registers: a struct in each lane holds one row."""

from __future__ import annotations

from typing import Any, NoReturn

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsCompilationError
from quadrants._values.ops import cast, max, select, sqrt
from quadrants._values.struct import StructType
from quadrants.simt._common import now, primitive
from quadrants.simt._lanes import group_size, invocation_id, shuffle
from quadrants.simt._windows import Column, Window


class OuterProduct:
    """A column times a row, with one element of each in each lane."""

    def __init__(self, column: Any, row: Any) -> None:
        self.column, self.row = column, row

    def __add__(self, other: Any) -> NoReturn:
        raise TypeError("qd.outer does not support composition; subtract each product from the tile in turn")

    __radd__ = __sub__ = __add__


def outer(a: Any, b: Any) -> OuterProduct:
    """The product of two vectors that have an element in each lane, for `tile -= qd.outer(a, b)`."""
    return OuterProduct(*(vector.value if isinstance(vector, Column) else vector for vector in (a, b)))


def _assign(tile: Any, row: list[Any]) -> None:
    for entry, value in zip(tile, row, strict=True):
        primitive("assign", entry, value)


def _load(tile: Any, key: Any, window: Any) -> None:
    """`tile[:] = array[rows, columns]`. Entries beyond the slice or the array keep their values."""
    if key != slice(None) or not isinstance(window, Window):
        raise TypeError("A tile is loaded with tile[:] = array[rows, columns]")
    _assign(tile, [window.read(column, entry) for column, entry in enumerate(tile)])


def _subtract(tile: Any, product: Any) -> None:
    """`tile -= qd.outer(a, b)`"""
    if not isinstance(product, OuterProduct):
        raise TypeError("unsupported augmented assignment: only qd.outer(a, b) can be subtracted from a tile")
    column, row = now(product.column), now(product.row)
    _assign(tile, [entry - column * shuffle(row, lane) for lane, entry in enumerate(tile)])


def _make_identity(tile: Any) -> None:
    """Make this the identity matrix."""
    _assign(tile, [cast(invocation_id() == column, entry.dtype) for column, entry in enumerate(tile)])


def _cholesky(tile: Any, eps: Any) -> None:
    """Replace the lower triangle by its Cholesky factor. Each squared pivot is at least its own lane's `eps`."""
    row, lane = list(map(now, tile)), invocation_id()
    floor = cast(eps, row[0].dtype)
    for k in range(len(row)):
        rest = row[k] - sum(row[j] * shuffle(row[j], k) for j in range(k))
        pivot = shuffle(sqrt(max(rest, floor)), k)
        row[k] = select(lane > k, rest / pivot, select(lane == k, pivot, row[k]))
    _assign(tile, row)


def _solve_triangular(tile: Any, B: Any, lower: bool = True) -> None:
    """Replace `B` by the `X` for which `X @ L.T == B`, where `L` is this tile's lower triangle."""
    if lower is not True:
        raise TypeError("solve_triangular_: only lower=True is supported")
    factor, row = list(map(now, tile)), list(map(now, B))
    if len(row) != len(factor):
        raise TypeError("solve_triangular_ needs two tiles of one size")
    for k in range(len(row)):
        row[k] = (row[k] - sum(row[j] * shuffle(factor[j], k) for j in range(k))) / shuffle(factor[k], k)
    _assign(B, row)


_METHODS = {
    "__setitem__": _load,
    "__isub__": _subtract,
    "eye_": _make_identity,
    "cholesky_": _cholesky,
    "solve_triangular_": _solve_triangular,
}


class TileType:
    """Makes tiles of one size, in the first `SIZE` lanes of a subgroup. Their members are `r0`, `r1` and so on."""

    def __init__(self, size: int) -> None:
        self.SIZE = size

    def _type(self, dtype: Any) -> StructType:
        if group_size() < self.SIZE:
            raise QuadrantsCompilationError(
                f"A tile of {self.SIZE} lanes does not fit in this device's subgroup of {group_size()}"
            )
        return StructType({f"r{column}": dtype or float for column in range(self.SIZE)}, _METHODS)

    def zeros(self, *, dtype: Any = None) -> Any:
        """A tile of zeros, of `default_fp` unless `dtype` says otherwise."""
        return self._type(dtype)()

    def eye(self, *, dtype: Any = None) -> Any:
        """An identity matrix."""
        return self._type(dtype)(*(invocation_id() == column for column in range(self.SIZE)))


Tile16x16, Tile32x32 = TileType(16), TileType(32)

upcalls.is_tile_type.register(lambda value: isinstance(value, TileType))
