"""The time that each task of each kernel takes. `qd.init(kernel_profiler=True)` turns the measuring on."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from quadrants._base import logging
from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._base.unsupported import Unsupported
from quadrants._containers.shadows import allocated
from quadrants._native import compile_steps, core
from quadrants._session.runtime import get_runtime

__all__ = [
    "CuptiMetric",
    "Record",
    "Statistics",
    "clear_kernel_profiler_info",
    "clear_scoped_profiler_info",
    "collect_kernel_profiler_metrics",
    "export_trace",
    "get_kernel_profiler_total_time",
    "get_predefined_cupti_metrics",
    "print_kernel_profiler_info",
    "print_memory_profiler_info",
    "print_scoped_profiler_info",
    "query_kernel_profiler_info",
    "records",
    "set_kernel_profiler_metrics",
    "set_kernel_profiler_toolkit",
]


class Record(NamedTuple):
    """One run of one task. Times are in seconds, and the tasks of one launch have the same `launch`."""

    launch: int
    kernel: str
    task: int
    file: str
    line: int
    thread: int
    start: float
    seconds: float

    @property
    def name(self) -> str:
        """The kernel and the number of the task, as `perf` also shows them."""
        return f"{self.kernel}.{self.task}"

    @property
    def place(self) -> str:
        """The file and the line where the task starts."""
        return f"{os.path.basename(self.file)}:{self.line}"


class Statistics(NamedTuple):
    """How often something ran, and for how many milliseconds."""

    counter: int
    min: float
    max: float
    avg: float

    @classmethod
    def of(cls, seconds: Iterable[float]) -> Statistics:
        """The statistics of some lengths of time. All are zero if there are none."""
        times = [1000 * each for each in seconds]
        return cls(len(times), min(times), max(times), sum(times) / len(times)) if times else cls(0, 0.0, 0.0, 0.0)


def records() -> list[Record]:
    """Each run of a task since `qd.init` or the last clearing, in the order that they ended."""
    runtime = get_runtime()
    if not runtime.config.kernel_profiler:
        logging.warn("Nothing is being measured: use qd.init(kernel_profiler=True)")
        return []
    if runtime.config.arch.name == "python":
        raise QuadrantsRuntimeError("The Python backend has no tasks to time; use cProfile")
    runtime.timings += map(Record._make, core.take_timings())
    return list(runtime.timings)


def clear_kernel_profiler_info() -> None:
    """Forget the records so far."""
    records()
    get_runtime().timings.clear()


def _grouped(key: Callable[[Record], Hashable]) -> list[list[Record]]:
    groups: dict[Hashable, list[Record]] = {}
    for record in records():
        groups.setdefault(key(record), []).append(record)
    return list(groups.values())


def _total(group: list[Record]) -> float:
    return sum(record.seconds for record in group)


def get_kernel_profiler_total_time() -> float:
    """The seconds that all tasks took."""
    return _total(records())


def query_kernel_profiler_info(name: str) -> Statistics:
    """The statistics of the launches of the kernels with a name, each being the sum of its tasks."""
    return Statistics.of(_total(group) for group in _grouped(lambda record: record.launch) if group[0].kernel == name)


def print_kernel_profiler_info(mode: str = "count") -> None:
    """Print a row for each task, the costliest first, or with `mode="trace"` a row for each run of one."""
    if mode not in ("count", "trace"):
        raise ValueError(f"mode must be 'count' or 'trace', got {mode!r}")
    total = get_kernel_profiler_total_time()
    if mode == "trace":
        print(f"{'start ms':>12} {'ms':>10}  task")
        for record in records():
            print(f"{1000 * record.start:12.3f} {1000 * record.seconds:10.3f}  {record.name}  {record.place}")
    else:
        print(f"{'share':>6} {'total ms':>10} {'runs':>7} {'min ms':>9} {'avg ms':>9} {'max ms':>9}  task")
        for group in sorted(_grouped(lambda record: (record.name, record.file, record.line)), key=_total, reverse=True):
            runs, least, most, mean = Statistics.of(record.seconds for record in group)
            figures = f"{_total(group) / (total or 1):6.1%} {runs * mean:10.3f} {runs:7} {least:9.3f} {mean:9.3f}"
            print(f"{figures} {most:9.3f}  {group[0].name}  {group[0].place}")
    print(f"Total: {1000 * total:.3f} ms on {get_runtime().config.arch.name}")


def export_trace(path: str | os.PathLike[str]) -> None:
    """Write the records in the Trace Event format, which Perfetto opens: a slice for each launch, with its tasks."""
    threads: dict[int, int] = {}

    def event(name: str, category: str, first: Record, last: Record, **details: Any) -> dict[str, Any]:
        # Whole nanoseconds, so that rounding cannot make a task end after its launch.
        start, end = round(1e9 * first.start), round(1e9 * (last.start + last.seconds))
        where = {"pid": os.getpid(), "tid": threads.setdefault(first.thread, len(threads) + 1)}
        when = {"ts": start / 1000, "dur": (end - start) / 1000}
        return {"name": name, "cat": category, "ph": "X", **where, **when, "args": details}

    events = []
    for group in _grouped(lambda record: record.launch):
        events.append(event(group[0].kernel, "kernel", group[0], group[-1]))
        events += [event(f"{run.name} {run.place}", "task", run, run, file=run.file, line=run.line) for run in group]
    with open(path, "w") as file:
        json.dump({"traceEvents": events}, file)


def print_memory_profiler_info() -> None:
    """Print the bytes of the elements of the live ndarrays, and of the fields that are neither sparse nor quantised."""
    sizes = {"field": 0, "ndarray": 0}
    for container in allocated():
        if not container._array.needs_kernels:
            scalars = math.prod(container.shape + container.element_shape)
            sizes[container._kind] += scalars * container.dtype.numpy.itemsize
    for kind, size in sizes.items():
        print(f"{kind + 's':<9}{size:>15,} bytes")


def print_scoped_profiler_info() -> None:
    """Print the time that each step of compiling has taken, for all kernels since `qd.init` or the last clearing."""
    print(f"{'seconds':>10} {'kernels':>8}  step")
    for step, count, seconds in compile_steps():
        cleared_count, cleared_seconds = get_runtime().cleared_steps.get(step, (0, 0.0))
        if count > cleared_count:
            print(f"{seconds - cleared_seconds:10.3f} {count - cleared_count:8}  {step}")


def clear_scoped_profiler_info() -> None:
    """Forget the time that compiling has taken so far."""
    get_runtime().cleared_steps.update((step, (count, seconds)) for step, count, seconds in compile_steps())


def set_kernel_profiler_toolkit(toolkit_name: str = "default") -> bool:
    """Whether there is such a way of measuring. There is only "default"."""
    return toolkit_name == "default"


CuptiMetric = collect_kernel_profiler_metrics = Unsupported("Hardware counters")
get_predefined_cupti_metrics = set_kernel_profiler_metrics = CuptiMetric
