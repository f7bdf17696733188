"""A sample of the random loops, and the model that judges them."""

import pytest
from random_kernels import loops
from random_kernels.compare import Runner, results
from random_kernels.search import FAMILIES

pytestmark = pytest.mark.cpu_only

SAMPLES = {"vector": range(60), "serial": range(60, 80)}
_, shrink = FAMILIES["loops"]


@pytest.mark.parametrize("configuration", SAMPLES)
def test_the_product_agrees_with_the_model(configuration):
    with Runner(configuration) as runner:
        for seed in SAMPLES[configuration]:
            source, scope = loops.program(seed)
            if failure := runner.failure(source, results(scope)):
                pytest.fail(f"Seed {seed}: {failure.kind}\n{runner.script(*shrink(runner, source, failure))}")


def program(*body, ordered=False):
    lines = [
        "a0 = np.arange(8, dtype='i4')",
        "@qd.kernel",
        "def run(x: qd.types.ndarray(qd.i32, 1), y: qd.types.ndarray(qd.i32, 1)):",
        "    s = 0",
        f"    qd.loop_config(serialize={ordered})",
        "    for i in range(4):",
        *(f"        {line}" for line in body),
        "result = run(a0[1:], a0)",
    ]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (["x[i] = y[i]"], "race"),
        (["x[0] = i"], "race"),
        (["x[0] += 1", "qd.atomic_max(x[0], i)"], "race"),
        (["s += 1", "x[i] = s"], "race"),
        (["s = i"], "race"),
        (["break"], "race"),
        (["x[i - 1] = 1"], "out of range"),
        (["x[i] = i * 30000"], "too large"),
    ],
)
def test_the_model_refuses_what_has_no_single_result(body, reason):
    with pytest.raises(loops.Undefined, match=reason):
        loops.run(program(*body))


def test_the_model_keeps_the_order_through_arguments_that_overlap():
    assert loops.run(program("x[i] += y[i]", ordered=True))["a0"].tolist() == [0, 1, 3, 6, 10, 5, 6, 7]


def test_a_wrong_value_is_found_and_shrunk(monkeypatch):
    monkeypatch.setattr(loops.model._QD, "max", min)
    source = program("s += i", "x[i] = qd.max(i, 2)")
    with Runner("vector") as runner:
        small, failure = shrink(runner, source, runner.failure(source, results(loops.run(source))))
    assert failure.kind == "a wrong value" and "qd.max" in small and "s +=" not in small
