"""An operation or a conversion gives one answer from Python, on constants, at run time, and on the Python backend."""

import itertools
import math
import warnings

import numpy as np
import pytest

import quadrants as qd
from quadrants._values import ops

REALS = [0.0, 1.0, -1.0, 0.5, 2.5, -2.5, 7.0, math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 7, -7, 31, 32, 40]
ON_ONE_REAL = "abs sqrt rsqrt sin cos tan asin acos tanh exp log floor ceil round"
ON_TWO_REALS = "max min raw_div raw_mod truediv floordiv mod atan2 pow"
ON_TWO_INTEGERS = "max min raw_div raw_mod floordiv mod bit_shl bit_sar bit_shr"
TABLE = [
    *((name, qd.f32, [(x,) for x in REALS]) for name in ON_ONE_REAL.split()),
    *((name, qd.f32, list(itertools.product(REALS, REALS))) for name in ON_TWO_REALS.split()),
    *((name, qd.i32, list(itertools.product(INTEGERS, INTEGERS))) for name in ON_TWO_INTEGERS.split()),
]


@pytest.fixture(params=["default", "strict", "python"])
def backend(request):
    if request.param == "python":
        qd.init(qd.python)
    else:
        qd.init(fast_math=request.param == "default")


@pytest.mark.usefixtures("backend")
@pytest.mark.filterwarnings("ignore:You are unrolling")
@pytest.mark.parametrize(("name", "dtype", "rows"), TABLE, ids=[f"{row[0]}-{row[1]}" for row in TABLE])
def test_operations(name, dtype, rows):
    operation, arity = getattr(ops, name), len(rows[0])

    @qd.kernel
    def apply(operands: qd.types.NDArray, out: qd.types.NDArray):
        for row in qd.static(range(len(rows))):
            out[0, row] = operation(*rows[row])
        for row in range(len(rows)):
            out[1, row] = operation(*[operands[row, k] for k in qd.static(range(arity))])

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        from_python = [operation(*row) for row in rows]
        of_vectors = operation(*(qd.Vector(column, dtype) for column in zip(*rows, strict=True)))
        of_numpy_scalars = [operation(*map(dtype.numpy.type, row)) for row in rows]
    out = np.zeros((2, len(rows)), dtype.numpy)
    apply(np.array(rows, dtype.numpy), out)
    # Vulkan's own sine has few digits.
    tolerance = 0 if dtype is qd.i32 else 1e-3 if qd.cfg.arch in (qd.vulkan, qd.metal) else 1e-6
    for other in (*out, of_vectors.to_list(), of_numpy_scalars):
        np.testing.assert_allclose(other, from_python, rtol=tolerance, atol=tolerance / 10)


def test_the_answers_to_odd_cases():
    assert [qd.max(1.0, math.nan), qd.min(math.nan, 1.0), qd.raw_div(1, 0), qd.raw_mod(1, 0)] == [1, 1, 0, 0]
    assert [qd.log(0), qd.rsqrt(0), qd.round(2.5), qd.round(-0.5)] == [-math.inf, math.inf, 3, -1]
    assert [qd.bit_shr(-1, 28), qd.bit_shr(-1, 32), qd.bit_shr(-(2**40), 60)] == [15, 0, 15]
    assert qd.raw_div(np.array([7, -7, 7]), np.array([2, 2, 0])).tolist() == [3, -3, 0]
    assert ((qd.Vector([0], qd.i64) + 1) << 40).to_list() == [2**40]
    assert math.isnan(qd.sqrt(-1))


def test_pythons_operators_on_constants_keep_its_rules():
    @qd.kernel
    def compute() -> qd.types.vector(2, qd.f32):
        return qd.Vector([1.0 // 0.1, (1 << 40) >> 38])

    assert compute().to_list() == [9, 4]


# Each is beside a tie of the narrow type, and the type in between would round it onto that tie.
NEAR_TIES = [
    (qd.f64, qd.f16, 1 + 2**-11 + 2**-40, 1 + 2**-10),
    (qd.f64, qd.f16, -(1 + 3 * 2**-11 - 2**-40), -(1 + 2**-10)),
    (qd.f64, qd.f16, 65520 - 2**-20, 65504),
    (qd.f64, qd.f16, 1e300, math.inf),
    (qd.i64, qd.f32, 2**60 + 2**36 + 1, 2**60 + 2**37),
    (qd.i64, qd.f32, -(2**60 + 3 * 2**36 - 1), -(2**60 + 2**37)),
    (qd.u64, qd.f32, 2**63 + 2**39 + 1, 2**63 + 2**40),
    (qd.i64, qd.f16, 2**40, math.inf),
]


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(("wide", "narrow", "number", "nearest"), NEAR_TIES)
def test_a_conversion_rounds_once(wide, narrow, number, nearest):
    stored, copied = qd.field(narrow, 40), qd.field(narrow, 1)

    @qd.kernel
    def convert(source: qd.types.NDArray, argument: narrow):
        for i in source:
            stored[i] = qd.cast(source[i], narrow)
        stored[37], stored[38] = qd.cast(number, narrow), argument

    convert(np.full(37, number, wide.numpy), number)
    stored[39] = number
    copied.from_numpy(np.array([number], wide.numpy))
    assert [*stored.to_numpy().tolist(), copied[0], narrow(number)] == [nearest] * 42


@pytest.mark.usefixtures("backend")
def test_a_negative_integer_without_a_sign_shows_its_bits(capsys):
    @qd.kernel
    def show(byte: qd.i8, word: qd.i32, long: qd.i64):
        print(f"{byte:x} {word:X} {word:o} {long:x} {word:d}")

    show(-2, -2, -2)
    qd.sync()
    assert capsys.readouterr().out == "fe FFFFFFFE 37777777776 fffffffffffffffe -2\n"


def test_constants_and_percent_formats_show_bits_too(capsys):
    @qd.kernel
    def show(word: qd.i32):
        print(f"{-2:x}", "%u" % word)  # noqa: UP031

    show(-2)
    qd.sync()
    assert capsys.readouterr().out == "fffffffe 4294967294\n"
