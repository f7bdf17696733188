"""Sparse linear algebra."""

from quadrants.linalg._block_coo import BlockCOO, BlockCOOView, TripletSlots
from quadrants.linalg._krylov import LinearOperator
from quadrants.linalg._matrix_free import MatrixFreeBICGSTAB, MatrixFreeCG
from quadrants.linalg._solvers import SparseCG, SparseSolver
from quadrants.linalg._sparse_matrix import SparseMatrix, SparseMatrixBuilder

__all__ = [
    "BlockCOO",
    "BlockCOOView",
    "LinearOperator",
    "MatrixFreeBICGSTAB",
    "MatrixFreeCG",
    "SparseCG",
    "SparseMatrix",
    "SparseMatrixBuilder",
    "SparseSolver",
    "TripletSlots",
]
