"""What a `Window` draws. Calls are kept until the frame is wanted, as the background may be chosen last."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from quadrants._base.lazy import cached_property
from quadrants._media.pixels import to_rgb
from quadrants.ui._colours import packed_colours
from quadrants.ui._scene import GREY, Scene
from quadrants.ui._shapes import shapes, with_radii

if TYPE_CHECKING:
    from quadrants.ui._painter import Painter
    from quadrants.ui._renderer import Renderer


class Canvas:
    """The picture in a `Window`, from its `get_canvas()`. Each call draws over those before it.

    Geometry is given as fields or arrays of vectors, from (0, 0) at the bottom left to (1, 1). Radii and widths are
    fractions of the window's height, and a colour is red, green and blue from 0 to 1.
    """

    def __init__(self, painter: Painter) -> None:
        self._painter, self._background = painter, 0
        self._drawing: list[Callable[[], None]] = []

    @cached_property
    def _renderer(self) -> Renderer:
        from quadrants.ui._renderer import Renderer

        return Renderer(self._painter.size)

    def set_background_color(self, color: Any) -> None:
        """Set the colour behind everything, in this frame and those that follow."""
        self._background = packed_colours(color)

    def set_image(self, img: Any) -> None:
        """Stretch an image, as `qd.tools.imwrite` takes one, over the whole window."""
        pixels = to_rgb(img)
        self._drawing.append(lambda: self._painter.image(pixels))

    def circles(
        self,
        centers: Any,
        radius: float,
        color: Any = GREY,
        per_vertex_color: Any = None,
        per_vertex_radius: Any = None,
    ) -> None:
        """Draw discs."""
        discs = with_radii(shapes(1, centers, None, color, per_vertex_color), radius, per_vertex_radius)
        radii = discs.sizes * self._painter.size[1]
        self._drawing.append(lambda: self._painter.discs(discs.positions[:, :2], radii, packed_colours(discs.colours)))

    def lines(
        self, vertices: Any, width: float, indices: Any = None, color: Any = GREY, per_vertex_color: Any = None
    ) -> None:
        """Draw a line for each two vertices or indices, in the mean of their colours."""
        lines = shapes(2, vertices, indices, color, per_vertex_color)
        ends, colours = lines.positions[lines.corners, :2], packed_colours(lines.colours[lines.corners].mean(axis=1))
        self._drawing.append(lambda: self._painter.lines(ends, width * self._painter.size[1], colours))

    def triangles(self, vertices: Any, color: Any = GREY, indices: Any = None, per_vertex_color: Any = None) -> None:
        """Fill a triangle for each three vertices or indices. Colours of vertices are blended across it."""
        mesh = shapes(3, vertices, indices, color, per_vertex_color)
        if per_vertex_color is None:
            corners, colour = mesh.positions[mesh.corners, :2], packed_colours(color)
            self._drawing.append(lambda: self._painter.triangles(corners, colour))
        elif len(mesh.corners):
            self._drawing.append(lambda: self._painter.layer(self._renderer.triangles(mesh)))

    def scene(self, scene: Scene) -> None:
        """Draw what a scene has been given since it was last drawn."""
        contents = scene._take()
        # Given nothing to draw, pygfx would hand back its last frame.
        if any(len(each.corners) for each in contents.shapes):
            self._drawing.append(lambda: self._painter.layer(self._renderer.scene(contents)))

    def _paint(self) -> None:
        if "_renderer" in vars(self):
            self._renderer.start_frame()
        self._painter.clear(self._background)
        for step in self._drawing:
            step()
