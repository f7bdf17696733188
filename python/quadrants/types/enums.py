"""Aliases for enumerations."""

from quadrants._containers import Layout

__all__ = ["Layout"]
