"""Every operator gives the same result on the CPU and on the Python backend, in the odd cases too."""

import itertools

import numpy as np
import pytest
from backends import compare

import quadrants as qd

pytestmark = pytest.mark.cpu_only


Array = qd.types.ndarray()


@qd.kernel
def integer_table(a: Array, b: Array, out: Array):
    for i in a:
        x, y = a[i], b[i]
        results = (
            *(x + y, x - y, x * y, x // y, x % y, qd.raw_div(x, y), qd.raw_mod(x, y), x**y, -x, abs(x), ~x),
            *(x << y, x >> y, qd.bit_shr(x, y), x & y, x | y, x ^ y, x < y, x >= y, min(x, y), max(x, y)),
            *(qd.math.clz(x), qd.math.popcnt(x), qd.math.ffs(x), x + 1, qd.cast(x, qd.u16), x / y > 0.5),
        )
        for k in qd.static(range(len(results))):
            out[i, k] = results[k]


@pytest.mark.parametrize("types", ["i4 i4", "u1 u1", "i1 u4", "u8 i8", "i8 i2"])
def test_integer_operators(types):
    def samples(dtype):
        limits = np.iinfo(dtype)
        return [limits.min, limits.max, *np.array([0, 1, -1, 3, -7, 33]).astype(dtype)]

    left, right = types.split()
    a, b = zip(*itertools.product(samples(left), samples(right)), strict=True)

    def run():
        out = np.zeros((len(a), 27), np.int64)
        integer_table(np.array(a, left), np.array(b, right), out)
        return out

    compare(run)


@qd.kernel
def real_table(a: Array, b: Array, out: Array):
    for i in a:
        x, y = a[i], b[i]
        results = (
            *(x + y, x * y, x / y, x // y, x % y, x**y, qd.min(x, y), qd.max(x, y), qd.atan2(x, y), x == y),
            *(qd.sqrt(x), qd.log(x), qd.exp(x), qd.floor(x), qd.ceil(x), qd.round(x), int(x), qd.cast(x, qd.u8)),
            *(qd.math.isnan(x), qd.math.isinf(x)),
        )
        for k in qd.static(range(len(results))):
            out[i, k] = results[k]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_operators(dtype):
    a, b = np.array(list(itertools.product([0, 0.5, -2.5, 3, 300, np.inf, np.nan], repeat=2)), dtype).T.copy()

    def run():
        out = np.zeros((len(a), 20))
        real_table(a, b, out)
        return out

    compare(run)
