"""Aliases for vectors and matrices."""

from quadrants._containers import MatrixField, MatrixNdarray, VectorNdarray
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.matrix_type import MatrixType, VectorType

__all__ = ["Matrix", "MatrixField", "MatrixNdarray", "MatrixType", "Vector", "VectorNdarray", "VectorType"]
