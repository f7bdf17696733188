"""`qd.ad.torch_function` against the same function in torch's own operations."""

import dataclasses
import pickle

import pytest
import torch

import quadrants as qd

pytestmark = pytest.mark.cpu_only
Array = qd.types.NDArray


@qd.kernel
def swing(x: Array, gain: qd.f64, state: Array):
    for i in state:
        for _ in range(2):
            state[i] = qd.sin(state[i] * gain) + x[i] * x[i + 1]


def model(x, gain, state):
    for _ in range(2):
        state = torch.sin(state * gain) + x[:-1] * x[1:]
    return state


operation = qd.ad.torch_function(swing, "state")


def reals(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


def arguments():
    return tuple(reals(*shape).requires_grad_() for shape in ((4,), (), (3,)))


def test_first_and_second_derivatives_in_both_modes():
    torch.testing.assert_close(operation(*arguments()), model(*arguments()))
    assert torch.autograd.gradcheck(operation, arguments(), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(operation, arguments(), check_fwd_over_rev=True)


TRANSFORMS = {
    "jacrev": torch.func.jacrev,
    "jacfwd": torch.func.jacfwd,
    "hessian": torch.func.hessian,
    "vmap of grad": lambda f: lambda x: torch.vmap(torch.func.grad(lambda x: f(x).sum()), 1)(x.outer(x)),
    "third order": lambda f: torch.func.jacrev(torch.func.hessian(lambda x: f(x).sum())),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    ours, expected = (TRANSFORMS[name](lambda x, f=f: f(x, x[0], x[1:]))(reals(4)) for f in (operation, model))
    torch.testing.assert_close(ours, expected)


def test_a_compiled_graph_has_no_break():
    def loss(function):
        return lambda x, gain, state: function(2 * x, gain, function(x, 0.5, state)).square().sum()

    inputs = arguments()
    compiled = torch.compile(loss(operation), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(torch.autograd.grad(f(*inputs), inputs) for f in (compiled, loss(model))))


def test_pickling():
    torch.testing.assert_close(pickle.loads(pickle.dumps(operation))(*arguments()), model(*arguments()))


def test_vectors_and_members_of_dataclasses():
    @dataclasses.dataclass
    class Body:
        mass: qd.f64
        points: qd.types.NDArray[qd.types.vector(2, qd.f64), 1]
        order: qd.types.NDArray[qd.i64, 1]

    @qd.kernel
    def potential(body: Body, gravity: qd.types.vector(2, qd.f64), energy: Array):
        for i in energy:
            energy[i] = body.mass * gravity.dot(body.points[body.order[i]]) ** 2

    function, order = qd.ad.torch_function(potential, "energy"), torch.tensor([2, 0, 0])
    mass, points, gravity = inputs = [reals(*shape).requires_grad_() for shape in ((), (3, 2), (2,))]
    results = function(Body(mass, points, order), gravity, reals(3)), mass * (points[order] @ gravity) ** 2
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.sum(), inputs) for result in results))


def test_the_gradient_has_the_random_numbers_of_its_call():
    @qd.kernel
    def dropout(x: Array):
        for i in x:
            x[i] *= qd.random(qd.f64)

    x, function = reals(9).requires_grad_(), qd.ad.torch_function(dropout, "x")
    first, second = function(x), function(x)
    assert (first != second).all()
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], first / x)


def test_a_derivative_that_would_end_in_a_field_is_refused():
    scratch = qd.field(qd.f64, 3)

    @qd.kernel
    def turn(x: Array):
        for i in x:
            scratch[i] = x[i] ** 2
        for i in x:
            x[i] = scratch[2 - i]

    result = qd.ad.torch_function(turn, "x")(reals(3).requires_grad_())
    with pytest.raises(qd.QuadrantsAutodiffError, match="through scratch"):
        result.sum().backward()


def test_bad_arguments():
    x, gain, state = arguments()
    with pytest.raises(qd.QuadrantsRuntimeTypeError, match="gain"):
        operation(x, reals(2), state)
    with pytest.raises(TypeError, match="missing the argument 'state'"):
        operation(x, gain)
    with pytest.raises(TypeError, match="must be arrays"):
        operation(x, gain, qd.ndarray(qd.f64, 3))
    with pytest.raises(TypeError, match="Expected a kernel"):
        qd.ad.torch_function(model, "state")


def test_a_tape_passes_gradients_on_to_torch():
    x, state = reals(4).requires_grad_(), reals(3).requires_grad_()
    expected = torch.autograd.grad(model(3 * x, 2, state).sum(), x)[0]
    with qd.ad.Tape() as tape:
        swing(3 * x, 2, state)
    state.grad.fill_(1)
    tape.grad()
    torch.testing.assert_close(x.grad, expected)
