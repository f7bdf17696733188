"""Aliases for layout nodes."""

from quadrants._containers import SNode

__all__ = ["SNode"]
