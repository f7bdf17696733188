"""Solvers that know a matrix only by its product with a vector, and their derivatives."""

import math
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsAutodiffError, QuadrantsRuntimeError, QuadrantsTypeError
from quadrants._containers.base import Container, unwrapped
from quadrants._containers.watching import Operation
from quadrants._scalars.dtypes import f32, f64
from quadrants._session.runtime import get_runtime
from quadrants.linalg._krylov import (
    LinearOperator,
    conjugate_gradients,
    extent,
    stabilised_biconjugate_gradients,
    steps_for,
    work_arrays,
)

# A derivative's solve aims at a relative residual between this many roundings and this number. Both are estimates.
_ROUNDING_MARGIN, _LOOSEST = 4, 1e-3


def _checked(b: Any, x: Any) -> tuple[Any, Any]:
    b, x = unwrapped(b), unwrapped(x)
    if not isinstance(b, Container) or not isinstance(x, Container):
        raise QuadrantsTypeError(f"b and x must be fields or ndarrays, got {type(b).__name__} and {type(x).__name__}")
    if b.dtype is not x.dtype:
        raise QuadrantsTypeError(f"Dtype mismatch: b holds {b.dtype}, and x holds {x.dtype}")
    if x.dtype not in (f32, f64):
        raise QuadrantsTypeError(f"Not supported dtype: {x.dtype}; use qd.f32 or qd.f64")
    if extent(b) != extent(x):
        raise QuadrantsRuntimeError(
            f"Dimension mismatch: the shape, element shape and offset are {extent(b)} for b and {extent(x)} for x"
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


class _Solve(Operation):
    """A solve, whose derivatives take another solve rather than following the iterations."""

    def __init__(self, name: str, A: LinearOperator, b: Any, x: Any, tol: float, maxiter: int, quiet: bool) -> None:
        self.name, self._operator, self._tol, self._maxiter, self._quiet = name, A, tol, maxiter, quiet
        self._is_symmetric = name == "MatrixFreeCG"
        self._method = conjugate_gradients if self._is_symmetric else stabilised_biconjugate_gradients
        self._b, self._x = _checked(b, x)
        self.inputs, self.outputs, self.callees = [self._b], [self._x], (getattr(A, "_matvec", A),)
        self._scale = 0.0

    def run(self) -> bool:
        recorder = get_runtime().recorder
        return self.compute() if recorder is None else bool(recorder.give_gradient(self))

    def compute(self) -> bool:
        quiet, self._quiet = self._quiet, True  # a tape may run it again
        return _iterate(self._method(self._operator, self._b, self._x), self._tol, self._maxiter, quiet)

    def _spare(self) -> list[Any]:
        """An argument and a result for the operator that have derivatives, a right-hand side, and a solution."""
        with get_runtime().unrecorded():
            return work_arrays(self._operator, self._x, 4, has_derivatives=True)

    def probe(self) -> None:
        self._operator.matvec(self._x, self._spare()[1])
        with get_runtime().unrecorded():
            self._scale = self._length(self._b)

    def _length(self, array: Any) -> float:
        return math.sqrt(steps_for(array.dtype).dot(array, array))

    def _solve_alike(self, operator: LinearOperator, b: Any, x: Any) -> None:
        """Solve from zero, to the same residual relative to the right-hand side. Rounding sets a floor to that."""
        floor = _ROUNDING_MARGIN * float(np.finfo(x.dtype.numpy).eps)
        tol = self._length(b) * min(max(self._tol / self._scale if self._scale else self._tol, floor), _LOOSEST)
        if not _iterate(self._method(operator, b, x), tol, self._maxiter, quiet=True):
            warnings.warn(f"The solve for the derivative of {self.name} has not converged", stacklevel=2)

    def gradient(self, new_tape: Any) -> None:
        """With A^T y = x.grad, b gains y, and what A is made of gains what it would from -y . (A x)."""
        b, x, combine = self._b, self._x, steps_for(self._x.dtype).combine
        if not x.has_grad():
            return
        argument, product, seed, y = self._spare()

        def pull_back(source: Any, scale: float) -> None:
            with new_tape() as tape:
                self._operator.matvec(argument, product)
            argument.grad.fill(0)
            combine(product.grad, source, scale - 1, source)
            tape.grad()

        def transposed(source: Any, out: Any) -> None:
            """At a zero argument nothing else gains, as the operator is linear."""
            pull_back(source, 1)
            combine(out, argument.grad, 0, argument.grad)

        combine(seed, x.grad, 0, y)
        x.grad.fill(0)
        if self._is_symmetric:
            self._solve_alike(self._operator, seed, y)
        else:
            self._check_transpose(transposed, seed, y)
            self._solve_alike(_transposed_operator(self._operator, transposed), seed, y)
        if b.has_grad():
            combine(b.grad, b.grad, 1, y)
        combine(argument, x, 0, y)
        pull_back(y, -1)

    def _check_transpose(self, transposed: Callable[[Any, Any], None], seed: Any, spare: Any) -> None:
        """For any u, (A^T u) . (A^T u) is u . (A A^T u), unless the derivative ends somewhere inside the operator."""
        dot, image = steps_for(seed.dtype).dot, work_arrays(self._operator, seed, 5)[0]
        transposed(seed, spare)
        self._operator.matvec(spare, image)
        square = dot(spare, spare)
        if not math.isclose(square, dot(seed, image), rel_tol=0.01) or (square == 0 and dot(seed, seed) > 0):
            raise QuadrantsAutodiffError(
                f"The gradient of the solver {self.name} needs that of its operator, which has none. Every array that "
                "the product passes through must be made with needs_grad=True"
            )
        spare.fill(0)

    def tangent(self) -> None:
        """A x' is b' less the change of A x at a fixed x."""
        b, x, combine = self._b, self._x, steps_for(self._x.dtype).combine
        if not x.has_dual():
            return
        argument, product, seed, y = self._spare()
        with get_runtime().unrecorded():
            combine(argument, x, 0, y)
            for array in (argument.dual, product.dual):
                array.fill(0)
        self._operator.matvec(argument, product)
        with get_runtime().unrecorded():
            self._scale = self._length(b)
            combine(seed, b.dual if b.has_dual() else y, -1, product.dual)
            self._solve_alike(self._operator, seed, y)
            combine(x.dual, y, 0, y)


_transposes: weakref.WeakKeyDictionary[LinearOperator, LinearOperator] = weakref.WeakKeyDictionary()


def _transposed_operator(operator: LinearOperator, product: Callable[[Any, Any], None]) -> LinearOperator:
    """The same object each time, which keeps its work arrays. It refers to `product` weakly, as that holds the key."""
    transposed = _transposes.setdefault(operator, LinearOperator(product))
    transposed._matvec = weakref.proxy(product)
    return transposed


def MatrixFreeCG(A: LinearOperator, b: Any, x: Any, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True) -> bool:
    """Solve A x = b for a symmetric positive definite A by conjugate gradients, starting from what `x` holds.

    Returns whether the length of the residual fell below `tol`. Unless `quiet`, it is printed at each iteration.
    """
    return _Solve("MatrixFreeCG", A, b, x, tol, maxiter, quiet).run()


def MatrixFreeBICGSTAB(
    A: LinearOperator, b: Any, x: Any, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True
) -> bool:
    """As `MatrixFreeCG`, for an A that need not be symmetric. Each iteration takes two products."""
    return _Solve("MatrixFreeBICGSTAB", A, b, x, tol, maxiter, quiet).run()
