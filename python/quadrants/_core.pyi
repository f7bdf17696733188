"""The native extension. Scalar types cross this boundary by name: "f32", "i64", "u1" and so on."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias, final

from typing_extensions import Self, disjoint_base

__all__ = [
    "Array",
    "BoundCallable",
    "Callable",
    "Closure",
    "Definition",
    "Event",
    "ExportedKernel",
    "Expr",
    "Indexed",
    "Launch",
    "Launcher",
    "Lease",
    "Memory",
    "Stream",
    "allocate_ndarray",
    "allocate_tree",
    "allow_direct_launches",
    "call_function",
    "clock_rate",
    "compile_steps",
    "compiling",
    "current_stream",
    "describe_device",
    "digest",
    "evaluating",
    "export_kernel",
    "export_runtime",
    "graph_launches",
    "intrinsic",
    "limits",
    "new_event",
    "note_shape_read",
    "open_stream",
    "opt_main",
    "read_capsule",
    "record_event",
    "release_tape",
    "require_host_scope",
    "start",
    "stop",
    "switch_stream",
    "synchronize",
    "take_timings",
    "tape_bytes",
    "wait_for_event",
    "wait_for_optimiser",
    "watch_elements",
    "why_unavailable",
    "xla_handler",
]

_Number: TypeAlias = int | float
_Key: TypeAlias = int | Sequence[int] | None
# A node: the (axis, size) pairs that it spans, outermost first; its children in order; its kind; and its chunk size.
# A child is another node, or a place: (position in the list of fields, flat component number). A place with no
# component number takes no room, and its field only names the node.
_Node: TypeAlias = tuple[Sequence[tuple[int, int]], Sequence[_Node | tuple[int, int | None]], str, Sequence[int]]
# A field: its scalar type, the shape of one element, the index of its first element on each axis, and if it is
# quantised a `packing.Format` for each component.
_FieldSpec: TypeAlias = tuple[str, Sequence[int], Sequence[int], Sequence[Any]]
# One digit of an index in mixed radix: (axis, size, stride in bytes).
_Digit: TypeAlias = tuple[int, int, int]

def start(options: Mapping[str, object]) -> None:
    """Open the device, ending any earlier run of it.

    The keys are those of `Config.native_options`, and all are required. `gpu` is an API, or None for the CPU.
    """

def why_unavailable(api: str, ordinal: int | None) -> str | None:
    """Why no GPU can be opened through "vulkan", "metal", "cuda" or "amdgpu". None if one can."""

def describe_device(api: str, ordinal: int | None) -> tuple[str, bool]:
    """The name of a GPU, and whether its driver runs on the CPU. For CUDA and HIP the name is the chip."""

def clock_rate(api: str, ordinal: int | None) -> int:
    """The cycles in a second of a GPU's clock. It raises if the driver does not say."""

def stop() -> None:
    """Free all storage and compiled code. Arrays made before raise RuntimeError from then on."""

@final
class Lease:
    """Keeps an allocation alive, even beyond its session."""

    @property
    def address(self) -> int: ...
    def capsule(
        self, device: tuple[int, int], dtype: str, offset: int, axes: list[tuple[int, int]], flags: int | None, /
    ) -> object:
        """A DLPack capsule, versioned if it has flags. Each axis has a size, and a stride in scalars."""

def read_capsule(capsule: object, /) -> tuple[str, int, list[int], list[int] | None, int | None]:
    """The type, address, shape, strides in scalars and flags in a DLPack capsule, which stays unused."""

def compile_steps() -> list[tuple[str, int, float]]:
    """Each step that this run has taken to get kernels ready, how often, and its seconds. Empty if there is no run."""

def graph_launches() -> int:
    """How often this process has queued several tasks as one recorded command."""

def take_timings() -> list[tuple[int, str, int, str, int, int, float, float]]:
    """Each run of a task since the last call, with the members of a `qd.profiler.Record`."""

def limits() -> tuple[int, int, int, bool]:
    """The members of `_session.Limits`."""

def wait_for_optimiser() -> None:
    """Wait until optimised code has replaced all quick code."""

def synchronize() -> None:
    """Wait for the device."""

@final
class Stream:
    """A stream of the driver's. It may outlive the session."""

    @property
    def handle(self) -> int: ...
    @property
    def is_foreign(self) -> bool: ...
    def synchronize(self) -> None: ...

