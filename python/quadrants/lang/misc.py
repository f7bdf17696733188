"""Aliases for back ends, initialisation and loop hints."""

from quadrants._session.arch import (
    Extension,
    amdgpu,
    arm64,
    cpu,
    cuda,
    get_host_arch_list,
    gpu,
    is_arch_supported,
    is_extension_supported,
    metal,
    python,
    vulkan,
    x64,
    x86_64,
)
from quadrants._session.runtime import init, is_extension_enabled, reset
from quadrants._values.loops import assume_in_range, block_local, cache_read_only, loop_config, loop_unique

__all__ = [
    "Extension",
    "amdgpu",
    "arm64",
    "assume_in_range",
    "block_local",
    "cache_read_only",
    "cpu",
    "cuda",
    "get_host_arch_list",
    "gpu",
    "init",
    "is_arch_supported",
    "is_extension_enabled",
    "is_extension_supported",
    "loop_config",
    "loop_unique",
    "metal",
    "python",
    "reset",
    "vulkan",
    "x64",
    "x86_64",
]
