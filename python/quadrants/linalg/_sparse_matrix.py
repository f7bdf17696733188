"""Sparse matrices of scalars. Kernels assemble them on the device, and SciPy holds them on the host.

SciPy is imported on first use, as that takes longer than importing all of this package.
"""

from __future__ import annotations

import numbers
import operator
import os
import warnings
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers import Field, Ndarray, Tensor, ndarray
from quadrants._containers.base import unwrapped
from quadrants._scalars.dtypes import DataType, f32, f64, scalar_type
from quadrants._session.runtime import get_runtime
from quadrants.linalg import _derivatives as derivatives
from quadrants.linalg._block_coo import BlockCOO

_FORMATS = {"col_major": "csc", "row_major": "csr"}


def chosen(options: dict[str, str], name: str, key: str) -> str:
    """What a named option stands for."""
    if key not in options:
        raise QuadrantsRuntimeError(f"{name}={key!r} is not supported; choose from {', '.join(options)}")
    return options[key]


def real_type(dtype: Any) -> DataType:
    """One of the two types that sparse matrices have."""
    resolved = scalar_type(dtype)
    if resolved not in (f32, f64):
        raise QuadrantsRuntimeError(f"Sparse matrices hold qd.f32 or qd.f64, not {resolved}")
    return resolved


def host_vector(vector: Any, length: int, dtype: DataType) -> Any:
    """A field, an ndarray, a tensor or a NumPy array of `length` scalars, as a NumPy array."""
    if not isinstance(vector, (Field, Ndarray, Tensor, np.ndarray)):
        raise QuadrantsRuntimeError(f"Expected a field, an ndarray or a NumPy array, got {type(vector).__name__}")
    source: Any = vector
    values = np.asarray(source if isinstance(source, np.ndarray) else source.to_numpy())
    if values.shape not in ((length,), (length, 1)):
        raise QuadrantsRuntimeError(f"Dimension mismatch: the matrix needs {length} scalars, got shape {values.shape}")
    return values.ravel().astype(dtype.numpy, casting="same_kind")


def in_kind(values: Any, model: Any, dtype: DataType) -> Any:
    """A result as an ndarray if the operand `model` was one, and otherwise as the NumPy array that it is."""
    if not isinstance(unwrapped(model), Ndarray):
        return values
    result = ndarray(dtype, len(values))
    result.from_numpy(values)
    return result


