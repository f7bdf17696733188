"""Launches on the streams of torch and CuPy, and in torch's graphs. No stand-in can run these."""

import gc

import numpy as np
import pytest
from operator_kernels import raise_to, swing, swung

import quadrants as qd

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.cuda_or_amd_only, pytest.mark.hardware]

Array = qd.types.NDArray
X = np.linspace(0.2, 1.1, 1000, dtype=np.float32)
START = np.cos(7 * X)
# Of the GPU's clock: about a second, in which the host has only a few commands to queue.
DELAY = 2_000_000_000


@qd.kernel
def affine(x: Array, gain: qd.i32, offset: qd.i32):
    for i in x:
        x[i] = gain * x[i] + offset


@qd.kernel
def add_total(x: Array):
    total = 0
    for i in x:
        total += x[i]
    for i in x:
        x[i] += total


def on_gpu(values, requires_grad=False):
    return torch.tensor(values, device="cuda", requires_grad=requires_grad)


def assert_close(tensor, expected):
    np.testing.assert_allclose(tensor.detach().cpu().numpy(), expected, 1e-4, 1e-5)


@pytest.fixture(autouse=True)
def with_streams(runtime):
    qd.init(gpu_streams=True, enable_fallback=False)


@pytest.fixture(params=["default stream", "side stream"])
def stream(request):
    """Torch's current stream during the test."""
    chosen = torch.cuda.Stream() if request.param == "side stream" else torch.cuda.default_stream()
    with torch.cuda.stream(chosen):
        yield chosen
    torch.cuda.synchronize()


def behind_a_delay(stream, work):
    """What `work` returns when it is queued on a busy stream. It must not wait for that stream."""
    work()  # loading code, or freeing it, may wait for the device
    gc.collect()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(DELAY)
    end_of_delay = stream.record_event()
    result = work()
    assert not end_of_delay.query()
    return result


def captured(work):
    """A graph of `work`, and what that has returned. It runs once before, on the same stream."""
    graph, own = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(own):
        work()
    gc.collect()  # to free code would end the capture
    with torch.cuda.graph(graph, stream=own):
        return graph, work()


def current_stream():
    return qd.Stream.wrap(torch.cuda.current_stream())


def test_a_launch_is_queued_between_the_work_of_torch(stream):
    wrapped = qd.Stream.wrap(stream)

    def work():
        x = torch.arange(1000, dtype=torch.int32, device="cuda") % 7
        affine(x, 3, 1, qd_stream=wrapped)
        x *= 2
        add_total(x, qd_stream=wrapped)
        return x + 5

    expected = 2 * (3 * (np.arange(1000) % 7) + 1)
    assert behind_a_delay(stream, work).tolist() == (expected + expected.sum() + 5).tolist()


def test_a_launch_is_queued_between_the_work_of_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as own:
        wrapped = qd.Stream.wrap(own)

        def work():
            x = cupy.arange(1000, dtype=np.int32)
            affine(x, 3, 1, qd_stream=wrapped)
            return 2 * x

        result = behind_a_delay(torch.cuda.ExternalStream(own.ptr), work)
        np.testing.assert_array_equal(result.get(), 6 * np.arange(1000) + 2)


def test_our_own_array_is_in_order_with_a_launch_on_a_busy_stream(stream):
    array, wrapped = qd.ndarray(qd.i32, 8), qd.Stream.wrap(stream)

    def work():
        affine(array, 2, 1, qd_stream=wrapped)
        affine(array, 10, 0)

    behind_a_delay(stream, work)
    assert array.to_numpy().tolist() == [210] * 8


