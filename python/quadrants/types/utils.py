"""Aliases for the tests on types."""

from quadrants._scalars.dtypes import is_integral, is_real, is_signed
from quadrants._values.matrix_type import is_tensor

__all__ = ["is_integral", "is_real", "is_signed", "is_tensor"]
