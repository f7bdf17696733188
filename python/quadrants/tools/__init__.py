"""Pictures, videos and mesh files. They need the extra `ui`."""

from quadrants.tools import diagnose, image, np2ply, video, vtk
from quadrants.tools.image import imread, imresize, imshow, imwrite
from quadrants.tools.np2ply import PLYWriter
from quadrants.tools.video import VideoManager
from quadrants.tools.vtk import write_vtk

__all__ = [
    "PLYWriter",
    "VideoManager",
    "diagnose",
    "image",
    "imread",
    "imresize",
    "imshow",
    "imwrite",
    "np2ply",
    "video",
    "vtk",
    "write_vtk",
]
