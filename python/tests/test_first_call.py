"""Ctrl-C at any moment of a kernel's first call is raised, and spoils nothing."""

import gc
import signal

import pytest

import quadrants as qd

SOURCE = (
    """
x, y = qd.field(int, 4), qd.field(int, 4)

@qd.func
def twice(a):
    return a + a

@qd.kernel
def run(a: int) -> int:
    total = twice(a)
"""
    + "    total = total + x[0] - x[0]\n" * 60
    + "    return total + y[1]\n"
)


@pytest.mark.cpu_only
def test_the_next_call_works(run_cell):
    qd.init(offline_cache=False)
    assert run_cell(SOURCE)["run"](1) == 2
    previous, interrupted = signal.signal(signal.SIGALRM, signal.default_int_handler), 0
    gc.disable()  # a finaliser would swallow the exception
    try:
        for step in range(1, 80):
            scope = run_cell(SOURCE)
            try:
                signal.setitimer(signal.ITIMER_REAL, step * 0.00005)
                scope["run"](1)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupted += 1
            scope["y"][1] = step
            assert scope["run"](2) == 4 + step
    finally:
        gc.enable()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert interrupted
