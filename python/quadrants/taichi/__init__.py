"""The names of Taichi 1.7, over this package: `import quadrants.taichi as ti`.

`python -m quadrants.taichi PROGRAM.py` runs a program that says `import taichi`. The core never imports this layer.
"""

from typing import TYPE_CHECKING, Any

import quadrants as _qd
from quadrants import *  # noqa: F403
from quadrants.taichi import _lacking, _modules, _start
from quadrants.taichi import examples as examples
from quadrants.taichi._modules import install as install

__version__, init = _start.VERSION, _start.init  # type: ignore[assignment]
_lib, aot, graph = _modules._lib, _modules.aot, _modules.graph
lang, profiler, types = _modules.lang, _modules.profiler, _modules.types
ArgPack = argpack = _lacking.argpack
Format = Texture = _lacking.Texture

TaichiAssertionError = _qd.QuadrantsAssertionError
TaichiCompilationError = _qd.QuadrantsCompilationError
TaichiNameError = _qd.QuadrantsNameError
TaichiRuntimeError = _qd.QuadrantsRuntimeError
TaichiRuntimeTypeError = _qd.QuadrantsRuntimeTypeError
TaichiSyntaxError = _qd.QuadrantsSyntaxError
TaichiTypeError = _qd.QuadrantsTypeError

# Vulkan runs on the GPUs that these do.
opengl = gles = dx11 = dx12 = _qd.vulkan

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "cfg":
            return _qd.cfg
        raise AttributeError(f"module 'taichi' has no attribute {name!r}")


__all__ = [
    *_qd.__all__,
    *("ArgPack", "Format", "Texture", "aot", "argpack", "dx11", "dx12", "examples", "gles", "opengl"),
    *(name for name in dir() if name.startswith("Taichi")),
]
_modules.complete(globals())
