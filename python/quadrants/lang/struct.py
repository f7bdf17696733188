"""Aliases for structs."""

from quadrants._containers import StructField
from quadrants._values.struct import Struct, StructType, dataclass

__all__ = ["Struct", "StructField", "StructType", "dataclass"]
