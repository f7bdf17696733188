"""Device memory that is shared with torch, CuPy and JAX. No stand-in can run these."""

import numpy as np
import pytest

import quadrants as qd

pytestmark = [pytest.mark.cuda_or_amd_only, pytest.mark.hardware]

# Enough that a kernel is still running when the next library is called.
COUNT = 1 << 25


@qd.kernel
def increment(x: qd.types.NDArray):
    for index in qd.grouped(x):
        x[index] += 1


@qd.kernel
def total(x: qd.types.NDArray) -> qd.i64:
    result = qd.i64(0)
    for index in qd.grouped(x):
        result += x[index]
    return result


def test_torch_and_kernels_take_turns_on_our_array():
    import torch

    array = qd.ndarray(qd.i32, COUNT)
    view = array.to_torch(copy=False)
    assert view.is_cuda
    for _ in range(10):
        increment(array)
        view *= 2
    assert total(array) == 2046 * COUNT
    assert torch.equal(torch.from_dlpack(array), torch.full_like(view, 2046))


@pytest.mark.parametrize("own_stream", [False, True])
def test_a_kernel_updates_a_tensor_of_torch_in_place(own_stream):
    import torch

    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        tensor = torch.zeros((4096, COUNT // 4096), dtype=torch.int32, device="cuda")
        for _ in range(10):
            increment(tensor.T[::2])
            tensor *= 2
        assert (tensor[:, ::2] == 2046).all() and not tensor[:, 1::2].any()


def test_torch_captures_a_kernel_on_its_own_stream():
    import torch

    tensor, graph, own = (
        torch.zeros(COUNT, dtype=torch.int32, device="cuda"),
        torch.cuda.CUDAGraph(),
        torch.cuda.Stream(),
    )
    increment(tensor)
    stream = qd.Stream.wrap(own)
    with torch.cuda.graph(graph, stream=own):
        increment(tensor, qd_stream=stream)
        tensor *= 2
    for _ in range(3):
        graph.replay()
    assert (tensor == 22).all()


def test_an_operator_of_torch_goes_on_the_current_stream():
    import torch

    @qd.kernel
    def square(x: qd.types.NDArray, y: qd.types.NDArray):
        for i in x:
            y[i] = x[i] * x[i]

    qd.init(gpu_streams=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.rand(COUNT, device="cuda", requires_grad=True)
        y = qd.ad.torch_function(square, "y")(3 * x, torch.zeros_like(x))
        y.sum().backward()
        assert torch.allclose(y, 9 * x * x) and torch.allclose(x.grad, 18 * x)


def test_a_consumer_on_its_own_stream_waits_for_our_kernels():
    import torch

    array = qd.ndarray(qd.i32, COUNT)
    for _ in range(200):
        increment(array)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.from_dlpack(array).min().item() == 200


def test_copies_from_and_to_tensors_on_the_device():
    import torch

    field, values = qd.Vector.field(3, qd.f32, (5, 7)), torch.rand(5, 7, 3, device="cuda")
    field.from_torch(values)
    np.testing.assert_array_equal(field.to_numpy(), values.cpu().numpy())
    copy = field.to_torch(device="cuda")
    field.from_torch(2 * values.double())
    assert torch.equal(copy, values) and torch.equal(field.to_torch(device="cuda"), 2 * values)


def test_cupy_reads_ours_by_both_protocols_and_we_update_its_own():
    import cupy

    array, own = qd.ndarray(qd.i32, COUNT), cupy.arange(COUNT, dtype=np.int32)
    for share in (cupy.asarray, cupy.from_dlpack):
        increment(array)
        share(array)[...] *= 3
    assert total(array) == 12 * COUNT
    increment(own[::-2])
    np.testing.assert_array_equal(own.get(), np.arange(COUNT) + np.arange(COUNT) % 2)


def test_jax_reads_ours_and_we_read_its_own():
    import jax.numpy as jnp

    array = qd.ndarray(qd.i32, COUNT)
    for _ in range(50):
        increment(array)
    assert jnp.from_dlpack(array).min() == 50
    assert total(jnp.arange(COUNT, dtype=np.int32)) == COUNT * (COUNT - 1) // 2


@pytest.mark.parametrize("arch", [qd.cpu, qd.vulkan])
def test_tensors_out_of_a_kernels_reach_are_copied_there_and_back(arch):
    import torch

    @qd.kernel
    def add(first: qd.types.NDArray, second: qd.types.NDArray, source: qd.types.NDArray):
        for i in first:
            first[i] += source[i]
            second[i] += 100

    qd.init(arch)
    data, source = torch.zeros(12, dtype=torch.int32, device="cuda"), torch.arange(6, dtype=torch.int32, device="cuda")
    wanted = data.clone()
    for _ in range(2):
        add(data[1::2], data[2:8], source)
        wanted[1::2] += source
        wanted[2:8] += 100
        assert torch.equal(data, wanted)
        source *= 2
