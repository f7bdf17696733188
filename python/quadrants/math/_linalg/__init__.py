"""Linear algebra on one small matrix at a time, written in the kernel language.

Up to 6 by 6, the algorithms use selects and fixed iteration counts instead of branches, so that a loop over many
matrices can be vectorised. Their literals are integers, which leaves the precision to the operands whatever
`default_fp` is. This module checks the arguments and chooses that precision.
"""

from typing import Any

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsAutodiffError, QuadrantsCompilationError
from quadrants._scalars.dtypes import f32, scalar_type
from quadrants._values.derivatives import derivative_order
from quadrants._values.matrix import make_matrix, require_square
from quadrants._values.operands import flatten, shape_of
from quadrants.math._linalg import direct, eigen, perturbed, singular

__all__ = ["determinant", "eig", "inverse", "make_spd", "polar_decompose", "solve", "svd", "sym_eig"]


def _require_size(matrix: Any, operation: str, sizes: range, refusal: str) -> int:
    size = getattr(matrix, "n", None) or require_square(matrix, operation)
    if size not in sizes and getattr(matrix, "m", size) == size:
        raise QuadrantsCompilationError(refusal)
    return require_square(matrix, operation)


def _working_copy(matrix: Any, dt: Any) -> Any:
    """`matrix` converted to `dt`. Without one, to the widest of its own real type, `default_fp` and `f32`."""
    if dt is None:
        own = make_matrix(*flatten(matrix)).dtype
        dt = max(f32, scalar_type(float), own if own.is_real else f32, key=lambda dtype: dtype.bits)
    if not scalar_type(dt).is_real:
        raise QuadrantsCompilationError(f"dt must be a real type, got {dt}")
    return make_matrix(*flatten(matrix), dt)


def _iterative(module: Any) -> Any:
    """The module that has an iterative decomposition, or the one that gives it a derivative."""
    if derivative_order() > 1:
        raise QuadrantsAutodiffError("svd, sym_eig, make_spd and polar_decompose in 3D have no second derivatives")
    return perturbed if derivative_order() else module


def determinant(m: Any) -> Any:
    """The determinant of a matrix up to 4 by 4."""
    _require_size(m, "determinant", range(1, 5), "Determinants are supported for sizes up to 4×4.")
    return direct.determinant(m)


def inverse(mat: Any) -> Any:
    """The inverse of a matrix up to 12 by 12. That of a singular matrix is not finite."""
    size = _require_size(mat, "inverse", range(1, 13), "Inverses are supported for sizes up to 12×12.")
    return direct.inverse_by_cofactors(mat) if size <= 4 else direct.inverse_by_elimination(mat)


def solve(A: Any, b: Any, dt: Any = None) -> Any:
    """The vector `x` with `A @ x == b`, for a matrix up to 12 by 12. In debug mode a singular `A` is an error."""
    size = _require_size(A, "solve", range(1, 13), "The linear solver supports sizes up to 12×12.")
    if shape_of(b) != (size,):
        raise QuadrantsCompilationError(f"`solve` needs a vector of {size} entries, got shape {shape_of(b)}")
    matrix = _working_copy(A, dt)
    return direct.solve(matrix, _working_copy(b, matrix.dtype))


def svd(A: Any, dt: Any = None) -> Any:
    """`(U, S, V)` with `A == U @ S @ V.transpose()`, for a 2 by 2 or 3 by 3 matrix.

    `S` is diagonal, with magnitudes in descending order, and `V` is a rotation. In 3D `U` is a rotation too, and the
    last singular value has the sign of the determinant. In 2D none is negative, and `U` may be a reflection.
    """
    _require_size(A, "svd", range(2, 4), "SVD only supports 2×2 and 3×3 matrices.")
    return _iterative(singular).svd(_working_copy(A, dt))


def polar_decompose(A: Any, dt: Any = None) -> Any:
    """`(R, S)` with `A == R @ S`, `R` orthogonal and `S` symmetric, for a 2 by 2 or 3 by 3 matrix.

    In 3D `R` is always a rotation. In 2D `S` is always positive semi-definite.
    """
    size = _require_size(A, "polar_decompose", range(2, 4), "Polar decomposition only supports 2×2 and 3×3 matrices.")
    return (singular.polar_2d if size == 2 else _iterative(singular).polar_3d)(_working_copy(A, dt))


def eig(A: Any, dt: Any = None) -> Any:
    """The complex eigenvalues and unit eigenvectors of a real 2 by 2 matrix.

    Row `i` of the first result is eigenvalue `i` as (real, imaginary), the larger first. Column `i` of the second is
    its eigenvector, with real and imaginary parts in alternate rows.
    """
    _require_size(A, "eig", range(2, 3), "`eig` takes a 2×2 matrix; for a larger symmetric one, see `sym_eig`.")
    return eigen.general_2d(_working_copy(A, dt))


def sym_eig(A: Any, dt: Any = None) -> Any:
    """The ascending eigenvalues of a symmetric matrix up to 6 by 6, and a matrix with its eigenvectors as columns."""
    _require_size(A, "sym_eig", range(1, 7), "`sym_eig` takes matrices of up to 6×6.")
    return _iterative(eigen).symmetric(_working_copy(A, dt))


def make_spd(A: Any, dt: Any = None) -> Any:
    """The positive semi-definite matrix nearest to a symmetric one up to 6 by 6, in the Frobenius norm."""
    _require_size(A, "make_spd", range(1, 7), "`make_spd` takes matrices of up to 6×6.")
    return _iterative(eigen).nearest_semidefinite(_working_copy(A, dt))


upcalls.determinant.register(determinant)
upcalls.inverse.register(inverse)
