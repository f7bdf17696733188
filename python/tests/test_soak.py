"""Memory stays flat however long a program goes on."""

import gc
import os
from pathlib import Path

import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only


@qd.kernel
def count(cells: qd.Tensor, step: int) -> int:
    cells[0] += step
    return cells[0]


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def growth(action, times):
    """How much memory grows over this many runs of `action`, once allocators and caches have settled."""
    for _ in range(times // 10):
        action()
    before = resident_bytes()
    for _ in range(times):
        action()
    return resident_bytes() - before


def test_a_million_launches():
    cells = qd.ndarray(qd.i32, 4)
    assert growth(lambda: count(cells, 1), 1_000_000) < 2e6
    assert cells[0] == 1_100_000


def test_ten_thousand_arrays():
    def use_one():
        assert count(qd.ndarray(qd.i32, 1000), 3) == 3

    assert growth(use_one, 10_000) < 2e6


def test_a_thousand_restarts(monkeypatch):
    monkeypatch.delenv("QD_CHECK_CACHE")

    def restart():
        qd.init(cpu_max_num_threads=2)
        assert count(qd.field(qd.i32, 1000), 3) == 3
        qd.reset()

    assert growth(restart, 1000) < 4e6
