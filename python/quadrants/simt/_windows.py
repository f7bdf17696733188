"""The slices of arrays that register tiles are loaded from and stored to. Lane `i` takes row `i` of the slice."""

from __future__ import annotations

from typing import Any, NoReturn

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._define import func
from quadrants._native import core
from quadrants._values import ops
from quadrants._values.annotations import AnyTemplate
from quadrants._values.static import static
from quadrants.simt._lanes import invocation_id


class _ForTiles:
    """Something that has no meaning outside tile operations."""

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise TypeError(
            "Only a 1D ndarray can be sliced into a view. Any other slice is only valid in tile operations: "
            "tile[:] = a[...], a[...] = tile and qd.outer"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __getitem__ = __iter__ = _refuse


@func
def _read_if(is_inside: Any, array: AnyTemplate, index: AnyTemplate) -> Any:
    value = ops.cast(0, array.dtype)
    if is_inside:
        value = array[index]
    return value


@func
def _write_if(is_inside: Any, array: AnyTemplate, index: AnyTemplate, value: Any) -> None:
    if is_inside:
        array[index] = value


def _bounds(key: slice, extent: Any) -> tuple[Any, Any]:
    if key.start is None or key.stop is None or key.step is not None:
        raise QuadrantsSyntaxError("A slice for a tile needs both start and stop, and no step")
    return key.start, ops.min(key.stop, extent)


class Column(_ForTiles):
    """`array[first:end, column]`: one element in each lane, or zero past the end."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Window(_ForTiles):
    """`array[first:end, first:end]`, cut off at the edges of the array."""

    def __init__(self, array: Any, row: tuple[Any, ...], has_row: Any, columns: slice) -> None:
        self.array, self.row, self.has_row = array, row, has_row
        self.first, self.end = _bounds(columns, array.shape[-1])

    def place(self, column: int) -> tuple[Any, Any, tuple[Any, ...]]:
        """Whether this lane has an element in that column, the array, and the element's index."""
        return self.has_row & (self.first + column < self.end), self.array, (*self.row, self.first + column)

    def read(self, column: int, otherwise: Any) -> Any:
        """This lane's element of a column, if it has one."""
        is_inside, array, index = self.place(column)
        return ops.select(is_inside, ops.cast(_read_if(is_inside, array, index), otherwise.dtype), otherwise)

    def _entries(self, tile: Any) -> list[tuple[int, Any]]:
        if not isinstance(tile, core.Expr) or core.intrinsic("members", tile) is None:
            self._refuse()
        return list(enumerate(tile))

    @func
    def __assign__(self: AnyTemplate, tile: AnyTemplate) -> None:
        for column, value in static(self._entries(tile)):
            _write_if(*self.place(column), value)


def slice_for_tile(array: Any, keys: list[Any]) -> Column | Window:
    """What a slice of an array with two or three axes means in a kernel."""
    if (
        len(keys) != len(array.shape)
        or len(keys) > 3
        or not isinstance(keys[-2], slice)
        or (len(keys) == 3 and isinstance(keys[0], slice))
    ):
        raise TypeError(
            "Only a 1D ndarray can be sliced into a view; a tile takes a[rows, columns] or a[i, rows, columns]"
        )
    first, end = _bounds(keys[-2], array.shape[-2])
    row = (*keys[:-2], first + invocation_id())
    if isinstance(keys[-1], slice):
        return Window(array, row, row[-1] < end, keys[-1])
    return Column(_read_if(row[-1] < end, array, (*row, keys[-1])))


upcalls.slice_for_tile.register(slice_for_tile)
