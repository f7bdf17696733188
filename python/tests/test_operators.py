"""Operators, promotion and casts for every scalar type, against Python's exact arithmetic."""

import itertools
import math

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray
INTEGERS = [qd.i8, qd.i16, qd.i32, qd.i64, qd.u8, qd.u16, qd.u32, qd.u64]
REALS = [qd.f16, qd.f32, qd.f64]


def wrapped(value: int, dtype) -> int:
    limits = np.iinfo(dtype.numpy)
    return (value - limits.min) % 2**dtype.bits + limits.min


def edge_values(dtype) -> list[int]:
    limits = np.iinfo(dtype.numpy)
    values = [0, 1, 2, 7, dtype.bits - 1, dtype.bits, 100, -1, -2, -7, limits.min, limits.min + 1, limits.max]
    return sorted({wrapped(value, dtype) for value in values})


def integer_results(a: int, b: int, dtype) -> list[int]:
    count = min(b % 2**64, dtype.bits)
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0
    divisions = [a // b, a % b, quotient, a - quotient * b] if b else [0] * 4
    shifts = [a << count, a >> count, a % 2**dtype.bits >> count]
    power = pow(a, b, 2**64) if b >= 0 else a ** (-b % 2) * (abs(a) == 1)
    others = [a + b, a - b, a * b, a & b, a | b, a ^ b, min(a, b), max(a, b), -a, ~a, abs(a), a < b, a >= b, a == b]
    return [wrapped(value, dtype) for value in [*divisions, *shifts, power, *others]]


@pytest.mark.parametrize("vectorize", [False, True])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_operators(dtype, vectorize: bool) -> None:
    qd.init(vectorize=vectorize)

    @qd.kernel
    def run(pairs: Array, out: Array):
        for i in range(pairs.shape[0]):
            a, b = pairs[i, 0], pairs[i, 1]
            odd = [a // b, a % b, qd.raw_div(a, b), qd.raw_mod(a, b), a << b, a >> b, qd.bit_shr(a, b), a**b]
            others = [a + b, a - b, a * b, a & b, a | b, a ^ b, min(a, b), max(a, b), -a, ~a, abs(a)]
            for k, value in qd.static(enumerate([*odd, *others, a < b, a >= b, a == b])):
                out[i, k] = value

    pairs = list(itertools.product(edge_values(dtype), repeat=2))
    out = np.zeros((len(pairs), 22), dtype.numpy)
    run(np.array(pairs, dtype.numpy), out)
    assert out.tolist() == [integer_results(a, b, dtype) for a, b in pairs]


def test_division_by_constants() -> None:
    divisors = [1, -1, 2, 8, -8, 7, -7, 0]

    @qd.kernel
    def run(values: Array, out: Array):
        for i in values:
            for k, divisor in qd.static(enumerate(divisors)):
                out[i, k, 0], out[i, k, 1] = values[i] // divisor, values[i] % divisor

    values = edge_values(qd.i32)
    out = np.zeros((len(values), len(divisors), 2), np.int32)
    run(np.array(values, np.int32), out)
    assert out.tolist() == [[integer_results(a, b, qd.i32)[:2] for b in divisors] for a in values]


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_real_operators(dtype) -> None:
    qd.init(fast_math=False)

    @qd.kernel
    def run(pairs: Array, out: Array):
        for i in range(pairs.shape[0]):
            a, b = pairs[i, 0], pairs[i, 1]
            results = [a + b, a - b, a * b, a / b, min(a, b), max(a, b), a < b, a != b, a // b, qd.raw_mod(a, b)]
            for k, value in qd.static(enumerate([*results, a % b])):
                out[i, k] = value

    pairs = np.array(list(itertools.product([0, 0.5, -2.25, 49, math.inf, math.nan], repeat=2)), dtype.numpy)
    out = np.zeros((len(pairs), 11), dtype.numpy)
    run(pairs, out)
    a, b = pairs.T
    with np.errstate(all="ignore"):
        whole = np.floor(a / b)
        plain = [a + b, a - b, a * b, a / b, np.fmin(a, b), np.fmax(a, b), a < b, a != b]
        np.testing.assert_array_equal(out.T, [*plain, whole, np.fmod(a, b), a - whole * b])


@pytest.mark.parametrize(
    ("left", "right", "total", "quotient", "shifted"),
    [
        (qd.i8, qd.i8, qd.i8, qd.f32, qd.i8),
        (qd.u8, qd.i16, qd.i16, qd.f32, qd.u8),
        (qd.i32, qd.u32, qd.u32, qd.f32, qd.i32),
        (qd.u32, qd.i64, qd.i64, qd.f32, qd.u32),
        (qd.u1, qd.u1, qd.i32, qd.f32, qd.i32),
        (qd.i64, qd.f16, qd.f16, qd.f32, qd.i64),
        (qd.u16, qd.f64, qd.f64, qd.f64, qd.u16),
    ],
    ids=str,
)
def test_promotion(left, right, total, quotient, shifted) -> None:
    @qd.kernel
    def types(a: left, b: right) -> tuple[bool, bool, bool]:
        return (a + b).dtype == (b + a).dtype == total, (a / b).dtype == quotient, (a << int(b)).dtype == shifted

    assert types(1, 1) == (True, True, True)


@pytest.mark.parametrize("source", REALS, ids=str)
def test_casts_to_integers_saturate(source) -> None:
    @qd.kernel
    def run(values: Array, outs: qd.template()):
        for i in values:
            for out in qd.static(outs):
                out[i] = qd.cast(values[i], out.dtype)

    powers = [sign * 2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]
    with np.errstate(over="ignore"):
        values = np.array([0.9, -0.9, -1.5, 127.5, math.inf, -math.inf, math.nan, *powers], source.numpy)
    outs = tuple(qd.field(dtype, len(values)) for dtype in INTEGERS)
    run(values, outs)
    for out in outs:
        limits = np.iinfo(out.dtype.numpy)
        expected = [0 if math.isnan(x) else int(min(max(x, limits.min), limits.max)) for x in values.tolist()]
        assert out.to_numpy().tolist() == expected


@pytest.mark.parametrize("source", INTEGERS, ids=str)
def test_casts_from_integers(source) -> None:
    @qd.kernel
    def run(values: Array, outs: qd.template()):
        for i in values:
            for out in qd.static(outs):
                out[i] = qd.cast(values[i], out.dtype)

    values = np.array(edge_values(source), source.numpy)
    outs = tuple(qd.field(dtype, len(values)) for dtype in [*INTEGERS, qd.u1, qd.f32, qd.f64])
    run(values, outs)
    for out in outs:
        np.testing.assert_array_equal(out.to_numpy(), values.astype(out.dtype.numpy))


def test_bit_cast() -> None:
    @qd.kernel
    def run(x: qd.f32) -> tuple[qd.u32, qd.f64]:
        return qd.bit_cast(x, qd.u32), qd.bit_cast(qd.i64(1025) << 52, qd.f64)

    assert run(-1.5) == (0xBFC00000, 4.0)


def test_literal_takes_the_type_that_it_is_used_at() -> None:
    @qd.kernel
    def run(x: qd.f64, n: qd.i64) -> tuple[qd.f64, qd.f64, qd.i64]:
        narrow = 0.1
        return x * 0.1, narrow, n + 2**40

    assert run(1, 1) == (0.1, float(np.float32(0.1)), 2**40 + 1)


def test_default_types() -> None:
    qd.init(default_fp=qd.f64, default_ip=qd.i64)

    @qd.kernel
    def run(n: int) -> tuple[float, int]:
        return 1 / n, n << 40

    assert run(3) == (1 / 3, 3 << 40)


def test_division_by_zero_is_an_error_in_debug_mode() -> None:
    qd.init(debug=True)

    @qd.kernel
    def quotient(a: int, b: int) -> int:
        return a // b

    with pytest.raises(qd.QuadrantsAssertionError, match="division by zero"):
        quotient(17, 0)
    assert quotient(17, 5) == 3


def test_denormals_flush_to_zero_only_in_kernels() -> None:
    @qd.kernel
    def run(x: float) -> tuple[float, float]:
        return x * x, 1e-40

    assert run(1e-20) == (0, 0)
    assert np.float32(1e-20) ** 2 > 0
