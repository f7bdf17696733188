"""Ndarrays: arrays whose shape is a run-time value, so that one compiled kernel serves every size."""

from __future__ import annotations

from typing import Any

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers import display
from quadrants._containers.base import Container, MatrixAccess, as_integers
from quadrants._native import core
from quadrants._scalars.dtypes import scalar_type
from quadrants._session.runtime import get_runtime
from quadrants._values.matrix_type import with_shape
from quadrants._values.operands import Shape


class Ndarray(Container):
    """The base of all ndarrays. Make one with `qd.ndarray`.

    `layout` lists the axes from outermost in memory to innermost, and is None for their own order.
    """

    _kind = "ndarray"

    def __init__(self, dtype: Any, shape: Any, element_shape: Shape = (), layout: Shape | None = None) -> None:
        get_runtime().require_started("an ndarray")
        self.dtype = scalar_type(dtype)
        self.shape = as_integers(shape)
        if any(size < 1 for size in self.shape):
            raise QuadrantsRuntimeError(f"{self.shape} is not a valid shape for ndarray")
        self.element_shape = element_shape
        self.layout = layout
        self.grad: Any = None
        self.dual: Any = None
        order = layout or tuple(range(len(self.shape)))
        self._array = core.allocate_ndarray(self.dtype.name, self.shape, element_shape, order)
        get_runtime().containers.add(self)

    @property
    def shape(self) -> Any:
        """The number of elements along each axis."""
        core.note_shape_read(self)
        return vars(self)["shape"]

    @shape.setter
    def shape(self, shape: Any) -> None:
        vars(self)["shape"] = shape

    @property
    def element_type(self) -> Any:
        """The scalar, vector or matrix type of an element."""
        return with_shape(self.dtype, self.element_shape)

    def _slice(self, key: slice) -> Any:
        return upcalls.slice_to_view(self, [key])

    def has_grad(self) -> bool:
        """Whether there is a `grad` ndarray."""
        return self.grad is not None

    def has_dual(self) -> bool:
        """Whether there is a `dual` ndarray."""
        return self.dual is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return upcalls.reduce_array(self)

    def __repr__(self) -> str:
        # Reading `shape` would make a kernel that is being compiled depend on it.
        return display.shown(self, f"<qd.ndarray of {self.element_type}, shape={tuple(vars(self)['shape'])}>")


class ScalarNdarray(Ndarray):
    """An ndarray of scalars."""

    def __init__(self, dtype: Any, arr_shape: Any, layout: Shape | None = None) -> None:
        super().__init__(dtype, arr_shape, (), layout)


class VectorNdarray(Ndarray, MatrixAccess):
    """An ndarray of vectors."""

    def __init__(self, n: int, dtype: Any, shape: Any) -> None:
        super().__init__(dtype, shape, (n,))


class MatrixNdarray(Ndarray, MatrixAccess):
    """An ndarray of matrices."""

    def __init__(self, n: int, m: int, dtype: Any, shape: Any) -> None:
        super().__init__(dtype, shape, (n, m))
