"""The options of `qd.init`, and the `QD_*` variables that stand in for them."""

from __future__ import annotations

import dataclasses
import numbers
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from quadrants._base import logging
from quadrants._scalars.dtypes import BY_NAME, DataType, f32, i32, scalar_type
from quadrants._session import cache
from quadrants._session.arch import Arch, cpu, gpu

# Options that tune the internals of the reference implementation, or features that are still to come, with their
# defaults. They can be set and read back, and have no effect.
_INERT_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(
        """
        advanced_optimization cache_loop_invariant_global_vars cfg_optimization demote_dense_struct_fors
        demote_no_access_mesh_fors detect_read_only make_block_local make_cpu_multithreading_loop make_mesh_block_local
        make_thread_local mesh_localize_to_end_mapping optimize_mesh_reordered_mapping
        quant_opt_atomic_demotion quant_opt_store_fusion real_matrix_scalarize
        simplify_after_lower_access simplify_before_lower_access src_ll_cache verbose
        """.split(),  # noqa: SIM905
        True,
    ),
    **dict.fromkeys(
        """
        ad_stack_experimental_enabled experimental_auto_mesh_local external_metal_command_queue_is_torch_queue
        flatten_if force_scalarize_matrix gdb_trigger half2_vectorization
        mesh_localize_all_attr_mappings mesh_localize_from_end_mapping move_loop_invariant_outside_if
        print_accessor_ir print_full_traceback print_ir_dbg_info print_non_pure print_struct_llvm_ir timeline
        """.split(),  # noqa: SIM905
        False,
    ),
    "ad_stack_size": 0,
    "ad_stack_sparse_threshold_bytes": 100 << 20,
    "auto_mesh_local_default_occupacy": 4,
    "cuda_stack_limit": 0,
    "default_cpu_block_dim": 32,
    "default_gpu_block_dim": 128,
    "device_memory_fraction": 0.0,
    "external_metal_command_queue": 0,
    "max_block_dim": 1024,
    "offline_cache_cleaning_factor": 0.25,
    "offline_cache_cleaning_policy": "lru",
    "saturating_grid_dim": 0,
    "vk_api_version": "",
}

_NATIVE_OPTIONS = (
    "fast_math",
    "deterministic",
    "debug",
    "check_out_of_bound",
    "check_nan",
    "kernel_profiler",
    "rounds_per_wait",
    "gpu_streams",
    "gpu_graphs",
    "gpu_wide_accesses",
    "gpu_teams",
    "opt_level",
    "vectorize",
    "tiered_compilation",
    "cpu_subgroup_size",
    "unrolling_limit",
    "short_circuit_operators",
    "shows_ir",
)
# A kernel uses at most this many threads for each core, or the second number if that is more. Each takes address space.
_THREADS_PER_CORE, _THREADS_ANYWHERE = 4, 64
_SWITCH_WORDS = {"0": False, "false": False, "off": False, "1": True, "true": True, "on": True}


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclasses.dataclass
class Config:
    """The options in force. Changing one takes another `qd.init`."""

    arch: Arch = cpu
    default_fp: DataType = f32
    default_ip: DataType = i32
    fast_math: bool = True
    deterministic: bool = False
    debug: bool = False
    check_out_of_bound: bool = False
    check_nan: bool = False
    kernel_profiler: bool = False
    rounds_per_wait: int = 1
    gpu_streams: bool = False
    gpu_graphs: bool = False
    gpu_wide_accesses: bool = False
    gpu_teams: bool = False
    gpu_xla_stream: bool = False
    opt_level: int = 1
    vectorize: bool = True
    tiered_compilation: bool = True
    num_compile_threads: int = dataclasses.field(default_factory=_usable_cores)
    cpu_max_num_threads: int = dataclasses.field(default_factory=_usable_cores)
    cpu_subgroup_size: int = 32
    device: int = -1
    device_memory_GB: float = 0.0
    offline_cache: bool = True
    offline_cache_file_path: str = ""
    offline_cache_max_size_of_files: int = 1 << 30
    random_seed: int = 0
    unrolling_limit: int = 32
    raise_on_templated_floats: bool = False
    log_level: str = logging.INFO
    short_circuit_operators: bool = True
    kernel_coverage: bool = False
    print_ir: bool = False
    print_preprocessed_ir: bool = False
    print_kernel_llvm_ir: bool = False
    print_kernel_llvm_ir_optimized: bool = False
    print_kernel_asm: bool = False
    print_kernel_amdgcn: bool = False
    dump_ir: bool = False
    debug_dump_path: str = "/tmp/ir"

    def __post_init__(self) -> None:
        vars(self).update(_INERT_OPTIONS)

    @property
    def default_up(self) -> DataType:
        """The unsigned type as wide as `default_ip`."""
        return BY_NAME[f"u{self.default_ip.bits}"]

    @property
    def shows_ir(self) -> bool:
        """Whether any IR is printed or written to files. Every kernel is then compiled, whatever the cache has."""
        of_back_end = self.print_kernel_llvm_ir or self.print_kernel_llvm_ir_optimized
        of_assembler = self.print_kernel_asm or self.print_kernel_amdgcn
        return self.dump_ir or self.print_ir or self.print_preprocessed_ir or of_back_end or of_assembler

    def pool_budget(self) -> int:
        """The most bytes that the blocks of one sparse tree may take. On the CPU, only those in use cost anything."""
        if self.device_memory_GB > 0:
            return int(min(self.device_memory_GB, 2**30) * 2**30)
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 if self.arch is cpu else 2**30

    @property
    def ordinal(self) -> int | None:
        """The GPU that the program has asked for, if it has."""
        return None if self.device < 0 else self.device

    def native_options(self) -> dict[str, object]:
        """The options in the form that the native extension takes."""
        most_threads = max(_THREADS_PER_CORE * _usable_cores(), _THREADS_ANYWHERE)
        return {
            "gpu": self.arch.name if self.arch in gpu else None,
            "device": self.ordinal,
            "default_fp": self.default_fp.name,
            "default_ip": self.default_ip.name,
            "cache": None if self.shows_ir else cache.settings(vars(self)),
            "random_seed": self.random_seed % 2**64,
            "cpu_max_num_threads": min(self.cpu_max_num_threads, most_threads),
            "num_compile_threads": min(max(self.num_compile_threads, 1), most_threads),
            **{name: getattr(self, name) for name in _NATIVE_OPTIONS},
        }


