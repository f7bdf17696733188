"""Aliases for the ndarray annotation."""

from quadrants._values.annotations import NdarrayType

NDArray = ndarray = NdarrayType

__all__ = ["NDArray", "NdarrayType", "ndarray"]
