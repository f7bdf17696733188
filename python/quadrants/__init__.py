"""Quadrants: parallel kernels written in Python, compiled for the machine that runs them."""

from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING

# The front end comes first: it checks the annotations of the kernels that the library defines.
from quadrants import _coverage, _frontend  # noqa: F401

# isort: split
from quadrants import (
    ad,
    algorithms,
    experimental,
    graph,
    interop,
    lang,
    linalg,
    math,
    profiler,
    simt,
    sparse,
    tools,
    types,
    ui,
)
from quadrants._base import logging as _logging  # noqa: F401 (programs replace its loggers)
from quadrants._base import upcalls as _upcalls
from quadrants._base.errors import (
    QuadrantsAssertionError,
    QuadrantsAutodiffError,
    QuadrantsCompilationError,
    QuadrantsIndexError,
    QuadrantsNameError,
    QuadrantsRuntimeError,
    QuadrantsRuntimeTypeError,
    QuadrantsSyntaxError,
    QuadrantsTypeError,
)
from quadrants._base.logging import CRITICAL, DEBUG, ERROR, INFO, TRACE, WARN, is_logging_effective, set_logging_level
from quadrants._base.unsupported import (
    Mesh,
    MeshInstance,
    checkpoint,
    clock_counter,
    clock_freq_hz,
    mesh_local,
    mesh_patch_idx,
)
from quadrants._containers import (
    Backend,
    BufferView,
    Field,
    FieldsBuilder,
    Layout,
    MatrixField,
    MatrixNdarray,
    MatrixTensor,
    Ndarray,
    ScalarField,
    ScalarNdarray,
    SNode,
    StructField,
    Tensor,
    VectorNdarray,
    VectorTensor,
    field,
    ndarray,
    root,
    tensor,
    wrap,
)
from quadrants._containers.cells import (
    activate,
    append,
    deactivate,
    get_addr,
    is_active,
    length,
    no_activate,
    rescale_index,
)
from quadrants._containers.snode import BitpackedFields, axes
from quadrants._containers.trees import deactivate_all_snodes
from quadrants._define import data_oriented, func, kernel, pyfunc, real_func
from quadrants._scalars.dtypes import (
    f16,
    f32,
    f64,
    float16,
    float32,
    float64,
    i8,
    i16,
    i32,
    i64,
    int8,
    int16,
    int32,
    int64,
    u1,
    u8,
    u16,
    u32,
    u64,
    uint1,
    uint8,
    uint16,
    uint32,
    uint64,
)
from quadrants._session import runtime as _runtime
from quadrants._session.arch import Extension, amdgpu, arm64, cpu, cuda, gpu, metal, python, vulkan, x64, x86_64
from quadrants._session.dispatch import perf_dispatch
from quadrants._session.runtime import dump_compile_config, finish_compiling, init, is_extension_enabled, reset, sync
from quadrants._session.streams import Event, Stream, create_event, create_stream, stream_parallel
from quadrants._values.annotations import Keyed, Template, ref
from quadrants._values.atomics import (
    atomic_add,
    atomic_and,
    atomic_cas,
    atomic_exchange,
    atomic_max,
    atomic_min,
    atomic_mul,
    atomic_or,
    atomic_sub,
    atomic_xor,
    volatile_load,
)
from quadrants._values.checks import check
from quadrants._values.derivatives import stop_grad
from quadrants._values.loops import assume_in_range, block_local, cache_read_only, grouped, loop_config, ndrange
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.ops import (
    abs,
    acos,
    asin,
    atan2,
    bit_cast,
    bit_shr,
    cast,
    ceil,
    cos,
    exp,
    floor,
    frexp,
    log,
    max,
    min,
    one,
    pow,
    raw_div,
    raw_mod,
    round,
    rsqrt,
    select,
    sin,
    sqrt,
    tan,
    tanh,
    zero,
)
from quadrants._values.random import randn, random
from quadrants._values.static import pure, static, static_assert, static_print
from quadrants._values.struct import Struct, dataclass
from quadrants.graph import do_while as graph_do_while
from quadrants.graph import parallel as graph_parallel
from quadrants.graph import parallel_context as graph_parallel_context
from quadrants.math._linalg import eig, make_spd, polar_decompose, solve, svd, sym_eig
from quadrants.simt._tiles import outer
from quadrants.simt.block import global_thread_idx
from quadrants.ui import GUI, hex_to_rgb, rgb_to_hex

__version__ = _runtime.VERSION
__version_str__ = ".".join(map(str, __version__))

sparse_matrix_builder = Template
template = Template
extension = Extension

