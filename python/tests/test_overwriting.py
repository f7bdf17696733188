"""Under a `Tape`, programs that overwrite their arrays get the right gradient, and keep their results."""

import numpy as np
import pytest
import random_simulations
import torch
from derivatives import array, program_agrees

import quadrants as qd

SIZE = 8
INPUTS = np.sin(np.arange(SIZE) * 1.7) / 2 + 1
both_kinds = pytest.mark.parametrize("make", [qd.field, qd.ndarray])
with_and_without_limit = pytest.mark.parametrize("limit", [None, 6000])


@pytest.fixture(autouse=True)
def doubles(runtime):
    qd.init(default_fp=qd.f64, enable_fallback=False)


@qd.kernel
def assign(target: qd.Tensor, source: qd.Tensor):
    for i in source:
        target[i] = source[i]


@qd.kernel
def bend(state: qd.Tensor):
    for i in state:
        state[i] = qd.sin(state[i]) + state[i] / 2


@qd.kernel
def score(state: qd.Tensor, loss: qd.Tensor):
    for i in state:
        loss[None] += qd.cos(state[i] + i)


# The bodies of kernels of the state `a`, a second array `b`, the indices `links` and the step `t`.
BODIES = {
    "own element": "for i in a: a[i] = qd.sin(a[i]) * a[i] + 0.5",
    "product in place": "for i in a: a[i] *= qd.cos(a[i] / 3)",
    "prefix product": """
        qd.loop_config(serialize=True)
        for i in range(1, 8): a[i] = qd.tanh(a[i] * a[i - 1]) + 0.5""",
    "cleared grid": """
        for i in b: b[i] = 0.0
        for i in a: b[i // 3] += a[i] ** 2 / 4
        for i in a: a[i] = qd.sin(a[i] + b[i // 3])""",
    "rebuilt neighbours": """
        for i in a: links[i] = qd.cast(abs(a[i]) * 11.3, int) % 8
        for i in a: b[i] = a[i] + qd.sin(a[links[i]])
        for i in a: a[i] = b[i] * 0.7""",
    "red and black": """
        for i in range(1, 7):
            if i % 2 == t % 2: a[i] = qd.sin(a[i - 1] * a[i + 1]) + a[i] / 2""",
    "product of all": """
        b[0] = 1.0
        for i in a: b[0] *= a[i]
        for i in a: a[i] = 1 + qd.sin(a[i] * b[0]) / 3""",
    "maximum": """
        b[0] = -9.0
        for i in a: qd.atomic_max(b[0], a[i])
        for i in a: a[i] = qd.sin(a[i] + b[0] * i)""",
    "loop of unknown length": """
        for i in a:
            while a[i] < 3 + t: a[i] = a[i] * 1.3 + qd.sin(a[i]) ** 2""",
    "counter": """
        count = 0
        for i in a: b[qd.atomic_add(count, 1)] = a[i] ** 2
        total = 0.0
        for i in b: total += qd.sin(b[i])
        for i in a: a[i] = qd.cos(a[i] * total / 8)""",
    "shared memory": """
        qd.loop_config(block_dim=4)
        for i in range(8):
            staged = qd.simt.block.SharedArray(4, qd.f64)
            staged[i % 4] = qd.sin(a[i])
            qd.simt.block.sync()
            a[i] = staged[(i + 1) % 4] * staged[0] + a[i] / 2""",
    "tree of products": """
        qd.loop_config(block_dim=4)
        for i in range(8):
            staged = qd.simt.block.SharedArray(4, qd.f64)
            staged[i % 4] = a[i]
            for level in range(2):
                qd.simt.block.sync()
                if i % 4 < 2 - level: staged[i % 4] *= qd.sin(staged[i % 4 + 2 - level])
            qd.simt.block.sync()
            a[i] = qd.cos(staged[0] + a[i] + i) + 1""",
    "shuffle": """
        qd.loop_config(block_dim=4)
        for i in range(8): a[i] = qd.sin(a[i] * qd.simt.subgroup.shuffle(a[i], (i + 1) % 4)) + 0.5""",
}


@pytest.mark.parametrize("name", BODIES)
def test_kernels_that_overwrite_what_they_read(run_cell, name):
    head = "@qd.kernel\ndef step(a: qd.Tensor, b: qd.Tensor, links: qd.Tensor, t: int):\n        "
    step = run_cell(head + BODIES[name].strip() + "\n")["step"]
    x, a, b, loss, links = array(INPUTS), array(INPUTS), array(INPUTS), array(0), qd.ndarray(qd.i32, SIZE)

    def program():
        assign(a, x)
        for t in range(5):
            step(a, b, links, t)
        score(a, loss)

    free, limited = (program_agrees(program, x, loss, [a, links], limit) for limit in (None, 6000))
    np.testing.assert_allclose(limited, free, 1e-9)


