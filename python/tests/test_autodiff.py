"""`kernel.grad`, `qd.ad`, the tape's memory, and what is refused."""

import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from derivatives import array

import quadrants as qd


@qd.kernel
def squares(x: qd.Tensor, loss: qd.Tensor):
    for i in x:
        loss[None] += x[i] * x[i]


@qd.kernel
def iterate(x: qd.Tensor, steps: qd.Tensor, y: qd.Tensor):
    for i in x:
        value = x[i]
        for _ in range(steps[i]):
            value = qd.sin(value)
        y[i] = value


def test_a_tape_clears_fields_and_runs_in_reverse():
    x, y, loss = array([1, 2], qd.field), array([0, 0], qd.field), array(7, qd.field)

    @qd.kernel
    def scale(factor: float):
        for i in x:
            y[i] = factor * x[i]

    for _ in range(2):
        with qd.ad.Tape(loss):
            scale(factor=3)
            squares(y, loss)
        assert (loss[None], x.grad.to_numpy().tolist()) == (45, [18, 36])
    qd.ad.clear_all_gradients()
    assert not x.grad.to_numpy().any()


def test_fill_and_copy_from_are_differentiated():
    x, y, loss = array([1, 2], qd.field), qd.field(qd.f64, 2, offset=5, needs_grad=True), array(0, qd.field)
    with qd.ad.Tape(loss):
        y.copy_from(x)
        squares(y, loss)
    assert x.grad.to_numpy().tolist() == [2, 4]
    with qd.ad.Tape(loss):
        y.copy_from(x)
        y.fill(3)
        squares(y, loss)
    assert (loss[None], x.grad.to_numpy().tolist()) == (18, [0, 0])


def test_the_same_kernel_with_and_without_gradients():
    constant, x, loss = qd.ndarray(qd.f64, 2), array([1, 2]), array(0)
    loss.grad.fill(1)
    for argument in (constant, x, np.ones(2), x):
        squares.grad(argument, loss)
    assert x.grad.to_numpy().tolist() == [4, 8]


@pytest.mark.parametrize("backend", list(qd.Backend))
@pytest.mark.parametrize("threads", [1, 2])
def test_dataclasses_of_tensors_with_run_time_loops(backend, threads):
    qd.init(arch=qd.cpu, cpu_max_num_threads=threads)

    @dataclasses.dataclass(frozen=True)
    class Chain:
        angle: qd.Tensor
        tip: qd.Tensor
        links: qd.Tensor

    @qd.func
    def follow(chain: Chain, batch):
        heading = 0.0
        for link in range(chain.links[batch]):
            heading += chain.angle[link, batch]
            chain.tip[link + 1, batch] = chain.tip[link, batch] + qd.Vector([qd.cos(heading), qd.sin(heading)])

    @qd.kernel
    def run(chain: Chain):
        qd.loop_config(serialize=qd.static(threads == 1))
        for batch in range(chain.links.shape[0]):
            follow(chain, batch)

    chain = Chain(
        qd.tensor(qd.f32, (3, 2), backend=backend, needs_grad=True, layout=(1, 0)),
        qd.Vector.tensor(2, qd.f32, (4, 2), backend=backend, needs_grad=True),
        qd.tensor(qd.i32, 2, backend=backend),
    )
    chain.angle.fill(0.5)
    chain.links.from_numpy(np.array([3, 2], np.int32))
    run(chain)
    chain.tip.grad[3, 0], chain.tip.grad[2, 1] = [0, 1], [0, 1]
    run.grad(chain)
    first, second, third = np.cos([0.5, 1, 1.5])
    expected = [[first + second + third, first + second], [second + third, second], [third, 0]]
    np.testing.assert_allclose(chain.angle.grad.to_numpy(), expected, 1e-5)


