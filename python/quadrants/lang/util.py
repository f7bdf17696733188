"""Aliases for conversions between type systems."""

from importlib.util import find_spec

from quadrants._scalars.dtypes import scalar_type, to_numpy_type, to_pytorch_type

cook_dtype = to_quadrants_type = scalar_type


def has_pytorch() -> bool:
    """Whether torch is installed."""
    return find_spec("torch") is not None


__all__ = ["cook_dtype", "has_pytorch", "to_numpy_type", "to_pytorch_type", "to_quadrants_type"]
