"""Aliases for conversions between type systems."""

import os
from importlib.util import find_spec

from quadrants._scalars.dtypes import scalar_type, to_numpy_type, to_pytorch_type

cook_dtype = to_quadrants_type = scalar_type


def has_pytorch() -> bool:
    """Whether torch is installed, and `QD_ENABLE_TORCH=0` does not hide it."""
    return os.environ.get("QD_ENABLE_TORCH") != "0" and find_spec("torch") is not None


__all__ = ["cook_dtype", "has_pytorch", "to_numpy_type", "to_pytorch_type", "to_quadrants_type"]
