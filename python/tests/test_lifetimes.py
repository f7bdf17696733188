"""When storage, objects and compiled code go away."""

import gc
import os
import weakref
from pathlib import Path

import numpy as np
import pytest

import quadrants as qd


@qd.kernel
def first(array: qd.Tensor) -> int:
    return array[0]


@pytest.mark.parametrize("make", [qd.field, qd.ndarray])
@pytest.mark.cpu_only
def test_container_from_before_a_reset_is_refused(make) -> None:
    old = make(qd.i32, 8)
    old.fill(3)
    assert first(old) == 3
    view = old.to_numpy(copy=False)
    qd.init()
    new = make(qd.i32, 8)
    new.fill(9)
    for use in (lambda: old[1], old.to_numpy, lambda: first(old)):
        with pytest.raises(RuntimeError, match=r"qd\.init|reset"):
            use()
    assert (first(new), view.tolist()) == (9, [3] * 8)


def test_dropped_instances_are_freed() -> None:
    @qd.data_oriented
    class Job:
        def __init__(self, number):
            self.number, self.log = number, np.zeros(1000)

        @qd.kernel
        def double(self) -> int:
            return self.number * 2

    logs = []
    for number in range(6):
        job = Job(number)
        assert job.double() == 2 * number
        logs.append(weakref.ref(job.log))
    del job
    gc.collect()
    assert [log() for log in logs] == [None] * 6


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs /proc")
@pytest.mark.parametrize("reset", [False, True], ids=["dropped", "kept across a reset"])
@pytest.mark.parametrize("make", [qd.field, qd.ndarray])
def test_memory_is_given_back(make, reset: bool) -> None:
    kept, sizes = [], []
    for _ in range(5):
        scratch = make(qd.i32, 10_000_000)
        scratch.fill(1)
        assert first(scratch) == 1
        if reset:
            kept.append(scratch)
            qd.init()
        del scratch
        gc.collect()
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
    assert sizes[-1] - sizes[0] < 60e6


def test_failed_allocation_leaves_the_runtime_usable() -> None:
    with pytest.raises((MemoryError, RuntimeError)):
        qd.field(qd.f64, (10**6, 10**6, 1000))[0, 0, 0] = 1
    fields = [qd.field(qd.i32, 3) for _ in range(600)]
    fields[-1][0] = 6
    assert (first(fields[0]), first(fields[-1])) == (0, 6)


def test_destroying_a_tree_recompiles_the_kernels_that_use_it() -> None:
    @qd.kernel
    def read() -> int:
        return cells[0]

    for value in (4, 5):
        builder, cells = qd.FieldsBuilder(), qd.field(qd.i32)
        builder.dense(qd.i, 2).place(cells)
        tree = builder.finalize()
        cells[0] = value
        assert read() == value
        tree.destroy()
    with pytest.raises(RuntimeError, match="destroyed"):
        read()