@final
class Event:
    """An event of the driver's. It may outlive the session."""

    @property
    def handle(self) -> int: ...
    def synchronize(self) -> None: ...

def open_stream(foreign: int | None, /) -> Stream | None:
    """Another library's stream by its handle, or else a new one under `gpu_streams`. None without CUDA or AMD."""

def new_event() -> Event | None:
    """None where there are no new streams."""

def record_event(event: Event, stream: Stream | None, /) -> None:
    """Have an event stand for the work on a stream so far. None is the default stream."""

def wait_for_event(event: Event, stream: Stream | None, /) -> None:
    """Have later work on a stream follow an event."""

def current_stream() -> Stream | None:
    """Where the launches of this thread go."""

def switch_stream(stream: Stream | None, /) -> Stream | None:
    """Change that, and return what it was."""

@final
class Memory:
    """One allocation as writable bytes, through the buffer protocol. It outlives `stop`."""

    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Array:
    """Typed, zero-initialised storage on the device. Indices are always checked, and raise IndexError."""

    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def element_shape(self) -> tuple[int, ...]: ...
    @property
    def origin(self) -> list[int]: ...
    @property
    def is_sparse(self) -> bool: ...
    @property
    def is_quantised(self) -> bool: ...
    @property
    def needs_kernels(self) -> bool:
        """Whether only compiled code can find or decode its elements."""

    def cell_sizes(self, component: int, /) -> list[int]:
        """The bytes in a cell of each node, from the root of a field's tree down to one of its components."""

    def get(self, key: _Key, /) -> Any:
        """The element at `key`: a number, or the flat list of its components."""

    def set(self, key: _Key, value: _Number | Sequence[_Number], /) -> None:
        """Write a number, or the flat list of an element's components, converting as `qd.cast` does."""

    def component(self, number: int, /) -> Array:
        """One component of a field's elements, as a scalar field over the same storage."""

    def range(self, offset: int, size: int, /) -> Array:
        """Some elements of a one-dimensional ndarray, over the same storage. Kernels do not take it."""

    def identity(self) -> tuple[int, str]:
        """A number for the allocation, and text that describes a field and its whole tree."""

    def place(self) -> tuple[int, int | None, int | None, int]:
        """The numbers of the allocation, the field in it and the component, and the first element of a range."""

    @property
    def is_shared(self) -> bool:
        """Whether anything else holds the allocation, such as a NumPy view."""

    def forget_kernels(self) -> None:
        """Drop the compiled versions of each kernel that uses a field in this allocation."""

    def memory(self) -> Memory | None:
        """The whole allocation that holds this array, or None if the host cannot address it."""

    def lease(self) -> Lease:
        """The whole allocation that holds this array, for another library to use."""

    def download(self, offset: int, data: Any, /) -> None:
        """Fill a buffer of bytes from the allocation, once the launches so far have finished."""

    def upload(self, offset: int, data: Any, /) -> None:
        """Copy a buffer of bytes into the allocation."""

    def repeat(self, number: Any, /) -> bool:
        """Set every scalar to a number, if they lie together and a repeated word does that. Returns whether it has."""

    def layout(self) -> list[tuple[int, list[_Digit]]]:
        """For each component, its byte offset in `memory()` and the digits of its index, outermost first."""

def allocate_ndarray(dtype: str, shape: Sequence[int], element_shape: Sequence[int], order: Sequence[int]) -> Array:
    """Make an array whose shape is a run-time value in kernels. `order` lists its axes, outermost in memory first."""

def allocate_tree(root: _Node, fields: Sequence[_FieldSpec], budget: int) -> list[Array]:
    """Make one allocation for a tree, with `budget` bytes at most for its pools, and return an array for each field."""

def compiling() -> bool:
    """Whether this thread is evaluating a kernel, outside the arguments of `qd.static`."""

def evaluating() -> bool:
    """Whether this thread is evaluating a kernel, inside the arguments of `qd.static` or not."""

def note_shape_read(array: Any, /) -> None:
    """Tell the kernel that this thread is evaluating, if any, that Python has read the shape of an ndarray."""

def require_host_scope() -> None:
    """Refuse to read or write the contents of an array from the host while this thread is evaluating a kernel."""

