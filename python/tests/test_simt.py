"""Subgroups, blocks and shared memory, against NumPy."""

import numpy as np
import pytest

import quadrants as qd
from quadrants.lang.simt import block, subgroup, warp

Array = qd.types.ndarray()
N = 256
rng = np.random.default_rng(0)


@pytest.fixture(params=[32, 64])
def width(request):
    """The CPU runs at both widths, and a GPU at its own."""
    arch = qd.cfg.arch
    if arch == qd.cpu:
        qd.init(arch=arch, cpu_subgroup_size=request.param)
    return subgroup.group_size()


def per_thread(function, *inputs, dtype=None, block_dim=128):
    """What `function` gives in each thread, for that thread's element of each input."""

    @qd.kernel
    def run(x: Array, y: Array, out: Array):
        qd.loop_config(block_dim=block_dim)
        for i in range(x.shape[0]):
            out[i] = function(*[x[i], y[i]][: len(inputs)])

    out = np.zeros(len(inputs[0]), dtype or inputs[0].dtype)
    run(inputs[0], inputs[-1], out)
    return out


def numbers(dtype):
    if np.dtype(dtype).kind == "f":
        return rng.integers(-99, 99, N).astype(dtype) / 4
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, N, dtype=dtype)


def spread(values, size):
    return np.repeat(values, size)


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.float32, np.int64, np.float64])
def test_shuffles(width, dtype):
    x, lane, first = numbers(dtype), np.arange(N) % width, np.arange(N) // width * width
    sources = rng.integers(0, width, N, dtype=np.int32)
    assert np.array_equal(per_thread(subgroup.shuffle, x, sources), x[first + sources])
    assert np.array_equal(per_thread(lambda v: subgroup.shuffle_xor(v, 3), x), x[np.arange(N) ^ 3])
    assert np.array_equal(per_thread(subgroup.broadcast_first, x), x[first])
    down, up = np.where(lane + 2 < width, lane + 2, lane), np.where(lane >= 2, lane - 2, lane)
    assert np.array_equal(per_thread(lambda v: subgroup.shuffle_down(v, 2), x), x[first + down])
    assert np.array_equal(per_thread(lambda v: subgroup.shuffle_up(v, 2), x), x[first + up])


def test_thread_indices(width):
    @qd.kernel
    def run(out: Array):
        qd.loop_config(block_dim=64)
        for i, j in qd.ndrange((5, 35), 7):
            out[i - 5, j, 0] = block.global_thread_idx()
            out[i - 5, j, 1] = block.thread_idx()
            out[i - 5, j, 2] = subgroup.invocation_id()

    out, position = np.zeros((30, 7, 3), np.int32), np.arange(210)
    run(out)
    assert np.array_equal(out.reshape(-1, 3).T, [position, position % 64, position % width])


def test_votes(width):
    flags = (rng.random(N) < 0.3).astype(np.int32) * 6
    masks = ((flags.reshape(-1, width) != 0) << np.arange(width, dtype=np.uint64)).sum(1, dtype=np.uint64)
    assert np.array_equal(per_thread(subgroup.ballot, flags, dtype=np.uint64), spread(masks, width))
    assert np.array_equal(per_thread(lambda f: subgroup.ballot_first_n(f, 3), flags), spread(masks & 7, width))
    pairs = flags.reshape(-1, 2)
    for vote, expected in [
        (subgroup.any_true_tiled, pairs.any(1)),
        (subgroup.all_true_tiled, pairs.all(1)),
        (subgroup.all_equal_tiled, pairs[:, 0] == pairs[:, 1]),
    ]:
        assert np.array_equal(per_thread(lambda f, vote=vote: vote(f, 1), flags), spread(expected, 2))


OPERATIONS = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def exclusive(name, tiles):
    limits = np.iinfo(tiles.dtype)
    identity = {"mul": 1, "min": limits.max, "max": limits.min, "and": ~tiles.dtype.type(0)}.get(name, 0)
    scanned = OPERATIONS[name].accumulate(tiles, 1, dtype=tiles.dtype)
    return np.hstack([np.full((len(tiles), 1), identity, tiles.dtype), scanned[:, :-1]]).ravel()


@pytest.mark.parametrize("name", OPERATIONS)
def test_scans(width, name):
    x = numbers(np.uint32 if name in ("min", "and") else np.int32)
    expected = OPERATIONS[name].accumulate(x.reshape(-1, width), 1, dtype=x.dtype).ravel()
    assert np.array_equal(per_thread(getattr(subgroup, f"inclusive_{name}"), x), expected)
    tiled = getattr(subgroup, f"exclusive_{name}_tiled")
    assert np.array_equal(per_thread(lambda v: tiled(v, 2), x), exclusive(name, x.reshape(-1, 4)))


