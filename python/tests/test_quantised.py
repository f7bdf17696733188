"""Quantised fields hold what their formats say, and writes to one word never lose each other."""

import math
import pickle

import numpy as np
import pytest

import quadrants as qd
from quadrants.types import quant

RANDOM = np.random.default_rng(5)


def packed(*fields, size, bits=32, shared=False):
    word = qd.BitpackedFields(bits)
    word.place(*fields, shared_exponent=shared)
    qd.root.dense(qd.i, size).place(word)
    return fields if len(fields) > 1 else fields[0]


def round_away(values):
    return np.sign(values) * np.floor(np.abs(values) + 0.5)


def wide_reals(*shape):
    return (RANDOM.normal(size=shape) * 2.0 ** RANDOM.integers(-20, 20, shape)).astype(np.float32)


@pytest.mark.parametrize(("bits", "widths"), [(8, [1, 4, 3]), (16, [7, 2, 7]), (32, [13, 14, 5]), (64, [40, 1, 23])])
def test_integers_wrap_and_leave_their_neighbours_alone(bits, widths):
    signs = [True, False, True]
    fields = [qd.field(quant.int(width, signed, qd.i64)) for width, signed in zip(widths, signs, strict=True)]
    packed(*fields, size=50, bits=bits)
    values = RANDOM.integers(-(2**45), 2**45, (3, 50))
    for field, row in zip(fields, values, strict=True):
        field.from_numpy(row)
    for field, row, width, signed in zip(fields, values, widths, signs, strict=True):
        least = -(2 ** (width - 1)) * signed
        np.testing.assert_array_equal(field.to_numpy(), (row - least) % 2**width + least)


@pytest.mark.parametrize(("bits", "signed"), [(7, True), (12, False), (32, True), (32, False)])
def test_fixed_point_rounds_to_the_nearest_step_and_saturates(bits, signed):
    x = packed(qd.field(quant.fixed(bits, signed, max_value=4)), size=200)
    values = np.r_[RANDOM.uniform(-6, 6, 196), np.inf, -np.inf, np.nan, 0].astype(np.float32)
    x.fill(1)
    x.from_numpy(values)
    step = 4 / 2 ** (bits - signed)
    expected = np.clip(round_away(np.nan_to_num(values).astype(float) / step) * step, -4 * signed, 4 - step)
    np.testing.assert_array_equal(x.to_numpy(), expected.astype(np.float32))


@pytest.mark.parametrize(
    ("exp", "frac", "signed", "compute"),
    [(5, 11, True, qd.f32), (4, 3, False, qd.f32), (8, 24, True, qd.f32), (5, 40, True, qd.f64)],
)
def test_floats_keep_their_leading_digits(exp, frac, signed, compute):
    x = packed(qd.field(quant.float(exp, frac, signed, compute)), size=300, bits=64)
    values = (wide_reals(300) / np.float64(3)).astype(compute.numpy)
    x.from_numpy(values)
    unit = 2.0 ** (np.floor(np.log2(np.abs(values.astype(float)))) - (frac - signed))
    largest = (2 - 2.0 ** -(frac - signed)) * 2.0**2 ** (exp - 1)
    expected = np.clip(round_away(values / unit) * unit, -largest * signed, largest)
    np.testing.assert_array_equal(x.to_numpy(), np.where(np.abs(expected) < 2.0 ** (2 - 2 ** (exp - 1)), 0, expected))


@pytest.mark.parametrize("options", [{}, {"debug": True}, {"opt_level": 0}])
def test_a_vector_is_rounded_to_its_shared_exponent_as_a_whole(options):
    qd.init(qd.cfg.arch, **options)
    v = packed(qd.Vector.field(3, quant.float(exp=7, frac=19)), size=300, bits=64, shared=True)

    @qd.kernel
    def assign(values: qd.types.ndarray()):
        for i in v:
            v[i] = [values[i, 0], values[i, 1], values[i, 2]]

    values = wide_reals(300, 3)
    unit = 2.0 ** (np.floor(np.log2(np.abs(values).astype(float).max(axis=1, keepdims=True))) - 17)
    expected = round_away(values / unit).clip(1 - 2**18, 2**18 - 1) * unit
    for write in (assign, v.from_numpy):
        v.fill(1e15)  # one by one, the new components would drown in the old
        write(values)
        np.testing.assert_array_equal(v.to_numpy(), expected)


