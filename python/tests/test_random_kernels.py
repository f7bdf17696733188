"""A sample of the random kernels, and the tool that compares and shrinks them."""

import os
import subprocess
import sys

import pytest
from random_kernels import model, typed
from random_kernels.compare import Runner, results
from random_kernels.shrink import shrink

ARCH = os.environ["QD_ARCH"]
ON_THE_CPU = {"vector": range(100), "scalar": range(100, 130), "plain": range(130, 160), "checked": range(160, 180)}
SAMPLES = ON_THE_CPU if ARCH == "cpu" else {ARCH: range(60)}


@pytest.mark.parametrize("configuration", SAMPLES)
def test_the_product_agrees_with_the_model(configuration):
    with Runner(configuration) as runner:
        for seed in SAMPLES[configuration]:
            source, scope = typed.program(seed)
            if failure := runner.failure(source, results(scope)):
                pytest.fail(f"Seed {seed}: {failure.kind}\n{runner.script(*shrink(runner, source, failure))}")


def test_ordinary_python_agrees_with_the_model():
    with Runner("vector" if ARCH == "cpu" else ARCH) as runner:
        for seed in range(40):
            source, scope = typed.ordinary_program(seed)
            if failure := runner.failure(source, results(scope)):
                pytest.fail(f"Seed {seed}: {failure.kind}\n{runner.script(*shrink(runner, source, failure))}")


def program(*body):
    head = [
        "a0 = qd.ndarray(qd.i32, (8,))",
        "a1, tree = qd.field(qd.i32), qd.FieldsBuilder()",
        "blocks = tree.pointer(qd.i, (2,))",
        "blocks.dense(qd.i, (2,)).place(a1)",
        "tree.finalize()",
        "@qd.kernel",
        "def run(x: qd.types.ndarray(), y: qd.types.ndarray()) -> qd.i64:",
    ]
    loop = ["    for i in range(4):", *(f"        {line}" for line in body), "    return qd.i64(0)"]
    return "\n".join([*head, *loop, "result = run(a0, a0[1:])", ""])


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (["x[i] = y[i]"], "race"),
        (["x[0] += 1", "qd.atomic_max(x[0], i)"], "race"),
        (["x[i] = qd.atomic_add(x[7], 1)"], "race"),
        (["a1[i] = qd.i32(qd.is_active(blocks, [i // 2]))"], "race"),
        (["a1[i] = 1", "qd.deactivate(blocks, [i // 2])"], "race"),
        (["x[i] = qd.i32(qd.f32(np.inf) - qd.f32(np.inf))"], "cancel"),
        (["x[i - 1] = 1"], "out of range"),
        (["x[i] = qd.i32(qd.f32(i) * 0.1)"], "rounded"),
        (["while i < 9:", "    pass"], "too long"),
    ],
)
def test_the_model_refuses_what_has_no_single_result(body, reason):
    with pytest.raises(model.Undefined, match=reason):
        model.run(program(*body))


@pytest.mark.cpu_only
def test_each_kind_of_result_is_compared():
    source = """
a0 = qd.types.struct(m0=qd.i8, m1=qd.types.struct(m0=qd.f32)).field(shape=(2,))
a1 = np.array(np.random.default_rng(0).integers(0, 3, 4), "f4")
a2, tree = qd.field(qd.i32), qd.FieldsBuilder()
blocks = tree.pointer(qd.i, (2,))
blocks.place(a2)
tree.finalize()
@qd.kernel
def run(a1: qd.types.ndarray()) -> qd.i64:
    pass
    total = 0
    for i in a2:
        total += 1
    return total
result = run(a1[::-2])
"""
    with Runner("vector") as runner:
        for statement in ["a0[1].m1.m0 = np.nan", "a0[1].m0 = 1", "a1[1] = np.inf", "qd.activate(blocks, [1])"]:
            changed = source.replace("pass", statement)
            expected = results(model.run(changed))
            assert runner.failure(changed, expected) is None
            assert runner.failure(source, expected).kind == "a wrong value"


@pytest.mark.cpu_only
def test_a_wrong_value_is_shrunk_to_a_program_that_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(model.QD, "max", model.QD.min)
    source = program("v = i * 3", "if v > 2:", "    x[i] = qd.max(v + 1, 2) - i", "x[7] += v")
    with Runner("vector") as runner:
        failure = runner.failure(source, results(model.run(source)))
        small, failure = shrink(runner, source, failure)
        (tmp_path / "small.py").write_text(runner.script(small, failure))
    assert "qd.max" in small and "if" not in small and "x[7]" not in small
    run = subprocess.run([sys.executable, tmp_path / "small.py"], capture_output=True, text=True)
    assert "assert a0.to_numpy()" in run.stderr and run.stderr.endswith("AssertionError\n")
