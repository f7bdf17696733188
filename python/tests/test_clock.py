"""The clock in kernels."""

import time

import numpy as np
import pytest

import quadrants as qd


@qd.kernel
def read_often(ticks: qd.types.NDArray):
    for thread in range(ticks.shape[0]):
        for reading in range(ticks.shape[1]):
            ticks[thread, reading] = qd.clock_counter()


def test_each_reading_is_a_new_one(backend):
    ticks = np.full((40, 50), -1, np.int64)
    read_often(ticks)
    if qd.cfg.arch in (qd.vulkan, qd.metal):
        assert not ticks.any()
    else:
        assert (np.diff(ticks) >= 0).all() and (ticks[:, -1] > ticks[:, 0]).all()


@pytest.mark.cpu_only
def test_the_cpu_counts_nanoseconds():
    @qd.kernel
    def now() -> qd.i64:
        return qd.clock_counter()

    before, start = time.monotonic_ns(), now()
    time.sleep(0.01)
    assert 10**7 <= now() - start <= time.monotonic_ns() - before


def test_only_cuda_gives_its_rate():
    if qd.cfg.arch == qd.cuda:
        assert 1e8 < qd.clock_freq_hz() < 1e10
    else:
        with pytest.raises(NotImplementedError, match=r"only for qd\.cuda"):
            qd.clock_freq_hz()


def test_a_deterministic_kernel_cannot_read_it():
    qd.init(deterministic=True)
    with pytest.raises(qd.QuadrantsCompilationError, match="clock differs between runs"):
        read_often(np.zeros((1, 1), np.int64))