@pytest.mark.parametrize("name", ["add", "min", "max"])
def test_reductions(width, name):
    x, heads, combine = numbers(np.float32), (rng.random(N) < 0.1).astype(np.int32), OPERATIONS[name]
    expected = spread(combine.reduce(x.reshape(-1, width), 1), width)
    assert np.array_equal(per_thread(getattr(subgroup, f"reduce_all_{name}"), x), expected)
    expected = x.copy()
    for i in np.flatnonzero((heads == 0) & (np.arange(N) % width != 0)):
        expected[i] = combine(expected[i - 1], x[i])
    assert np.array_equal(per_thread(getattr(subgroup, f"segmented_reduce_{name}"), x, heads), expected)


def test_sorting_breaks_ties_by_value(width):
    def packed(key, value):
        key, value = subgroup.bitonic_sort_kv(key, value)
        return key * 1000 + value

    keys, values = rng.integers(0, 5, N, dtype=np.int32), rng.permutation(N).astype(np.int32)
    expected = np.sort((keys * 1000 + values).reshape(-1, width)).ravel()
    assert np.array_equal(per_thread(packed, keys, values), expected)


@pytest.mark.parametrize("name", ["add", "min", "max"])
def test_block_scans(width, name):
    x = numbers(np.int64)
    scanned = OPERATIONS[name].accumulate(x.reshape(-1, 128), 1)
    for family, expected in [
        ("inclusive", scanned.ravel()),
        ("exclusive", exclusive(name, x.reshape(-1, 128))),
        ("reduce_all", spread(scanned[:, -1], 128)),
    ]:
        operation = getattr(block, f"{family}_{name}")
        assert np.array_equal(per_thread(lambda v, operation=operation: operation(v, 128, qd.i64), x), expected)


def test_a_block_scan_keeps_the_order(width):
    @qd.func
    def latest(a, b):
        return b if b != 0 else a

    x = np.where(rng.random(N) < 0.05, np.arange(N), 0).astype(np.int32)
    expected = np.maximum.accumulate(x.reshape(-1, 128), 1).ravel()
    assert np.array_equal(per_thread(lambda v: block.inclusive_scan(v, 128, latest, qd.i32), x), expected)


def test_barriers_that_count(width):
    flags = np.concatenate([np.zeros(64), np.ones(64), rng.integers(0, 3, 128)]).astype(np.int32)
    counts = spread((flags.reshape(-1, 64) != 0).sum(1), 64)
    assert np.array_equal(per_thread(block.sync_count_nonzero, flags, block_dim=64), counts)
    assert np.array_equal(per_thread(block.sync_any_nonzero, flags, block_dim=64), counts > 0)
    assert np.array_equal(per_thread(block.sync_all_nonzero, flags, block_dim=64), counts == 64)


def test_radix_rank(width):
    def rank(key):
        bins, below = block.SharedArray(256, qd.i32), block.SharedArray(256, qd.i32)
        return block.radix_rank_match_atomic_or(key, 256, 8, 4, 5, bins, below)

    keys = numbers(np.uint32)
    assert np.array_equal(per_thread(rank, keys, block_dim=256), np.argsort(np.argsort(keys >> 4 & 31, kind="stable")))


def test_a_tiled_matrix_product():
    @qd.func
    def stage(tile: qd.template(), row, column, value):
        tile[row, column] = value

    @qd.kernel
    def multiply(a: Array, b: Array, out: Array):
        qd.loop_config(block_dim=64)
        for top, left, row, column in qd.ndrange(3, 3, 8, 8):
            tiles, total = [block.SharedArray((8, 8), qd.f32) for _ in range(2)], 0.0
            for step in range(3):
                stage(tiles[0], row, column, a[8 * top + row, 8 * step + column])
                stage(tiles[1], row, column, b[8 * step + row, 8 * left + column])
                block.sync()
                for k in range(tiles[0].shape[1]):
                    total += tiles[0][row, k] * tiles[1][k, column]
                block.sync()
            out[8 * top + row, 8 * left + column] = total

    a, b, out = (rng.integers(-9, 9, (24, 24)).astype(np.float32) for _ in range(3))
    multiply(a, b, out)
    assert np.array_equal(out, a @ b)


def test_shared_vectors_and_atomics():
    @qd.kernel
    def run(x: Array, out: Array):
        qd.loop_config(block_dim=32)
        for i in range(N):
            sums = block.SharedArray(2, qd.math.vec2)
            if i % 32 < 2:
                sums[i % 2] = 0
            block.sync()
            sums[i % 2] += qd.math.vec2(x[i], 1)
            block.sync()
            out[i] = sums[i % 2].x / sums[i % 2].y

    x, out = numbers(np.float32), np.zeros(N, np.float32)
    run(x, out)
    np.testing.assert_allclose(out, np.tile(x.reshape(-1, 16, 2).mean(1), 16).ravel(), rtol=1e-6)


