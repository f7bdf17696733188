"""Eigenvalues and eigenvectors."""

from typing import Any

from quadrants._define import pyfunc
from quadrants._values import ops
from quadrants._values.loops import loop_config
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.ops import select, sqrt
from quadrants._values.static import static
from quadrants.math._linalg.rotations import exchange_if, jacobi_rotation, magnitude, pairs, rotate, sweeps


@pyfunc
def symmetric(matrix: Any) -> Any:
    """See `qd.sym_eig`. This is the cyclic Jacobi method, and it reads the upper triangle only."""
    scale = magnitude(matrix)
    a = matrix / scale
    vectors = Matrix.identity(matrix.dtype, matrix.n)
    loop_config(serialize=True)
    for _ in range(sweeps(matrix)):
        for p, q in static(pairs(matrix.n)):
            cosine, sine, tangent = jacobi_rotation(a[p, p], a[q, q], a[p, q])
            a[p, p] = a[p, p] - tangent * a[p, q]
            a[q, q] = a[q, q] + tangent * a[p, q]
            a[p, q] = 0
            for kp, kq in static(_coupled_entries(matrix.n, p, q)):
                a[kp], a[kq] = rotate(a[kp], a[kq], cosine, sine)
            vectors[:, p], vectors[:, q] = rotate(vectors[:, p], vectors[:, q], cosine, sine)

    values = Vector([a[k, k] * scale for k in static(range(matrix.n))])
    for p, q in static(pairs(matrix.n)):
        misplaced = values[p] > values[q]
        values[p], values[q] = exchange_if(misplaced, values[p], values[q])
        vectors[:, p], vectors[:, q] = exchange_if(misplaced, vectors[:, p], vectors[:, q])
    return values, vectors


def _coupled_entries(size: int, p: int, q: int) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The pairs of positions in the upper triangle that a rotation of the plane `(p, q)` mixes."""
    return [(tuple(sorted((k, p))), tuple(sorted((k, q)))) for k in range(size) if k not in (p, q)]


@pyfunc
def nearest_semidefinite(matrix: Any) -> Any:
    """See `qd.make_spd`."""
    values, vectors = symmetric(matrix)
    factor = Matrix.cols([vectors[:, k] * sqrt(ops.max(values[k], 0)) for k in static(range(matrix.n))])
    return factor @ factor.transpose()


@pyfunc
def _eigenvector(a: Any, real: Any, imaginary: Any, fallback: Any) -> Any:
    """The unit eigenvector for the eigenvalue `trace / 2 + real + imaginary * i`, as four real numbers."""
    gap = (a[0, 0] - a[1, 1]) / 2
    # Each row of `a - eigenvalue` gives a candidate. A short one has lost digits to cancellation.
    from_second_row = Vector([real + gap, imaginary, a[1, 0], 0], a.dtype)
    from_first_row = Vector([a[0, 1], 0, real - gap, imaginary], a.dtype)
    is_short = (imaginary == 0) & (4 * abs(from_second_row).max() < abs(from_first_row).max())
    candidate = select(is_short, from_first_row, from_second_row)
    return select(candidate.any(), candidate / magnitude(candidate), fallback).normalized()


@pyfunc
def general_2d(matrix: Any) -> Any:
    """See `qd.eig`."""
    scale = magnitude(matrix)
    a = matrix / scale
    mean = a.trace() / 2
    gap = (a[0, 0] - a[1, 1]) / 2
    discriminant = gap * gap + a[0, 1] * a[1, 0]
    real = sqrt(ops.max(discriminant, 0))
    imaginary = sqrt(ops.max(-discriminant, 0))
    first = _eigenvector(a, real, imaginary, Vector.unit(4, 0, a.dtype))
    second = _eigenvector(a, -real, -imaginary, Vector.unit(4, 2, a.dtype))
    return Matrix([[mean + real, imaginary], [mean - real, -imaginary]]) * scale, Matrix.cols([first, second])
