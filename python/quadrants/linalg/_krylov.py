"""The iterations of Krylov solvers. The vectors stay on the device."""

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers import Field, Tensor
from quadrants._containers.shadows import zeros_like
from quadrants._define import data_oriented, func, kernel
from quadrants._scalars.dtypes import DataType
from quadrants._session.runtime import get_runtime
from quadrants._values.loops import grouped
from quadrants._values.ops import cast
from quadrants._values.static import static

_Vector: Any = Tensor


@data_oriented
class LinearOperator:
    """A matrix A, given as a kernel or a function of two arrays that sets the second to A times the first."""

    def __init__(self, matvec_kernel: Callable[[Any, Any], Any]) -> None:
        self._matvec = matvec_kernel

    def matvec(self, x: Any, Ax: Any) -> None:
        """Set `Ax` to the product with `x`."""
        if x.shape != Ax.shape:
            raise QuadrantsRuntimeError(f"Dimension mismatch: x has shape {x.shape}, and Ax has {Ax.shape}")
        self._matvec(x, Ax)


@func
def _inner(a: Any, b: Any) -> Any:
    product = a * b
    if static(product.get_shape()):
        return product.sum()
    else:
        return product


class _Steps:
    """The kernels for one scalar type. Each loops over its last array, which must be dense."""

    def __init__(self, real: Any) -> None:
        @kernel
        def dot(a: _Vector, b: _Vector) -> real:
            total = cast(0, real)
            for i in grouped(b):
                total += _inner(a[i], b[i])
            return total

        @kernel
        def combine(out: _Vector, a: _Vector, scale: real, b: _Vector) -> None:
            for i in grouped(b):
                out[i] = a[i] + scale * b[i]

        @kernel
        def advance(x: _Vector, residual: _Vector, step: real, direction: _Vector, product: _Vector) -> real:
            """Move along a direction, and give the square of the new residual's length."""
            total = cast(0, real)
            for i in grouped(product):
                left = residual[i] - step * product[i]
                x[i] += step * direction[i]
                residual[i] = left
                total += _inner(left, left)
            return total

        self.dot, self.combine, self.advance = dot, combine, advance


steps_for: Callable[[DataType], _Steps] = functools.cache(_Steps)
# Kernels are compiled for each field, so an operator keeps the work arrays of its last solve and derivative.
_work: weakref.WeakKeyDictionary[LinearOperator, dict[bool, tuple[Any, list[Any]]]] = weakref.WeakKeyDictionary()


def extent(array: Any) -> tuple[Any, ...]:
    """The shape, the shape of an element, and the offset."""
    offset = array.snode.offset if isinstance(array, Field) else None
    return array.shape, array.element_shape, offset if offset and any(offset) else None


def work_arrays(operator: LinearOperator, x: Any, count: int, has_derivatives: bool = False) -> list[Any]:
    """Zeroed arrays of the same kind as `x`."""
    key, kept = (get_runtime().generation, x._kind, x.dtype, extent(x), count), _work.setdefault(operator, {})
    if has_derivatives in kept and kept[has_derivatives][0] == key:
        for array in kept[has_derivatives][1]:
            array.fill(0)
    else:
        options = {"needs_grad": has_derivatives, "needs_dual": has_derivatives}
        kept[has_derivatives] = key, [zeros_like(x, **options) for _ in range(count)]
    return kept[has_derivatives][1]


def _start(A: LinearOperator, b: Any, x: Any, count: int) -> tuple[_Steps, list[Any]]:
    """The kernels, and `count` work arrays of which the first holds the residual."""
    steps, (residual, product, *others) = steps_for(x.dtype), work_arrays(A, x, count)
    A.matvec(x, product)
    steps.combine(residual, b, -1, product)
    return steps, [residual, product, *others]


def conjugate_gradients(A: LinearOperator, b: Any, x: Any) -> Iterator[float]:
    """Yields the squared residual at the start and after each iteration. It ends if the method breaks down."""
    steps, (residual, product, direction) = _start(A, b, x, 3)
    error, carry = steps.dot(residual, residual), 0.0
    yield error
    while True:
        steps.combine(direction, residual, carry, direction)
        A.matvec(direction, product)
        curvature = steps.dot(direction, product)
        if curvature == 0:
            return
        previous, error = error, steps.advance(x, residual, error / curvature, direction, product)
        yield error
        carry = error / previous


def stabilised_biconjugate_gradients(A: LinearOperator, b: Any, x: Any) -> Iterator[float]:
    """As `conjugate_gradients`. Where the residual has turned square to its shadow, it starts afresh."""
    steps, (residual, product, direction, shadow, second) = _start(A, b, x, 5)
    error = steps.dot(residual, residual)
    yield error
    while True:
        for array in (shadow, direction):
            steps.combine(array, residual, 0, residual)
        overlap, is_fresh = error, True
        while overlap != 0:
            A.matvec(direction, product)
            slope = steps.dot(shadow, product)
            if slope == 0:
                if is_fresh:
                    return
                break
            step, is_fresh = overlap / slope, False
            error = steps.advance(x, residual, step, direction, product)
            A.matvec(residual, second)
            length = steps.dot(second, second)
            smoothing = steps.dot(second, residual) / length if length else 0.0
            error = steps.advance(x, residual, smoothing, residual, second)
            yield error
            if smoothing == 0:
                break
            previous, overlap = overlap, steps.dot(shadow, residual)
            steps.combine(direction, direction, -smoothing, product)
            steps.combine(direction, residual, overlap / previous * step / smoothing, direction)