def test_methods_struct_fields_and_components():
    @qd.data_oriented
    class Bodies:
        def __init__(self):
            self.body = qd.Struct.field({"mass": float, "velocity": qd.math.vec2}, shape=2, needs_grad=True)
            self.energy = qd.field(float, (), needs_grad=True)

        @qd.kernel
        def measure(self):
            for i in self.body:
                self.energy[None] += self.body[i].mass * self.body.velocity.get_scalar_field(1)[i] ** 2

    bodies = Bodies()
    bodies.body.fill(3)
    bodies.energy.grad[None] = 1
    bodies.measure.grad()
    assert (bodies.body.grad.mass[1], bodies.body.grad.velocity[1].to_list()) == (9, [0, 18])


def test_views():
    @qd.kernel
    def run(x: qd.types.ndarray(), loss: qd.types.ndarray()):
        tail = x[1:]
        for i in tail:
            loss[None] += tail[i] ** 2

    x, loss = array([1, 2, 3, 4, 5]), array(0)
    with qd.ad.Tape(loss):
        run(x[1:4], loss)
    assert x.grad.to_numpy().tolist() == [0, 0, 6, 8, 0]


@pytest.mark.cpu_only
def test_gradient_kernels_are_vectorised_and_straight_ones_have_no_tape():
    arguments = array(np.ones(64), dtype=qd.f32), np.ones(64, np.int32), array(np.ones(64), dtype=qd.f32)
    straight = squares.grad.inspect(arguments[0], array(0, dtype=qd.f32))
    assert "vectorised with" in straight.remarks()[0]
    assert "!qd.buffer" not in straight.ir()
    assert "!qd.buffer" in iterate.grad.inspect(*arguments).ir()


def test_the_tape_is_linear_in_the_trips():
    sizes = []
    for trips in (1000, 10_000):
        qd.init(arch=qd.cpu)
        x, y, steps = array(np.ones(50)), array(np.zeros(50)), np.zeros(50, np.int32)
        steps[:5] = trips
        y.grad.fill(1)
        iterate.grad(x, steps, y)
        value, slope = 1, 1
        for _ in range(trips):
            value, slope = np.sin(value), slope * np.cos(value)
        np.testing.assert_allclose(x.grad.to_numpy(), np.where(steps, slope, 1), 1e-9)
        sizes.append(qd.ad.tape_bytes())
    assert sizes == [5 * 1000 * 8, 5 * 10_000 * 8]


def test_nested_loops_take_the_sum_of_their_trips_and_sums_take_none():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor, is_linear: qd.template()):
        value = x[0]
        for _ in range(1):
            inner = value
            for _i in range(100):
                for _j in range(30):
                    inner = inner + x[0] ** 2 if qd.static(is_linear) else qd.sin(inner)
            y[0] = inner * inner

    x, y = array([0.5], dtype=qd.f32), array([0], dtype=qd.f32)
    run.grad(x, y, True)
    assert qd.ad.tape_bytes() == 0
    run.grad(x, y, False)
    assert qd.ad.tape_bytes() == 130 * 4


def test_a_tape_that_does_not_fit_changes_nothing():
    count = 1 << 18
    x, y = array(np.ones(count)), array(np.zeros(count))
    y.grad.fill(1)
    with pytest.raises(MemoryError, match="tape"):
        iterate.grad(x, np.full(count, 2**31 - 1, np.int32), y)
    iterate.grad(x, np.zeros(count, np.int32), y)
    assert (x.grad.to_numpy() == 1).all()


def test_the_gradient_kernel_is_linear_in_the_size_of_the_kernel():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor, copies: qd.template()):
        for i in x:
            value = x[i]
            for k in qd.static(range(copies)):
                for _ in range(i + k):
                    if value > 0:
                        value = qd.sin(value) * x[i]
            y[i] = value

    small, large = (run.grad.inspect(array([1]), array([1]), copies).ir().count("\n") for copies in (3, 30))
    assert 5 * small < large < 11 * small


