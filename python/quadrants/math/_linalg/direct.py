"""Determinants, inverses and linear systems."""

import functools
from collections.abc import Callable
from typing import Any

from quadrants._define import pyfunc
from quadrants._values.loops import loop_config
from quadrants._values.matrix import Matrix, make_matrix
from quadrants._values.operands import flatten, nested
from quadrants._values.ops import truediv
from quadrants._values.static import static
from quadrants.math._linalg.rotations import exchange_if

# Straight-line elimination vectorises well, but beyond this size it takes seconds to compile.
_LARGEST_UNROLLED = 6


def _minors(matrix: Any) -> Callable[[tuple[int, ...], tuple[int, ...]], Any]:
    """A function from rows and columns to their determinant, by Laplace expansion, that computes each only once."""
    entries = nested(*flatten(matrix))

    @functools.cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Any:
        if len(rows) <= 1:
            return entries[rows[0]][columns[0]] if rows else 1
        terms = [entries[rows[0]][column] * minor(rows[1:], _without(columns, column)) for column in columns]
        total = terms[0]
        for position, term in enumerate(terms[1:], 1):
            total = total - term if position % 2 else total + term
        return total

    return minor


def _without(indices: tuple[int, ...], left_out: int) -> tuple[int, ...]:
    return tuple(index for index in indices if index != left_out)


def _expand(matrix: Any) -> Any:
    every = tuple(range(len(matrix)))
    return _minors(matrix)(every, every)


def _adjugate_over_determinant(matrix: Any) -> Any:
    every, minor = tuple(range(len(matrix))), _minors(matrix)
    reciprocal = truediv(1, minor(every, every))
    signed = (reciprocal, -reciprocal)
    entries = [signed[(i + j) % 2] * minor(_without(every, j), _without(every, i)) for i in every for j in every]
    return make_matrix(entries, (len(every), len(every)))


@pyfunc
def determinant(matrix: Any) -> Any:
    """The determinant, by cofactors."""
    return _expand(matrix)


@pyfunc
def inverse_by_cofactors(matrix: Any) -> Any:
    """The inverse, in closed form."""
    return _adjugate_over_determinant(matrix)


def _side_by_side(left: Any, right: Any) -> Any:
    """The augmented matrix `[left | right]`, with real entries. `right` may be a vector."""
    n, (extra, _) = len(left), flatten(right)
    rows = zip(nested(*flatten(left)), nested(extra, (n, len(extra) // n)), strict=True)
    return Matrix([first + second for first, second in rows], left.dtype if left.dtype.is_real else float)


def _eliminate(system: Any) -> Any:
    """Gaussian elimination with partial pivoting: from `[A | B]`, `inverse(A) @ B` and whether `A` is regular."""
    return (_eliminate_unrolled if system.n <= _LARGEST_UNROLLED else _eliminate_in_loops)(system)


@pyfunc
def _eliminate_in_loops(system: Any) -> Any:
    a = Matrix(system)
    n, m = static(system.n, system.m)
    regular = True
    loop_config(serialize=True)
    for k in range(n):
        best = k
        for row in range(k + 1, n):
            best = row if abs(a[row, k]) > abs(a[best, k]) else best
        pivot = a[best, k]
        regular = regular and pivot != 0
        for column in range(k, m):
            a[best, column], a[k, column] = a[k, column], truediv(a[best, column], pivot)
        for row in range(k + 1, n):
            for column in range(k + 1, m):
                a[row, column] -= a[row, k] * a[k, column]
    loop_config(serialize=True)
    for step in range(1, n):
        for row in range(n - step):
            for column in range(n, m):
                a[row, column] -= a[row, n - step] * a[n - step, column]
    return a[:, n:], regular


@pyfunc
def _eliminate_unrolled(system: Any) -> Any:
    a = Matrix(system)
    n = static(system.n)
    for k in static(range(n)):
        for row in static(range(k + 1, n)):
            a[k, k:], a[row, k:] = exchange_if(abs(a[row, k]) > abs(a[k, k]), a[k, k:], a[row, k:])
        a[k, k + 1 :] = a[k, k + 1 :] / a[k, k]
        for row in static(range(k + 1, n)):
            a[row, k + 1 :] = a[row, k + 1 :] - a[row, k] * a[k, k + 1 :]
    for k in static(range(n - 1, 0, -1)):
        for row in static(range(k)):
            a[row, n:] = a[row, n:] - a[row, k] * a[k, n:]
    return a[:, n:], Matrix([a[k, k] for k in static(range(n))]).all()


@pyfunc
def inverse_by_elimination(matrix: Any) -> Any:
    """The inverse, for sizes at which cofactors are too many."""
    solution, _regular = _eliminate(_side_by_side(matrix, Matrix.identity(matrix.dtype, matrix.n)))
    return solution


@pyfunc
def solve(matrix: Any, vector: Any) -> Any:
    """See `qd.solve`."""
    solution, regular = _eliminate(_side_by_side(matrix, vector))
    assert regular, "Matrix is singular in linear solve."
    return solution[:, 0]
