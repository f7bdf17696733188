"""Launches that yield at a checkpoint, and are resumed."""

import enum
import pickle

import cloudpickle
import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray


class Stage(enum.IntEnum):
    FIRST = 7
    SECOND = 0


def flag(value=0):
    array = qd.ndarray(qd.i32, ())
    array[()] = value
    return array


@qd.func
def add(x: qd.template(), amount):
    for i in x:
        x[i] += amount


@qd.kernel(graph=True, checkpoints=True)
def stages(x: Array, first: Array, second: Array, unit: int = 1):
    """Each step adds to a digit of its own."""
    tens = 10 * unit
    add(x, unit)
    with qd.checkpoint(Stage.FIRST, yield_on=first):
        add(x, tens)
    x[0] += 10 * tens
    with qd.checkpoint(Stage.SECOND, second):
        x[0] += 100 * tens
    for i in x:
        x[i] += 1000 * tens


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("flags", "start", "end", "digits"),
    [
        ((0, 0), None, None, 11111),
        ((1, 1), None, Stage.FIRST, 11),
        ((0, 5), None, Stage.SECOND, 1111),
        ((0, 1), Stage.FIRST, Stage.SECOND, 1110),
        ((1, 0), Stage.SECOND, None, 11000),
    ],
)
def test_a_launch_runs_from_one_checkpoint_to_another(flags, start, end, digits):
    x, arrays = qd.ndarray(qd.i32, 300), [flag(value) for value in flags]
    status = stages(x, *arrays) if start is None else stages.resume(x, *arrays, from_checkpoint=start)
    assert status == qd.GraphStatus(end is not None, end)
    assert status.checkpoint is end
    assert x.to_numpy().tolist() == [digits] + [digits - digits % 10000 + digits % 100] * 299
    assert tuple(array[()] for array in arrays) == flags


def test_the_loops_stay_parallel():
    assert stages.inspect(qd.ndarray(qd.i32, 4), flag(), flag()).ir("tasks").count("qd.parallel") == 3


@qd.data_oriented
class Rounds:
    """Two rounds, each of two inner ones that yield."""

    def __init__(self):
        self.counts = qd.ndarray(qd.i32, 4)
        self.before, self.outer, self.inner, self.stop = flag(2), flag(2), flag(), flag()

    @qd.kernel(graph=True, checkpoints=True)
    def run(self):
        while qd.graph.do_while(self.before):
            self.counts[0] += 1
            self.before[()] -= 1
        while qd.graph.do_while(self.outer):
            self.inner[()] = 2
            while qd.graph.do_while(self.inner):
                for _ in range(100):
                    self.counts[1] += 1
                if qd.static(len(self.counts.shape) == 1):
                    with qd.checkpoint(3, yield_on=self.stop):
                        self.counts[2] += 1
                        self.stop[()] = self.counts[2] % 2
                self.inner[()] -= 1
            self.outer[()] -= 1
        self.counts[3] += 1


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("options", [{}, {"rounds_per_wait": 3}, {"gpu_graphs": True}])
def test_a_yield_leaves_nested_loops_and_a_resumption_enters_them(options):
    qd.init(qd.cfg.arch, **options)
    rounds = Rounds()
    status, yields = rounds.run(), 0
    while status.yielded and yields < 10:
        status, yields = rounds.run.resume(from_checkpoint=status.checkpoint), yields + 1
    assert (yields, rounds.counts.to_numpy().tolist()) == (4, [2, 400, 8, 1])


def test_a_pickled_kernel_resumes():
    @qd.kernel(graph=True, checkpoints=True)
    def local(x: Array, stop: Array) -> None:
        x[0] += 1
        with qd.checkpoint(-1, yield_on=stop):
            x[1] += 1

    x = np.zeros(2, np.int32)
    assert pickle.loads(cloudpickle.dumps(local)).resume(x, flag(1), from_checkpoint=-1).checkpoint == -1
    assert x.tolist() == [0, 1]


@pytest.mark.parametrize(("label", "message"), [(5, "does not match"), ("FIRST", "must be an int")])
def test_a_wrong_label_runs_nothing(label, message):
    x = np.zeros(2, np.int32)
    with pytest.raises(RuntimeError, match=message):
        stages.resume(x, flag(), flag(), from_checkpoint=label)
    assert not x.any()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("with qd.checkpoint(0): pass", "missing required argument `yield_on`"),
        ("with qd.checkpoint(0, c, when=c): pass", "unexpected keyword argument 'when'"),
        ("with qd.checkpoint(c, c): pass", "must be an int"),
        ("with qd.checkpoint(0, c[0]): pass", "must reference"),
        ("with qd.checkpoint(0, c.shape): pass", "does not resolve"),
        ("with qd.checkpoint(0, c): pass\n with qd.checkpoint(0, c): pass", "already used"),
        ("with qd.checkpoint(0, c):\n  with qd.checkpoint(1, c): pass", "cannot be nested"),
        ("for i in range(2):\n  with qd.checkpoint(0, c): pass", "top level"),
        ("with qd.checkpoint(0, c):\n  while qd.graph.do_while(c): pass", "cannot be in a checkpoint"),
        ("with qd.graph.parallel_context(): pass", "checkpoints=True"),
        ("if c[()]: return", "cannot have a `return`"),
    ],
)
def test_mistakes_are_refused_at_their_line(run_cell, body, message):
    kernel = run_cell(f"@qd.kernel(graph=True, checkpoints=True)\ndef kernel(c):\n {body}\n")["kernel"]
    with pytest.raises(qd.QuadrantsSyntaxError, match=message) as caught:
        kernel(flag())
    assert f"line {3 + body.count(chr(10))}" in str(caught.value)


def test_checkpoints_need_both_options(run_cell):
    with pytest.raises(qd.QuadrantsSyntaxError, match="requires graph=True"):
        qd.kernel(checkpoints=True)
    with pytest.raises(qd.QuadrantsSyntaxError, match="checkpoints=True"):
        run_cell("@qd.kernel(graph=True)\ndef kernel(c):\n with qd.checkpoint(0, c): pass\n")["kernel"](flag())
