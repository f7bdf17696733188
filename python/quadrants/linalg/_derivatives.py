"""How derivatives pass through sparse matrices, which live on the host.

The gradient of a matrix would be dense. So it is kept as a sum of terms, and only ever evaluated at the entries that a
kernel has assembled. A tangent is a sparse matrix like any other.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._containers import Ndarray, ndarray
from quadrants._containers.base import Container, unwrapped
from quadrants._containers.watching import Operation
from quadrants._scalars.dtypes import DataType
from quadrants._session.runtime import get_runtime

# From the rows and the columns of some entries to their gradients.
Term = Callable[[Any, Any], Any]


def active_recorder() -> Any:
    """The `Tape` or `FwdMode` that differentiates what this thread does now, if any."""
    recorder = get_runtime().recorder
    return recorder if recorder is not None and recorder.differentiates else None


class Derivative:
    """That of one matrix, in the block of the `recorder` in which it was made."""

    def __init__(self, recorder: Any, tangent: Any = None) -> None:
        self.recorder, self.tangent = recorder, tangent
        self.terms: list[Term] = []

    def gradient_at(self, rows: Any, columns: Any) -> Any:
        """The gradient of some entries, once all that has used the matrix has run its own."""
        return sum((term(rows, columns) for term in self.terms), np.zeros(len(rows)))


def current(derivative: Derivative | None) -> Derivative | None:
    """A matrix from another block is a constant."""
    return derivative if derivative is not None and derivative.recorder is active_recorder() else None


def entries(matrix: Any, rows: Any, columns: Any) -> Any:
    """Some entries of a SciPy matrix."""
    return np.asarray(matrix.tocsr()[rows, columns]).ravel() if len(rows) else np.zeros(0)


def derived(
    *parts: tuple[Derivative | None, Callable[[Any], Any], Callable[[Term, Any, Any], Any]],
) -> Derivative | None:
    """The derivative of a matrix that is linear in each of some others.

    Each has its derivative, that linear map, and its transpose: from the result's gradient to its own at some entries.
    """
    live = [(known, forward, back) for source, forward, back in parts if (known := current(source)) is not None]
    if not live:
        return None
    tangents = [forward(source.tangent) for source, forward, _ in live if source.tangent is not None]
    result = Derivative(active_recorder(), sum(tangents[1:], tangents[0]) if tangents else None)
    for source, _, back in live:
        source.terms.append(lambda rows, columns, back=back: back(result.gradient_at, rows, columns))  # type: ignore[misc]
    return result


def scaled(source: Derivative | None, factor: float) -> Any:
    """The part of `derived` for a term of a sum."""
    return source, lambda tangent: factor * tangent, lambda gradient, rows, columns: factor * gradient(rows, columns)


def masked(source: Derivative | None, factors: Any) -> Any:
    """The same for one side of an elementwise product."""
    return source, factors.multiply, lambda gradient, *at: entries(factors, *at) * gradient(*at)


def without(source: Derivative | None, row: int, column: int) -> Any:
    """The same for a matrix in which one entry is replaced."""

    def forward(tangent: Any) -> Any:
        tangent = tangent.tolil()
        tangent[row, column] = 0
        return tangent.tocsr()

    return (
        source,
        forward,
        lambda gradient, rows, columns: ((rows != row) | (columns != column)) * gradient(rows, columns),
    )


def transposed(source: Derivative | None) -> Any:
    """The same for a transpose."""
    return source, lambda tangent: tangent.T, lambda gradient, rows, columns: gradient(columns, rows)


def multiplied(source: Derivative | None, other: Any, is_left: bool) -> Any:
    """The same for one side of a product of matrices."""

    def back(gradient: Term, rows: Any, columns: Any) -> Any:
        met = (other.tocsr()[columns] if is_left else other.T.tocsr()[rows]).tocoo()
        at = (rows[met.row], met.col) if is_left else (met.col, columns[met.row])
        return np.bincount(met.row, met.data * gradient(*at), len(rows))

    return source, lambda tangent: tangent @ other if is_left else other @ tangent, back


def from_lower_triangle(source: Derivative | None) -> Any:
    """The same for the symmetric matrix that has another's lower triangle."""
    from scipy.sparse import tril

    def back(gradient: Term, rows: Any, columns: Any) -> Any:
        return (rows >= columns) * gradient(rows, columns) + (rows > columns) * gradient(columns, rows)

    return source, lambda tangent: tril(tangent) + tril(tangent, -1).T, back