def make_config(arch: Arch, default_fp: Any, default_ip: Any, options: Mapping[str, Any]) -> Config:
    """Check the arguments of `qd.init`. What they leave out comes from `QD_<OPTION>`, and then from the defaults."""
    config = Config(arch, _default_type("fp", default_fp), _default_type("ip", default_ip))
    # Only on CUDA have these run on hardware.
    config.gpu_streams = config.gpu_graphs = config.gpu_wide_accesses = arch is Arch.cuda
    settable = [name for name in vars(config) if name not in ("arch", "default_fp", "default_ip")]
    if unknown := [name for name in options if name not in settable]:
        import difflib

        hint = "".join(f" (did you mean {name}?)" for name in difflib.get_close_matches(unknown[0], settable, 1))
        raise KeyError(f"qd.init has no option {', '.join(unknown)}{hint}")

    for name in settable:
        kind, variable = type(getattr(config, name)), f"QD_{name.upper()}"
        if options.get(name) is not None:
            setattr(config, name, _checked(name, kind, options[name]))
        elif os.environ.get(variable):
            setattr(config, name, parse_variable(variable, kind))

    config.check_out_of_bound |= config.debug
    logging.severity(config.log_level)
    if config.cpu_max_num_threads < 1:
        raise ValueError(f"cpu_max_num_threads must be at least 1, got {config.cpu_max_num_threads}")
    if config.cpu_subgroup_size not in (4, 8, 16, 32, 64):
        raise ValueError(f"cpu_subgroup_size must be a power of two from 4 to 64, got {config.cpu_subgroup_size}")
    if not -1 <= config.device < 2**31:
        raise ValueError(f"device must be the number of a GPU, from 0, got {config.device}")
    if not 1 <= config.rounds_per_wait <= 1000:
        raise ValueError(f"rounds_per_wait must be from 1 to 1000, got {config.rounds_per_wait}")
    if config.unrolling_limit < 0:
        raise ValueError(f"unrolling_limit must not be negative, got {config.unrolling_limit}")
    for name in ("opt_level", "unrolling_limit", "offline_cache_max_size_of_files"):
        if abs(getattr(config, name)) >= 2**63:
            raise ValueError(f"{name} must fit in a signed integer of 64 bits")
    return config


def default_type_from(prefix: str, suffix: str) -> DataType | None:
    """What a variable such as `QD_DEFAULT_FP` asks for, if it is set."""
    variable = f"{prefix}DEFAULT_{suffix.upper()}"
    if (bits := os.environ.get(variable, "")) not in ("", "32", "64"):
        raise ValueError(f"{variable} must be 32 or 64, got {bits!r}")
    return BY_NAME[suffix[0] + bits] if bits else None


def _default_type(suffix: str, given: Any) -> DataType:
    """Resolve `default_fp` or `default_ip`."""
    choices = ("f16", "f32", "f64") if suffix == "fp" else ("i32", "i64")
    if given is None:
        return default_type_from("QD_", suffix) or BY_NAME[f"{suffix[0]}32"]
    dtype = scalar_type(given)
    if dtype.name not in choices:
        raise ValueError(f"default_{suffix} must be one of {', '.join(choices)}, got {dtype}")
    return dtype


def _checked(name: str, kind: type, value: Any) -> Any:
    accepted: dict[type, Any] = {
        bool: (numbers.Integral, np.bool_),
        int: numbers.Integral,
        float: numbers.Real,
        str: (str, os.PathLike),
    }
    if not isinstance(value, accepted[kind]):
        raise TypeError(f"The qd.init option {name} must be of type {kind.__name__}, got {value!r}")
    try:
        return kind(value)
    except OverflowError:
        raise ValueError(f"The qd.init option {name} is too large") from None


def parse_variable(variable: str, kind: type) -> Any:
    """The value of an option of this type, from an environment variable that is set."""
    text = os.environ[variable]
    try:
        return _SWITCH_WORDS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        expected = "0 or 1" if kind is bool else f"of type {kind.__name__}"
        raise ValueError(f"{variable} must be {expected}, got {text!r}") from None
