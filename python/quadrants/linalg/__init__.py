"""Sparse linear algebra."""

from quadrants.linalg._block_coo import BlockCOO, BlockCOOView, TripletSlots

__all__ = ["BlockCOO", "BlockCOOView", "TripletSlots"]