def test_replaced_and_ignored_gradients():
    x, loss = array([1, 2], qd.field), array(0, qd.field)

    @qd.ad.grad_replaced
    def twice(times):
        for _ in range(times):
            squares(x, loss)
        return "done"

    with pytest.raises(RuntimeError, match="grad_for"), qd.ad.Tape(loss):
        twice(2)

    @qd.ad.grad_for(twice)
    def _(times):
        x.grad[0] += 100 * times

    ignored = qd.ad.no_grad(squares)
    with qd.ad.Tape(loss):
        assert twice(times=2) == "done"
        ignored(x, loss)
        squares(x, loss)
    assert (loss[None], x.grad.to_numpy().tolist()) == (20, [202, 4])
    with qd.ad.FwdMode(loss, x, [0, 1]):
        twice(2)
        ignored(x, loss)
    assert loss.dual[None] == 8
    with pytest.raises(RuntimeError, match="must be decorated"):
        qd.ad.grad_for(print)


def test_the_gradient_check():
    x, loss = array([1, 2]), array(0)
    with qd.ad.Tape(loss, grad_check=[x]):
        squares(x, loss)
    assert (loss[None], x.to_numpy().tolist(), x.grad.to_numpy().tolist()) == (5, [1, 2], [2, 4])
    x.grad.fill(0)
    with pytest.raises(AssertionError, match="Grad check failed"), qd.ad.Tape(loss, grad_check=[x]):
        squares(x, loss)
        qd.ad.no_grad(squares)(x, loss)


@pytest.mark.parametrize("make", [qd.field, qd.ndarray])
def test_validation_finds_a_write_after_a_read(make):
    qd.init(arch=qd.cpu, debug=True)

    @qd.kernel
    def put(x: qd.Tensor, where: int):
        x[where] = 5

    x, loss = array([1, 2], make), array(0, make)
    for _ in range(2):
        with qd.ad.Tape(loss, validation=True):
            put(x, 1)
            squares(x, loss)
    with pytest.raises(qd.QuadrantsAssertionError, match=r"writes to \[1\]"), qd.ad.Tape(loss, validation=True):
        squares(x, loss)
        put(x, 1)


def test_missing_buffers():
    @qd.kernel
    def declared(x: qd.types.ndarray(needs_grad=True), frozen: qd.types.ndarray(needs_grad=False), y: qd.Tensor):
        y[0] = x[0] * frozen[0]

    x, frozen, y, plain = array([2]), array([3]), array([0]), qd.ndarray(qd.f64, 1)
    y.grad.fill(1)
    declared.grad(x, frozen, y)
    assert (x.grad[0], frozen.grad[0]) == (3, 0)
    with pytest.raises(qd.QuadrantsRuntimeTypeError, match="declared with needs_grad"):
        declared.grad(plain, frozen, y)
    with pytest.raises(RuntimeError, match="not allocated"), qd.ad.Tape(qd.field(float, ())):
        pass
    with pytest.raises(RuntimeError, match="needs_dual"), qd.ad.FwdMode(y, plain):
        pass
    with pytest.raises(RuntimeError, match="seed"), qd.ad.FwdMode(y, array([1, 2])):
        pass
    x.grad = qd.ndarray(qd.f64, 2)
    with pytest.raises(ValueError, match="shape"):
        declared.grad(x, frozen, y)


