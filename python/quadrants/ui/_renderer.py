"""Renders scenes and shaded triangles with pygfx, into memory. That takes a GPU, or a driver such as lavapipe."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._base.extras import from_extra
from quadrants.ui._camera import Camera
from quadrants.ui._scene import Contents
from quadrants.ui._shapes import Shapes

with from_extra("ui"):
    import pygfx as gfx
    from rendercanvas.offscreen import RenderCanvas

# Up to this many particles are meshes. More are small on the screen, and each is a picture of a lit sphere.
_MOST_SPHERES = 1000
# The triangles of all the spheres of one call, at most and roughly.
_SPHERE_BUDGET = 100_000
_SPRITE_PIXELS = 32


@functools.cache
def _sphere(rings: int) -> tuple[Any, Any]:
    """The vertices and the triangles of a unit sphere."""
    geometry = gfx.sphere_geometry(1, 2 * rings, rings)
    return geometry.positions.data, geometry.indices.data.reshape(-1, 3)


def _as_mesh(centres: Any, radii: Any, colours: Any) -> Shapes:
    vertices, triangles = _sphere(min(24, math.isqrt(_SPHERE_BUDGET // (4 * len(centres)))))
    positions = centres[:, None] + radii[:, None, None] * vertices
    corners = triangles + len(vertices) * np.arange(len(centres))[:, None, None]
    normals = np.tile(vertices, (len(centres), 1))
    return Shapes(positions.reshape(-1, 3), colours.repeat(len(vertices), 0), corners.reshape(-1, 3), normals=normals)


def _sprite(contents: Contents, centre: Any, view: Any) -> Any:
    """How a white sphere at `centre` looks. `view` has the camera's axes as its columns."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, _SPRITE_PIXELS)] * 2, indexing="ij")
    height = 1 - x * x - y * y
    normals = np.stack([x, y, np.sqrt(height.clip(0))], axis=-1) @ view.T
    light = np.zeros_like(normals) + contents.ambient
    for position, colour in contents.lights:
        towards = (position - centre) / (np.linalg.norm(position - centre) or 1)
        light += (normals @ towards).clip(0)[..., None] * colour
    return (255 * np.dstack([light.clip(0, 1), height > 0])).astype(np.uint8)


