"""Aliases for the template annotation."""

from quadrants._values.annotations import Template

template = Template

__all__ = ["Template", "template"]