@final
class Expr:
    """A run-time value of the kernel being compiled, as plain Python code sees it.

    It is a scalar, a vector, a matrix, a struct or an array parameter, and may be a place that can be written.
    It has every arithmetic, bitwise and comparison operator, elementwise. Other attributes are what they are in a
    kernel: `dtype`, `n`, `m`, `ndim`, swizzles, struct members, `shape`, and the methods of `Matrix` or of the struct.
    """

    __array_ufunc__: ClassVar[None]
    def get_shape(self) -> tuple[int, ...]:
        """`()` for a scalar, `(n,)` for a vector and `(n, m)` for a matrix."""

    def __getattribute__(self, name: str, /) -> Any: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...

def intrinsic(name: str, /, *arguments: Any) -> Any:
    """Emit one primitive of the language. Operands are Exprs, numbers, host matrices or nested lists of those.

    Elementwise on one operand: neg abs bit_not logical_not sqrt rsqrt sin cos tan asin acos tanh exp log floor ceil
    round popcnt clz ctz. On two: add sub mul truediv floordiv mod pow min max atan2 raw_div raw_mod bit_and bit_or
    bit_xor bit_shl bit_sar bit_shr lt le gt ge eq ne logical_and logical_or. The others:

        matmul(a, b)                 select(condition, a, b)       random(dtype)
        cast(value, dtype)           bit_cast(value, dtype)        entries(value) -> flat list of scalars
        tensor(flat_entries, shape, dtype or None)                 struct(members: dict, methods: dict)
        assign(place, value)         volatile_load(place)          atomic_cas(place, expected, desired)
        atomic_add(place, value), and _sub _mul _min _max _and _or _xor _exchange
        loop_config(serialize: bool, block_dim or None, name or None)
        cell(operation, field, indices): is_active, activate, deactivate, length, append or address
        print(text)                  members(value) -> the names in a struct, or None for any other value
        view(array, offset, size, is_const)                        window(array) -> (offset, is_const)
        array(value) -> a field or ndarray as an Expr, or None for any other value
        value(place) -> what it holds now                          shared_array(dtype, shape, element_shape)
        thread_index(scope), barrier(scope), fence(scope): the scope is "subgroup", "block" or "device"
        shuffle(value, lane)         ballot(flag) -> u64           clock() -> i64
        stop_grad(value or array)    derivative_order() -> int
        check(condition, title, detail, integers): raises in every mode; each `{name}` in the detail is an integer
    """

def call_function(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], /) -> Any:
    """Call a `Func` from Python code that a kernel is running."""

@final
class Closure:
    """A `lambda` or a nested `def` of the kernel being compiled."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

@final
class Definition:
    """The syntax tree of a function, from its `ast.FunctionDef`. `class_name` mangles private names."""

    def __new__(cls, node: Any, parameters: Sequence[str], class_name: str) -> Definition: ...

@final
class ExportedKernel:
    """A kernel that is compiled for a library. `frontend-py/src/exports/library.rs` describes its parts."""

    @property
    def signature(self) -> str: ...
    @property
    def description(self) -> bytes: ...
    @property
    def objects(self) -> list[tuple[str, bytes]]: ...
    @property
    def functions(self) -> list[str]: ...
    @property
    def messages(self) -> list[str]: ...
    @property
    def is_profiled(self) -> bool: ...

def export_kernel(source: str, target: str, /) -> ExportedKernel:
    """Compile the front end's IR for a library."""

def export_runtime(target: str, /) -> tuple[str, bytes, bool]:
    """A target's architecture; the object file of its runtime, if any; and whether it calls vector math functions."""

