"""From fields and arrays to the bytes of pixels."""

from __future__ import annotations

from typing import Any

import numpy as np

from quadrants._containers.transfer import as_numpy


def as_array(data: Any) -> Any:
    """A field, an ndarray, a torch tensor or nested sequences, as a NumPy array."""
    if hasattr(data, "to_numpy"):
        return data.to_numpy()
    return as_numpy(data) if hasattr(data, "detach") else np.asarray(data)


def to_bytes(levels: Any) -> Any:
    """Reals from 0 to 1, or unsigned integers over their whole range, as bytes. A NaN is 0."""
    if levels.dtype.kind == "u":
        return (levels >> 8 * (levels.itemsize - 1)).astype(np.uint8)
    if levels.dtype.kind not in "fb":
        raise ValueError(f"An image holds reals from 0 to 1 or unsigned integers, not {levels.dtype}")
    return (np.fmin(np.fmax(levels, np.float32(0)), np.float32(1)) * np.float32(255)).astype(np.uint8)


def to_channels(image: Any) -> Any:
    """An image as bytes, with a last axis for grey, RGB or RGBA. Two channels are red and green."""
    data = as_array(image)
    if data.ndim == 2:
        data = data[..., None]
    if data.ndim != 3 or not 1 <= data.shape[2] <= 4 or not data.size:
        raise ValueError(f"An image has a width, a height and at most 4 channels, so not the shape {data.shape}")
    channels = to_bytes(data)
    return np.pad(channels, [(0, 0), (0, 0), (0, 1)]) if data.shape[2] == 2 else channels


def to_rgb(image: Any) -> Any:
    """An image as three bytes for each pixel."""
    channels = to_channels(image)
    return channels.repeat(3, axis=2) if channels.shape[2] == 1 else channels[..., :3]


def to_rows(image: Any) -> Any:
    """Turn an image of bytes into rows."""
    return np.ascontiguousarray(image[:, ::-1].swapaxes(0, 1))


def from_rows(rows: Any) -> Any:
    """Turn rows into an image."""
    return np.ascontiguousarray(rows.swapaxes(0, 1)[:, ::-1])
