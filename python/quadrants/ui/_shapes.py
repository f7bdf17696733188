"""Geometry as programs give it, checked and copied into NumPy arrays."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from quadrants._media.pixels import as_array
from quadrants.ui._colours import real_colours


@dataclasses.dataclass
class Shapes:
    """Points, lines or triangles."""

    positions: Any  # (n, 3)
    colours: Any  # (n, 3)
    corners: Any  # for each shape, the numbers of its 1, 2 or 3 vertices
    sizes: Any = None  # the radius of each point, or the width of all lines
    normals: Any = None
    is_wireframe: bool = False


def vectors(data: Any, what: str) -> Any:
    """An array of vectors with any number of axes, as rows of three. A missing third component is 0."""
    array = as_array(data)
    if array.ndim < 2 or array.shape[-1] not in (2, 3):
        raise ValueError(f"{what} must be vectors of 2 or 3 components, so they cannot have the shape {array.shape}")
    return np.pad(array.reshape(-1, array.shape[-1]), [(0, 0), (0, 3 - array.shape[-1])]).astype(np.float32)


def for_each_vertex(values: Any, count: int, what: str) -> Any:
    """The first `count` rows."""
    if len(values) < count:
        raise ValueError(f"There are {count} vertices, but only {len(values)} {what}")
    return values[:count]


def shapes(
    sides: int,
    vertices: Any,
    indices: Any,
    color: Any,
    per_vertex_color: Any,
    vertex_range: tuple[int, int | None] = (0, None),
    index_range: tuple[int, int | None] = (0, None),
) -> Shapes:
    """Shapes of `sides` vertices each. A range is an offset and a count. Indices count from the vertices' offset."""
    positions = vectors(vertices, "Vertices")
    if per_vertex_color is None:
        colours = np.broadcast_to(real_colours(color), positions.shape)
    else:
        colours = for_each_vertex(real_colours(per_vertex_color).reshape(-1, 3), len(positions), "colours")
    if indices is None:
        numbers = np.arange(len(positions))[vertex_range[0] :][: vertex_range[1]]
    else:
        numbers = as_array(indices).ravel()[index_range[0] :][: index_range[1]].astype(np.int64) + vertex_range[0]
    if np.any((numbers < 0) | (numbers >= len(positions))):
        raise ValueError(f"Indices must be from 0 to {len(positions) - 1}, got {numbers.min()} to {numbers.max()}")
    corners = numbers[: len(numbers) // sides * sides].reshape(-1, sides)
    # Programs fill the unused part of a large list with one index.
    return Shapes(positions, colours, corners[corners[:, 0] != corners[:, 1]] if sides > 1 else corners)


def with_radii(points: Shapes, radius: float, per_vertex_radius: Any) -> Shapes:
    """Give points their sizes."""
    count = len(points.positions)
    radii = np.full(count, radius) if per_vertex_radius is None else as_array(per_vertex_radius).ravel()
    return dataclasses.replace(points, sizes=for_each_vertex(radii, count, "radii").astype(np.float32))
