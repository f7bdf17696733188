"""The flags that probes set on the device, and their way into the data of coverage.py."""

from __future__ import annotations

import atexit
import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from quadrants._base.extras import from_extra
from quadrants._containers import field
from quadrants._coverage.instrument import Arcs
from quadrants._scalars.dtypes import i32
from quadrants._session.runtime import get_runtime

with from_extra("coverage"):
    import coverage

# The flags in one field. Each field that a kernel uses takes a slot of its argument block.
_PAGE = 1 << 14

# The file and the arcs of each probe.
_probes: list[tuple[str, Arcs]] = []
# The fields of flags that this run has, by their number.
_pages: dict[int, Any] = {}
# The arcs that have been taken in each file, as far as the flags have been read.
_taken: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
# What was measuring Python when the first probe was made, or else the settings that a measurement would have.
_measurement = coverage.Coverage.current() or coverage.Coverage()


def _set_flag(number: int) -> None:
    page, position = divmod(number, _PAGE)
    if page not in _pages:
        _pages[page] = field(i32, _PAGE, name="coverage")
    _pages[page][position] = 1


def new_probe(file: str, arcs: Arcs) -> Callable[[], None]:
    """A function for a kernel to call. It is not known to be pure, so no cache skips the evaluation that calls it."""
    with get_runtime().lock:
        _probes.append((os.path.realpath(file), arcs))
        return functools.partial(_set_flag, len(_probes) - 1)


def _read_flags() -> None:
    for page, flags in list(_pages.items()):
        for position in np.flatnonzero(flags.to_numpy()):
            file, arcs = _probes[page * _PAGE + position]
            _taken[file].update(arcs)


def _before_reset() -> None:
    try:
        _read_flags()
    finally:
        _pages.clear()


def _add(data: coverage.CoverageData, files: Iterable[str]) -> None:
    """Data holds either arcs or lines, and only that of one kind can be combined."""
    taken = {file: arcs for file in files if (arcs := _taken.get(os.path.realpath(file)))}
    if _measurement.get_option("run:branch"):
        data.add_arcs(taken)
    else:
        data.add_lines({file: {line for arc in arcs for line in arc if line > 0} for file, arcs in taken.items()})


def add_to_measurement() -> None:
    """Add what kernels have run to the measurement of Python that is under way, in the files that it measures."""
    if (measurement := coverage.Coverage.current()) is not None:
        _read_flags()
        data = measurement.get_data()
        _add(data, data.measured_files())


def _write_file(folder: str) -> None:
    _read_flags()
    data = coverage.CoverageData(os.path.join(folder, f"_qd_kcov.{os.getpid()}"))
    data.erase()
    _add(data, filter(os.path.exists, _taken))
    data.write()


get_runtime().before_reset.append(_before_reset)
atexit.register(_write_file, os.getcwd())
