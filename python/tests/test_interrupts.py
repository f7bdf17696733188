"""Ctrl-C while compiling, readers that are slow or gone, and threads that are still at work when the process ends."""

import contextlib
import io
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import quadrants as qd


def run_script(tmp_path, text, status=0):
    (tmp_path / "script.py").write_text(text)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, timeout=120, check=False)
    assert (done.returncode, done.stderr.decode()) == (status, "")


INTERRUPTED = """
import os, signal
import numpy as np
import quadrants as qd

qd.init(arch=qd.cpu, offline_cache=False, unrolling_limit=0)

@qd.kernel
def endless_to_evaluate(x: qd.types.ndarray()):
    for i in qd.static(range(1000)):
        for j in qd.static(range(1000)):
            {costly}

@qd.kernel
def slow_to_lower(x: qd.types.ndarray()):
    for i in x:
        for j in qd.static(range(6000)):
            if x[i] > x[j]:
                x[j] = x[i] - 1

@qd.kernel
def quick(a: qd.template()) -> int:
    return a + 1

def interrupt(*_):
    raise KeyboardInterrupt

# These count processor time, so a busy machine changes nothing. The second ends the process.
signal.signal(signal.SIGVTALRM, interrupt)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.7)
signal.setitimer(signal.ITIMER_PROF, 8)
try:
    {kernel}(np.zeros(6000, np.float32))
except KeyboardInterrupt:
    assert quick(1) == 2
    if (child := os.fork()) == 0:
        os._exit(quick(2))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
    qd.init(arch=qd.cpu, offline_cache=False)
    raise SystemExit(quick(4))
"""


@pytest.mark.parametrize("kernel", ["endless_to_evaluate", "slow_to_lower"])
@pytest.mark.cpu_only
def test_everything_works_after_an_interrupted_compilation(tmp_path, kernel):
    script = INTERRUPTED.format(kernel=kernel, costly="; ".join(["i"] * 3000))
    run_script(tmp_path, "import warnings; warnings.simplefilter('ignore')" + script, status=5)


DAEMONS = """
import itertools, sys, threading, time
import quadrants as qd

qd.init(enable_fallback=False, cpu_max_num_threads=2, offline_cache=False)

def doze():
    while True:
        time.sleep(0.0001)

@qd.kernel
def chatter(n: int):
    for i in range(n):
        print(i)

@qd.kernel
def dozes_while_compiled():
    doze()

@qd.kernel
def constant(k: qd.template()) -> int:
    return k

@qd.kernel
def churn(out: qd.types.ndarray()):
    for i in out:
        out[i] = out[i] * 3 + 1

def work():
    out = qd.ndarray(int, 20_000)
    for k in itertools.count():
        {work}

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)  # gives the thread its turn after shutdown has begun

slow = Slow()
chatter(0)
threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
sys.exit(5)
"""


@pytest.mark.parametrize(
    "work",
    [
        "chatter(2000)",
        "chatter(0)",
        "churn(out)",
        "constant(k)",
        "dozes_while_compiled()",
        "qd.field(float, 10, needs_grad=True).fill(1)",
    ],
)
def test_exit_beside_a_daemon_thread(tmp_path, work):
    run_script(tmp_path, DAEMONS.format(work=work), status=5)


@qd.kernel
def chatter(printed: qd.types.ndarray(), in_blocks: qd.template()):
    qd.loop_config(block_dim=32)
    for i in printed:
        if qd.static(in_blocks):
            qd.simt.block.sync()
        print(i)
        printed[i] = 1


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.cpu_only
def test_a_kernel_keeps_pace_with_its_reader(threads, in_blocks):
    qd.init(cpu_max_num_threads=threads)
    printed, lines, leads = np.zeros(12_000, np.int8), [], []

    class Slow(io.StringIO):
        def write(self, text):
            lines.extend(map(int, text.split()))
            if len(lines) % 2000 == 1:
                time.sleep(0.02)
                leads.append(np.count_nonzero(printed) - len(lines))

    with contextlib.redirect_stdout(Slow()):
        chatter(printed, in_blocks)
    assert (lines if threads == 1 else sorted(lines)) == list(range(12_000))
    assert max(leads) <= 2048


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.cpu_only
def test_a_kernel_stops_when_its_reader_has_gone(in_blocks):
    qd.init(cpu_max_num_threads=2)

    class Gone(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    printed = np.zeros(3_000_000, np.int8)
    with contextlib.redirect_stdout(Gone()), pytest.raises(BrokenPipeError):
        chatter(printed, in_blocks)
    assert np.count_nonzero(printed) < printed.size // 2


def test_a_launch_leaves_the_unfinished_fields_of_another_thread_alone():
    declared, launched = threading.Event(), threading.Event()

    def declare():
        x = qd.field(float, needs_grad=True)
        node = qd.root.dense(qd.i, 4).place(x)
        declared.set()
        launched.wait()
        node.place(x.grad)
        x[1], x.grad[1] = 2, 3
        return x[1], x.grad[1]

    with ThreadPoolExecutor(1) as pool:
        values = pool.submit(declare)
        declared.wait()
        try:
            own = qd.field(int)
            qd.root.dense(qd.i, 4).place(own)
            own.fill(7)
        finally:
            launched.set()
        assert (values.result(), own[3]) == ((2, 3), 7)


def test_the_total_compilation_time_sums_every_kernel_of_the_run():
    program = qd.lang.impl.get_runtime().prog

    @qd.kernel
    def constant(k: qd.template()) -> int:
        return k

    seconds = 0.0
    for k in range(3):
        assert program.get_total_compilation_time() == pytest.approx(seconds)
        constant(k)
        constant(k)
        seconds += sum(constant.compile_times().values())
    assert program.get_total_compilation_time() == pytest.approx(seconds)
    assert seconds > 0
    qd.init()
    assert program.get_total_compilation_time() == 0
