"""Points and meshes as PLY files, which Blender, Houdini and MeshLab read."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from quadrants._base import logging
from quadrants._base.extras import from_extra
from quadrants._media.pictures import File
from quadrants._media.pixels import as_array

__all__ = ["PLYWriter"]

_TYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "float": "f4"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4", "double": "f8"},
}
_CORNERS = {"tri": 3, "quad": 4}


class _Table:
    """The properties of the vertices, or of the faces."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.columns: dict[str, Any] = {}

    def add(self, key: str, data_type: str, data: Any) -> None:
        if data_type not in _TYPES:
            # Existing programs go on after this mistake.
            logging.warn(f"The channel {key!r} is left out: PLY has no type {data_type!r}, only {', '.join(_TYPES)}")
            return
        values = as_array(data).astype(_TYPES[data_type])
        if not self.rows or values.size % self.rows or (values.ndim < 2 and values.size != self.rows):
            raise ValueError(f"The channel {key!r} has the shape {values.shape}, but needs {self.rows} rows")
        if values.ndim < 2:
            self.columns[key] = values
        else:
            columns = values.reshape(self.rows, -1).T
            self.columns.update((f"{key}_{number}", column) for number, column in enumerate(columns, 1))

    def add_reals(self, **columns: Any) -> None:
        for key, data in columns.items():
            self.add(key, "float", data)

    def records(self, **first: Any) -> Any:
        columns = first | self.columns
        records = np.empty(self.rows, [(key, data.dtype, data.shape[1:]) for key, data in columns.items()])
        for key, data in columns.items():
            records[key] = data
        return records


class PLYWriter:
    """Collects channels of data on vertices and on faces, which are "tri" or "quad", and then writes them."""

    def __init__(
        self, num_vertices: int, num_faces: int = 0, face_type: str = "tri", comment: str = "created by PLYWriter"
    ) -> None:
        if num_vertices < 1 or num_faces < 0 or face_type not in _CORNERS:
            raise ValueError("A PLY file needs one or more vertices, and faces that are 'tri' or 'quad'")
        self.num_vertices, self.num_faces, self.face_type, self.comment = num_vertices, num_faces, face_type, comment
        self._vertices, self._faces = _Table(num_vertices), _Table(num_faces)
        self._corners: Any = None

    def add_vertex_channel(self, key: str, data_type: str, data: Any) -> None:
        """Add a value for each vertex, of a PLY type such as "float" or "uchar". Columns become `key_1` and so on."""
        self._vertices.add(key, data_type, data)

    def add_vertex_pos(self, x: Any, y: Any, z: Any) -> None:
        """Add the positions, which every file needs."""
        self._vertices.add_reals(x=x, y=y, z=z)

    def add_vertex_normal(self, nx: Any, ny: Any, nz: Any) -> None:
        """Add the normals."""
        self._vertices.add_reals(nx=nx, ny=ny, nz=nz)

    def add_vertex_vel(self, vx: Any, vy: Any, vz: Any) -> None:
        """Add the velocities."""
        self._vertices.add_reals(vx=vx, vy=vy, vz=vz)

    def add_vertex_color(self, r: Any, g: Any, b: Any) -> None:
        """Add the colours, as reals."""
        self._vertices.add_reals(red=r, green=g, blue=b)

    def add_vertex_alpha(self, alpha: Any) -> None:
        """Add the opacities."""
        self._vertices.add_reals(Alpha=alpha)

    def add_vertex_rgba(self, r: Any, g: Any, b: Any, a: Any) -> None:
        """Add the colours and the opacities."""
        self._vertices.add_reals(red=r, green=g, blue=b, Alpha=a)

    def add_vertex_id(self) -> None:
        """Number the vertices."""
        self._vertices.add("id", "int", range(self.num_vertices))

    def add_vertex_piece(self, piece: Any) -> None:
        """Add the number of the piece that each vertex is in."""
        self._vertices.add("piece", "int", piece)

    def add_faces(self, indices: Any) -> None:
        """Give the vertices of each face."""
        corners = as_array(indices).reshape(self.num_faces, _CORNERS[self.face_type])
        if not ((corners >= 0) & (corners < self.num_vertices)).all():
            raise ValueError(f"The corners of faces must be vertices from 0 to {self.num_vertices - 1}")
        self._corners = corners.astype(np.int32)

    def add_face_channel(self, key: str, data_type: str, data: Any) -> None:
        """As `add_vertex_channel`, for the faces."""
        self._faces.add(key, data_type, data)

    def add_face_id(self) -> None:
        """Number the faces."""
        self._faces.add("id", "int", range(self.num_faces))

    def add_face_piece(self, piece: Any) -> None:
        """Add the number of the piece that each face is in."""
        self._faces.add("piece", "int", piece)

    def export(self, path: File) -> None:
        """Write a binary file."""
        self._write(path, text=False)

    def export_ascii(self, path: File) -> None:
        """Write a text file."""
        self._write(path, text=True)

    def export_frame(self, series_num: int, path: File) -> None:
        """Write a binary file with a number in its name: frame 7 of `a.ply` is `a_000007.ply`."""
        self.export(_numbered(path, series_num))

    def export_frame_ascii(self, series_num: int, path: File) -> None:
        """As `export_frame`, but as text."""
        self.export_ascii(_numbered(path, series_num))

    def _write(self, path: File, text: bool) -> None:
        with from_extra("ui"):
            from plyfile import PlyData, PlyElement

        if not self._vertices.columns.keys() >= {"x", "y", "z"} or (self.num_faces and self._corners is None):
            raise ValueError("Call add_vertex_pos before exporting, and add_faces if there are any")
        elements = [PlyElement.describe(self._vertices.records(), "vertex")]
        if self.num_faces:
            elements.append(PlyElement.describe(self._faces.records(vertex_indices=self._corners), "face"))
        PlyData(elements, text=text, comments=self.comment.splitlines()).write(os.fspath(path))


def _numbered(path: File, number: int) -> str:
    return f"{os.fspath(path).removesuffix('.ply')}_{number:06}.ply"
