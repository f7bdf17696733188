"""`ti.init`, with Taichi's variables and options."""

import os
from typing import Any

from quadrants._session import runtime
from quadrants._session.arch import arch_from_name
from quadrants._session.config import Config, default_type_from, parse_variable

VERSION = (1, 7, 4)

_OTHER_GPU_APIS = ("opengl", "gles", "dx11", "dx12")
# Options that tune Taichi's own back ends, and that Quadrants has dropped.
_DROPPED = (
    "allow_nv_shader_extension",
    "cpu_block_dim_adaptive",
    "gpu_max_reg",
    "lower_access",
    "use_llvm",
    "verbose_kernel_launches",
)


def init(
    arch: Any = None,
    default_fp: Any = None,
    default_ip: Any = None,
    _test_mode: bool = False,
    enable_fallback: bool = True,
    require_version: str | None = None,
    **options: Any,
) -> Config | None:
    """`qd.init`. `TI_ARCH` overrides `arch`, and `TI_DEBUG` and the like stand in for options that are left out."""
    if require_version is not None:
        runtime.check_version(require_version, "Taichi", VERSION)
    if name := os.environ.get("TI_ARCH"):
        arch = arch_from_name("vulkan" if name in _OTHER_GPU_APIS else name)
    options = {name: value for name, value in options.items() if name not in _DROPPED}
    for name, default in vars(Config()).items():
        variable = f"TI_{name.upper()}"
        if isinstance(default, (int, float, str)) and options.get(name) is None and os.environ.get(variable):
            options[name] = parse_variable(variable, type(default))
    types = [given or default_type_from("TI_", kind) for given, kind in ((default_fp, "fp"), (default_ip, "ip"))]
    return runtime.init(arch, types[0], types[1], _test_mode, enable_fallback, **options)
