"""Solvers for a `SparseMatrix`. They run on the host, in SciPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._scalars.dtypes import f32, f64
from quadrants._session.arch import cuda
from quadrants._session.runtime import current_cfg
from quadrants.linalg import _derivatives as derivatives
from quadrants.linalg._sparse_matrix import SparseMatrix, chosen, host_vector, in_kind, real_type

# What each factorisation needs of a matrix.
_NEEDS = {"LLT": "positive definite", "LDLT": "invertible", "LU": "invertible"}
_ORDERINGS = {"AMD": "MMD_AT_PLUS_A", "COLAMD": "COLAMD"}


def _square(matrix: Any) -> Any:
    if not isinstance(matrix, SparseMatrix):
        raise QuadrantsRuntimeError(f"A solver takes a qd.linalg.SparseMatrix, not {type(matrix).__name__}")
    if matrix.n != matrix.m:
        raise QuadrantsRuntimeError(f"A solver takes a square matrix, not one of {matrix.shape}")
    return matrix._matrix


class SparseSolver:
    """A direct solver. "LLT" and "LDLT" are for symmetric matrices, and read only the lower triangle; "LU" takes any.

    `ordering` is "AMD" or "COLAMD", and chooses how rows are permuted to keep the factors sparse.
    """

    def __init__(self, dtype: Any = f32, solver_type: str = "LLT", ordering: str = "AMD") -> None:
        self.dtype, self._type = real_type(dtype), solver_type
        self._need = chosen(_NEEDS, "solver_type", solver_type)
        self._ordering = chosen(_ORDERINGS, "ordering", ordering)
        self._factors: Any = None
        self._has_tried = False
        self._derivative: derivatives.Derivative | None = None

    def analyze_pattern(self, sparse_matrix: SparseMatrix) -> None:
        """Check the matrix, and forget the last one. SuperLU finds the ordering as part of `factorize`."""
        _square(sparse_matrix)
        self._factors, self._has_tried = None, False

    def factorize(self, sparse_matrix: SparseMatrix) -> None:
        """Factorise a matrix. `info` tells whether that worked."""
        from scipy.sparse import tril
        from scipy.sparse.linalg import splu

        matrix, options = _square(sparse_matrix).astype(self.dtype.numpy), {}
        self._derivative = sparse_matrix._derivative
        if self._type != "LU":
            self._derivative = derivatives.derived(derivatives.from_lower_triangle(self._derivative))
            # With pivots from the diagonal, U is D times the transpose of L.
            matrix = tril(matrix) + tril(matrix, -1).T
            options = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        self._factors, self._has_tried = None, True
        try:
            factors = splu(matrix.tocsc(), self._ordering, **options)
        except RuntimeError:  # it is singular
            return
        if self._type != "LLT" or (np.array_equal(factors.perm_r, factors.perm_c) and (factors.U.diagonal() > 0).all()):
            self._factors = factors

    compute = factorize

    def info(self) -> bool:
        """Whether the last factorisation worked."""
        return self._factors is not None

    def solve(self, b: Any) -> Any:
        """The x of A x = b. An ndarray gives an ndarray, and a field or a NumPy array gives a NumPy array."""
        if not self._has_tried:
            raise QuadrantsRuntimeError("Please call compute() or factorize() before solve()")
        if self._factors is None:
            raise QuadrantsRuntimeError(f"The {self._type} factorisation failed, as the matrix is not {self._need}")
        factors, size, dtype = self._factors, self._factors.shape[0], self.dtype

        def solve(vector: Any, is_transposed: bool) -> Any:
            return factors.solve(vector.astype(dtype.numpy), "T" if is_transposed else "N")

        return derivatives.VectorMap(solve, self._derivative, True, dtype)(b, lambda: host_vector(b, size, dtype), size)


class SparseCG:
    """Conjugate gradients with a diagonal preconditioner, for a symmetric positive definite matrix.

    It starts from `x0`, and stops when the residual is at most `atol` times the length of `b`.
    """

    def __init__(self, A: SparseMatrix, b: Any, x0: Any = None, max_iter: int = 50, atol: float = 1e-6) -> None:
        _square(A)
        self.matrix, self.b, self.dtype = A, b, A.dtype
        self._start, self._max_iter, self._tolerance = x0, max_iter, atol

    def solve(self) -> tuple[Any, bool]:
        """The solution as a NumPy array, and whether it converged. On CUDA an ndarray gives an ndarray."""
        from scipy.sparse import diags
        from scipy.sparse.linalg import cg

        if (recorder := derivatives.active_recorder()) is not None and derivatives.current(self.matrix._derivative):
            recorder.host.note_result()
        matrix = self.matrix._matrix.astype(np.float64)
        b = host_vector(self.b, self.matrix.n, f64)
        start = None if self._start is None else host_vector(self._start, self.matrix.n, f64)
        diagonal = matrix.diagonal()
        scaling = diags(1 / np.where(diagonal == 0, 1, diagonal))
        x, _ = cg(matrix, b, start, rtol=self._tolerance, maxiter=self._max_iter, M=scaling)
        converged = bool(np.linalg.norm(b - matrix @ x) <= self._tolerance * np.linalg.norm(b))
        x = x.astype(self.dtype.numpy)
        return in_kind(x, self.b, self.dtype) if current_cfg().arch is cuda else x, converged
