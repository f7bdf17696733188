"""The iterative decompositions, as they are compiled when a kernel is differentiated.

The iterations skip a rotation that is not needed, although its derivative is not zero. So each function here decomposes
a constant copy of the matrix, and adds the first-order change for `matrix - copy`: zero, with the right derivative.

Where two values are equal their vectors have no derivative, although a function such as `U @ log(S) @ U.transpose()`
has. That is then taken at a matrix nearby, whose values are just apart.
"""

from typing import Any

import numpy as np

from quadrants._define import pyfunc
from quadrants._values import ops
from quadrants._values.derivatives import stop_grad, surrogate
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.ops import cast, select
from quadrants._values.static import static
from quadrants.math._linalg import eigen, singular
from quadrants.math._linalg.rotations import magnitude, pairs


def _resolution(values: Any) -> Any:
    """The least gap between these values that can be divided by and leave half of the digits."""
    return magnitude(values) * cast(float(np.finfo(values.dtype.numpy).eps) ** 0.5, values.dtype)


@pyfunc
def _over(gap: Any, least: Any) -> Any:
    """The reciprocal, or zero where the gap is too small."""
    return select(abs(gap) > least, 1 / gap, 0)


@pyfunc
def _perturbed_svd(u: Any, s: Any, v: Any, change: Any, least: Any) -> Any:
    """Between values within `least` the vectors have no derivative. There the change goes off the diagonal of `S`."""
    turn_u = Matrix.identity(u.dtype, u.n)
    turn_v = Matrix.identity(u.dtype, u.n)
    stretched = s + change
    for p, q in static(pairs(u.n)):
        even, odd = (change[p, q] + change[q, p]) / 2, (change[p, q] - change[q, p]) / 2
        gap, total = s[q, q] - s[p, p], s[q, q] + s[p, p]
        together, apart = even * _over(gap, least), odd * _over(total, least)
        turn_u[p, q], turn_u[q, p] = together + apart, -together - apart
        turn_v[p, q], turn_v[q, p] = together - apart, apart - together
        even, odd = select(abs(gap) > least, 0, even), select(abs(total) > least, 0, odd)
        stretched[p, q], stretched[q, p] = even + odd, even - odd
    return u @ turn_u, stretched, v @ turn_v


@pyfunc
def svd(matrix: Any) -> Any:
    """See `qd.svd`."""
    u, s, v = singular.svd(stop_grad(matrix))
    change = u.transpose() @ (matrix - stop_grad(matrix)) @ v
    least = _resolution(s)
    spread = Matrix(s)
    for k in static(range(matrix.n - 2, -1, -1)):
        spread[k, k] = ops.max(s[k, k], abs(spread[k + 1, k + 1]) + least)
    exact_u, exact_s, exact_v = _perturbed_svd(u, s, v, change, least)
    near_u, near_s, near_v = _perturbed_svd(u, spread, v, change, 0)
    return surrogate(exact_u, near_u, True), surrogate(exact_s, near_s), surrogate(exact_v, near_v, True)


@pyfunc
def polar_3d(matrix: Any) -> Any:
    """The rotation has a derivative at equal singular values too."""
    u, s, v = singular.svd(stop_grad(matrix))
    change = u.transpose() @ (matrix - stop_grad(matrix)) @ v
    least = _resolution(s)
    turn = Matrix.identity(matrix.dtype, 3)
    for p, q in static(pairs(3)):
        turn[p, q] = (change[p, q] - change[q, p]) * _over(s[p, p] + s[q, q], least)
        turn[q, p] = -turn[p, q]
    rotation = u @ turn @ v.transpose()
    stretch = rotation.transpose() @ matrix
    return rotation, (stretch + stretch.transpose()) / 2


@pyfunc
def _eigen_and_change(matrix: Any) -> Any:
    """The constant decomposition, and the change of the upper triangle in the basis of the eigenvectors."""
    values, vectors = eigen.symmetric(stop_grad(matrix))
    change = matrix - stop_grad(matrix)
    for p, q in static(pairs(matrix.n)):
        change[q, p] = change[p, q]
    return values, vectors, vectors.transpose() @ change @ vectors


@pyfunc
def _perturbed_eigen(values: Any, vectors: Any, change: Any, least: Any) -> Any:
    """The eigenvectors of values within `least` do not turn towards each other."""
    turn = Matrix.identity(vectors.dtype, vectors.n)
    for p, q in static(pairs(vectors.n)):
        turn[p, q] = change[p, q] * _over(values[q] - values[p], least)
        turn[q, p] = -turn[p, q]
    return values + Vector([change[k, k] for k in static(range(vectors.n))]), vectors @ turn


@pyfunc
def symmetric(matrix: Any) -> Any:
    """See `qd.sym_eig`."""
    values, vectors, change = _eigen_and_change(matrix)
    least = _resolution(values)
    spread = Vector(values)
    for k in static(range(1, matrix.n)):
        spread[k] = ops.max(values[k], spread[k - 1] + least)
    exact_values, exact_vectors = _perturbed_eigen(values, vectors, change, least)
    near_values, near_vectors = _perturbed_eigen(spread, vectors, change, 0)
    return surrogate(exact_values, near_values), surrogate(exact_vectors, near_vectors, True)


@pyfunc
def nearest_semidefinite(matrix: Any) -> Any:
    """Each entry of the change is scaled by the slope of `max(value, 0)` between its two eigenvalues."""
    values, vectors, change = _eigen_and_change(matrix)
    kept = select(values > 0, values, 0)
    for p, q in static(pairs(matrix.n)):
        slope = select(values[p] > 0, 1, select(values[q] > 0, values[q] / (values[q] - values[p]), 0))
        change[p, q] = change[p, q] * slope
        change[q, p] = change[p, q]
    for k in static(range(matrix.n)):
        change[k, k] = kept[k] + select(values[k] > 0, change[k, k], 0)
    return vectors @ change @ vectors.transpose()