i, j, k, l = axes(0), axes(1), axes(2), axes(3)  # noqa: E741
ij, ik, il, jk, jl, kl = i + j, i + k, i + l, j + k, j + l, k + l
ijk, ijl, ikl, jkl, ijkl = ij + k, ij + l, ik + l, jk + l, ij + kl


@_upcalls.load_python_backend.register
def _load_python_backend() -> _ModuleType:
    import quadrants._python_backend as backend

    return backend


if TYPE_CHECKING:
    cfg = _runtime.current_cfg()
else:

    def __getattr__(name):
        if name == "cfg":  # the options in force, which each qd.init replaces
            return _runtime.current_cfg()
        raise AttributeError(f"module 'quadrants' has no attribute {name!r}")


__all__ = [
    "CRITICAL",
    "DEBUG",
    "ERROR",
    "GUI",
    "INFO",
    "TRACE",
    "WARN",
    "Backend",
    "BitpackedFields",
    "BufferView",
    "Event",
    "Field",
    "FieldsBuilder",
    "Keyed",
    "Layout",
    "Matrix",
    "MatrixField",
    "MatrixNdarray",
    "MatrixTensor",
    "Mesh",
    "MeshInstance",
    "Ndarray",
    "QuadrantsAssertionError",
    "QuadrantsAutodiffError",
    "QuadrantsCompilationError",
    "QuadrantsIndexError",
    "QuadrantsNameError",
    "QuadrantsRuntimeError",
    "QuadrantsRuntimeTypeError",
    "QuadrantsSyntaxError",
    "QuadrantsTypeError",
    "SNode",
    "ScalarField",
    "ScalarNdarray",
    "Stream",
    "Struct",
    "StructField",
    "Template",
    "Tensor",
    "Vector",
    "VectorNdarray",
    "VectorTensor",
    "abs",
    "acos",
    "activate",
    "ad",
    "algorithms",
    "amdgpu",
    "append",
    "arm64",
    "asin",
    "assume_in_range",
    "atan2",
    "atomic_add",
    "atomic_and",
    "atomic_cas",
    "atomic_exchange",
    "atomic_max",
    "atomic_min",
    "atomic_mul",
    "atomic_or",
    "atomic_sub",
    "atomic_xor",
    "axes",
    "bit_cast",
    "bit_shr",
    "block_local",
    "cache_read_only",
    "cast",
    "ceil",
    "check",
    "checkpoint",
    "clock_counter",
    "clock_freq_hz",
    "cos",
    "cpu",
    "create_event",
    "create_stream",
    "cuda",
    "data_oriented",
    "dataclass",
    "deactivate",
    "deactivate_all_snodes",
    "dump_compile_config",
    "eig",
    "exp",
    "experimental",
    "extension",
    "f16",
    "f32",
    "f64",
    "field",
    "finish_compiling",
    "float16",
    "float32",
    "float64",
    "floor",
    "frexp",
    "func",
    "get_addr",
    "global_thread_idx",
    "gpu",
    "graph",
    "graph_do_while",
    "graph_parallel",
    "graph_parallel_context",
    "grouped",
    "hex_to_rgb",
    "i",
    "i8",
    "i16",
    "i32",
    "i64",
    "ij",
    "ijk",
    "ijkl",
    "ijl",
    "ik",
    "ikl",
    "il",
    "init",
    "int8",
    "int16",
    "int32",
    "int64",
    "interop",
    "is_active",
    "is_extension_enabled",
    "is_logging_effective",
    "j",
    "jk",
    "jkl",
    "jl",
    "k",
    "kernel",
    "kl",
    "l",
    "lang",
    "length",
    "linalg",
    "log",
    "loop_config",
    "make_spd",
    "math",
    "max",
    "mesh_local",
    "mesh_patch_idx",
    "metal",
    "min",
    "ndarray",
    "ndrange",
    "no_activate",
    "one",
    "outer",
    "perf_dispatch",
    "polar_decompose",
    "pow",
    "profiler",
    "pure",
    "pyfunc",
    "python",
    "randn",
    "random",
    "raw_div",
    "raw_mod",
    "real_func",
    "ref",
    "rescale_index",
    "reset",
    "rgb_to_hex",
    "root",
    "round",
    "rsqrt",
    "select",
    "set_logging_level",
    "simt",
    "sin",
    "solve",
    "sparse",
    "sparse_matrix_builder",
    "sqrt",
    "static",
    "static_assert",
    "static_print",
    "stop_grad",
    "stream_parallel",
    "svd",
    "sym_eig",
    "sync",
    "tan",
    "tanh",
    "template",
    "tensor",
    "tools",
    "types",
    "u1",
    "u8",
    "u16",
    "u32",
    "u64",
    "ui",
    "uint1",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "volatile_load",
    "vulkan",
    "wrap",
    "x64",
    "x86_64",
    "zero",
]
