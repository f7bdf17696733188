"""The back ends that a program can ask for, and what each of them can do."""

import enum
import os
import platform

from quadrants import _native


class Arch(enum.Enum):
    """A back end."""

    x64 = enum.auto()
    arm64 = enum.auto()
    python = enum.auto()
    cuda = enum.auto()
    metal = enum.auto()
    amdgpu = enum.auto()
    vulkan = enum.auto()

    def __repr__(self) -> str:
        return str(self)


class Extension(enum.Enum):
    """A feature that only some back ends have."""

    sparse = enum.auto()
    quant = enum.auto()
    mesh = enum.auto()
    quant_basic = enum.auto()
    data64 = enum.auto()
    adstack = enum.auto()
    bls = enum.auto()
    assertion = enum.auto()
    extfunc = enum.auto()


x64 = x86_64 = Arch.x64
arm64 = Arch.arm64
python = Arch.python
cuda = Arch.cuda
metal = Arch.metal
amdgpu = Arch.amdgpu
vulkan = Arch.vulkan
cpu = arm64 if platform.machine().lower() in ("arm64", "aarch64") else x64
gpu = [cuda, metal, vulkan, amdgpu]

# The back ends that exist, each with its extensions.
_COMPILED = {Extension.adstack, Extension.sparse, Extension.assertion, Extension.quant, Extension.quant_basic}
_EXTENSIONS = {arch: {*_COMPILED, Extension.data64} for arch in (cpu, cuda, amdgpu, vulkan)}
_EXTENSIONS[metal] = _COMPILED
_EXTENSIONS[python] = {Extension.data64, Extension.assertion}


def why_unavailable(arch: Arch, ordinal: int | None = None) -> str | None:
    """Why kernels cannot run on `arch` on this machine, or on one of its GPUs. None if they can."""
    if arch in gpu:
        if os.environ.get(variable := f"QD_ENABLE_{arch.name.upper()}") == "0":
            return f"{variable} is 0"
        return _native.why_unavailable(arch.name, ordinal)
    return None if arch in _EXTENSIONS else "this machine has another kind of CPU"


def is_emulated(arch: Arch, ordinal: int | None) -> bool:
    """Whether an available back end is a GPU's, with a driver that runs on the CPU."""
    return arch in gpu and _native.core.describe_device(arch.name, ordinal)[1]


def is_arch_supported(arch: Arch) -> bool:
    """Whether kernels can run on `arch` on this machine."""
    return why_unavailable(arch) is None


def is_extension_supported(arch: Arch, ext: Extension) -> bool:
    """Whether `arch` has the extension."""
    return ext in _EXTENSIONS.get(arch, ())


def get_host_arch_list() -> list[Arch]:
    """The back ends that run on this machine's CPU."""
    return [cpu]


def arch_from_name(name: str) -> Arch | list[Arch]:
    """The back end with this name, or the list of them for "gpu"."""
    known: dict[str, Arch | list[Arch]] = {**Arch.__members__, "cpu": cpu, "gpu": gpu, "x86_64": x64}
    if name not in known:
        raise ValueError(f"Unknown arch {name!r}; choose from {', '.join(known)}")
    return known[name]
