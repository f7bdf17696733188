"""The driver's streams and events. A stand-in runs only what a wait needs, so each missing dependency fails here."""

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.cuda_or_amd_only

Array = qd.types.NDArray
COUNT = 300
RAMP = np.arange(COUNT, dtype=np.int32)


@pytest.fixture(autouse=True)
def real_streams(runtime):
    qd.init(enable_fallback=False, gpu_streams=True)


@qd.kernel
def affine(source: Array, target: Array, factor: int, term: int):
    for i in target:
        target[i] = factor * source[i] + term


def ramp():
    array = qd.ndarray(qd.i32, COUNT)
    array.from_numpy(RAMP)
    return array


def test_handles_are_the_drivers_until_they_are_destroyed():
    stream, other, event, x = qd.create_stream(), qd.create_stream(), qd.create_event(), ramp()
    assert 0 not in (stream.handle, other.handle, event.handle) and stream.handle != other.handle
    for _ in range(2):
        stream.destroy()
        event.destroy()
    assert (stream.handle, event.handle) == (0, 0)
    affine(x, x, 2, 0, qd_stream=other)
    event.wait(other)
    affine(x, x, 1, 1, qd_stream=stream)
    np.testing.assert_array_equal(x.to_numpy(), 2 * RAMP + 1)


def test_a_stream_is_in_order_with_the_default_one_in_both_directions():
    x, expected, streams = ramp(), RAMP, [qd.create_stream(), None, qd.create_stream(), None]
    for term in range(8):
        affine(x, x, 3, term, qd_stream=streams[term % 4])
        expected = 3 * expected + term
    np.testing.assert_array_equal(x.to_numpy(), expected)


def test_an_event_orders_two_streams_by_its_latest_record():
    x, expected, streams, event = ramp(), RAMP, [qd.create_stream(), qd.create_stream()], qd.create_event()
    event.wait(streams[0])
    for term in range(6):
        affine(x, x, 3, term, qd_stream=streams[0])
        event.record(streams[0])
        event.wait(streams[1])
        streams.reverse()
        expected = 3 * expected + term
    event.synchronize()
    np.testing.assert_array_equal(x.to_numpy(), expected)


@pytest.mark.parametrize("first_to_go", ["array", "stream"])
def test_a_launch_outlives_its_array_and_its_stream(first_to_go):
    held, target = {"array": ramp(), "stream": qd.create_stream()}, ramp()
    affine(held["array"], target, 2, 5, qd_stream=held["stream"])
    del held[first_to_go]
    np.testing.assert_array_equal(target.to_numpy(), 2 * RAMP + 5)


def test_a_stream_outlives_its_session():
    stream = qd.create_stream()
    affine(ramp(), ramp(), 2, 5, qd_stream=stream)
    qd.init(enable_fallback=False)
    x = ramp()
    affine(x, x, 2, 5, qd_stream=stream)
    np.testing.assert_array_equal(x.to_numpy(), 2 * RAMP + 5)
    qd.init(qd.cpu)
    with pytest.raises(qd.QuadrantsRuntimeError, match="is a stream of"):
        affine(RAMP, RAMP.copy(), 2, 5, qd_stream=stream)


def test_each_stream_has_its_own_scratch_memory_and_reports():
    @qd.kernel
    def centre(x: Array) -> int:
        total = 0
        for i in x:
            total += x[i]
        for i in x:
            x[i] -= total // COUNT
        return total

    with qd.create_stream() as first, qd.create_stream() as second:
        x, y = ramp(), 2 * RAMP
        assert (centre(x, qd_stream=first), centre(y, qd_stream=second)) == (RAMP.sum(), 2 * RAMP.sum())
    np.testing.assert_array_equal([x.to_numpy(), y], [RAMP - 149, 2 * RAMP - 299])


def test_small_copies_keep_their_data_when_the_staging_memory_is_reused():
    streams, targets = [qd.create_stream(), qd.create_stream()], [qd.ndarray(qd.i32, 4) for _ in range(12)]
    for number, target in enumerate(targets):
        affine(np.full(50_000, number, np.int32), target, 1, 0, qd_stream=streams[min(number, 1)])
    assert [target[3] for target in targets] == list(range(12))


def test_launches_on_one_sparse_tree_take_turns_across_streams():
    x = qd.field(qd.i32)
    qd.root.pointer(qd.i, 4).dense(qd.i, 4).place(x)

    @qd.kernel
    def append_digit(digit: int):
        for i in x:
            x[i] = 10 * x[i] + digit

    x[0] = x[4] = 0
    streams = [qd.create_stream() for _ in range(3)]
    for digit, stream in enumerate(streams, 1):
        append_digit(digit, qd_stream=stream)
    streams[-1].synchronize()
    assert x.to_numpy().tolist() == [123] * 8 + [0] * 8


@pytest.mark.parametrize(("on_stream", "gpu_graphs"), [(False, False), (True, True)])
def test_sections_start_after_what_came_before_and_end_before_what_follows(on_stream, gpu_graphs):
    qd.init(enable_fallback=False, gpu_streams=True, gpu_graphs=gpu_graphs)

    @qd.kernel(graph=True)
    def many(x: Array, rows: Array):
        with qd.graph.parallel_context():
            for row in qd.static(range(10)):
                with qd.graph.parallel():
                    for i in x:
                        rows[row, i] = x[i] + row
        for i in x:
            for row in range(10):
                x[i] += rows[row, i]

    @qd.kernel
    def two(x: Array, y: Array):
        with qd.stream_parallel():
            for i in x:
                x[i] += 1
            for i in x:
                x[i] *= 2
        with qd.stream_parallel():
            for i in y:
                y[i] *= 5

    x, y, stream = ramp(), ramp(), qd.create_stream() if on_stream else None
    many(x, qd.ndarray(qd.i32, (10, COUNT)))
    affine(x, y, 1, 1, qd_stream=stream)
    two(x, y, qd_stream=stream)
    affine(y, y, 1, 1, qd_stream=stream)
    np.testing.assert_array_equal([x.to_numpy(), y.to_numpy()], [22 * RAMP + 92, 55 * RAMP + 231])


def test_only_a_stream_of_this_gpu_can_be_wrapped():
    def foreign(**members):
        return type("Foreign", (), members)()

    with pytest.raises(TypeError, match="__cuda_stream__"):
        qd.Stream.wrap(12345)
    with pytest.raises(ValueError, match="GPU 7"):
        qd.Stream.wrap(foreign(cuda_stream=0, device_index=7))
    with pytest.raises(ValueError, match="per-thread"):
        qd.Stream.wrap(foreign(ptr=2, device_id=-1))
    x, legacy = ramp(), foreign(__cuda_stream__=lambda _: (0, 0))
    affine(x, x, 2, 1, qd_stream=qd.Stream.wrap(legacy))
    np.testing.assert_array_equal(x.to_numpy(), 2 * RAMP + 1)
    qd.init(qd.cpu)
    with pytest.raises(RuntimeError, match="Only CUDA and AMD"):
        qd.Stream.wrap(legacy)
