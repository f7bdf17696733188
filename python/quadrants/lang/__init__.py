"""Import paths that existing programs use. Everything here is an alias; nothing in the package depends on it."""

from quadrants._session.arch import amdgpu, arm64, cpu, cuda, gpu, metal, python, vulkan, x64, x86_64
from quadrants.lang import (
    _moved,
    _template_mapper,
    exception,
    impl,
    matrix,
    misc,
    ops,
    simt,
    snode,
    stream,
    struct,
    util,
)

__all__ = [
    "_moved",
    "_template_mapper",
    "amdgpu",
    "arm64",
    "cpu",
    "cuda",
    "exception",
    "gpu",
    "impl",
    "matrix",
    "metal",
    "misc",
    "ops",
    "python",
    "simt",
    "snode",
    "stream",
    "struct",
    "util",
    "vulkan",
    "x64",
    "x86_64",
]