class VectorMap(Operation):
    """The product of a matrix and a vector, or with `is_inverse` the solution of a system.

    `apply(vector, is_transposed)` does that on the host.
    """

    def __init__(
        self, apply: Callable[[Any, bool], Any], matrix: Derivative | None, is_inverse: bool, dtype: DataType
    ) -> None:
        self.name = "A sparse solver" if is_inverse else "A product with a sparse matrix"
        self._apply, self._matrix, self._is_inverse, self._dtype = apply, current(matrix), is_inverse, dtype

    def __call__(self, vector: Any, values: Any, length: int) -> Any:
        """An ndarray gives an ndarray, and any other vector a NumPy array. `values()` reads the vector on the host."""
        self._source: Any
        self._source, self._values, recorder = unwrapped(vector), values, active_recorder()
        is_container = issubclass(type(self._source), Container)
        has_own = is_container and (self._source.has_grad() or self._source.has_dual())
        if not isinstance(self._source, Ndarray):
            if recorder is not None and self._matrix is not None:
                recorder.host.note_result()
            return self._apply(values(), False)
        shadow = recorder.shadow if recorder is not None and (has_own or self._matrix is not None) else None
        self._result = ndarray(self._dtype, length, needs_grad=shadow == "grad", needs_dual=shadow == "dual")
        self.inputs, self.outputs = [self._source], [self._result]
        if shadow is None:
            self.compute()
        else:
            recorder.give_gradient(self)
        return self._result

    def compute(self) -> None:
        argument = self._values()
        result = self._apply(argument, False)
        self._result.from_numpy(result)
        # What the matrix multiplies.
        self._factor = result if self._is_inverse else argument

    def gradient(self, new_tape: Any) -> None:
        incoming, factor = self._result.grad.to_numpy(), self._factor
        outgoing = self._apply(incoming, True)
        self._result.grad.fill(0)
        if self._source.has_grad():
            present = self._source.grad.to_numpy()
            self._source.grad.from_numpy(present + outgoing.reshape(present.shape))
        if self._matrix is not None:
            left = -outgoing if self._is_inverse else incoming
            self._matrix.terms.append(lambda rows, columns: left[rows] * factor[columns])

    def tangent(self) -> None:
        with get_runtime().unrecorded():
            own = self._source.dual.to_numpy().ravel() if self._source.has_dual() else np.zeros_like(self._factor)
            change = 0 if self._matrix is None or self._matrix.tangent is None else self._matrix.tangent @ self._factor
            result = self._apply(own - change, False) if self._is_inverse else self._apply(own, False) + change
            self._result.dual.from_numpy(result)


class Assembly(Operation):
    """Takes the triplets out of a builder, and makes a SciPy matrix of them."""

    name = "A sparse matrix"

    def __init__(self, builder: Any) -> None:
        self._builder = builder
        self.outputs = [builder._rows, builder._columns, builder._blocks, builder._count]
        self.derivative = None if active_recorder() is None else Derivative(active_recorder())

    def compute(self) -> tuple[Any, int]:
        """The matrix, and the number of triplets that lie outside it."""
        builder = self._builder
        self._at, matrix = builder._entries()[:2], builder.to_scipy()
        strays = builder.size - len(self._at[0])
        builder.clear()
        return matrix, strays

    def gradient(self, new_tape: Any) -> None:
        adjoints, count = self._builder._blocks.grad, len(self._at[0])
        adjoints.fill(0)
        if self.derivative is not None and count:
            adjoints[:count].from_numpy(self.derivative.gradient_at(*self._at).reshape(count, 1, 1))

    def tangent(self) -> None:
        from scipy.sparse import coo_matrix

        duals = self._builder._blocks.dual
        with get_runtime().unrecorded():
            values = duals.to_numpy().ravel()[: len(self._at[0])]
            duals.fill(0)
        if self.derivative is not None:
            self.derivative.tangent = coo_matrix((values, self._at), shape=self._builder.shape).tocsr()
