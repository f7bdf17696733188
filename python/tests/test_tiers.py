"""Large kernels: parts, quick code and its replacement, and tasks that come from the cache."""

import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only


@qd.kernel
def rounded(x: qd.types.NDArray, y: qd.types.NDArray) -> qd.f32:
    total = 0.0
    for i in x:
        v = x[i]
        for k in qd.static(range(12)):
            v = qd.sin(v * 1.7 + k) / (1.5 + qd.exp(-v * v)) + qd.atan2(v, 0.3) * qd.log(2.5) + qd.sqrt(v * v + 1)
        y[i] = v**1.3
        total += v
    return total


def test_both_tiers_give_the_same_bits(monkeypatch):
    x = np.linspace(-3, 3, 1000, dtype=np.float32)

    def run():
        qd.init(cpu_max_num_threads=1, offline_cache=False)
        y = np.zeros_like(x)
        return rounded(x, y), y

    optimised = run()
    monkeypatch.setenv("QD_ONLY_QUICK_CODE", "1")
    quick = run()
    assert quick[0] == optimised[0] == pytest.approx((optimised[1].astype(float) ** (1 / 1.3)).sum(), rel=1e-4)
    np.testing.assert_array_equal(quick[1], optimised[1])


@pytest.mark.parametrize("vectorize", [False, True])
def test_values_tables_and_exits_cross_the_parts_of_a_task(vectorize):
    qd.init(vectorize=vectorize, unrolling_limit=0)

    def body(x, i, static, table):
        early, v = x[i] * 3, x[i]
        for _ in range(3):
            for k in static(range(400)):
                v = (v * 5 + k + table[v % 20]) % 1009
                table[k % 20] = v
            if v % 4 == 0:
                break
        return v + early

    @qd.kernel
    def long(x: qd.types.NDArray, y: qd.types.NDArray):
        for i in x:
            table = qd.Vector.zero(qd.i32, 20)
            early, v = x[i] * 3, x[i]
            for _ in range(3):
                for k in qd.static(range(400)):
                    v = (v * 5 + k + table[v % 20]) % 1009
                    table[k % 20] = v
                if v % 4 == 0:
                    break
            y[i] = v + early

    x = np.arange(70, dtype=np.int32)
    y = np.zeros_like(x)
    long(x, y)
    assert ".part.1" in long.inspect(x, y).ir("vectorised")
    assert y.tolist() == [body(x.tolist(), i, iter, [0] * 20) for i in range(70)]


def test_a_loop_of_one_long_block():
    qd.init(unrolling_limit=0)

    @qd.kernel
    def long(n: int) -> qd.u32:
        v = qd.u32(1)
        qd.loop_config(serialize=True)
        for _ in range(n):
            for k in qd.static(range(300)):
                v = v * v + qd.u32(k)
        return v

    expected = 1
    for k in [*range(300)] * 5:
        expected = (expected * expected + k) % 2**32
    assert long(5) == expected


# `perf`'s map of a process lists each function that is linked, and marks those of the quick tier.
PROGRAM = """
import json, os, pathlib, sys
import numpy as np
import quadrants as qd

def init():
    qd.init(qd.cpu, unrolling_limit=0, tiered_compilation=True, num_compile_threads=2, **json.loads(sys.argv[1]))

init()

@qd.kernel
def work(x: qd.types.NDArray):
    for i in x:
        for k in qd.static(range(100)):
            x[i] = (x[i] * 3 + k) % 1009
    for i in x:
        for k in qd.static(range(100)):
            x[i] = (x[i] * FACTOR + k) % 1013

def check():
    x, expected = np.arange(5000, dtype=np.int32), np.arange(5000)
    work(x)
    for factor, modulus in (3, 1009), (FACTOR, 1013):
        for k in range(100):
            expected = (expected * factor + k) % modulus
    assert (x == expected).all()

def linked():
    lines = pathlib.Path(f"/tmp/perf-{os.getpid()}.map").read_text().splitlines()
    return [line.split("::")[1] for line in lines if "::work" in line and "count" not in line and "part" not in line]

check()
"""
QUICK, OPTIMISED = ["work.0 (quick)", "work.1 (quick)"], ["work.0", "work.1"]


@pytest.fixture
def start(tmp_path):
    """Runs the program and more lines in a new process. Returns the tasks that it linked, in order."""

    def run(more="", factor=5, **options):
        report = "print(json.dumps(linked()))\nos.remove(f'/tmp/perf-{os.getpid()}.map')"
        path = tmp_path / "program.py"
        path.write_text(PROGRAM.replace("FACTOR", str(factor)) + textwrap.dedent(more) + "\n" + report)
        variables = {"QD_OFFLINE_CACHE_FILE_PATH": str(tmp_path), "QD_CHECK_CACHE": "0", "QD_PERF_MAP": "1"}
        command = [sys.executable, path, json.dumps(options)]
        return json.loads(subprocess.check_output(command, env=os.environ | variables, timeout=120))

    return run


def test_optimised_code_replaces_quick_code_between_launches(start):
    assert start("for _ in range(20): check()\nqd.finish_compiling()\ncheck()") == QUICK + OPTIMISED


def test_the_cache_gets_optimised_code_from_a_process_that_exits_at_once(start):
    assert start()[:2] == QUICK
    assert start() == OPTIMISED


def test_an_edit_compiles_only_the_task_that_it_changed(start):
    start()
    assert start(factor=7)[:2] == ["work.0", "work.1 (quick)"]


def test_a_reset_leaves_the_optimiser_to_the_cache(start):
    start("qd.reset()")
    assert start() == OPTIMISED


def test_a_process_without_a_cache_resets_and_exits_while_it_optimises(start):
    assert start("init()\ncheck()", offline_cache=False).count(QUICK[0]) == 2


def test_a_forked_child_has_the_optimised_code(start):
    fork = """
        if (child := os.fork()) == 0:
            check()
            qd.finish_compiling()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """
    assert start(fork) == QUICK + OPTIMISED


def test_the_profiler_times_only_optimised_code(start):
    assert start(kernel_profiler=True) == OPTIMISED
