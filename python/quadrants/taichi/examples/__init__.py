"""What Taichi's examples import from one another."""

from quadrants.taichi.examples import patterns

__all__ = ["patterns"]
