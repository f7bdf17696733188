"""Threads, fork, Ctrl-C, and the end of a process."""

import multiprocessing
import signal
import subprocess
import sys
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


BUSY = """
import os, sys, threading, time
import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, offline_cache=False)

@qd.kernel
def churn(out: qd.types.ndarray(), rounds: qd.template()):
    for i in out:
        for j in range(rounds):
            out[i] = (out[i] * 75 + j) % 65537

def forever(rounds):
    out = qd.ndarray(qd.i32, 1000)
    for count in rounds:
        churn(out, count)

def in_background(rounds):
    threading.Thread(target=forever, args=(rounds,), daemon=True).start()
    time.sleep(0.3)
"""
WORK = {"one long kernel": "[10**9]", "short kernels": "[100] * 10**7", "compiling": "range(10**6)"}


def run_script(tmp_path, text: str) -> subprocess.CompletedProcess:
    (tmp_path / "script.py").write_text(text)
    return subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, timeout=120, check=False)


@pytest.mark.parametrize("work", WORK)
@pytest.mark.cpu_only
def test_exit_with_work_in_flight(tmp_path, work: str) -> None:
    result = run_script(tmp_path, BUSY + f"in_background({WORK[work]})\nsys.exit(5)")
    assert result.returncode == 5, result.stderr


@pytest.mark.parametrize("work", WORK)
@pytest.mark.cpu_only
def test_fork_with_work_in_flight(tmp_path, work: str) -> None:
    forks = """
import signal
for _ in range(15):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        out = qd.ndarray(qd.i32, 100_000)
        churn(out, 3)
        os._exit(int(out.to_numpy().min()))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 77
"""
    result = run_script(tmp_path, BUSY + f"in_background({WORK[work]})\n" + forks)
    assert result.returncode == 0, result.stderr


@pytest.mark.cpu_only
def test_restarts_while_other_threads_launch(tmp_path) -> None:
    restarts = """
def persist():
    while not done:
        try:
            out = qd.ndarray(qd.i32, 100_000)
            churn(out, 3)
            sums.add(int(out.to_numpy().sum()))
        except RuntimeError:
            pass

done, sums = False, set()
threads = [threading.Thread(target=persist) for _ in range(2)]
for thread in threads:
    thread.start()
for _ in range(40):
    time.sleep(0.02)
    qd.init(arch=qd.cpu, cpu_max_num_threads=2, offline_cache=False)
while not sums:
    time.sleep(0.01)
done = True
for thread in threads:
    thread.join()
assert sums == {7_700_000}, sums
"""
    result = run_script(tmp_path, BUSY + restarts)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.cpu_only
def test_a_kill_during_a_cache_write_leaves_no_wrong_entry(tmp_path) -> None:
    script = f"""
import resource, signal, sys
import quadrants as qd

qd.init(arch=qd.cpu, offline_cache_file_path={str(tmp_path / "cache")!r})

@qd.kernel
def triple(a: int) -> int:
    return 3 * a

LIMIT
print(triple(14))
"""
    # The system ends a process at the moment that it writes past the limit.
    die = "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_script(tmp_path, script.replace("LIMIT", die)).returncode == -signal.SIGXFSZ
    for _ in range(2):
        assert run_script(tmp_path, script.replace("LIMIT", "")).stdout == b"42\n"
