"""Aliases for the template annotation."""

from quadrants._annotations import Template

template = Template

__all__ = ["Template", "template"]
