"""Starting and stopping the runtime."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from quadrants import _native
from quadrants._base import logging, upcalls
from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._native import core
from quadrants._scalars import dtypes
from quadrants._scalars.dtypes import DataType
from quadrants._session.arch import (
    Arch,
    Extension,
    arch_from_name,
    cpu,
    gpu,
    is_emulated,
    is_extension_supported,
    why_unavailable,
)
from quadrants._session.config import Config, make_config

# The release of Quadrants whose interface this package implements.
VERSION = (1, 3, 3)


class Pending(Protocol):
    """Work on fields that waits until the program has finished declaring them."""

    def _materialize(self) -> None: ...


class Program:
    """The open device."""

    def synchronize(self) -> None:
        """Wait for every launched kernel."""
        core.synchronize()

    def get_total_compilation_time(self) -> float:
        """The seconds since `qd.init` that have gone into compiling kernels, or into finding them in the cache."""
        return float(sum(seconds for _, _, seconds in _native.compile_steps()))


class _Containers:
    """A weak set that one thread can go through while another adds to it."""

    def __init__(self) -> None:
        self._by_id: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def add(self, container: Any) -> None:
        self._by_id[id(container)] = container

    def clear(self) -> None:
        self._by_id.clear()

    def __iter__(self) -> Iterator[Any]:
        return (container for reference in self._by_id.valuerefs() if (container := reference()) is not None)

    def __reversed__(self) -> Iterator[Any]:
        references = reversed(self._by_id.valuerefs())
        return (container for reference in references if (container := reference()) is not None)


class PyQuadrants:
    """The state of the runtime. There is one instance, which lasts across `qd.init` and `qd.reset`.

    Programs wrap `materialize` and `clear` on the class, so both are always looked up at the time of the call.
    """

    def __init__(self) -> None:
        self.config = Config()
        self.started = False
        # Counts resets, so that a declaration can tell that it has outlived its run.
        self.generation = 0
        self.prog = Program()
        # Every field and ndarray of this run.
        self.containers = _Containers()
        # The `Tape` or `FwdMode` of each thread that is inside one.
        self._recorders: dict[threading.Thread, Any] = {}
        # What the profiler has fetched from the extension.
        self.timings: list[Any] = []
        # The count and the seconds that each step of compiling had when the scoped profiler was last cleared.
        self.cleared_steps: dict[str, tuple[int, float]] = {}
        # Called while the fields of a run that is about to end can still be read.
        self.before_reset: list[Callable[[], None]] = []
        self.lock = threading.RLock()
        # Each piece of deferred work, with the thread that declared it.
        self._pending: dict[int, tuple[weakref.ref[Pending], int]] = {}

    @property
    def recorder(self) -> Any:
        """What this thread's launches go through, if anything."""
        return self._recorders.get(threading.current_thread()) if self._recorders else None

    @recorder.setter
    def recorder(self, recorder: Any) -> None:
        with self.lock:
            if recorder is None:
                self._recorders.pop(threading.current_thread(), None)
            else:
                self._recorders[threading.current_thread()] = recorder
                _native.allow_direct_launches(False)
            _native.watch_elements(bool(self._recorders))

    def unrecorded(self) -> contextlib.AbstractContextManager[None]:
        """Have this thread launch kernels and use arrays as usual for a while."""
        return contextlib.nullcontext() if self.recorder is None else _Unrecorded(self)

    @property
    def default_fp(self) -> DataType:
        """The type of `float` and of real literals."""
        return self.config.default_fp

    @property
    def default_ip(self) -> DataType:
        """The type of `int` and of integer literals."""
        return self.config.default_ip

    def start(self, config: Config) -> None:
        """Open the device."""
        if config.arch is Arch.python:
            _native.use_python()
        core.start(config.native_options())
        upcalls.load_frontend()
        self._configure(config)
        self.started = True

    def require_started(self, what: str) -> None:
        """Refuse to make storage that the `qd.init` still to come would throw away."""
        if not self.started:
            raise QuadrantsRuntimeError(f"Cannot create {what}: call qd.init() first")

    def defer(self, work: Pending) -> None:
        """Have the next `materialize` finish `work`, unless the program drops it first."""
        self._pending[id(work)] = weakref.ref(work), threading.get_ident()
        _native.allow_direct_launches(False)

    def materialize(self) -> None:
        """Allocate every field declared so far, opening the device with default options if need be.

        Work that fails is not tried here again, so one bad field does not block the others. The fields of another
        thread may be half declared, so they are left until they are used.
        """
        if not self.started:
            init()
        while self._pending:
            with self.lock:
                for key in list(self._pending):
                    reference, thread = self._pending.pop(key, (None, None))
                    if reference and thread == threading.get_ident() and (work := reference()) is not None:
                        work._materialize()
        if not self._recorders and self.config.arch is not Arch.python:
            with self.lock:  # or a tape that another thread enters just now would miss its launches
                _native.allow_direct_launches(not self._recorders and not self._pending)

    def clear(self) -> None:
        """Free all storage and compiled code, and go back to the default options."""
        self._pending.clear()
        for callback in self.before_reset:
            callback()
        _native.allow_direct_launches(False)
        self.containers.clear()
        self.timings.clear()
        self.cleared_steps.clear()
        self.generation += 1
        if self.started:
            self.started = False
            core.stop()
            _native.use_native()
        self._configure(Config())

    def _configure(self, config: Config) -> None:
        self.config = config
        dtypes.defaults.fp, dtypes.defaults.ip = config.default_fp, config.default_ip


