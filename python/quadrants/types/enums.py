"""Aliases for enumerations."""

from quadrants._base.enums import AutodiffMode, SNodeGradType
from quadrants._containers import Layout

__all__ = ["AutodiffMode", "Layout", "SNodeGradType"]
