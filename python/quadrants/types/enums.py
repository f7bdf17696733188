"""Aliases for enumerations."""

from quadrants._containers import Layout
from quadrants._enums import AutodiffMode, SNodeGradType

__all__ = ["AutodiffMode", "Layout", "SNodeGradType"]
