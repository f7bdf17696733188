"""Singular value and polar decompositions."""

from typing import Any

from quadrants._define import pyfunc
from quadrants._values import ops
from quadrants._values.loops import loop_config
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.ops import select
from quadrants._values.static import static
from quadrants.math._linalg.rotations import (
    diagonal_matrix,
    exchange_if,
    givens_rotation,
    jacobi_rotation,
    magnitude,
    pairs,
    quarter_turn_if,
    rotate,
    sweeps,
)


@pyfunc
def _orthogonalise_columns(matrix: Any) -> Any:
    """`(B, V)` with `B == matrix @ V`, whose columns are orthogonal, longest first: the one-sided Jacobi method."""
    b = Matrix(matrix)
    v = Matrix.identity(matrix.dtype, matrix.n)
    loop_config(serialize=True)
    for _ in range(sweeps(matrix)):
        for p, q in static(pairs(matrix.n)):
            cosine, sine, _tangent = jacobi_rotation(b[:, p].norm_sqr(), b[:, q].norm_sqr(), b[:, p].dot(b[:, q]))
            b[:, p], b[:, q] = rotate(b[:, p], b[:, q], cosine, sine)
            v[:, p], v[:, q] = rotate(v[:, p], v[:, q], cosine, sine)

    lengths = Vector([b[:, k].norm_sqr() for k in static(range(matrix.n))])
    for p, q in static(pairs(matrix.n)):
        misplaced = lengths[p] < lengths[q]
        lengths[p], lengths[q] = exchange_if(misplaced, lengths[p], lengths[q])
        b[:, p], b[:, q] = quarter_turn_if(misplaced, b[:, p], b[:, q])
        v[:, p], v[:, q] = quarter_turn_if(misplaced, v[:, p], v[:, q])
    return b, v


@pyfunc
def _signed_svd(matrix: Any) -> Any:
    """Two rotations and the vector of singular values, the last of which has the sign of the determinant."""
    scale = magnitude(matrix)
    b, v = _orthogonalise_columns(matrix / scale)

    # Rotating the rows until `b` is diagonal finds an orthogonal `u` even when some columns are zero.
    u = Matrix.identity(matrix.dtype, matrix.n)
    for p, q in static(pairs(matrix.n)):
        cosine, sine = givens_rotation(b[p, p], b[q, p])
        b[p, :], b[q, :] = rotate(b[p, :], b[q, :], cosine, sine)
        u[:, p], u[:, q] = rotate(u[:, p], u[:, q], cosine, sine)

    # Rounding can leave equal values out of order, and a zero slightly negative.
    values = Vector([abs(b[k, k]) for k in static(range(matrix.n))], matrix.dtype)
    for k in static(range(1, matrix.n)):
        values[k] = ops.min(values[k], values[k - 1])
    last = static(matrix.n - 1)
    values[last] = select(b[last, last] < 0, -values[last], values[last])
    return u, values * scale, v


@pyfunc
def svd(matrix: Any) -> Any:
    """See `qd.svd`."""
    u, values, v = _signed_svd(matrix)
    if static(matrix.n == 2):
        u[:, 1] = select(values[1] < 0, -u[:, 1], u[:, 1])
        values[1] = abs(values[1])
    return u, diagonal_matrix(values), v


@pyfunc
def polar_3d(matrix: Any) -> Any:
    """The rotation and the stretch, from the singular value decomposition."""
    u, values, v = _signed_svd(matrix)
    stretch = Matrix.cols([v[:, k] * values[k] for k in static(range(3))]) @ v.transpose()
    return u @ v.transpose(), (stretch + stretch.transpose()) / 2


@pyfunc
def polar_2d(matrix: Any) -> Any:
    """A 2 by 2 matrix is a scaled rotation plus a scaled reflection, and the larger gives the orthogonal factor."""
    a = matrix / magnitude(matrix)
    handedness = select(a[0, 0] * a[1, 1] < a[0, 1] * a[1, 0], -1, 1)
    cosine, sine = givens_rotation(a[0, 0] + handedness * a[1, 1], handedness * a[0, 1] - a[1, 0])
    orthogonal = Matrix([[cosine, -handedness * sine], [sine, handedness * cosine]])
    stretch = orthogonal.transpose() @ matrix
    return orthogonal, (stretch + stretch.transpose()) / 2
