"""The parts of Taichi that have no counterpart here. Each says so when it is used, and what to use instead."""

from typing import Any, NoReturn

from quadrants._base.unsupported import Unsupported


class _Lacking(Unsupported):
    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(self._feature)


graph = _Lacking("Taichi's compute graphs are not supported: call the kernels, or see @qd.kernel(graph=True)")
Texture = _Lacking("Taichi's textures are not supported: use a field or an ndarray")
aot = _Lacking("Taichi's ahead-of-time modules are not supported; qd.export makes a C library from kernels")
argpack = _Lacking("Taichi's argument packs are not supported: annotate with a Python dataclass")
