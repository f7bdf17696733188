"""Kernels that compile but probably do not mean what they say get one warning, at their line."""

import warnings

import numpy as np
import pytest

import quadrants as qd

PROGRAM = """import numpy as np
import random
wind = np.array([1.0, 2.0])
@qd.func
def add(target: qd.template(), term):
    target = target + term
@qd.func
def add_twice(target: qd.template(), term):
    add(target, 2 * term)
@qd.kernel
def run(x: qd.types.ndarray(), unused: qd.template()):
    count, total, v = 0, 0.0, qd.Vector([0.0, 0.0])
    {config}
    for i in range({trips}):
        own = 0.0
        for _ in qd.static(range(2)):
            {statement}
"""


@pytest.fixture
def warned(run_cell, tmp_path, monkeypatch):
    """The warnings of a start on a cold cache. It checks that a warm cache gives the same."""
    monkeypatch.setenv("QD_CHECK_CACHE", "0")
    arch = qd.cfg.arch

    def collect(statement, config="pass", trips="2"):
        run = run_cell(PROGRAM.format(statement=statement, config=config, trips=trips))["run"]
        starts = []
        for _ in range(2):
            qd.init(arch=arch, offline_cache_file_path=tmp_path, cpu_max_num_threads=2)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                for version in (0, 0, 1):
                    run(np.ones(2, np.float32), version)
            starts.append([(each.filename, each.lineno, str(each.message)) for each in caught])
        assert starts[0] == starts[1]
        return starts[0]

    return collect


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("count += 0.25", "real as an integer"),
        ("count -= x[i]", "real as an integer"),
        ("qd.atomic_max(count, x[i])", "real as an integer"),
        ("total = total + x[i]", "'total'"),
        ("total, own = max(total, x[i]), 1.0", "'total'"),
        ("total /= x[i]", "'total'"),
        ("v.x = x[i]", "'v'"),
        ("add_twice(own, x[i]); add_twice(total, x[i])", "'total'"),
        ("v[1] = x[i]", "'v'"),
        ("own = np.dot(wind, wind)", "dot()"),
        ("own = np.linalg.norm(wind)", "norm()"),
        ("own = wind.max()", "max()"),
        ("own = np.random.rand()", "rand()"),
        ("own = random.random()", "random()"),
    ],
)
def test_one_warning_at_the_line(warned, statement, words):
    ((file, line, message),) = warned(statement)
    assert (file, line) == ("<cell>", 17) and words in message


@pytest.mark.parametrize(
    "statement",
    [
        "count += 2.0",
        "count += int(x[i])",
        "count += qd.floor(x[i])",
        "total += x[i]",
        "count = 1",
        "own = own + x[i]",
        "add_twice(own, x[i]); add(x[i], own); add(v[i], own)",
        "v[i] = x[i]",
        "x[0] = own + i",
        "own = np.sqrt(2.0) + np.pi + wind[0] + wind.tolist()[1]",
        "own += qd.static(np.dot(wind, wind))",
        "own = np.dot(np.ones(2), np.ones(2))",
    ],
)
def test_no_warning_without_cause(warned, statement):
    assert warned(statement) == []


@pytest.mark.parametrize("loop", [{"config": "qd.loop_config(serialize=True)"}, {"trips": "1"}])
def test_a_loop_in_order_may_store_to_a_shared_variable(warned, loop):
    assert warned("total = total + x[i]", **loop) == []


def test_a_warning_that_is_an_error_comes_at_each_call():
    @qd.kernel
    def run(x: float) -> int:
        count = 0
        count += x
        return count

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):
            with pytest.raises(Exception, match="real as an integer"):
                run(0.5)