@both_kinds
def test_the_input_itself_is_overwritten(make):
    x, loss = array(INPUTS, make), array(0, make)
    program_agrees(lambda: (bend(x), bend(x), score(x, loss)), x, loss)


@both_kinds
@with_and_without_limit
def test_swapped_buffers(make, limit):
    @qd.kernel
    def diffuse(old: qd.Tensor, new: qd.Tensor):
        for i in old:
            new[i] = old[i] + 0.2 * (old[(i + 1) % SIZE] ** 2 - old[i] ** 2)

    x, loss, buffers = array(INPUTS, make), array(0, make), [array(INPUTS, make) for _ in range(2)]

    def program():
        old, new = buffers
        assign(old, x)
        for _ in range(40):
            diffuse(old, new)
            old, new = new, old
        score(old, loss)

    program_agrees(program, x, loss, buffers, limit)


WRITES = {
    "element": lambda state: state.__setitem__(2, 0.3),
    "from_numpy": lambda state: state.from_numpy(INPUTS[::-1].copy()),
    "from_torch": lambda state: state.from_torch(torch.tensor(INPUTS * 2)),
    "fill": lambda state: state.fill(0.25),
}


@both_kinds
@with_and_without_limit
@pytest.mark.parametrize("name", WRITES)
def test_writes_from_python(make, limit, name):
    x, state, loss = array(INPUTS, make), array(INPUTS, make), array(0, make)

    def program():
        assign(state, x)
        for t in range(30):
            bend(state)
            score(state, loss)
            if t in (1, 25):
                WRITES[name](state)

    program_agrees(program, x, loss, [state], limit)


@with_and_without_limit
@pytest.mark.parametrize("make", [qd.Vector.field, qd.Vector.ndarray])
@pytest.mark.filterwarnings("error")
def test_a_write_to_one_component_keeps_the_derivatives_of_the_others(make, limit):
    @qd.kernel
    def stir(x: qd.Tensor, pairs: qd.Tensor, loss: qd.Tensor, kept: float):
        for i in pairs:
            pairs[i] = qd.sin(kept * pairs[i] * pairs[i].sum() + x[i] * qd.Vector([1, 0.5]))
            loss[None] += pairs[i].sum()

    x, loss, pairs = array(INPUTS), array(0), make(2, float, SIZE, needs_grad=True, needs_dual=True)

    def program():
        for t in range(SIZE):
            stir(x, pairs, loss, min(t, 0.5))
            pairs[t].y = 0.1

    program_agrees(program, x, loss, [pairs], limit)


def test_a_reduction_over_a_subgroup():
    @qd.kernel
    def normalise(state: qd.Tensor):
        qd.loop_config(block_dim=64)
        for i in range(64):
            state[i] /= qd.sqrt(qd.simt.subgroup.reduce_all_add(state[i] ** 2))

    x, loss = array(np.linspace(1, 2, 64)), array(0)
    program_agrees(lambda: (normalise(x), score(x, loss)), x, loss)


@pytest.mark.cpu_only
@with_and_without_limit
@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_another_librarys_array_that_changes_between_launches(convert, limit):
    @qd.kernel
    def push(state: qd.Tensor, gains: qd.types.ndarray()):
        for i in state:
            state[i] = qd.sin(state[i] * gains[i]) + 1

    x, state, loss, gains = array(INPUTS), array(INPUTS), array(0), convert(INPUTS)

    def program():
        assign(state, x)
        for t in range(12):
            gains[:] = 0.5 + t / 16
            push(state, gains)
            score(state, loss)

    program_agrees(program, x, loss, [state], limit)
    assert gains[0] == 0.5 + 11 / 16


@with_and_without_limit
def test_random_numbers_are_those_of_the_forward_run(limit):
    @qd.kernel
    def scale(state: qd.Tensor):
        for i in state:
            state[i] *= 0.5 + qd.random()

    x, state, loss = array(INPUTS), array(INPUTS), array(0)
    with qd.ad.Tape(loss, memory_limit=limit):
        assign(state, x)
        for _ in range(50):
            scale(state)
        score(state, loss)
    final = state.to_numpy()
    assert len(set(final / INPUTS)) == SIZE
    np.testing.assert_allclose(x.grad.to_numpy(), -np.sin(final + np.arange(SIZE)) * final / INPUTS, 1e-10)


