"""Plane rotations, and the other pieces that the Jacobi methods share."""

import itertools
from typing import Any

import numpy as np

from quadrants._define import pyfunc
from quadrants._values.matrix import make_matrix
from quadrants._values.operands import entries_of
from quadrants._values.ops import cast, select, sqrt

# Sweeps that reach rounding error, by matrix size, in single and in double precision.
_SWEEPS = {1: (0, 0), 2: (1, 1), 3: (4, 5), 4: (6, 7), 5: (7, 8), 6: (8, 9)}


def sweeps(matrix: Any) -> int:
    """How many times a Jacobi method visits each pair of columns."""
    return _SWEEPS[matrix.n][matrix.dtype.bits == 64]


def pairs(size: int) -> list[tuple[int, int]]:
    """Every `(p, q)` with `p < q < size`, in row order."""
    return list(itertools.combinations(range(size), 2))


def _epsilon(value: Any) -> Any:
    """The relative rounding error of a scalar, in its own type."""
    if isinstance(value, (int, float)):
        return float(np.finfo(float).eps)
    return cast(float(np.finfo(value.dtype.numpy).eps), value.dtype)


def diagonal_matrix(vector: Any) -> Any:
    """The square matrix with this diagonal."""
    entries, n = entries_of(vector), vector.n
    return make_matrix([entries[i] if i == j else 0 for i in range(n) for j in range(n)], (n, n), vector.dtype)


@pyfunc
def magnitude(matrix: Any) -> Any:
    """The largest absolute entry, or one for a zero matrix. Dividing by it keeps squares in range."""
    largest = abs(matrix).max()
    return select(largest > 0, largest, 1)


@pyfunc
def rotate(x: Any, y: Any, cosine: Any, sine: Any) -> Any:
    """Turn the pair `(x, y)` of scalars or vectors anticlockwise."""
    return cosine * x - sine * y, sine * x + cosine * y


@pyfunc
def jacobi_rotation(pp: Any, qq: Any, pq: Any) -> Any:
    """Cosine, sine and tangent of the smallest rotation that makes `[[pp, pq], [pq, qq]]` diagonal."""
    gap = (qq - pp) / 2
    reach = sqrt(gap * gap + pq * pq)
    # Chasing rounding error would keep stirring a cluster of equal eigenvalues. The floor keeps `pq * pq` from
    # underflowing, given a matrix scaled to one.
    needed = abs(pq) > _epsilon(pq) * (_epsilon(pq) + min(abs(pp), abs(qq)))
    opposite = select(needed, select(gap < 0, -pq, pq), 0)
    adjacent = select(needed, abs(gap) + reach, 1)
    # The quotients do not wait for one another, and the next rotation waits for this one.
    hypotenuse = sqrt(opposite * opposite + adjacent * adjacent)
    return adjacent / hypotenuse, opposite / hypotenuse, opposite / adjacent


@pyfunc
def givens_rotation(x: Any, y: Any) -> Any:
    """Cosine and sine of the rotation that takes `(x, y)` onto the positive first axis."""
    length = sqrt(x * x + y * y)
    needed = length > _epsilon(length) * _epsilon(length)
    divisor = select(needed, length, 1)
    return select(needed, x / divisor, 1), select(needed, -y / divisor, 0)


@pyfunc
def exchange_if(condition: Any, x: Any, y: Any) -> Any:
    """`(y, x)` if the condition holds, and otherwise `(x, y)`."""
    return select(condition, y, x), select(condition, x, y)


@pyfunc
def quarter_turn_if(condition: Any, x: Any, y: Any) -> Any:
    """`(y, -x)` if the condition holds: an exchange of two columns that keeps the determinant."""
    return select(condition, y, x), select(condition, -x, y)