@pytest.mark.parametrize("make", [qd.ndarray, qd.field])
def test_copies_from_and_to_a_tensor_follow_its_stream(stream, make):
    array, x = make(qd.i32, 1000), torch.arange(1000, dtype=torch.int32, device="cuda")
    torch.cuda._sleep(DELAY // 10)
    array.from_torch(3 * x)
    np.testing.assert_array_equal(array.to_numpy(), 3 * np.arange(1000))
    other = make(qd.i32, 1000)
    other.copy_from(array)
    torch.cuda._sleep(DELAY // 10)
    copy = other.to_torch(device="cuda")
    other.fill(0)
    assert copy.is_cuda and copy.tolist() == list(range(0, 3000, 3))


def test_kernels_in_a_graph_of_torch_take_new_values():
    x = torch.zeros(100, dtype=torch.int32, device="cuda")

    def work():
        affine(x, 3, 1, qd_stream=current_stream())
        add_total(x, qd_stream=current_stream())
        return 2 * x

    graph, result = captured(work)
    for step in (1, 5, 2):
        x.copy_(step * torch.arange(100))
        graph.replay()
        expected = 3 * step * np.arange(100) + 1
        assert result.tolist() == (2 * (expected + expected.sum())).tolist()


@pytest.mark.parametrize("need", ["result", "print", "array on the host"])
def test_a_launch_that_needs_the_host_is_refused_in_a_capture(need):
    @qd.kernel
    def first(x: Array) -> qd.i32:
        return x[0]

    @qd.kernel
    def show(x: Array):
        print(x[0])

    x, is_refused = torch.zeros(4, dtype=torch.int32, device="cuda"), []
    kernel, argument = {"result": (first, x), "print": (show, x)}.get(need, (add_total, np.zeros(4, np.int32)))

    def work():
        affine(x, 2, 1, qd_stream=current_stream())
        try:
            kernel(argument, qd_stream=current_stream())
        except qd.QuadrantsRuntimeError as error:
            is_refused.append("being captured" in str(error))

    captured(work)
    assert is_refused == [True] and x.tolist() == [1] * 4


def test_the_forward_pass_does_not_wait(stream):
    function, x, state = qd.ad.torch_function(swing, "state"), on_gpu(X), on_gpu(START)
    result = behind_a_delay(stream, lambda: function(2 * x, 0.5, state) + 1)
    assert_close(result, swung(2 * X, 0.5, START) + 1)
    assert_close(state, START)


@pytest.mark.parametrize("place_of_gain", ["cpu", "cuda"])
@pytest.mark.parametrize("options", [{"gpu_streams": True}, {"gpu_streams": False}, {"arch": qd.cpu}], ids=str)
def test_backward(stream, options, place_of_gain):
    qd.init(enable_fallback=False, **options)
    x, state = on_gpu(X, requires_grad=True), on_gpu(START, requires_grad=True)
    gain = torch.tensor(0.5, device=place_of_gain, requires_grad=True)
    result = qd.ad.torch_function(swing, "state")(3 * x, gain, state)
    (result * on_gpu(X)).sum().backward()
    assert result.is_cuda
    assert_close(result, swung(3 * X, 0.5, START))
    assert_close(x.grad, 18 * X * X)
    assert_close(state.grad, 0.5 * np.cos(0.5 * START) * X)
    assert_close(gain.grad, (START * np.cos(0.5 * START) * X).sum(dtype=np.float64))


def test_backward_through_a_loop_whose_length_is_an_argument(stream):
    function = qd.ad.torch_function(raise_to, "y")
    for count in (2, 9, 3):
        x = on_gpu(X, requires_grad=True)
        (first,) = torch.autograd.grad(function(count, x, torch.ones_like(x)).sum(), x, create_graph=True)
        assert_close(first, count * X ** (count - 1))
        assert_close(torch.autograd.grad(first.sum(), x)[0], count * (count - 1) * X ** (count - 2))


def test_forward_mode(stream):
    function, state = qd.ad.torch_function(swing, "state"), on_gpu(START)
    point, change = (on_gpu(X), on_gpu(0.5)), (on_gpu(START), on_gpu(2.0))
    result, tangent = torch.func.jvp(lambda x, gain: function(x, gain, state), point, change)
    assert_close(result, swung(X, 0.5, START))
    assert_close(tangent, 2 * X * START + 2 * START * np.cos(0.5 * START))


def test_vmap_of_the_function_and_of_its_gradient(stream):
    function, state, columns = qd.ad.torch_function(swing, "state"), on_gpu(START), np.outer(X, np.float32([1, 2, 3]))
    assert_close(torch.vmap(lambda x: function(x, 0.5, state), 1)(on_gpu(columns)), swung(columns.T, 0.5, START))
    gradient = torch.func.grad(lambda x: function(x, 0.5, state).sum())
    assert_close(torch.vmap(gradient, 1)(on_gpu(columns)), 2 * columns.T)


def test_a_write_to_an_input_is_refused():
    x = on_gpu(X)
    with pytest.raises(ValueError, match="read-only"):
        qd.ad.torch_function(swing, "x")(x, 0.5, x)
    assert_close(x, X)


@pytest.mark.parametrize("gpu_streams", [False, True])
def test_the_forward_pass_in_a_graph_takes_new_values(gpu_streams):
    qd.init(gpu_streams=gpu_streams, enable_fallback=False)
    function, x, gain, state = qd.ad.torch_function(swing, "state"), on_gpu(X), on_gpu(0.0), on_gpu(START)
    graph, result = captured(lambda: function(x, 0.5, function(x, gain, state)))
    for step in (1, 3, 2):
        x.copy_(on_gpu(step * X))
        gain.fill_(step / 4)
        graph.replay()
        assert_close(result, swung(step * X, 0.5, swung(step * X, step / 4, START)))


def test_a_derivative_is_refused_in_a_capture():
    function, x, state = qd.ad.torch_function(swing, "state"), on_gpu(X), on_gpu(START)
    with pytest.raises(qd.QuadrantsRuntimeError, match=r"derivative .* being captured"):
        captured(lambda: torch.func.jvp(lambda x: function(x, 0.5, state), (x,), (state,)))