def test_warp_functions(width):
    size, full = min(width, 32), 0xFFFFFFFF
    x, index = rng.integers(0, 3, N, dtype=np.int32), np.arange(N)
    warps, bits = x.reshape(-1, size), 1 << np.arange(size, dtype=np.int64)

    def run(function):
        return per_thread(lambda v: function(qd.u32(full), v), x, dtype=np.int64)

    assert np.array_equal(run(lambda mask, v: warp.ballot(v)), spread((warps != 0) @ bits, size))
    assert np.array_equal(run(lambda mask, v: warp.active_mask()), np.full(N, bits.sum()))
    assert np.array_equal(run(warp.match_any), ((warps[:, :, None] == warps[:, None]) @ bits).ravel())
    assert np.array_equal(run(lambda mask, v: warp.match_all(mask, v * 0)), np.full(N, full))
    assert np.array_equal(run(warp.match_all), spread((warps == warps[:, :1]).all(1) * full, size))
    assert np.array_equal(run(warp.any_nonzero), spread(warps.any(1), size))
    assert np.array_equal(run(warp.all_nonzero), spread(warps.all(1), size))
    assert np.array_equal(run(warp.unique), spread(warps.all(1) == warps.any(1), size))
    assert np.array_equal(run(lambda mask, v: warp.shfl_sync_f32(mask, v, 1)), spread(warps[:, 1], size))
    assert np.array_equal(run(lambda mask, v: warp.shfl_xor_i32(mask, v, 1)), x[index ^ 1])
    assert np.array_equal(run(lambda mask, v: warp.shfl_up_i32(mask, v, 1)), x[index - (index % size > 0)])
    assert np.array_equal(run(lambda mask, v: warp.shfl_down_i32(mask, v, 1)), x[index + (index % size < size - 1)])


@pytest.mark.parametrize("tile_type", [qd.simt.Tile16x16, qd.simt.Tile32x32], ids=["16", "32"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-3), (np.float64, 1e-10)], ids=["single", "double"])
def test_blocked_cholesky_in_tiles(width, tile_type, dtype, tolerance):
    size, real = tile_type.SIZE, {np.float32: qd.f32, np.float64: qd.f64}[dtype]

    @qd.kernel
    def factorise(a: Array):
        qd.loop_config(block_dim=size)
        for thread in range(a.shape[0] * size):
            batch = thread // size
            corner, side = tile_type.zeros(dtype=real), tile_type.zeros(dtype=real)
            corner[:] = a[batch, 0:size, 0:size]
            corner.cholesky_(1e-9)
            side[:] = a[batch, size : 2 * size, 0:size]
            corner.solve_triangular_(side)
            a[batch, 0:size, 0:size] = corner
            a[batch, size : 2 * size, 0:size] = side
            rest = tile_type.eye(dtype=real)
            rest[:] = a[batch, size : 2 * size, size : 2 * size]
            for k in range(size):
                column = a[batch, size : 2 * size, k]
                rest -= qd.outer(column, column)
            rest.cholesky_(1e-9)
            a[batch, size : 2 * size, size : 2 * size] = rest

    roots = rng.normal(size=(2, size + 5, size + 5))
    matrices = (roots @ roots.transpose(0, 2, 1) + np.eye(size + 5)).astype(dtype)
    expected = np.linalg.cholesky(matrices)
    if width < size:
        with pytest.raises(qd.QuadrantsCompilationError, match="does not fit in this device's subgroup"):
            factorise(matrices)
    else:
        factorise(matrices)
        np.testing.assert_allclose(np.tril(matrices), expected, atol=tolerance)


def test_segments_in_a_wide_tile_must_keep_to_their_subgroups():
    def sums(value, head):
        return subgroup.segmented_reduce_add_tiled(value, head, subgroup.log2_group_size() + 1)

    width, ones = subgroup.group_size(), np.ones(256, np.int32)
    heads = (np.arange(256) % (2 * width) == width).astype(np.int32)
    np.testing.assert_array_equal(per_thread(sums, ones, heads), np.arange(256) % width + 1)
    heads[width] = 0
    with pytest.raises(qd.QuadrantsAssertionError, match="A segment spans two subgroups"):
        per_thread(sums, ones, heads)


def test_outside_a_parallel_loop_there_is_one_thread():
    @qd.kernel
    def run(x: qd.i32) -> qd.i32:
        block.sync()
        return subgroup.shuffle(x, 0) + 100 * block.thread_idx() + qd.cast(subgroup.ballot(True), qd.i32)

    assert run(7) == 8


@pytest.mark.parametrize(
    ("function", "block_dim", "message"),
    [
        (lambda v: subgroup.reduce_add_tiled(v, 7), 128, "does not fit"),
        (lambda v: block.reduce_add(v, 33, qd.i32), 128, "multiple of the subgroup size"),
        (lambda v: block.SharedArray(1 << 20, qd.f32)[0], 128, "shared memory"),
        (lambda v: sum(block.SharedArray(4096, qd.i32)[v] for _ in range(99)), 128, "shared memory"),
        (lambda v: v, 0, "block_dim must be"),
        (lambda v: v, 4096, "block_dim must be"),
    ],
)
def test_what_the_device_cannot_do_is_refused(function, block_dim, message):
    with pytest.raises(qd.QuadrantsCompilationError, match=message):
        per_thread(function, np.zeros(N, np.int32), block_dim=block_dim)