def test_a_write_to_one_sharer_keeps_the_others_that_the_kernel_does_not_name():
    a, b = packed(qd.field(quant.float(6, 10, False)), qd.field(quant.float(6, 14)), size=1, shared=True)
    b[0] = -0.375
    a[0] = 100
    assert (a[0], b[0]) == (100, -0.375)
    a[0] = 1e6
    assert (a[0], b[0]) == (round(1e6 / 1024) * 1024, 0)


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_parallel_writes_to_one_word_are_all_kept(bits):
    cells, size = bits // 4, 64
    counts = qd.field(quant.int(4, False))
    qd.root.dense(qd.i, size // cells).quant_array(qd.i, cells, bits).place(counts, offset=-7)

    @qd.kernel
    def count(targets: qd.types.ndarray()):
        for i in counts:
            counts[i] = i
        for k in targets:
            counts[targets[k]] += 1

    targets = RANDOM.integers(0, size, 20_000, np.int32)
    count(targets - 7)
    np.testing.assert_array_equal(counts.to_numpy(), (np.arange(size) - 7 + np.bincount(targets)) % 16)


def test_every_atomic_gives_the_old_value():
    n, x, y = packed(
        qd.field(quant.int(9)), qd.field(quant.fixed(20, scale=0.25)), qd.field(quant.float(6, 20)), size=1, bits=64
    )
    tickets = qd.field(qd.i32, 200)

    @qd.kernel
    def update() -> qd.i32:
        for i in range(200):
            tickets[qd.atomic_add(n[0], 1)] += 1
            qd.atomic_min(x[0], -i / 4)
            y[0] += 2
        return qd.atomic_cas(n[0], 200, -5)

    assert update() == 200
    assert (n[0], x[0], y[0], set(tickets.to_numpy())) == (-5, -199 / 4, 400, {1})


def test_a_fixed_point_sum_keeps_steps_that_its_computed_type_cannot():
    x = packed(qd.field(quant.fixed(32, scale=1)), size=1)

    @qd.kernel
    def add():
        x[0] = 2**30
        for _ in range(1024):
            x[0] += 1

    add()
    assert x[0] == 2**30 + 1024


def test_components_have_types_of_their_own_and_take_run_time_indices():
    m = qd.Matrix.field(
        2, 2, [[quant.fixed(8, scale=0.5), quant.float(5, 4)], [quant.fixed(8, scale=2), quant.fixed(6, scale=1)]]
    )
    for row in range(2):
        packed(m.get_scalar_field(row, 0), m.get_scalar_field(row, 1), size=3)

    @qd.kernel
    def through(row: qd.i32, column: qd.i32) -> qd.f32:
        m[1][row, column] = 5.3
        return m[1][row, column]

    assert [through(*at) for at in np.ndindex(2, 2)] == [5.5, 5.5, 6, 5]
    assert m.to_numpy().sum() == 22


def test_a_read_sees_the_write_before_it():
    a, b = packed(qd.field(quant.int(8)), qd.field(quant.int(8)), size=40)

    @qd.kernel
    def chain():
        for i in a:
            a[i] = 100 + i
            b[i] = a[i] // 2

    chain()
    np.testing.assert_array_equal(b.to_numpy(), np.arange(100, 140).astype(np.int8) // 2)


def test_flags_under_a_pointer_activate_their_block():
    flags = qd.field(quant.int(1, False))
    blocks = qd.root.pointer(qd.ij, 4)
    words = blocks.dense(qd.i, 2).quant_array(qd.ij, (4, 8), 32)
    words.place(flags)

    @qd.kernel
    def census() -> qd.math.ivec3:
        total = qd.Vector([0, 0, int(qd.is_active(words, [8, 16])) + 2 * int(qd.is_active(words, [0, 0]))])
        for i, j in flags:
            total += [1, int(flags[i, j]) * (100 * i + j), 0]
        return total

    flags[13, 21] = 1
    assert list(census()) == [64, 1321, 1]
    blocks.deactivate_all()
    assert not flags.to_numpy().any()


def test_a_list_of_packed_structs():
    items = qd.types.struct(kind=quant.int(3, False), weight=quant.fixed(13, scale=0.5)).field()
    word = qd.BitpackedFields(16)
    word.place(items)
    qd.root.dynamic(qd.i, 64).place(word)

    @qd.kernel
    def fill() -> qd.f32:
        for i in range(20):
            items.append(qd.Struct(kind=i, weight=i + 0.1))
        total = 0.0
        for i in items:
            total += items[i].kind + items[i].weight
        return total

    assert fill() == sum(i % 8 + i for i in range(20))


def test_packing_saves_memory():
    flags = qd.field(quant.int(1, False))
    qd.root.dense(qd.i, 4).quant_array().place(flags)

    @qd.kernel
    def span() -> qd.u64:
        return qd.get_addr(flags, 127) - qd.get_addr(flags, 0)

    assert span() == 12
    assert (flags.parent(2)._cell_size_bytes, flags.parent(3)._cell_size_bytes) == (4, 16)


def test_the_cache_tells_formats_apart():
    for scale in (0.5, 0.25):
        qd.init(qd.cfg.arch)
        x = packed(qd.field(quant.fixed(8, scale=scale)), size=1)
        x[0] = 0.3
        assert x[0] == scale


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: quant.int(40), ValueError, "from 1 to 32"),
        (lambda: quant.int(4, compute=qd.f32), ValueError, "integer type"),
        (lambda: quant.fixed(8, scale=math.nan), ValueError, "positive"),
        (lambda: quant.float(9, 10), ValueError, "exp must be"),
        (lambda: qd.BitpackedFields(24), ValueError, "8, 16, 32 or 64"),
        (lambda: qd.field(quant.int(4), 8), RuntimeError, "BitpackedFields"),
        (lambda: qd.field(quant.fixed(4), needs_grad=True), RuntimeError, "needs_grad"),
        (lambda: qd.Vector.ndarray(2, quant.int(4), 8), RuntimeError, "cannot be quantised"),
        (lambda: qd.Vector.field(2, [quant.int(4), quant.fixed(4)]), RuntimeError, "same compute type"),
        (lambda: packed(qd.field(qd.i8), size=1), RuntimeError, "Only fields of the types"),
        (lambda: packed(qd.Vector.field(3, quant.int(11)), size=1), RuntimeError, "need 33 bits"),
        (lambda: packed(qd.Vector.field(2, quant.int(4)), size=1, shared=True), SyntaxError, "share an exponent"),
        (lambda: qd.root.quant_array(qd.i, 8, 32).place(qd.field(quant.int(5))), RuntimeError, "room for 4"),
        (lambda: qd.root.quant_array(qd.i, 8, 32).dense(qd.i, 2), RuntimeError, "no other nodes"),
        (lambda: packed(qd.field(quant.int(4)), size=1).to_numpy(copy=False), ValueError, "quantised"),
        (lambda: pickle.dumps(packed(qd.field(quant.int(4)), size=1)), TypeError, "quantised"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
