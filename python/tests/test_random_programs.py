"""A sample of the random programs, and checks that the tool which compares them can fail."""

import collections
import json

import pytest
from random_programs.model import Init, Keyed, Launch, Model, Origin, Probe, Store
from random_programs.program import program
from random_programs.search import disagreement, report, run_afresh, run_in_subprocess, search

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize(("run", "seeds"), [(run_afresh, range(200)), (run_in_subprocess, range(200, 204))])
def test_the_product_agrees_with_the_model(run, seeds):
    tally = search(seeds, run)
    assert tally["disagreements"] == 0, "the programs are in the captured output"
    assert tally["skipped"] > 0, "no start on a warm cache skipped the front end"


def test_a_wrong_result_is_reported_with_its_program():
    def off_by_one(folder):
        launches = [json.loads(line) for line in run_afresh(folder).splitlines()]
        for outcome, _ in launches:
            outcome["results"] = [result + 1 for result in outcome["results"]]
        return "\n".join(map(json.dumps, launches))

    assert disagreement(program(0), run_afresh, collections.Counter()) is None
    text = report(0, off_by_one)
    assert "launch 1 gave" in text and "@qd.kernel" in text and "main.launch()" in text


def constant(origin, value, *objects):
    return Launch(0, (Probe(origin, objects, (value,), False, lambda value: len(str(value))),), False)


def array(origin, name):
    return Launch(0, (Probe(origin, (), (name,), True, sum),), False)


ARRAYS = [Store("a", (1,)), Store("b", (3,))]
HOLDER, ANOTHER = (Keyed.BY_IDENTITY, 0), (Keyed.BY_IDENTITY, 1)


@pytest.mark.parametrize(
    ("steps", "right"),
    [
        ([constant(Origin.GLOBAL, 1), constant(Origin.GLOBAL, 1.0)], 1),
        ([constant(Origin.GLOBAL, 1), Init(), constant(Origin.GLOBAL, 1.0)], 3),
        ([constant(Origin.TEMPLATE, 1), constant(Origin.TEMPLATE, 1.0)], 3),
        ([constant(Origin.TEMPLATE, 1, HOLDER), constant(Origin.TEMPLATE, 1.0, HOLDER)], 1),
        ([constant(Origin.TEMPLATE, 1, HOLDER), constant(Origin.TEMPLATE, 1.0, ANOTHER)], 3),
        ([*ARRAYS, array(Origin.GLOBAL, "a"), array(Origin.GLOBAL, "b")], 1),
        ([*ARRAYS, array(Origin.MEMBER, "a"), array(Origin.MEMBER, "b")], 3),
    ],
)
def test_the_model_allows_one_result_where_the_rules_do(steps, right):
    arrays = {step.array: list(step.contents) for step in steps if isinstance(step, Store)}
    first = {"results": [1], "arrays": arrays}
    for result in (1, 3):
        objection = Model().objection(steps, [first, {"results": [result], "arrays": arrays}])
        assert (objection is None) == (result == right)
    assert Model().objection(steps, [first, {"refused": "no"}])
