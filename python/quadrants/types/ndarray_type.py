"""Aliases for the ndarray annotation."""

from quadrants._annotations import NdarrayType

NDArray = ndarray = NdarrayType

__all__ = ["NDArray", "NdarrayType", "ndarray"]
