"""Aliases for the makers of compound types."""

from quadrants._matrix_type import matrix, vector
from quadrants._struct import struct

__all__ = ["matrix", "struct", "vector"]
