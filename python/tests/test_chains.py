"""Chains of `and`, `or` and comparisons have Python's values and order at any length."""

import pytest

HEAD = """
calls = qd.field(int, ())

@qd.func
def noted(x):
    calls[None] += 1
    return x

@qd.kernel
def run(a: int) -> int:
    return """

CHAINS = {
    "or": lambda n: " or ".join(f"noted(a == {k}) * {k + 1}" for k in range(n)),
    "and": lambda n: " and ".join(f"noted(a - {k})" for k in range(n)),
    "comparison": lambda n: " != ".join(f"noted(a * {k % 2} + {k} * (1 - {k % 2}))" for k in range(n)),
    "comparison with literals": lambda n: " != ".join("noted(a)" if k % 2 else str(k) for k in range(n)),
    "constants between": lambda n: " and ".join(f"noted(a - {k}) and 'yes' and True" for k in range(n)) + " and a",
    "constant that ends it": lambda n: "noted(a) and noted(a - 1) and 0 and " + " and ".join(["undefined"] * n),
    "name from a link": lambda n: "a and a - 1 and (b := a - 2) and " + " and ".join(f"b - {k}" for k in range(n)),
}


@pytest.mark.parametrize("length", [3, 26, 70])
@pytest.mark.parametrize("chain", CHAINS)
def test_value_and_operands_evaluated(run_cell, chain, length):
    text = CHAINS[chain](length)
    scope = run_cell(HEAD + text)
    for a in range(-1, length + 2):
        seen = []
        expected = eval(text, {"a": a, "noted": lambda x, seen=seen: seen.append(x) or x})
        scope["calls"][None] = 0
        assert (scope["run"](a), scope["calls"][None]) == (expected, len(seen)), a


def test_vectors_are_joined_entry_by_entry(run_cell):
    text = " or ".join(f"v == {3 * k}" for k in range(40))
    run = run_cell(f"@qd.kernel\ndef run(v: qd.math.ivec3) -> qd.math.ivec3:\n    return {text}")["run"]
    assert run([0, 4, 117]).to_list() == [1, 0, 1]


@pytest.mark.parametrize("chain", ["or", "comparison"])
def test_a_long_chain_is_no_deeper_than_a_short_one(run_cell, chain):
    def depth(length):
        lines = run_cell(HEAD + CHAINS[chain](length))["run"].inspect(0).ir("frontend").splitlines()
        return max(len(line) - len(line.lstrip()) for line in lines)

    assert depth(3000) == depth(50)