class _Unrecorded:
    def __init__(self, runtime: PyQuadrants) -> None:
        self._runtime, self._recorder = runtime, runtime.recorder

    def __enter__(self) -> None:
        self._runtime.recorder = None

    def __exit__(self, *error: object) -> None:
        self._runtime.recorder = self._recorder


_runtime = PyQuadrants()


def get_runtime() -> PyQuadrants:
    """The runtime."""
    return _runtime


def current_cfg() -> Config:
    """The options in force."""
    return _runtime.config


class Limits(NamedTuple):
    """What the device offers to the threads of a block."""

    subgroup: int
    block_dim: int
    shared_bytes: int
    # Whether threads are in hardware, so that barriers and subgroup operations are cheap.
    lockstep: bool


def device_limits() -> Limits:
    """The limits of the device in use."""
    _runtime.require_started("subgroups or blocks")
    return Limits(*core.limits())


def init(
    arch: Arch | Sequence[Arch] | None = None,
    default_fp: Any = None,
    default_ip: Any = None,
    _test_mode: bool = False,
    enable_fallback: bool = True,
    require_version: str | None = None,
    print_non_pure: bool | None = None,
    src_ll_cache: bool | None = None,
    **options: Any,
) -> Config | None:
    """Start the runtime afresh. Earlier fields and ndarrays are freed, unless an argument is refused.

    Args:
        arch: The back end, or several in order of preference. `QD_ARCH` stands in for it.
        default_fp: The type of `float` and of real literals, `qd.f32` by default.
        default_ip: The type of `int` and of integer literals, `qd.i32` by default.
        _test_mode: Only check the options, and return them.
        enable_fallback: Use the CPU when no wanted back end is available, rather than raising an error.
        require_version: The oldest release, such as "1.2", that the program works with.
        print_non_pure: Accepted, with no effect.
        src_ll_cache: Accepted, with no effect.
        **options: `debug`, `check_out_of_bound`, `fast_math`, `deterministic`, `vectorize`, `cpu_max_num_threads`,
            `random_seed`, `log_level` and others. One that is left out is read from its variable, such as `QD_DEBUG`.
    """
    if require_version is not None:
        check_version(require_version, "Quadrants", VERSION)
    options.update(print_non_pure=print_non_pure, src_ll_cache=src_ll_cache)
    wanted = arch or arch_from_name(os.environ.get("QD_ARCH") or "cpu")
    candidates = list(wanted) if isinstance(wanted, Sequence) else [wanted]
    if not all(isinstance(candidate, Arch) for candidate in candidates):
        raise TypeError(f"arch must be a back end such as qd.cpu, or a list of them, got {arch!r}")
    ordinal = make_config(cpu, default_fp, default_ip, options).ordinal
    available, objections = _first_available(candidates, ordinal)
    unsupported = f"Arch={candidates} is not supported ({'; '.join(objections)})"
    if available is None and not enable_fallback:
        raise RuntimeError(unsupported)
    # Some defaults depend on the back end.
    config = make_config(available or cpu, default_fp, default_ip, options)
    if _test_mode:
        return config

    reset()
    logging.set_logging_level(config.log_level)
    if available is None:
        logging.warn(f"{unsupported}; using the CPU")
    if is_emulated(config.arch, config.ordinal):
        _require_whole_loops(config.arch, config.device)
    _runtime.start(config)
    return None


def _first_available(candidates: list[Arch], ordinal: int | None) -> tuple[Arch | None, list[str]]:
    """Also gives what is wrong with those before it."""
    objections: list[str] = []
    for arch in candidates:
        reason = why_unavailable(arch, ordinal)
        if reason is None and candidates == gpu and is_emulated(arch, ordinal):
            reason = f"its driver runs on the CPU, more slowly than qd.cpu; ask for qd.{arch.name} to use it"
        if reason is None:
            return arch, objections
        objections.append(f"{arch.name}: {reason}")
    return None, objections


@functools.cache
def _require_whole_loops(arch: Arch, device: int) -> None:
    """Old releases of lavapipe silently end the loops of a thread after 65,535 iterations in all."""
    config = Config(arch, device=device, offline_cache=False)
    _runtime.start(config)
    try:
        if not upcalls.runs_long_loops():
            name = core.describe_device(arch.name, config.ordinal)[0]
            raise RuntimeError(f"The driver of {name} cuts long loops short; install a newer Mesa, or use qd.cpu")
    finally:
        reset()


def check_version(required: str, product: str, version: tuple[int, int, int]) -> None:
    """Refuse a program that needs a later release than `version`, or another major one."""
    match = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", required)
    if match is None:
        raise ValueError(f"require_version must look like '1.2' or '1.2.3', got {required!r}")
    wanted = tuple(map(int, match.groups("0")))
    if wanted[0] != version[0] or wanted > version:
        raise RuntimeError(f"{product} version mismatch: {required} is required, this is {'.'.join(map(str, version))}")


def reset() -> None:
    """Stop the runtime, freeing every field, ndarray and compiled kernel."""
    _runtime.clear()


def sync() -> None:
    """Wait for every launched kernel."""
    if _runtime.started:
        _runtime.prog.synchronize()


def finish_compiling() -> None:
    """Wait until every kernel that started with quick code has its optimised code. Call it before timing kernels."""
    if _runtime.started and _runtime.config.arch is not Arch.python:
        core.wait_for_optimiser()


def is_extension_enabled(ext: Extension) -> bool:
    """Whether the back end in use has the extension."""
    return is_extension_supported(_runtime.config.arch, ext)


def dump_compile_config() -> None:
    """Print the options in force, one to a line."""
    for name, value in sorted(vars(_runtime.config).items()):
        print(f"{name}={value}")
