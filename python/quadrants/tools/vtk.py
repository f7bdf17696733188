"""Grids for ParaView and other readers of VTK files."""

import os
from typing import Any

import numpy as np

from quadrants._base.extras import from_extra
from quadrants._media.pictures import File
from quadrants._media.pixels import as_array

__all__ = ["write_vtk"]


def write_vtk(scalar_field: Any, filename: File) -> None:
    """Write a field of scalars with 2 or 3 axes to `filename.vtr`, as a grid with a unit cell for each element."""
    with from_extra("ui"):
        from pyevtk.hl import gridToVTK

    values = as_array(scalar_field)
    if values.ndim not in (2, 3):
        raise ValueError(f"The input field must be a 2D or 3D scalar field, but its data has the shape {values.shape}")
    cells = np.ascontiguousarray(np.atleast_3d(values))
    corners = [np.arange(size + 1, dtype=float) for size in cells.shape]
    gridToVTK(os.fspath(filename), *corners, cellData={os.path.basename(filename): cells})