@pytest.mark.parametrize(
    ("body", "line", "reason"),
    [
        (["for i in x:", "    y[i] = x[i] ** 2", "    x[i] = 0"], 2, "line 8 overwrites"),
        (["for i in x:", "    y[i] = x[i] ** 2", "for i in x:", "    x[i] = 0"], 2, "overwrites"),
        (
            ["for i in x:", "    for k in range(i):", "        y[i] = x[k]", "        y[0] += y[i] ** 2"],
            4,
            "overwrites",
        ),
        (["for i in x:", "    if i > 0:", "        y[i] = y[i - 1] + x[i]"], 3, "another iteration"),
        (["for i in x:", "    y[0] = y[0] + x[i]"], 2, "another iteration"),
        (["total = 0.0", "for i in x:", "    total += x[i]", "    y[i] = total"], 4, "another iteration"),
        (["for i in x:", "    y[i] = x[i] * qd.random()"], 2, "random number"),
        (["for i in x:", "    y[i] *= x[i]"], 2, "value that it replaces"),
        (["for i in x:", "    y[i] = qd.atomic_add(x[0], 1.0)"], 2, "result of an atomic"),
        (["count = 0", "for i in x:", "    y[qd.atomic_add(count, 1)] = x[i]"], 3, "result of an atomic"),
        (
            ["m = 0.0", "for i in x:", "    qd.atomic_max(m, x[i])", "    qd.atomic_min(m, x[i])", "y[0] = m"],
            4,
            "updates wins",
        ),
        (["for i in x:", "    y[i] = qd.simt.subgroup.shuffle(x[i], 0) ** 2"], 2, "another thread"),
        (["y[0] = power(x[0], 3)"], 1, "recursive"),
        (["y[0] = x[0] * x.grad[0]"], 1, "through a grad tensor"),
    ],
)
def test_refusals_name_their_line(run_cell, body, line, reason):
    head = [
        "@qd.real_func",
        "def power(x: qd.f64, n: int) -> qd.f64:",
        "    return 1 if n == 0 else x * power(x, n - 1)",
        "@qd.kernel",
        "def run(x: qd.types.ndarray(), y: qd.types.ndarray()):",
    ]
    kernel = run_cell("\n".join(head + ["    " + text for text in body]) + "\n")["run"]
    with pytest.raises(qd.QuadrantsAutodiffError, match=reason) as raised:
        kernel.grad(array([1, 2, 3]), array([0, 0, 0]))
    assert f"line {len(head) + line}:\n    {body[line - 1]}\n" in str(raised.value)


def test_a_kernel_of_constants_is_never_refused():
    @qd.kernel
    def run(out: qd.types.ndarray()) -> int:
        for i in out:
            out[i] = qd.simt.subgroup.shuffle(qd.stop_grad(i + 0.5), 1)
        return 3

    out, x, loss = np.zeros(2, np.float32), array([1]), array(0)
    for mode in (qd.ad.Tape(loss), qd.ad.FwdMode(loss, x)):
        out[:] = 0
        with mode:
            assert run(out) == 3
        assert out.tolist() == [1.5, 1.5]


def test_forward_mode_takes_a_contended_maximum_in_turn():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        for i in x:
            qd.atomic_max(y[0], x[i])

    x, y = array([1, 2]), array([0])
    with qd.ad.FwdMode(y, x, [3, 5]):
        run(x, y)
    assert (y[0], y.dual[0]) == (2, 5)


def test_torch_tensors_on_a_tape():
    x, loss = torch.tensor([1.0, 2.0], requires_grad=True), torch.ones((), requires_grad=True)
    with qd.ad.Tape(loss):
        squares(x, loss)
    assert (loss.item(), x.grad.tolist()) == (5, [2, 4])


def test_a_kernel_as_a_torch_function():
    @qd.kernel
    def pull(
        points: qd.types.ndarray(qd.math.vec2), strength: qd.f64, forces: qd.types.ndarray(), y: qd.types.ndarray()
    ):
        for i in points:
            forces[i] += strength * points[i].norm()
            y[i] = forces[i] * points[i].x

    function = qd.ad.torch_function(pull, ["forces", "y"])
    points, forces = (torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in ((3, 2), (3,)))
    assert torch.autograd.gradcheck(lambda p, f: function(p.flip(0), 2, f, y=torch.ones_like(f)), (points, forces))
    with pytest.raises(ValueError, match="forces, which is read-only"):
        qd.ad.torch_function(pull, "y")(points, 2, forces, torch.ones(3))
    with pytest.raises(ValueError, match="outputs must name"):
        qd.ad.torch_function(pull, "z")


def test_the_example_hits_its_target(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "throw.py"))
    losses, paths = example["optimise"]()
    example["plot"](losses, paths, tmp_path / "throw.png")
    assert losses[-1] < 1e-3 * losses[0]
    assert (tmp_path / "throw.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.cpu_only
def test_the_example_finds_the_material_of_its_cloth(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "cloth.py"))
    history = example["fit"](rounds=8)
    example["plot"](history, tmp_path / "cloth.png")
    np.testing.assert_allclose(history[-1, :2], example["TRUTH"], 1e-2)
    assert qd.ad.tape_bytes() <= example["MEMORY_LIMIT"]
    assert (tmp_path / "cloth.png").read_bytes().startswith(b"\x89PNG")
