"""Vector code gives what scalar code gives, whatever the length and the control flow."""

import re

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only

Array = qd.types.ndarray()
LENGTHS = [0, 1, 3, 15, 17, 31, 100, 1001]


@qd.kernel
def collatz(source: Array, out: Array):
    for i in source:
        n, steps = source[i] + 1, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        out[i] = steps


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(n // 2 if n % 2 == 0 else 3 * n + 1)


@qd.kernel
def exits(source: Array, out: Array):
    for i in source:
        if source[i] % 7 == 0:
            continue
        total = 0
        for k in range(source[i] % 5, source[i] % 23):
            if k == 3:
                continue
            if total > 60:
                break
            total += k * k - i % 3
        out[i] = total


def exits_model(value, i):
    total = 0
    for k in range(value % 5, value % 23):
        if k != 3 and total <= 60:
            total += k * k - i % 3
    return -1 if value % 7 == 0 else total


@qd.kernel
def neighbours(source: Array, out: Array):
    for i in source:
        if 0 < i < source.shape[0] - 1:
            out[i] = source[i - 1] * source[i + 1] - (source[i] ^ source[0]) * (i & 3)


def neighbours_model(source, i):
    return source[i - 1] * source[i + 1] - (source[i] ^ source[0]) * (i & 3) if 0 < i < len(source) - 1 else -1


@qd.kernel
def table(source: Array, out: Array):
    for i in source:
        cells = qd.Vector.zero(qd.i32, 20)
        for k in range(20):
            cells[k] = source[i] * k + k * k * i - (source[i] >> 1) * (k ^ i)
        out[i] = cells[source[i] % 20] + cells[7]


def table_model(value, i):
    return sum(value * k + k * k * i - (value >> 1) * (k ^ i) for k in (value % 20, 7))


CASES = {
    "collatz": (collatz, lambda source, i: collatz_steps(source[i] + 1)),
    "exits": (exits, lambda source, i: exits_model(source[i], i)),
    "neighbours": (neighbours, neighbours_model),
    "table": (table, lambda source, i: table_model(source[i], i)),
}


def is_vectorised(kernel, *arguments):
    return [("vectorised with" in remark) for remark in kernel.inspect(*arguments).remarks()]


@pytest.mark.parametrize("vectorize", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_vector_and_scalar_code_agree_with_python_at_odd_lengths(name, vectorize):
    qd.init(arch=qd.cpu, cpu_max_num_threads=2, vectorize=vectorize)
    kernel, model = CASES[name]
    for length in LENGTHS:
        source = np.random.default_rng(length).integers(0, 500, length, dtype=np.int32)
        padded = np.full(length + 32, -1, np.int32)
        kernel(source, padded[:length])
        assert padded.tolist() == [model(source.tolist(), i) for i in range(length)] + [-1] * 32
    assert is_vectorised(kernel, source, padded) == [True] * vectorize


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_reductions_ignore_inactive_lanes(dtype):
    qd.init(arch=qd.cpu, cpu_max_num_threads=2, default_fp=dtype)

    @qd.kernel
    def summary(values: Array) -> tuple[float, float, int]:
        total, largest, count = 0.0, -1000.0, 0
        for i in values:
            total += values[i]
            qd.atomic_max(largest, values[i])
            if values[i] < -50:
                count += 1
        return total, largest, count

    for length in LENGTHS:
        values = -np.random.default_rng(length).integers(1, 100, length).astype(dtype)
        assert summary(values) == (values.sum(), values.max(initial=-1000), (values < -50).sum())
    assert is_vectorised(summary, values) == [True]


def test_interleaved_components_in_rows_of_any_length():
    qd.init(arch=qd.cpu, cpu_max_num_threads=2)
    Points = qd.types.ndarray(qd.math.vec3, 2)

    @qd.kernel
    def twist(source: Points, out: Points):
        for i, j in source:
            out[i, j].xz = (source[i, j].cross(source[i, j].yzx) * (i + 1) + j).zy

    for shape in [(1, 1), (5, 3), (3, 17), (40, 33)]:
        source = np.random.default_rng(0).integers(-9, 9, (*shape, 3)).astype(np.float32)
        out, want = np.full_like(source, 7), np.full_like(source, 7)
        twist(source, out)
        i, j = np.indices(shape)[..., None]
        want[..., [0, 2]] = (np.cross(source, source[..., [1, 2, 0]]) * (i + 1) + j)[..., [2, 1]]
        np.testing.assert_array_equal(out, want)
    assert is_vectorised(twist, source, out) == [True]


def test_the_machine_code_of_a_divergent_loop_has_vector_instructions():
    @qd.kernel
    def halvings(values: Array, counts: Array):
        for i in values:
            x, count = values[i], 0
            while x > 1:
                x = x * 0.5 if x > 100 else x * x * 0.001
                count += 1
            counts[i] = count

    def packed_multiplies(vectorize):
        qd.init(arch=qd.cpu, cpu_max_num_threads=2, vectorize=vectorize)
        assembly = halvings.inspect(np.zeros(4, np.float32), np.zeros(4, np.int32)).assembly()
        return re.findall(r"\bv?mulps\b", assembly)

    assert packed_multiplies(vectorize=True)
    assert not packed_multiplies(vectorize=False)


def test_opt_level_0_leaves_the_code_as_it_was_written():
    @qd.kernel
    def total(values: Array) -> qd.f32:
        result = 0.0
        for i in values:
            result += values[i] * values[i]
        return result

    def loads_and_vectors(opt_level):
        qd.init(arch=qd.cpu, cpu_max_num_threads=2, opt_level=opt_level)
        values = np.arange(100, dtype=np.float32)
        assert total(values) == values @ values
        view = total.inspect(values)
        return len(re.findall(r"qd.load .*ndarray", view.ir("tasks"))), "x float>" in view.ir("llvm-ir")

    assert loads_and_vectors(opt_level=0) == (2, False)
    assert loads_and_vectors(opt_level=1) == (1, True)


def test_every_lane_survives_the_polls_of_a_long_loop():
    @qd.kernel
    def count(source: Array, out: Array):
        for i in source:
            n, total = 0, 0
            while n < source[i]:
                n += 1
                total = total * 3 + i
            out[i] = total

    # Long enough for the runtime to ask for attention several times.
    source, out = np.full(32, 40_000_000, np.int32), np.zeros(32, np.int32)
    assert "vectorised with" in count.inspect(source, out).remarks()[0]
    count(source, out)
    geometric_sum = (pow(3, 40_000_000, 2**33) - 1) // 2
    assert out.view(np.uint32).tolist() == [i * geometric_sum % 2**32 for i in range(32)]


def test_a_masked_tail_reads_some_components_of_wide_vectors():
    Wide = qd.types.ndarray(qd.types.vector(4, qd.u64), 1)

    @qd.kernel
    def mix(sums: Wide, x: Wide, y: Wide, flags: Array):
        for n in range(-5, 42):
            i = n + 5
            old = y[i]
            flags[i] -= (x[i + 1][1] if flags[i] == 2 else x[i + 1][3]) ^ (old[1] ** 2)
            qd.atomic_max(y[i], x[i + 1] * old[2])
            sums[i][1] += old[2]
            sums[i][1] += old[2]
            y[i] -= y[i] + (x[i + 1][0] + x[i + 1][2] + x[i + 1][2] + x[i + 1][3])

    start = np.random.default_rng(0).integers(0, 9, (3, 48, 4)).astype(np.uint64)
    arrays, flags = [qd.ndarray(qd.types.vector(4, qd.u64), 48) for _ in start], qd.ndarray(qd.u64, 48)
    for array, values in zip(arrays, start, strict=True):
        array.from_numpy(values)
    mix(*(array[:] for array in arrays), flags)
    assert np.array_equal(arrays[0].to_numpy()[:47, 1], start[0, :47, 1] + 2 * start[2, :47, 2])
    assert np.array_equal(arrays[2].to_numpy()[:47, 0], -start[1, 1:][:, [0, 2, 2, 3]].sum(axis=1))


def test_a_remark_names_the_line_and_the_obstacle():
    qd.init(arch=qd.cpu, cpu_max_num_threads=2)

    @qd.kernel
    def chatty():
        for i in range(100):
            print(i)

    line = chatty.__wrapped__.__code__.co_firstlineno + 2
    assert chatty.inspect().remarks() == [f"{__file__}:{line}: not vectorised: it prints"]


@pytest.mark.parametrize("n", [1, 33, 64, 203])
def test_boundaries_clamps_and_wraps(n):
    @qd.kernel
    def run(x: qd.types.ndarray(), out: qd.types.ndarray(), period: qd.i32) -> qd.i32:
        n, total = x.shape[1], 0
        for i, j in x:
            out[0, i, j] = x[i, max(j - 2, 0)] + 2 * x[i, min(j + 1, n - 1)] + 3 * x[i, (j - 1) % n]
        for i, j in x:
            out[1, i, j] = (j - 70) // period + (j - 70) % period * 3 + (j + 5) % 32 + (j - 9) // 64
            if 2 <= j < n - 3 and j != 40 and i > 0:
                out[1, i, j] += x[i, j + 3]
                total += 1
        return total

    x, j = np.random.default_rng(n).integers(0, 99, (3, n), dtype=np.int32), np.arange(n)
    inside = (j >= 2) & (j < n - 3) & (j != 40) & (np.arange(3)[:, None] > 0)
    for period in (1, 7, -40, 50):
        out = np.zeros((2, 3, n), np.int32)
        assert run(x, out, period) == inside.sum()
        assert np.array_equal(out[0], x[:, np.maximum(j - 2, 0)] + 2 * x[:, np.minimum(j + 1, n - 1)] + 3 * x[:, j - 1])
        rest = (j - 70) // period + (j - 70) % period * 3 + (j + 5) % 32 + (j - 9) // 64
        assert np.array_equal(out[1], rest + inside * np.roll(x, -3, 1))


@pytest.mark.parametrize("size", [2, 3, 4, 9, 16])
def test_components_keep_the_order_of_their_accesses(size):
    steps = np.random.default_rng(size).integers(0, size, (24, 3)).tolist()

    @qd.kernel
    def run(a: qd.types.ndarray(), b: qd.types.ndarray()):
        for i in a:
            a[i] += 1
            for number, (target, first, second) in qd.static(enumerate(steps)):
                a[i][target] = a[i][first] - (b[i][second] if qd.static(number % 5 == 0) else a[i][second])
            if a[i][0] > 0:
                a[i] = b[i] * 2

    expected = np.random.default_rng(0).integers(-9, 9, (77, size), dtype=np.int32)
    array = qd.Vector.ndarray(size, qd.i32, 77)
    array.from_numpy(expected)
    run(array, array)
    expected += 1
    for target, first, second in steps:
        expected[:, target] = expected[:, first] - expected[:, second]
    assert np.array_equal(array.to_numpy(), np.where(expected[:, :1] > 0, 2 * expected, expected))