@final
class Launcher:
    """The compiled versions of one kernel. `templates` has the positions of its template parameters.

    With a `shadow` it runs a derived kernel: the gradient for "grad", tangents for "dual", and validation for "marks".
    """

    def __new__(cls, names: Sequence[str], templates: Sequence[int], shadow: str | None) -> Launcher: ...
    def launch(self, kernel: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], /) -> Any:
        """Run the version that suits the arguments, compiling it first if need be."""

    def prepare(self, kernel: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], /) -> None:
        """Compile the version that a launch with these arguments would run, unless it exists."""

    def recording(
        self,
        shadows: Sequence[str],
        tangents: int,
        has_gradient: bool,
        is_repeatable: bool,
        is_deterministic: bool = False,
        /,
    ) -> Launcher:
        """A launcher for `record`, whose kernel has had forward mode applied `tangents` times.

        An array takes part if it has all the `shadows`. A first one called "marks" has its accesses validated. Then
        each derivative doubles the list of the array and its shadows: the second half is the shadows of the first.
        With `is_repeatable`, no result depends on the order in which threads reach an atomic. With
        `is_deterministic`, it is compiled as if `qd.init` had been given that option.
        """

    def record(self, kernel: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], /) -> Launch:
        """Keep a call, compiling its version if need be. It is not run."""

    def times(self) -> list[tuple[str, float]]:
        """The seconds of each step in making the newest version."""

    def emit(self, kernel: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], target: str | None, /) -> str:
        """The front end's IR for these arguments, with locations. A target of None is the device in use."""

    def with_ir(self, source: str, after: str, /) -> Launcher:
        """A launcher that takes the same arguments, and runs some IR on which the stages up to `after` have run."""

    @staticmethod
    def stages(target: str | None, /) -> list[str]:
        """The names of the stages of compilation, in order."""

    @staticmethod
    def lower(source: str, target: str | None, stage: str, locations: bool, /) -> str:
        """The text that some IR has at one of the `stages`."""

    @staticmethod
    def objects(source: str, target: str | None, /) -> list[bytes]:
        """The machine code of some IR."""

# The first index on each axis, and the one past the last.
_Box: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]] | None

@final
class Launch:
    """A call of a kernel, with its scalars, its arrays and its seed as they were."""

    @property
    def has_gradient(self) -> bool: ...
    @property
    def returns_derivative(self) -> bool:
        """Whether the kernel's result depends on an array that takes part."""

    @property
    def version(self) -> int:
        """The same for the launches of one compiled version."""

    @property
    def seed(self) -> int | None:
        """None if the kernel draws no random numbers."""

    def reseed(self, seed: int, /) -> None: ...
    def survey(self) -> tuple[list[tuple[Any, str, _Box, _Box, _Box, tuple[bool, bool, bool, bool]]], int | None]:
        """What it would touch if it ran now, and the words of its log if they can be known ahead.

        Each array has its object and label; what is read, written, and read again by the gradient; and whether cells
        are activated or deactivated, whether they are deactivated, whether the gradient asks which are active, and
        whether a derivative ends in the array although it is read too.
        """

    def run(self, log: Array | None, words: int | None, is_repeat: bool, /) -> tuple[Any, int]:
        """Return the result and the `words` of the log, which is filled only if they fit. A repeat prints nothing."""

    def differentiate(self, log: Array | None, /) -> None:
        """Run the gradient, on the arrays as the last run left them and on the log that it filled."""

    def register_with_xla(self, arrays: Sequence[tuple[Any, tuple[int | None, int | None]]], /) -> int:
        """Let XLA run it and its gradient, with its own buffers in place of some arrays.

        Each has the position of an operand, that of a result which starts as zeros, or both for one that starts as
        a copy. The number is the one attribute of `xla_handler`, and is valid until the session ends.
        """

def xla_handler() -> object:
    """A capsule for `jax.ffi.register_ffi_target`."""

def watch_elements(is_watched: bool, /) -> None:
    """Say whether `Array.get` and `Array.set` call `note_read` and `note_write`."""

def release_tape() -> None:
    """Free the memory that `tape_bytes` measures."""

def tape_bytes() -> int:
    """The size of the memory that gradient kernels record their loops in."""

class Indexed:
    """The base of containers. What their `_array` refuses goes to `_get_any` or `_set_any`."""

    def __new__(cls, *_arguments: Any, **_keywords: Any) -> Self: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __delitem__(self, key: Any, /) -> None: ...
    def __getnewargs__(self) -> tuple[()]: ...

@disjoint_base
class Callable:
    """The base of kernels. A call goes to `launcher()` if that is allowed, and otherwise to `_launch`."""

    def __new__(cls, *_arguments: Any, **_keywords: Any) -> Callable: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...

@final
class BoundCallable:
    """A kernel with its object. Its attributes are those of the kernel's `_bind(instance)`."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...
    def __getattribute__(self, name: str, /) -> Any: ...

def allow_direct_launches(allowed: bool, /) -> None:
    """Say whether the runtime has nothing to do before a launch."""

def digest(data: bytes, /) -> str:
    """A hash, in hexadecimal."""

def opt_main(arguments: Sequence[str]) -> int:
    """Run `qd-opt`, and return its exit code. The first argument is the program's name."""
