"""Aliases for the makers of compound types."""

from quadrants._values.matrix_type import matrix, vector
from quadrants._values.struct import struct

__all__ = ["matrix", "struct", "vector"]
