"""The compiler against the table of scalar operators: each operator, on the edge values of each type."""

import itertools
import math

import numpy as np
import pytest

import quadrants as qd
from quadrants._native import core
from quadrants._scalars import operators
from quadrants._scalars.dtypes import BY_NAME, BY_NUMPY
from quadrants._scalars.operators import OPERATORS, Operand

# A GPU has mathematical functions of its own accuracy, and may lack a type.
pytestmark = [pytest.mark.cpu_only, pytest.mark.filterwarnings("ignore:You are unrolling")]

# The C library and NumPy may round these differently. Every other result must have the same bits.
APPROXIMATE = {"rsqrt", "sin", "cos", "tan", "asin", "acos", "atan2", "tanh", "exp", "log", "pow"}
MIXED = ["i8 u32", "u64 i64", "i64 i16", "u1 i8", "u8 u1", "i64 f32", "f16 u8", "f32 f64"]
TYPE_PAIRS = [*(f"{name} {name}" for name in BY_NAME), *MIXED]


def edge_values(dtype):
    if dtype is qd.u1:
        return [False, True]
    if dtype.is_real:
        largest = float(np.finfo(dtype.numpy).max)
        return [0.0, -0.0, 0.5, -1.0, -2.5, 3.0, largest, -largest, math.inf, -math.inf, math.nan]
    limits = np.iinfo(dtype.numpy)
    return sorted({limits.min, limits.max, *map(dtype.convert, [0, 1, -1, 2, -7, dtype.bits - 1, dtype.bits])})


def from_table(name, dtypes, rows):
    columns = zip(dtypes, zip(*rows, strict=True), strict=True)
    with np.errstate(all="ignore"):
        return operators.apply(name, *(Operand(dtype, np.array(column, dtype.numpy)) for dtype, column in columns))


def emit(name, result_type, *operands):
    result = core.intrinsic(name, *operands)
    assert result.dtype is result_type, f"{name} gives {result.dtype}, and the table {result_type}"
    return result


def from_compiler(name, dtypes, rows, result_type, constant):
    """The operands at the positions in `constant` are typed constants. The others are loaded when the kernel runs."""
    columns = [np.array(column, dtype.numpy) for dtype, column in zip(dtypes, zip(*rows, strict=True), strict=True)]

    def operands(row, variables):
        return [dtype(rows[row][k]) if k in constant else variables[k][row] for k, dtype in enumerate(dtypes)]

    @qd.kernel
    def unrolled(first: qd.types.NDArray, last: qd.types.NDArray, out: qd.types.NDArray):
        for row in qd.static(range(len(rows))):
            out[row] = emit(name, result_type, *operands(row, (first, last)))

    @qd.kernel
    def looped(first: qd.types.NDArray, last: qd.types.NDArray, out: qd.types.NDArray):
        for row in out:
            out[row] = emit(name, result_type, *operands(row, (first, last)))

    out = np.zeros(len(rows), result_type.numpy)
    (unrolled if constant else looped)(columns[0], columns[-1], out)
    return out


def disagreements(name, rows, found, expected):
    with np.errstate(all="ignore"):
        agrees = found == expected
        if expected.dtype.kind == "f":
            limits = np.finfo(expected.dtype)
            if name not in ("min", "max"):  # of two zeros, they may give either
                agrees &= np.signbit(found) == np.signbit(expected)
            if name in APPROXIMATE:
                agrees |= np.isclose(found, expected, rtol=4 * limits.eps, atol=0) & (expected != 0)
            agrees |= np.isnan(found) & np.isnan(expected)
            agrees |= (found == 0) & (expected != 0) & (abs(expected) < limits.tiny)  # kernels flush denormals
    return [f"{name}{rows[row]} is {found[row]}, not {expected[row]}" for row in np.flatnonzero(~agrees)]


def is_set_aside(name, dtypes, row, constant):
    """The cases in which a kernel is known to differ from the table."""
    is_real = any(dtype.is_real for dtype in dtypes)
    if name == "pow" and not is_real:
        return 1 in constant and row[1] < 0  # the compiler refuses it
    if name in ("floordiv", "mod") and is_real and row[1]:
        return 0 < abs(row[0] / row[1]) < 2**-126  # a kernel flushes a denormal quotient to zero
    return name == "atan2" and len(constant) == 2 and not any(row)  # see the test of that below


@pytest.mark.parametrize("constant", [(), (1,), (0, 1)], ids=["variables", "constant right", "constants"])
@pytest.mark.parametrize("types", TYPE_PAIRS)
def test_typed_operands(types, constant):
    qd.init(fast_math=False, offline_cache=False)
    left, right = (BY_NAME[name] for name in types.split())
    wrong = []
    for name, operator in OPERATORS.items():
        dtypes = (left, right)[: operator.arity]
        if operator.arity == 1 and (left is not right or constant == (1,)):
            continue
        rows = list(itertools.product(*map(edge_values, dtypes)))
        rows = [row for row in rows if not is_set_aside(name, dtypes, row, constant)]
        try:
            expected = from_table(name, dtypes, rows)
        except qd.QuadrantsTypeError:
            with pytest.raises(qd.QuadrantsTypeError, match=r"inputs only|unsupported operand"):
                from_compiler(name, dtypes, rows, left, constant)
        else:
            found = from_compiler(name, dtypes, rows, BY_NUMPY[expected.dtype], constant)
            wrong += disagreements(name, rows, found, expected)
    assert not wrong, "\n".join(wrong)


@pytest.mark.xfail(strict=True, reason="MLIR folds math.atan2 of two zeros to NaN")
def test_atan2_of_two_constant_zeros():
    assert from_compiler("atan2", (qd.f32, qd.f32), [(0.0, 0.0)], qd.f32, constant=(0, 1)).tolist() == [0]


@pytest.mark.parametrize("dtype", [qd.i64, qd.f64])
@pytest.mark.parametrize("name", OPERATORS)
def test_operands_without_a_type(name, dtype):
    """The host has unbounded integers and doubles, so it agrees with the widest types once its result is wrapped."""
    qd.init(default_ip=qd.i64, default_fp=qd.f64)
    dtypes = [dtype] * OPERATORS[name].arity
    if OPERATORS[name].only not in (None, "real" if dtype.is_real else "integral"):
        with pytest.raises(qd.QuadrantsTypeError):
            from_table(name, dtypes, [[1] * len(dtypes)])
        return
    rows = list(itertools.product(*map(edge_values, dtypes)))
    if name == "pow" and not dtype.is_real:  # Python's power of these is a real, or too large to hold
        rows = [row for row in rows if 0 <= row[1] <= 64]
    expected = from_table(name, dtypes, rows)
    result_type = BY_NUMPY[expected.dtype]
    found = np.array([result_type.convert(operators.on_host(name)(*row)) for row in rows], expected.dtype)
    assert not disagreements(name, rows, found, expected)
