"""What a program puts into one frame of a scene in three dimensions."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

import numpy as np

from quadrants.ui._camera import Camera
from quadrants.ui._colours import real_colours
from quadrants.ui._shapes import Shapes, for_each_vertex, shapes, vectors, with_radii

GREY = (0.5, 0.5, 0.5)


@dataclasses.dataclass
class Contents:
    """All that the renderer needs of a scene."""

    camera: Camera
    ambient: Any
    lights: list[tuple[Any, Any]]  # the position and the colour of each
    shapes: list[Shapes]


class Scene:
    """Particles, lines and meshes under lights. `Canvas.scene` draws them, and empties the scene.

    The camera and the ambient light stay. Geometry is given as fields or arrays of vectors, and a colour as red, green
    and blue from 0 to 1. The arguments that end in `_offset` and `_count` select a part of the vertices or the indices.
    """

    def __init__(self) -> None:
        self._contents = Contents(Camera(), np.zeros(3), [], [])

    def set_camera(self, camera: Camera) -> None:
        """Look through a camera as it is now."""
        self._contents.camera = copy.deepcopy(camera)

    def ambient_light(self, color: Any) -> None:
        """Set the light that reaches everything."""
        self._contents.ambient = real_colours(color)

    def point_light(self, pos: Any, color: Any) -> None:
        """Add a light, which does not fade with distance."""
        self._contents.lights.append((np.array(list(pos), float), real_colours(color)))

    def particles(
        self,
        centers: Any,
        radius: float,
        color: Any = GREY,
        per_vertex_color: Any = None,
        per_vertex_radius: Any = None,
        index_offset: int = 0,
        index_count: int | None = None,
    ) -> None:
        """Add spheres."""
        points = shapes(1, centers, None, color, per_vertex_color, (index_offset, index_count))
        self._contents.shapes.append(with_radii(points, radius, per_vertex_radius))

    def lines(
        self,
        vertices: Any,
        width: float,
        indices: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
    ) -> None:
        """Add a line for each two vertices or indices. The width is in pixels."""
        ranges = (vertex_offset, vertex_count), (index_offset, index_count)
        lines = shapes(2, vertices, indices, color, per_vertex_color, *ranges)
        self._contents.shapes.append(dataclasses.replace(lines, sizes=width))

    def mesh(
        self,
        vertices: Any,
        indices: Any = None,
        normals: Any = None,
        color: Any = GREY,
        per_vertex_color: Any = None,
        two_sided: bool = False,
        vertex_offset: int = 0,
        vertex_count: int | None = None,
        index_offset: int = 0,
        index_count: int | None = None,
        show_wireframe: bool = False,
    ) -> None:
        """Add a triangle for each three vertices or indices. Both sides are lit, whatever `two_sided` says."""
        ranges = (vertex_offset, vertex_count), (index_offset, index_count)
        mesh = shapes(3, vertices, indices, color, per_vertex_color, *ranges)
        if normals is not None:
            mesh.normals = for_each_vertex(vectors(normals, "Normals"), len(mesh.positions), "normals")
        self._contents.shapes.append(dataclasses.replace(mesh, is_wireframe=show_wireframe))

    def _take(self) -> Contents:
        taken, self._contents = self._contents, dataclasses.replace(self._contents, lights=[], shapes=[])
        return taken