@pytest.mark.cpu_only
@pytest.mark.parametrize("limit", [None, 20_000])
@pytest.mark.parametrize("kind", ["pointer", "bitmasked"])
def test_a_sparse_grid_that_is_cleared_each_step(kind, limit):
    grid = qd.field(float)
    blocks = getattr(qd.root, kind)(qd.i, 16)
    blocks.dense(qd.i, 2).place(grid, grid.grad, grid.dual)
    x, state, loss = (array(values, qd.field) for values in (INPUTS, INPUTS, 0))

    @qd.kernel
    def step():
        for i in state:
            grid[qd.cast(state[i] * 9.7, int) % 32] += state[i] ** 2 / 8
        for cell in grid:
            grid[cell] = qd.sin(grid[cell])
        for i in state:
            state[i] = 1 + state[i] / 3 + grid[qd.cast(state[i] * 9.7, int) % 32] / 2

    def program():
        assign(state, x)
        for _ in range(20):
            blocks.deactivate_all()
            step()
            score(state, loss)

    program_agrees(program, x, loss, [state, grid], limit)


def test_a_replaced_gradient_sees_its_inputs_as_they_were():
    @qd.kernel
    def square(source: qd.Tensor, target: qd.Tensor):
        for i in source:
            target[i] = source[i] ** 2 / 2 + 0.3

    replaced = qd.ad.grad_replaced(lambda source, target: square(source, target))
    qd.ad.grad_for(replaced)(lambda source, target: square.grad(source, target))
    x, a, b, loss = array(INPUTS), array(INPUTS), array(INPUTS), array(0)

    def program():
        assign(a, x)
        for _ in range(3):
            replaced(a, b)
            assign(a, b)
        score(a, loss)

    program_agrees(program, x, loss, [a, b])


def test_a_loop_whose_bound_is_counted_by_another():
    qd.init(default_fp=qd.f64, cpu_max_num_threads=1, enable_fallback=False)

    @qd.kernel
    def pack(x: qd.Tensor, packed: qd.Tensor, loss: qd.Tensor):
        count = 0
        for i in range(SIZE):
            if x[i] > 0.9:
                packed[qd.atomic_add(count, 1)] = qd.sin(x[i])
        for i in range(count):
            loss[None] += packed[i] ** 2
        for i in range(SIZE):
            packed[i], x[i] = 0, 0

    x, packed, loss = array(INPUTS), array(INPUTS), array(0)
    gradient = program_agrees(lambda: pack(x, packed, loss), x, loss)
    np.testing.assert_allclose(gradient, np.where(INPUTS > 0.9, np.sin(2 * INPUTS), 0))


def test_a_kernel_prints_once_however_often_it_runs(capfd):
    @qd.kernel
    def noisy(state: qd.Tensor, t: int):
        print(t)
        for i in state:
            state[i] = qd.sin(state[i])

    state, loss = array(INPUTS), array(0)
    with qd.ad.Tape(loss, memory_limit=1000):
        for t in range(60):
            noisy(state, t)
        score(state, loss)
    assert capfd.readouterr().out.split() == [str(t) for t in range(60)]


def test_a_program_that_overwrites_nothing_saves_nothing():
    @qd.kernel
    def advance(past: qd.Tensor, t: int):
        for i in range(SIZE):
            past[t + 1, i] = qd.sin(past[t, i])

    past = array(np.ones((11, SIZE)))
    with qd.ad.Tape() as tape:
        for t in range(10):
            advance(past, t)
    assert qd.ad.tape_bytes() == 0
    past.grad[10, 0] = 1
    tape.grad()
    assert past.grad[0, 0] == pytest.approx(np.cos(past.to_numpy()[:10, 0]).prod())


@pytest.mark.parametrize("limit", [None, 16 * 8000])
def test_the_memory_of_a_long_run(limit):
    @qd.kernel
    def decay(state: qd.Tensor):
        for i in state:
            state[i] /= 1 + state[i] / 100

    first, held = np.linspace(0.5, 1.5, 1000), []
    state, watch = array(first), qd.ad.grad_replaced(lambda: None)
    qd.ad.grad_for(watch)(lambda: held.append(qd.ad.tape_bytes()))
    with qd.ad.Tape(memory_limit=limit) as tape:
        for _ in range(400):
            decay(state)
            watch()
    state.grad.fill(1)
    tape.grad()
    np.testing.assert_allclose(state.to_numpy(), first / (1 + 4 * first), 1e-12)
    np.testing.assert_allclose(state.grad.to_numpy(), 1 / (1 + 4 * first) ** 2, 1e-11)
    assert len(held) == 400
    least, most = (400 * first.nbytes, 402 * first.nbytes) if limit is None else (limit / 2, limit)
    assert least <= max(held) <= most


