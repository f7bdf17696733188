"""The handler that XLA calls on CUDA, with the test in the place of XLA. So JAX need not have a GPU."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_uint64, c_void_p

import jax
import numpy as np
import pytest
from operator_kernels import raise_to, swing

import quadrants as qd
from quadrants._native import core

pytestmark = pytest.mark.cuda_only

Array = qd.types.NDArray
X = np.linspace(0.2, 1.1, 5, dtype=np.float32)
# XLA's numbers for the types of scalars and for a scalar attribute, and the places in its table of functions.
TYPES = {qd.i32: 4, qd.u64: 9, qd.f16: 10, qd.f32: 11}
SCALAR = 3
CREATE_ERROR, STREAM, DEVICE_ORDINAL, TABLE_WORDS = 6, 10, 23, 24
Function = ctypes.CFUNCTYPE(c_void_p, ctypes.POINTER(c_uint64))


def on_gpu(values):
    values = np.atleast_1d(values)
    array = qd.ndarray({"float32": qd.f32, "float16": qd.f16, "int32": qd.i32}[values.dtype.name], values.shape)
    array.from_numpy(values)
    return array


def lowered_for(platform, function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=(platform,))


class Xla:
    """It has a stream that keeps no order with any other. Its structs are written as words of 8 bytes."""

    def __init__(self):
        self.driver, self.stream, self.ordinal = ctypes.CDLL("libcuda.so"), c_void_p(), 0
        self.kept, self.errors = [], []
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context := c_void_p()), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuStreamCreate", ctypes.byref(self.stream), 1)

    def close(self):
        self.call("cuStreamSynchronize", self.stream)
        self.call("cuStreamDestroy_v2", self.stream)
        self.call("cuCtxPopCurrent_v2", ctypes.byref(c_void_p()))

    def call(self, name, *arguments):
        assert getattr(self.driver, name)(*arguments) == 0

    def words(self, *values):
        self.kept.append((c_uint64 * len(values))(*values))
        return ctypes.addressof(self.kept[-1])

    def table(self):
        def create_error(arguments):
            self.errors.append(ctypes.string_at(arguments[2]).decode())
            return 1

        def answer(value):
            return lambda arguments: arguments.__setitem__(3, value)

        table = [8 * TABLE_WORDS] + [0] * (TABLE_WORDS - 1)
        functions = {
            CREATE_ERROR: create_error,
            STREAM: answer(self.stream.value),
            DEVICE_ORDINAL: answer(self.ordinal),
        }
        for place, function in functions.items():
            self.kept.append(Function(function))
            table[place] = ctypes.cast(self.kept[-1], c_void_p).value
        return self.words(*table)

    def buffers(self, arrays):
        items = [
            self.words(0, 0, TYPES[array.dtype], array.__cuda_array_interface__["data"][0], 1, self.words(*array.shape))
            for array in arrays
        ]
        return 0, 0, len(items), 0, self.words(*items)

    def prepare(self, lowered, operands, results):
        """What runs the one custom call of a program on another thread, and raises its error."""
        (number,) = re.findall(r"@quadrants_launch.*number = (\d+)", lowered.as_text())
        scalar = self.words(TYPES[qd.u64], self.words(int(number)))
        attributes = 0, 0, 1, self.words(SCALAR), 0, self.words(scalar)
        frame = self.words(0, 0, self.table(), 0, 3, *self.buffers(operands), *self.buffers(results), *attributes)
        signature = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(core.xla_handler(), None)
        self.kept += [operands, results]

        def run():
            with ThreadPoolExecutor() as threads:
                if threads.submit(ctypes.CFUNCTYPE(c_void_p, c_void_p)(address), frame).result():
                    raise RuntimeError(self.errors.pop())

        return run

    def capture(self, run):
        """What repeats the commands that `run` gives to the stream. A wait would fail during this."""
        graph, ready = c_void_p(), c_void_p()
        self.call("cuStreamBeginCapture_v2", self.stream, 2)
        try:
            run()
        finally:
            self.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        self.call("cuGraphInstantiateWithFlags", ctypes.byref(ready), graph, c_uint64(0))
        self.call("cuGraphDestroy", graph)

        def replay():
            self.call("cuGraphLaunch", ready, self.stream)
            self.call("cuStreamSynchronize", self.stream)
            self.call("cuGraphExecDestroy", ready)

        return replay


@pytest.fixture(autouse=True)
def on_the_stream_of_xla(runtime):
    qd.init(enable_fallback=False, gpu_xla_stream=True)


@pytest.fixture
def xla():
    instance = Xla()
    yield instance
    instance.close()


def test_only_the_platform_of_the_kernels_has_no_callback():
    gradient = jax.grad(lambda x: qd.ad.jax_function(swing, "state")(x, 0.5, x).sum())
    own, other = (lowered_for(platform, gradient, X).as_text() for platform in ("cuda", "cpu"))
    assert "quadrants_launch" in own and "callback" not in own
    assert "quadrants_launch" not in other and "callback" in other


def test_a_launch_is_in_order_with_our_own_commands(xla):
    lowered, result = lowered_for("cuda", qd.ad.jax_function(swing, "state"), X, 0.5, X), on_gpu(X)
    x, gain, state = on_gpu(X), on_gpu(np.float32(0.5)), on_gpu(2 * X)
    run = xla.prepare(lowered, [x, gain, state], [result])
    for value in (0.25, 3):
        gain.fill(value)
        run()
        np.testing.assert_allclose(result.to_numpy(), np.sin(value * 2 * X) + X * X, 1e-4, 1e-5)
    np.testing.assert_array_equal(state.to_numpy(), 2 * X)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_all_commands_of_a_gradient_go_to_the_stream_with_no_wait(xla, dtype):
    @qd.kernel
    def scale(x: Array, y: Array):
        for i in y:
            y[i] *= x[i]

    def gradient(x, y, seed):
        return jax.vjp(qd.ad.jax_function(scale, "y"), x, y)[1](seed)

    x, y, seed = (np.arange(start, start + 5, dtype=dtype) for start in (1, 3, 7))
    results = [on_gpu(np.full(5, -1, dtype)) for _ in range(3)]
    run = xla.prepare(lowered_for("cuda", gradient, x, y, seed), list(map(on_gpu, (x, y, seed))), results)
    replay = xla.capture(run)
    assert all((result.to_numpy() == -1).all() for result in results)
    replay()
    np.testing.assert_array_equal([result.to_numpy() for result in results[1:]], [y * seed, x * seed])


def test_a_gradient_gets_the_memory_that_its_loops_need(xla):
    def gradient(count, x, y, seed):
        return jax.vjp(lambda x: qd.ad.jax_function(raise_to, "y")(count, x, y), x)[1](seed)

    count, ones, results = on_gpu(np.int32(0)), np.ones_like(X), [on_gpu(X) for _ in range(3)]
    run = xla.prepare(lowered_for("cuda", gradient, 1, X, X, X), [count, *map(on_gpu, (X, ones, ones))], results)
    for value in (2, 40, 3):
        count.fill(value)
        run()
        np.testing.assert_allclose(results[1].to_numpy(), value * X ** (value - 1), 1e-4)


def test_a_call_on_another_gpu_is_refused(xla):
    xla.ordinal, result = 1, on_gpu(X)
    lowered = lowered_for("cuda", qd.ad.jax_function(swing, "state"), X, 0.5, X)
    with pytest.raises(RuntimeError, match="JAX runs this on GPU 1, and kernels run on GPU 0"):
        xla.prepare(lowered, [on_gpu(X), on_gpu(np.float32(1)), on_gpu(2 * X)], [result])()
    np.testing.assert_array_equal(result.to_numpy(), X)


def test_a_failed_check_is_an_error_of_the_call(xla):
    qd.init(debug=True, gpu_xla_stream=True)
    lowered = lowered_for("cuda", qd.ad.jax_function(swing, "state"), X[1:], 0.5, X)
    with pytest.raises(RuntimeError, match="Out of bound access"):
        xla.prepare(lowered, [on_gpu(X[1:]), on_gpu(np.float32(1)), on_gpu(X)], [on_gpu(X)])()