class SparseMatrix:
    """A matrix of `n` rows and `m` columns, which is square if `m` is left out. `sm` is a SciPy matrix to copy."""

    # NumPy's scalars leave `scalar * matrix` to this class.
    __array_ufunc__ = None
    _derivative: derivatives.Derivative | None = None

    def __init__(
        self,
        n: int | None = None,
        m: int | None = None,
        sm: Any = None,
        dtype: Any = f32,
        storage_format: str = "col_major",
    ) -> None:
        from scipy.sparse import coo_matrix

        if sm is None:
            if n is None:
                raise TypeError("A SparseMatrix needs a number of rows")
            sm = operator.index(n), operator.index(n if m is None else m)
        self.dtype, self._storage_format = real_type(dtype), storage_format
        self._hold(coo_matrix(sm))

    def _hold(self, matrix: Any, *parts: Any) -> None:
        """`parts` are those of `derivatives.derived`."""
        self._derivative = derivatives.derived(*parts)
        self._matrix = matrix.asformat(chosen(_FORMATS, "storage_format", self._storage_format))
        self._matrix = self._matrix.astype(self.dtype.numpy)
        self.n, self.m = matrix.shape

    def _derive(self, matrix: Any, *parts: Any) -> SparseMatrix:
        dtype = f64 if matrix.dtype == np.float64 else f32
        result = SparseMatrix(sm=matrix, dtype=dtype, storage_format=self._storage_format)
        result._derivative = derivatives.derived(*parts)
        return result

    def _sum(self, other: SparseMatrix, sign: int) -> tuple[Any, ...]:
        matrix = self._matrix + sign * self._alike(other)
        return matrix, derivatives.scaled(self._derivative, 1), derivatives.scaled(other._derivative, sign)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_derivative"}

    def _alike(self, other: Any) -> Any:
        """The other operand of an elementwise operation."""
        if not isinstance(other, SparseMatrix):
            raise TypeError(f"Expected a SparseMatrix, got {type(other).__name__}")
        if other.shape != self.shape:
            raise QuadrantsRuntimeError(f"Dimension mismatch between sparse matrices {self.shape} and {other.shape}")
        return other._matrix

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and columns."""
        return self.n, self.m

    def __add__(self, other: SparseMatrix) -> SparseMatrix:
        return self._derive(*self._sum(other, 1))

    def __sub__(self, other: SparseMatrix) -> SparseMatrix:
        return self._derive(*self._sum(other, -1))

    def __iadd__(self, other: SparseMatrix) -> SparseMatrix:
        self._hold(*self._sum(other, 1))
        return self

    def __isub__(self, other: SparseMatrix) -> SparseMatrix:
        self._hold(*self._sum(other, -1))
        return self

    def __neg__(self) -> SparseMatrix:
        return self._derive(-self._matrix, derivatives.scaled(self._derivative, -1))

    def __mul__(self, other: Any) -> SparseMatrix:
        """The product with a number, or the elementwise one with a matrix."""
        if isinstance(other, numbers.Real):
            return self._derive(
                self._matrix * self._matrix.dtype.type(other), derivatives.scaled(self._derivative, float(other))
            )
        left, right = self._matrix, self._alike(other)
        parts = derivatives.masked(self._derivative, right), derivatives.masked(other._derivative, left)
        return self._derive(left.multiply(right), *parts)

    __rmul__ = __mul__

    def __matmul__(self, other: Any) -> Any:
        """The product with a matrix or a vector. An ndarray gives an ndarray, and any other vector a NumPy array."""
        if not isinstance(other, SparseMatrix):
            matrix = self._matrix
            product = derivatives.VectorMap(
                lambda vector, is_transposed: (matrix.T if is_transposed else matrix) @ vector,
                self._derivative,
                False,
                self.dtype,
            )
            return product(other, lambda: host_vector(other, self.m, self.dtype), self.n)
        if other.n != self.m:
            raise QuadrantsRuntimeError(f"Dimension mismatch in a product of {self.shape} and {other.shape}")
        left, right = self._matrix, other._matrix
        parts = (
            derivatives.multiplied(self._derivative, right, True),
            derivatives.multiplied(other._derivative, left, False),
        )
        return self._derive(left @ right, *parts)

    def transpose(self) -> SparseMatrix:
        """A new matrix with rows for columns."""
        return self._derive(self._matrix.T, derivatives.transposed(self._derivative))

    def __getitem__(self, indices: tuple[int, int]) -> float:
        row, column = map(operator.index, indices)
        return float(self._matrix[row, column])

    def __setitem__(self, indices: tuple[int, int], value: float) -> None:
        from scipy.sparse import SparseEfficiencyWarning

        row, column = map(operator.index, indices)
        if derivatives.active_recorder() is not None:
            # Steps that have been recorded keep the old matrix.
            self._hold(self._matrix.copy(), derivatives.without(self._derivative, row % self.n, column % self.m))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SparseEfficiencyWarning)
            self._matrix[row, column] = value

    def __str__(self) -> str:
        return str(self._matrix.toarray()) if self.n * self.m <= 10_000 else repr(self)

    def __repr__(self) -> str:
        return f"<{self.n}x{self.m} qd.linalg.SparseMatrix of {self.dtype} with {self._matrix.nnz} entries>"

    def build_from_ndarray(self, ndarray: Any) -> None:
        """Replace the entries by the sum of some triplets: an ndarray whose scalars run row, column, value."""
        from scipy.sparse import coo_matrix

        if not isinstance(ndarray, (Ndarray, Tensor)):
            raise QuadrantsRuntimeError(f"Triplets must come in a qd.ndarray, not {type(ndarray).__name__}")
        scalars = ndarray.to_numpy()
        if (recorder := derivatives.active_recorder()) is not None and ndarray.has_grad():
            recorder.warn("The gradient ends at build_from_ndarray; assemble the matrix with a SparseMatrixBuilder")
        if scalars.size % 3:
            raise QuadrantsRuntimeError(f"Triplets need a number of scalars divisible by 3, got {scalars.size}")
        triplets = scalars.reshape(-1, 3).astype(np.float64)
        at = triplets[:, :2]
        if not ((at >= 0) & (at < self.shape) & (at == np.floor(at))).all():
            raise QuadrantsRuntimeError(f"A triplet's row and column are not indices of a matrix of {self.shape}")
        self._hold(coo_matrix((triplets[:, 2], tuple(at.T.astype(np.int64))), shape=self.shape))

    def mmwrite(self, filename: str | os.PathLike[str]) -> None:
        """Write a Matrix Market file."""
        from scipy.io import mmwrite

        with open(filename, "wb") as file:
            mmwrite(file, self._matrix, symmetry="general")

    def to_scipy(self) -> Any:
        """A copy as a `csc_matrix`, or as a `csr_matrix` if the storage format is "row_major"."""
        return self._matrix.copy()


class SparseMatrixBuilder(BlockCOO):
    """Collects up to `max_num_triplets` entries of a matrix: in a kernel, `builder[i, j] += value` adds one."""

    def __init__(
        self,
        num_rows: int,
        num_cols: int | None = None,
        max_num_triplets: int = 0,
        dtype: Any = f32,
        storage_format: str = "col_major",
    ) -> None:
        chosen(_FORMATS, "storage_format", storage_format)
        self.num_rows, self.num_cols = num_rows, num_rows if num_cols is None else num_cols
        super().__init__((self.num_rows, self.num_cols), (1, 1), real_type(dtype), max_num_triplets or 1)
        self._storage_format = storage_format
        self._blocks = ndarray(self._blocks.element_type, self.capacity, needs_grad=True, needs_dual=True)

    def print_triplets(self) -> None:
        """Print the entries that have been added since the last `build`."""
        print(f"n={self.num_rows}, m={self.num_cols}, num_triplets={self.size} (max={self.capacity})")
        for row, column, block in zip(*self._entries(), strict=True):
            print(f"[{row}, {column}] = {block[0, 0]}")

    def build(self, dtype: Any = None, _format: str = "CSR") -> SparseMatrix:
        """The sum of the entries, which are then dropped. It has the builder's type: the arguments have no effect."""
        assembly, recorder = derivatives.Assembly(self), get_runtime().recorder
        matrix, strays = assembly.compute() if recorder is None else recorder.give_gradient(assembly)
        if strays:
            raise QuadrantsRuntimeError(
                f"{strays} triplets lie outside the matrix of {self.shape}; qd.init(debug=True) shows their line"
            )
        result = SparseMatrix(sm=matrix, dtype=self.dtype, storage_format=self._storage_format)
        result._derivative = assembly.derivative
        return result
