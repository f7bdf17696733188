"""Krylov solvers that know a matrix only by its product with a vector. The vectors stay on the device."""

import functools
import math
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from quadrants._base.errors import QuadrantsRuntimeError, QuadrantsTypeError
from quadrants._containers import Field, Tensor, field, ndarray
from quadrants._containers.base import Container, unwrapped
from quadrants._define import data_oriented, func, kernel
from quadrants._scalars.dtypes import DataType, f32, f64
from quadrants._session.runtime import get_runtime
from quadrants._values.loops import grouped
from quadrants._values.matrix_type import with_shape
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


_steps: Callable[[DataType], _Steps] = functools.cache(_Steps)
# Kernels are compiled for each field, so an operator keeps the work arrays of its last solve.
_work: weakref.WeakKeyDictionary[LinearOperator, tuple[Any, list[Any]]] = weakref.WeakKeyDictionary()


def _extent(array: Any) -> tuple[Any, ...]:
    offset = array.snode.offset if isinstance(array, Field) else None
    return array.shape, array.element_shape, offset if offset and any(offset) else None


def _work_arrays(operator: LinearOperator, x: Any, count: int) -> list[Any]:
    """Zeroed arrays of the same kind as `x`."""
    shape, element_shape, offset = _extent(x)
    key = get_runtime().generation, x._kind, x.dtype, shape, element_shape, offset, count
    if operator in _work and _work[operator][0] == key:
        for array in _work[operator][1]:
            array.fill(0)
    else:
        make: Any = functools.partial(field, offset=offset) if isinstance(x, Field) else ndarray
        _work[operator] = key, [make(with_shape(x.dtype, element_shape), shape) for _ in range(count)]
    return _work[operator][1]


def _start(A: LinearOperator, b: Any, x: Any, count: int) -> tuple[_Steps, list[Any]]:
    """The kernels, and `count` work arrays of which the first holds the residual."""
    steps, (residual, product, *others) = _steps(x.dtype), _work_arrays(A, x, count)
    A.matvec(x, product)
    steps.combine(residual, b, -1, product)
    return steps, [residual, product, *others]


def _conjugate_gradients(A: LinearOperator, b: Any, x: Any) -> Iterator[float]:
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


def _stabilised_biconjugate_gradients(A: LinearOperator, b: Any, x: Any) -> Iterator[float]:
    """As `_conjugate_gradients`. Where the residual has turned square to its shadow, it starts afresh."""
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


def _checked(b: Any, x: Any) -> tuple[Any, Any]:
    b, x = unwrapped(b), unwrapped(x)
    if not isinstance(b, Container) or not isinstance(x, Container):
        raise QuadrantsTypeError(f"b and x must be fields or ndarrays, got {type(b).__name__} and {type(x).__name__}")
    if b.dtype is not x.dtype:
        raise QuadrantsTypeError(f"Dtype mismatch: b holds {b.dtype}, and x holds {x.dtype}")
    if x.dtype not in (f32, f64):
        raise QuadrantsTypeError(f"Not supported dtype: {x.dtype}; use qd.f32 or qd.f64")
    if _extent(b) != _extent(x):
        raise QuadrantsRuntimeError(
            f"Dimension mismatch: the shape, element shape and offset are {_extent(b)} for b and {_extent(x)} for x"
        )
    return b, x


def _iterate(errors: Iterator[float], tol: float, maxiter: int, quiet: bool) -> bool:
    for iteration, error in enumerate(errors):
        if not quiet:
            print(f"iteration {iteration}: residual {math.sqrt(error):e}")
        if math.sqrt(error) < tol or error == 0:
            return True
        if iteration >= maxiter or not math.isfinite(error):
            break
    return False


def MatrixFreeCG(A: LinearOperator, b: Any, x: Any, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True) -> bool:
    """Solve A x = b for a symmetric positive definite A by conjugate gradients, starting from what `x` holds.

    Returns whether the length of the residual fell below `tol`. Unless `quiet`, it is printed at each iteration.
    """
    return _iterate(_conjugate_gradients(A, *_checked(b, x)), tol, maxiter, quiet)


def MatrixFreeBICGSTAB(
    A: LinearOperator, b: Any, x: Any, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True
) -> bool:
    """As `MatrixFreeCG`, for an A that need not be symmetric. Each iteration takes two products."""
    return _iterate(_stabilised_biconjugate_gradients(A, *_checked(b, x)), tol, maxiter, quiet)