def _smooth_normals(mesh: Shapes) -> Any:
    """At each vertex, the mean of the normals of its triangles, weighted by their areas."""
    a, b, c = mesh.positions[mesh.corners.T]
    of_corners, count = np.cross(b - a, c - a).repeat(3, axis=0), len(mesh.positions)
    sums = np.stack([np.bincount(mesh.corners.ravel(), part, count) for part in of_corners.T], axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(np.finfo(float).tiny)


class Renderer:
    """Gives rows of RGBA, which are transparent where nothing is.

    pygfx builds pipelines for each new object. So an object is kept while frames go on having one of its kind and size.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        self._size, self._canvas = size, RenderCanvas(size=size, pixel_ratio=1)
        try:
            self._renderer = gfx.WgpuRenderer(self._canvas, pixel_scale=1)
        except RuntimeError as error:
            raise QuadrantsRuntimeError(
                "Scenes and shaded triangles need a GPU with its driver, or one that runs on the CPU, such as "
                f"lavapipe in the package mesa-vulkan-drivers ({error})"
            ) from error
        self._spare: dict[Hashable, list[Any]] = {}
        self._used: dict[Hashable, list[Any]] = {}

    def start_frame(self) -> None:
        """Let go of the objects that the last frame did not use."""
        self._spare, self._used = self._used, {}

    def scene(self, contents: Contents) -> Any:
        """Lit shapes, through the scene's camera."""
        camera, world = self._camera(contents.camera), gfx.Scene()
        # pygfx divides the light that a surface scatters by π.
        world.add(gfx.AmbientLight(tuple(contents.ambient.tolist()), math.pi))
        for position, colour in contents.lights:
            light = self._kept("light", lambda: gfx.PointLight(decay=0))
            light.color, light.intensity, light.local.position = tuple(colour.tolist()), math.pi, position
            world.add(light)
        for shapes in contents.shapes:
            if len(shapes.corners):
                world.add(self._object_for(shapes, contents, camera))
        return self._render(world, camera)

    def triangles(self, mesh: Shapes) -> Any:
        """Unlit triangles, with positions from 0 to 1."""
        material = functools.partial(gfx.MeshBasicMaterial, depth_test=False)
        positions = (2 * mesh.positions - 1) * (1, 1, 0)
        flat = self._object("flat", gfx.Mesh, material, positions=positions, colors=mesh.colours, indices=mesh.corners)
        return self._render(gfx.Scene().add(flat), gfx.NDCCamera())

    def _render(self, world: Any, camera: Any) -> Any:
        self._canvas.request_draw(lambda: self._renderer.render(world, camera))
        return np.asarray(self._canvas.draw())

    def _camera(self, given: Camera) -> Any:
        # The angle that pygfx takes is that of the mean of the width and the height.
        aspect = self._size[0] / self._size[1]
        angle = 2 * math.atan(math.tan(math.radians(given._degrees) / 2) * (1 + aspect) / 2)
        camera = gfx.PerspectiveCamera(math.degrees(angle), aspect, depth_range=(given._near, given._far))
        camera.local.position, camera.world.reference_up = list(given.curr_position), list(given.curr_up)
        camera.look_at(list(given.curr_lookat))
        return camera

    def _object_for(self, shapes: Shapes, contents: Contents, camera: Any) -> Any:
        if shapes.corners.shape[1] == 3:
            return self._mesh(shapes)
        positions, colours = (array[shapes.corners.ravel()] for array in (shapes.positions, shapes.colours))
        if shapes.corners.shape[1] == 2:
            lines = self._object("lines", gfx.Line, gfx.LineSegmentMaterial, positions=positions, colors=colours)
            lines.material.thickness = shapes.sizes
            return lines
        radii = shapes.sizes[shapes.corners.ravel()]
        if len(radii) <= _MOST_SPHERES:
            return self._mesh(_as_mesh(positions, radii, colours))

        def material(**options: Any) -> Any:
            blank = gfx.Texture(np.zeros((_SPRITE_PIXELS, _SPRITE_PIXELS, 4), np.uint8), dim=2)
            return gfx.PointsSpriteMaterial(
                sprite=blank, size_space="world", size_mode="vertex", alpha_test=0.5, **options
            )

        points = self._object("points", gfx.Points, material, positions=positions, colors=colours, sizes=2 * radii)
        centre = np.nan_to_num(np.median(positions[:: len(positions) // 100], axis=0))
        points.material.sprite.set_data(_sprite(contents, centre, camera.world.matrix[:3, :3]))
        return points

    def _mesh(self, mesh: Shapes) -> Any:
        normals = _smooth_normals(mesh) if mesh.normals is None else mesh.normals
        material = functools.partial(gfx.MeshPhongMaterial, specular="#000", wireframe=mesh.is_wireframe)
        arrays = {"positions": mesh.positions, "normals": normals, "colors": mesh.colours, "indices": mesh.corners}
        return self._object(("mesh", mesh.is_wireframe), gfx.Mesh, material, **arrays)

    def _object(self, kind: Hashable, make: Any, material: Callable[..., Any], **arrays: Any) -> Any:
        """An object whose geometry has these arrays."""
        arrays = {name: np.array(data, "i4" if name == "indices" else "f4", order="C") for name, data in arrays.items()}
        key = (kind, *(data.shape for data in arrays.values()))
        found = self._kept(key, lambda: make(gfx.Geometry(**arrays), material(color_mode="vertex", alpha_mode="solid")))
        for name, data in arrays.items():
            getattr(found.geometry, name).set_data(data)
        return found

    def _kept(self, key: Hashable, make: Callable[[], Any]) -> Any:
        found = self._spare[key].pop(0) if self._spare.get(key) else make()
        self._used.setdefault(key, []).append(found)
        return found
