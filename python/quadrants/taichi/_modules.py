"""Taichi's submodules. Most are those of this package under a second name, and some are copies with more names."""

import sys
from types import ModuleType
from typing import Any

import quadrants as qd
from quadrants._session.arch import is_arch_supported
from quadrants.taichi import _lacking

_OWN = "quadrants.taichi"


def _module(name: str, base: ModuleType | None = None, /, **names: Any) -> ModuleType:
    """Register a submodule that has the public names of `base`, and some more."""
    module = sys.modules[f"{_OWN}.{name}"] = ModuleType(f"{_OWN}.{name}")
    inherited = {key: value for key, value in vars(base).items() if not key.startswith("_")} if base else {}
    vars(module).update(inherited | names, __path__=[])
    return module


def _renamed(module: ModuleType) -> dict[str, Any]:
    return {name.replace("Quadrants", "Taichi"): value for name, value in vars(module).items() if "Quadrants" in name}


aot = _module("aot", **dict.fromkeys(["Module", "export", "export_as"], _lacking.aot))
graph = _module("graph", **dict.fromkeys(["Arg", "ArgKind", "Graph", "GraphBuilder"], _lacking.graph))
types = _module("types", qd.types, texture=_lacking.Texture, rw_texture=_lacking.Texture, argpack=_lacking.argpack)
profiler = _module(
    "profiler",
    qd.profiler,
    **{
        name: _module(f"profiler.{name}", qd.profiler)
        for name in ("kernel_profiler", "memory_profiler", "scoped_profiler")
    },
)
lang = _module(
    "lang",
    qd.lang,
    exception=_module("lang.exception", qd.lang.exception, **_renamed(qd.lang.exception)),
    impl=_module("lang.impl", qd.lang.impl, default_cfg=qd.lang.impl.current_cfg, **_renamed(qd.lang.impl)),
)
_lib = _module(
    "_lib",
    core=_module(
        "_lib.core",
        GGUI_AVAILABLE=True,
        with_amdgpu=lambda: is_arch_supported(qd.amdgpu),
        with_cuda=lambda: is_arch_supported(qd.cuda),
        with_metal=lambda: is_arch_supported(qd.metal),
        with_vulkan=lambda: is_arch_supported(qd.vulkan),
    ),
)


def _add_second_names(old: str, new: str) -> None:
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{old}.") and not f"{name}.".startswith(f"{new}."):
            sys.modules.setdefault(new + name.removeprefix(old), module)


def complete(top: dict[str, Any]) -> None:
    """Make the rest of the submodules importable. As in Taichi, `lang` also has the names of the `top` level."""
    for name in top["__all__"]:
        if isinstance(top[name], ModuleType):
            _add_second_names(f"quadrants.{name}", f"{_OWN}.{name}")
        else:
            vars(lang).setdefault(name, top[name])


def install() -> None:
    """Make `import taichi` give this package from now on, in this process."""
    if sys.modules.get("taichi", sys.modules[_OWN]) is not sys.modules[_OWN]:
        raise RuntimeError("Taichi itself has been imported already; call quadrants.taichi.install() before that")
    _add_second_names(_OWN, "taichi")
