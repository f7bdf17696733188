"""Threads, fork and Ctrl-C."""

import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import quadrants as qd


@qd.kernel
def ramp(out: qd.template(), step: int):
    for i in out:
        out[i] = i * step


def check_ramp(step: int) -> None:
    field = qd.field(qd.i32, 300_000)
    for _ in range(10):
        ramp(field, step)
    np.testing.assert_array_equal(field.to_numpy(), np.arange(300_000) * step)


def test_threads_allocate_compile_and_launch_at_once() -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check_ramp, range(12)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.cpu_only
def test_forked_child_runs_kernels() -> None:
    qd.init(cpu_max_num_threads=2)
    check_ramp(2)
    child = multiprocessing.get_context("fork").Process(target=check_ramp, args=(3,))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("serial", [False, True])
@pytest.mark.cpu_only
def test_ctrl_c_stops_a_kernel(serial: bool) -> None:
    @qd.kernel
    def churn(n: int) -> int:
        total = 0
        qd.loop_config(serialize=serial)
        for i in range(n):
            state = i
            for j in range(n):
                state = (state * 75 + j) % 65537
            total += state
        return total

    assert churn(2) == 1 + 75**2 + 1
    previous, start = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()  # it can only run if the launch frees the GIL
    try:
        with pytest.raises(KeyboardInterrupt):
            churn(200_000)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < 10
    assert churn(2) == 1 + 75**2 + 1
