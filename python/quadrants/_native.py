"""The one place that imports the native extension."""

from quadrants import _core as core

__all__ = ["core"]
