"""Loops of tasks, sections, streams and events."""

import dataclasses
import re
import signal
import threading

import numpy as np
import pytest
from backends import compare

import quadrants as qd
from quadrants.graph import do_while as repeat

Flag = qd.types.NDArray[qd.i32, 0]
Array = qd.types.NDArray


@pytest.fixture(params=[1, 3])
def rounds_per_wait(request, monkeypatch):
    monkeypatch.setenv("QD_ROUNDS_PER_WAIT", str(request.param))
    qd.init()


@pytest.fixture(params=["QD_ROUNDS_PER_WAIT=1", "QD_ROUNDS_PER_WAIT=3", "QD_GPU_GRAPHS=1"])
def ways_to_loop(request, monkeypatch):
    monkeypatch.setenv(*request.param.split("="))
    qd.init()


def flag(value):
    array = qd.ndarray(qd.i32, ())
    array[()] = value
    return array


@qd.kernel(graph=True)
def nested(x: Array, outer: Flag, inner: Flag, rounds: int):
    for i in range(x.shape[0]):
        x[i] = i
    while qd.graph.do_while(outer):
        inner[()] = rounds
        while qd.graph.do_while(inner):
            with qd.graph.parallel_context():
                for half in qd.static(range(2)):
                    with qd.graph.parallel():
                        for i in range(x.shape[0] // 2):
                            x[2 * i + half] += half + outer[()]
            inner[()] = qd.max(inner[()] - 1, 0)
        for i in range(x.shape[0]):
            x[i] *= 2
        outer[()] -= 1
    for i in range(x.shape[0]):
        x[i] += 1


@pytest.mark.parametrize("threads", [1, 2])
def test_nested_loops_run_their_bodies_at_least_once(threads, ways_to_loop):
    qd.init(cpu_max_num_threads=threads)
    for outer, rounds in [(1, 0), (3, 2), (2, 5)]:
        x, expected = np.zeros(300, np.int32), np.arange(300)
        nested(x, flag(outer), flag(0), rounds)
        for left in range(outer, 0, -1):
            expected = 2 * (expected + max(rounds, 1) * (np.arange(300) % 2 + left))
        np.testing.assert_array_equal(x, expected + 1)


@pytest.mark.cpu_only
def test_the_python_backend_agrees():
    def run():
        x = qd.ndarray(qd.i32, 6)
        nested(x, flag(2), flag(0), 3)
        return x

    compare(run)


@pytest.mark.cpu_only
def test_loops_in_the_body_stay_parallel():
    remarks = nested.inspect(qd.ndarray(qd.i32, 4), flag(1), flag(1), 1).remarks()
    assert len({remark.split(": ")[0] for remark in remarks}) == 4


def test_variables_are_carried_shared_and_made_afresh(ways_to_loop):
    @qd.kernel(graph=True)
    def power_iteration(a: Array, v: Array, w: Array, going: Flag) -> tuple[float, int, int]:
        length, rounds, marks = 0.0, 0, 0
        while qd.graph.do_while(going):
            squares, table = 0.0, qd.Vector.zero(qd.i32, 20)
            for i in range(v.shape[0]):
                w[i] = 0.0
                for j in range(v.shape[0]):
                    w[i] += a[i, j] * v[j]
                squares += w[i] ** 2
                table[i] += 1
            before, length = length, qd.sqrt(squares)
            for i in range(v.shape[0]):
                v[i] = w[i] / length
            rounds += 1
            marks += table.sum()
            going[()] = abs(length - before) > 1e-5
        return length, rounds, marks

    a = np.random.default_rng(0).random((12, 12), np.float32)
    length, rounds, marks = power_iteration(a, np.ones(12, np.float32), np.ones(12, np.float32), flag(1))
    assert length == pytest.approx(max(abs(np.linalg.eigvals(a))), rel=1e-4)
    assert rounds > 2 and marks == 12 * rounds


def test_each_round_draws_other_random_numbers(ways_to_loop):
    @qd.kernel(graph=True)
    def draw(out: Array, left: Flag):
        while qd.graph.do_while(left):
            left[()] -= 1
            for i in range(out.shape[1]):
                out[left[()], i] = qd.random(qd.i64)

    out = np.zeros((5, 40), np.int64)
    draw(out, flag(5))
    assert len(np.unique(out)) == out.size


def test_each_round_frees_the_blocks_that_it_deactivates(ways_to_loop):
    x = qd.field(qd.i32)
    blocks = qd.root.pointer(qd.i, 4)
    blocks.dense(qd.i, 8).place(x)

    @qd.kernel(graph=True)
    def churn(left: Flag) -> int:
        total = 0
        while qd.graph.do_while(left):
            for i in range(32):
                x[i] += 1
            for i in x:
                total += x[i]
            for i in range(4):
                qd.deactivate(blocks, i)
            left[()] -= 1
        return total

    assert churn(flag(50)) == 50 * 32


@qd.kernel(graph=True)
def smear(source: Array, target: Array, shift: int):
    for i in target:
        target[i] = source[(i + shift) % source.shape[0]]
    for i in target:
        target[i] = (target[i] + source[i]) % 1009


@pytest.mark.gpu_only
def test_launches_that_come_again_are_replayed_with_their_own_arguments():
    qd.init(gpu_graphs=False)
    arrays, expected = [qd.ndarray(qd.i32, 200), qd.ndarray(qd.i32, 200)], np.arange(200)
    arrays[0].from_numpy(expected)
    # Two sets of arguments that take turns; then new ones each time; then, the first recordings being lost, two again.
    for shifts, replays in [([1] * 10, 6), (range(2, 12), 0), ([1] * 26, 4)]:
        before = qd._core.graph_launches()
        for shift in shifts:
            smear(*arrays, shift)
            arrays.reverse()
            expected = (np.roll(expected, -shift) + expected) % 1009
        assert qd._core.graph_launches() - before == replays
        np.testing.assert_array_equal(arrays[0].to_numpy(), expected)


@pytest.mark.gpu_only
def test_the_body_of_a_loop_is_replayed_and_may_be_dropped_while_queued():
    qd.init(gpu_graphs=False)
    before, x = qd._core.graph_launches(), qd.ndarray(qd.i32, 2)
    nested(x, flag(1), flag(0), 10)
    assert qd._core.graph_launches() - before == 8 and x.to_numpy().tolist() == [21, 43]
    for _ in range(5):
        smear(x, x, 0)
    qd.init()
    qd.sync()


@pytest.mark.gpu_only
def test_rounds_that_are_queued_past_the_end_do_nothing():
    qd.init(rounds_per_wait=8, gpu_graphs=False)
    before, x = qd._core.graph_launches(), qd.ndarray(qd.i32, 2)
    nested(x, flag(1), flag(0), 10)
    # Sixteen rounds are queued, and the first two come before the recording.
    assert qd._core.graph_launches() - before == 14 and x.to_numpy().tolist() == [21, 43]


@pytest.mark.gpu_only
@pytest.mark.parametrize(("gpu_graphs", "replays"), [(False, 0), (True, 4)])
def test_a_kernel_of_many_tasks_is_replayed_unasked(gpu_graphs, replays):
    @qd.kernel
    def advance(x: Array, step: int):
        for _ in qd.static(range(3)):
            for i in x:
                x[i] = 2 * x[i] + step

    qd.init(gpu_graphs=gpu_graphs)
    before, x, expected = qd._core.graph_launches(), qd.ndarray(qd.i32, 5), 0
    for step in [1, 1, 1, 1, 5, 1, 1]:
        advance(x, step)
        expected = 8 * expected + 7 * step
    assert qd._core.graph_launches() - before == replays and x.to_numpy().tolist() == [expected] * 5


@pytest.mark.cuda_only
def test_an_updated_graph_takes_other_arrays_sizes_and_scalars_while_it_is_queued():
    qd.init(gpu_graphs=True)
    before, results = qd._core.graph_launches(), []
    for shift, size in enumerate([0, 200, 3, 0, 500, 500]):
        ramp = np.arange(size, dtype=np.int32)
        target = qd.ndarray(qd.i32, size) if size else ramp.copy()
        smear(ramp, target, shift)
        results.append((target, (np.roll(ramp, -shift) + ramp) % 1009))
    assert qd._core.graph_launches() - before == 6
    for target, expected in results:
        np.testing.assert_array_equal(np.asarray(target), expected)


@pytest.mark.cuda_only
def test_nested_loops_are_one_graph_that_follows_its_scratch_memory():
    @qd.kernel
    def spacious(x: Array):
        table = qd.Vector.zero(qd.i32, 2000)
        table[x[0]] = 1
        for i in x:
            x[i] = table[i]

    qd.init(gpu_graphs=True)
    for rounds in (10, 3):
        before, x = qd._core.graph_launches(), qd.ndarray(qd.i32, 2)
        nested(x, flag(1), flag(0), rounds)
        assert qd._core.graph_launches() - before == 1 and x.to_numpy().tolist() == [2 * rounds + 1, 4 * rounds + 3]
        spacious(qd.ndarray(qd.i32, 2))


def test_the_flag_can_be_a_member_and_the_loop_in_a_func():
    @dataclasses.dataclass
    class State:
        x: qd.types.NDArray[qd.i32, 1]
        left: Flag

    @qd.func
    def double(state: State):
        while qd.graph.do_while(state.left):
            for i in range(4):
                state.x[i] = 2 * state.x[i] + 1
            state.left[()] -= 1

    @qd.kernel(graph=True)
    def twice(state: State):
        double(state)
        state.left[()] = 2
        double(state)

    state = State(qd.ndarray(qd.i32, 4), flag(3))
    twice(state)
    assert state.x.to_numpy().tolist() == [31] * 4


def test_a_failed_check_ends_the_loop(ways_to_loop):
    qd.init(debug=True)

    @qd.kernel(graph=True)
    def overrun(x: Array, position: Flag):
        while qd.graph.do_while(position):
            for i in range(2):
                x[position[()] + i] = 1
            position[()] += 1

    position = flag(1)
    with pytest.raises(qd.QuadrantsAssertionError, match="Out of bound"):
        overrun(qd.ndarray(qd.i32, 6), position)
    assert position[()] == 5


def test_an_endless_loop_can_be_interrupted(rounds_per_wait):
    qd.init(cpu_max_num_threads=2, gpu_graphs=False)  # the host cannot end a loop that stays on the device

    @qd.kernel(graph=True)
    def spin(x: Array, going: Flag):
        while qd.graph.do_while(going):
            for i in x:
                x[i] += 1

    x = qd.ndarray(qd.i32, 4)
    spin(x, flag(0))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            spin(x, flag(1))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert x[0] > 2


def test_a_loop_has_tangents_and_no_gradient_kernel():
    x, y = (qd.field(qd.f32, 3, needs_grad=True, needs_dual=True) for _ in range(2))

    @qd.kernel(graph=True)
    def cube(left: Flag):
        for i in y:
            y[i] = 1.0
        while qd.graph.do_while(left):
            for i in y:
                y[i] = y[i] * x[i]
            left[()] -= 1

    x.from_numpy(np.float32([1, 2, 3]))
    with qd.ad.FwdMode(loss=y, param=x, seed=[1, 1, 1]):
        cube(flag(3))
    assert y.dual.to_numpy().tolist() == [3, 12, 27]
    with pytest.raises(qd.QuadrantsSyntaxError, match="no gradient kernel"):
        cube.grad(flag(3))


LOOP, FORK, SECTION = "while qd.graph.do_while(c):", "with qd.graph.parallel_context():", "with qd.graph.parallel():"
STREAM = "with qd.stream_parallel():"


@pytest.mark.parametrize(
    ("graph", "lines", "message"),
    [
        (False, [LOOP, "pass"], r"requires @qd.kernel\(graph=True\)"),
        (True, ["if c[()]:", LOOP, "pass"], "kernel top level"),
        (True, [LOOP, "break"], "cannot leave"),
        (True, [LOOP, "return"], "cannot leave"),
        (True, ["while qd.graph.do_while(c[()]):", "pass"], "does not resolve"),
        (True, ["while not qd.graph.do_while(c):", "pass"], "whole test"),
        (True, [SECTION, "pass"], "directly inside"),
        (True, [FORK, "c[()] = 1"], "may contain only"),
        (True, [FORK, "for _ in range(2):", SECTION, "pass"], "may contain only"),
        (True, [FORK, SECTION, LOOP, "pass"], "cannot appear inside"),
        (True, [FORK, SECTION, SECTION, "pass"], "cannot be nested"),
        (True, [STREAM, "pass"], "not compatible with graph=True"),
        (False, [STREAM, STREAM, "pass"], "cannot be nested"),
        (False, ["with open('x'):", "pass"], "only supports"),
    ],
)
def test_misplaced_constructs_are_refused(run_cell, graph, lines, message):
    body = "\n".join(" " * depth + line for depth, line in enumerate(lines, 1))
    kernel = run_cell(f"@qd.kernel(graph={graph})\ndef kernel(c: qd.types.NDArray):\n{body}\n")["kernel"]
    with pytest.raises(qd.QuadrantsSyntaxError, match=message):
        kernel(flag(0))


def test_the_old_spelling_warns_in_every_session():
    @qd.kernel(graph=True)
    def count(left: Flag):
        while qd.graph_do_while(left):
            left[()] -= 1

    for _ in range(2):
        qd.init()
        left = flag(4)
        with pytest.warns(DeprecationWarning, match=r"qd\.graph\.do_while"):
            count(left)
        assert left[()] == 0


def test_streams_and_events_keep_the_order_that_they_ask_for():
    @qd.kernel
    def fill(a: Array, b: Array):
        with qd.stream_parallel():
            for i in a:
                a[i] = i
        with qd.stream_parallel():
            for i in b:
                b[i] = 10

    @qd.kernel
    def add(a: Array, b: Array):
        for i in a:
            a[i] += b[i]

    a, b = qd.ndarray(qd.i32, 100), qd.ndarray(qd.i32, 100)
    with qd.create_stream() as first, qd.create_stream() as second, qd.create_event() as filled:
        fill(a, b, qd_stream=first)
        filled.record(first)
        filled.wait(second)
        add(a, qd_stream=second, b=b)
        second.synchronize()
        np.testing.assert_array_equal(a.to_numpy(), np.arange(100) + 10)
        with pytest.raises(RuntimeError, match="not compatible with graph=True"):
            nested(a, flag(1), flag(1), 1, qd_stream=first)
        with pytest.raises(RuntimeError, match="not compatible with autodiff"):
            add.grad(a, b, qd_stream=first)
    with pytest.raises(TypeError, match="create_stream"):
        add(a, b, qd_stream=1)


def test_do_while_is_known_under_any_name(backend):
    def do_while(flag):
        return False

    @qd.kernel(graph=True)
    def count(x: Array, left: Flag):
        while do_while(left):
            x[0] = -100
        while repeat(left):
            for i in x:
                x[i] += 1
            left[()] -= 1

    x = qd.ndarray(qd.i32, 4)
    count(x, flag(5))
    assert x.to_numpy().tolist() == [5] * 4


def test_the_schedule_is_in_the_ir():
    inspection = nested.inspect(np.zeros(4, np.int32), flag(1), flag(1), 1)
    for stage in ("frontend", "layouts"):
        outline = re.findall(r"qd\.repeat|qd\.concurrent|\}, \{|qd\.parallel", inspection.ir(stage))
        assert " ".join(outline).replace("qd.", "") == (
            "parallel repeat repeat concurrent parallel }, { parallel parallel parallel"
        )


def test_a_section_whose_value_is_used_outside_it_comes_first():
    kept = []

    @qd.kernel
    def streams(x: Array):
        with qd.stream_parallel():
            kept.append(x[0] + 1)
        with qd.stream_parallel():
            for i in range(1, 3):
                x[i] = kept[-1]
        with qd.stream_parallel():
            for i in range(3, 5):
                x[i] = 9

    x = np.full(5, 4, np.int32)
    streams(x)
    assert x.tolist() == [4, 5, 5, 9, 9]
    assert streams.inspect(x).ir().count("}, {") == 1