def test_a_limit_that_is_too_small_is_named():
    state, loss = array(np.ones(1000)), array(0)
    with pytest.raises(MemoryError, match="memory_limit of 4000"), qd.ad.Tape(loss, memory_limit=4000):
        bend(state)
        score(state, loss)


@pytest.mark.parametrize(("limit", "error"), [("1 GB", TypeError), (0, ValueError), (float("nan"), ValueError)])
def test_a_limit_that_is_no_size(limit, error):
    with pytest.raises(error, match="memory_limit"):
        qd.ad.Tape(memory_limit=limit)


def test_the_arrays_come_back_after_an_error_in_a_gradient():
    state, loss, failing = array(INPUTS), array(0), qd.ad.grad_replaced(lambda: None)
    qd.ad.grad_for(failing)(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError), qd.ad.Tape(loss):
        failing()
        score(state, loss)
        bend(state)
    np.testing.assert_allclose(state.to_numpy(), np.sin(INPUTS) + INPUTS / 2)


@both_kinds
@with_and_without_limit
def test_a_hessian_vector_product(make, limit):
    def model(values):
        for _ in range(20):
            values = torch.sin(values) + values / 2 + values.roll(1) ** 2 / 9
        return torch.cos(values + torch.arange(SIZE)).sum()

    @qd.kernel
    def couple(state: qd.Tensor, spare: qd.Tensor):
        for i in state:
            spare[i] = state[(i + SIZE - 1) % SIZE] ** 2 / 9
        for i in state:
            state[i] = qd.sin(state[i]) + state[i] / 2 + spare[i]

    x, state, spare, loss = (array(values, make) for values in (INPUTS, INPUTS, INPUTS, 0))
    direction = np.cos(np.arange(SIZE))
    with qd.ad.FwdMode(loss, x, direction), qd.ad.Tape(loss, memory_limit=limit):
        assign(state, x)
        for _ in range(20):
            couple(state, spare)
        score(state, loss)
    point = torch.tensor(INPUTS)
    gradient, product = torch.func.jvp(torch.func.grad(model), (point,), (torch.tensor(direction),))
    np.testing.assert_allclose(x.grad.to_numpy(), gradient, 1e-8)
    np.testing.assert_allclose(x.grad.dual.to_numpy(), product, 1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_random_simulations(seed):
    simulations = random_simulations.Simulations(seed)
    for program in range(seed * random_simulations.PROGRAMS, (seed + 1) * random_simulations.PROGRAMS):
        simulations.check(program)


def test_unannotated_arguments_early_returns_and_plain_helpers():
    x, loss = qd.ndarray(qd.f32, 4, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)
    x.fill(2)

    def squared_if_large(v):
        if v > 1:
            return v * v
        return v

    @qd.kernel
    def step(x, gains, is_skipped):
        if is_skipped:
            return
        for i in range(0, len(x), 2):
            x[i] = squared_if_large(x[i]) * gains[0]

    @qd.kernel
    def add_up(x):
        loss[None] = sum(x[i] for i in range(len(x)))

    gains = qd.Vector([3.0, 1.0])
    with qd.ad.Tape(loss):
        step(x, gains, 0)
        gains[0] = 5
        step(x, gains, 1)
        step(x, gains, 0)
        add_up(x)
    # Every other element has become 45 x⁴.
    assert x.grad.to_numpy().tolist() == [180 * 2**3, 1] * 2


@pytest.mark.parametrize("limit", [None, 100_000])
def test_a_quantised_factor_is_put_back(limit):
    factor, packed = qd.field(qd.types.quant.fixed(10, max_value=8.0)), qd.BitpackedFields(32)
    packed.place(factor)
    qd.root.dense(qd.i, 4).place(packed)
    x, loss = qd.field(qd.f32, 4, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)
    x.fill(1)
    factor.fill(2)

    @qd.kernel
    def step():
        for i in x:
            x[i] *= factor[i]
        for i in x:
            factor[i] += 1
        loss[None] = x[0]

    with qd.ad.Tape(loss, memory_limit=limit):
        step()
        step()
        factor[0] = 5
        step()
    assert (x.grad[0], factor[0], factor[1]) == (2 * 3 * 5, 6, 5)
