"""Loops whose inner loops a GPU may share among the lanes of a subgroup. Every back end must give the same numbers."""

import numpy as np
import pytest
import random_rows

import quadrants as qd

Array = qd.types.NDArray
# On both sides of the length from which a subgroup shares a row, and with a last round that is not full.
WIDTHS = [0, 1, 63, 256, 333]


@pytest.fixture(autouse=True)
def with_teams(runtime):
    qd.init(enable_fallback=False, gpu_teams=True)


def upload(values):
    array = qd.ndarray(qd.f32 if values.dtype == np.float32 else qd.i32, values.shape)
    array.from_numpy(values)
    return array


def reals(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def integers(*shape):
    return np.random.default_rng(1).integers(-1000, 1000, shape, np.int32)


@qd.kernel
def softmax(scores: Array, shares: Array):
    for i in range(scores.shape[0]):
        peak, total = scores[i, 0], 0.0
        for j in range(scores.shape[1]):
            peak = qd.max(peak, scores[i, j])
        for j in range(scores.shape[1]):
            shares[i, j] = qd.exp(scores[i, j] - peak)
            total += shares[i, j]
        for j in range(scores.shape[1]):
            shares[i, j] /= total


@qd.kernel
def statistics(x: Array, out: Array, first: int) -> int:
    everything = 0
    for i in range(x.shape[0]):
        total, least, mixed, product = 7, 500, 5, 3
        for j in range(first, x.shape[1]):
            total += x[i, j]
            least = qd.min(least, x[i, j])
            mixed ^= x[i, j]
            product *= x[i, j] | 1
        out[i, 0] += total
        out[i, 1], out[i, 2], out[i, 3] = least, mixed, product
        everything += total
    return everything


@qd.kernel
def shifted_copy(source: Array, target: Array):
    for i in range(source.shape[0]):
        for j in range(1, source.shape[1]):
            target[i, j] = source[i, j - 1] + 1


@pytest.mark.parametrize("width", WIDTHS[1:])
@pytest.mark.parametrize("is_in_place", [False, True])
def test_softmax_of_rows(width, is_in_place):
    values = 5 * reals(5, width)
    scores = upload(values)
    shares = scores if is_in_place else upload(0 * values)
    softmax(scores, shares)
    np.testing.assert_allclose(shares.to_numpy(), np.exp(values) / np.exp(values).sum(1, keepdims=True), rtol=2e-5)


@pytest.mark.parametrize("width", [*WIDTHS, 700])
def test_each_total_starts_once_and_is_written_once(width):
    x, out = integers(6, width + 3), upload(np.full((6, 4), 10, np.int32))
    everything, rows = statistics(upload(x), out, 3), x[:, 3:]
    totals = 7 + rows.sum(1)
    products = 3 * (rows | 1).prod(1, np.int32)
    expected = [10 + totals, rows.min(1, initial=500), 5 ^ np.bitwise_xor.reduce(rows, 1), products]
    np.testing.assert_array_equal(out.to_numpy().T, expected)
    assert everything == totals.sum()


def test_arguments_that_overlap_keep_the_order_of_an_inner_loop():
    x = upload(np.zeros((3, 300), np.int32))
    shifted_copy(x, x)
    np.testing.assert_array_equal(x.to_numpy(), np.tile(np.arange(300), (3, 1)))


def test_each_statement_sees_what_the_one_before_it_wrote():
    @qd.kernel
    def run(x: Array, y: Array):
        for i in range(x.shape[0]):
            last = x.shape[1] - 1
            before = x[i, last]
            x[i, 0] = 1000
            for j in range(x.shape[1]):
                x[i, j] += before
            for j in range(x.shape[1]):
                y[i, j] = x[i, last - j] + x[i, 40]
            y[i, last] += 1

    values = integers(5, 300)
    x, y = upload(values), upload(0 * values)
    run(x, y)
    changed = np.column_stack([np.full(5, 1000), values[:, 1:]]) + values[:, -1:]
    np.testing.assert_array_equal(y.to_numpy(), changed[:, ::-1] + changed[:, 40:41] + (np.arange(300) == 299))


def test_a_range_that_ends_at_the_largest_index():
    @qd.kernel
    def run(out: Array, first: int, end: int):
        for i in out:
            count = 0
            for j in range(first, end):
                count += (j ^ i) & 1
            out[i] = count

    out = upload(np.zeros(2, np.int32))
    run(out, 2**31 - 1002, 2**31 - 1)
    assert out.to_numpy().tolist() == [500, 501]


def test_a_running_sum_keeps_its_order():
    @qd.kernel
    def run(x: Array, y: Array):
        for i in range(x.shape[0]):
            total = 0
            for j in range(x.shape[1]):
                total += x[i, j]
                y[i, j] = total

    values = integers(4, 300)
    y = upload(0 * values)
    run(upload(values), y)
    np.testing.assert_array_equal(y.to_numpy(), values.cumsum(1))


@pytest.mark.parametrize("dtype", [qd.f32, qd.f64])
def test_forces_between_all_pairs_of_fields(dtype):
    points = reals(150, 3).astype(dtype.numpy)
    position, force = qd.Vector.field(3, dtype, len(points)), qd.Vector.field(3, dtype, len(points))
    position.from_numpy(points)

    @qd.kernel
    def run():
        for i in position:
            for j in range(position.shape[0]):
                d = position[j] - position[i]
                force[i] += d / (d.norm_sqr() + 1)

    run()
    apart = points[None] - points[:, None]
    np.testing.assert_allclose(force.to_numpy(), (apart / ((apart**2).sum(2, keepdims=True) + 1)).sum(1), atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_random_rows(seed):
    random_rows.check(seed)


@pytest.mark.cuda_only
def test_lanes_share_the_rows_unless_the_kernel_is_deterministic():
    def has_shuffles():
        return "shfl.sync" in softmax.inspect(upload(reals(2, 2)), upload(reals(2, 2))).assembly()

    assert has_shuffles()
    qd.init(gpu_teams=True, deterministic=True)
    assert not has_shuffles()
