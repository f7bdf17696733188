"""The functions of `math` and NumPy on run-time values, against the functions themselves."""

import math

import numpy as np
import pytest

import quadrants as qd

SMALL = [1e-20, 1e-7, 0.003, 0.4, 0.97]
POSITIVE = [*SMALL, 1, 1.5, 1.99, 2, 2.5, 3.75, 8, 9.1]
ANY = [0, *POSITIVE, *(-x for x in POSITIVE)]
DOMAINS = {
    **dict.fromkeys("sin cos tan tanh atan exp expm1 sinh cosh erf erfc fabs degrees radians".split(), ANY),  # noqa: SIM905
    **dict.fromkeys(["asin", "acos", "atanh", "log1p"], (0, *SMALL, *(-x for x in SMALL))),
    **dict.fromkeys(["sqrt", "log", "log2", "log10", "asinh"], (*POSITIVE, 1000, 3e30)),
    **dict.fromkeys(["gamma", "lgamma"], (*POSITIVE[1:], 25, -0.5, -1.25, -6.3)),
    "acosh": (1, 1.0001, 1.5, 40, 3e30),
}
TOLERANCES = {np.float32: 2e-6, np.float64: 4e-15}
# These take a difference or an exponential of a larger number.
LOSSES = {"erfc": 100, "gamma": 10, "lgamma": 10}


def applied(function, *arrays, dtype=None):
    @qd.kernel
    def run(out, x, y):
        for i in range(len(out)):
            out[i] = function(x[i], y[i]) if qd.static(len(arrays) == 2) else function(x[i])

    out = np.zeros(len(arrays[0]), dtype or arrays[0].dtype)
    run(out, arrays[0], arrays[-1])
    return out


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", DOMAINS)
def test_functions_of_a_real(name, dtype):
    function, x = getattr(math, name), np.array(DOMAINS[name], dtype)
    tolerance = TOLERANCES[dtype] * LOSSES.get(name, 1)
    expected = np.array([function(each) for each in x.tolist()]).astype(dtype)
    near_zeros = tolerance if name == "lgamma" else np.finfo(dtype).tiny
    np.testing.assert_allclose(applied(function, x), expected, rtol=tolerance, atol=near_zeros)


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["expm1", "log1p", "sinh", "cosh", "asinh", "atanh", "erf", "erfc", "log2", "lgamma"])
def test_derivatives(name):
    qd.init(default_fp=qd.f64)
    function = getattr(math, name)
    points = [0.25, 0.5, 0.9] + [0.0] * (name not in ("log2", "lgamma")) + [2.0, 3.5] * (name != "atanh")
    x, y = (qd.field(float, len(points), needs_grad=True) for _ in range(2))

    @qd.kernel
    def run():
        for i in x:
            y[i] = function(x[i])

    x.from_numpy(np.array(points))
    y.grad.fill(1)
    run.grad()
    expected = [(function(at + 1e-6) - function(at - 1e-6)) / 2e-6 for at in points]
    np.testing.assert_allclose(x.grad.to_numpy(), expected, rtol=1e-6, atol=1e-9)


EXACT = np.array([-2.5, -1.5, -0.5, -0.0, 0.25, 0.5, 1.5, 2.5, 3, 8388609], np.float32)
SPECIAL = np.array([1, -np.inf, np.inf, np.nan, 0, 2], np.float32)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    "function",
    [round, math.floor, math.ceil, math.trunc, np.rint, np.round, np.trunc, np.sign, np.signbit, np.abs, np.int8],
    ids=lambda function: function.__name__,
)
def test_roundings_and_signs(function):
    x = EXACT[: -1 if function is np.int8 else None]
    assert applied(function, x).tolist() == [function(each) for each in x.astype(float)]


@pytest.mark.usefixtures("backend")
def test_special_values():
    for function in (math.isnan, math.isinf, math.isfinite):
        assert applied(function, SPECIAL).tolist() == [function(each) for each in SPECIAL]
    for function in (np.maximum, np.minimum, np.fmax, np.isclose):
        np.testing.assert_array_equal(
            applied(function, SPECIAL, SPECIAL[::-1].copy()), function(SPECIAL, SPECIAL[::-1])
        )


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    "function",
    [math.hypot, math.atan2, math.copysign, math.fmod, math.isclose, np.arctan2, np.heaviside, np.mod],
    ids=lambda function: function.__name__,
)
def test_functions_of_two_reals(function):
    x, y = np.array([3, -7.5, 0, 2, 3e30, 1e-30], np.float32), np.array([4, 2, -1, 2, -4e30, 2e-30], np.float32)
    expected = [function(*pair) for pair in zip(x.tolist(), y.tolist(), strict=True)]
    np.testing.assert_allclose(applied(function, x, y), np.array(expected, float), rtol=1e-5)


@pytest.mark.usefixtures("backend")
def test_a_sum_of_exponentials_does_not_overflow():
    x, y = np.float32([[0, 500, -3, -np.inf, np.inf, np.nan, 1], [0, 499, 2, -np.inf, 1, 1, np.nan]])
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(applied(np.logaddexp, x, y), np.logaddexp(x, y), rtol=1e-5)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "min", "any", "all"])
def test_numpy_reductions(name):
    function, x, y = getattr(np, name), np.float32([3, 0, 0, -2]), np.float32([4, 0, 1, 0.5])
    reduced = qd.func(lambda a, b: function(qd.Vector([a, b])) + function([b, 2 * a]))
    expected = function([x, y], axis=0).astype(float) + function([y, 2 * x], axis=0)
    np.testing.assert_allclose(applied(reduced, x, y), expected)


@pytest.mark.usefixtures("backend")
def test_functions_of_integers():
    n, k = np.array([12, 0, 7, 5, 3, 30], np.int32), np.array([8, 0, 7, 2, 5, 4], np.int32)
    for function in (math.gcd, math.lcm, math.comb, math.perm):
        assert applied(function, n, k).tolist() == list(map(function, n.tolist(), k.tolist())), function
    assert applied(math.factorial, k).tolist() == list(map(math.factorial, k.tolist()))
    squares = np.array([0, 1, 2, 3, 4, 8, 9, 24, 25, 2**31 - 1], np.int32)
    assert applied(math.isqrt, squares).tolist() == list(map(math.isqrt, squares.tolist()))


@pytest.mark.cpu_only
def test_whole_logarithms_are_exact():
    assert applied(math.log2, 2.0 ** np.arange(-60, 60)).tolist() == list(range(-60, 60))
    assert applied(math.log10, 10.0 ** np.arange(16)).tolist() == list(range(16))


@pytest.mark.cpu_only
@pytest.mark.parametrize("digits", [-1, 0, 1, 2])
def test_round_to_digits_breaks_ties_as_python_does(digits):
    x = np.array([0.15, 0.25, 0.35, 2.675, 0.285, 1.005, -0.125, 25.0, 35.0, 2.5, 1e300])
    rounded = qd.func(lambda value: round(value, digits))
    assert applied(rounded, x).tolist() == [round(each, digits) for each in x.tolist()]


@pytest.mark.usefixtures("backend")
def test_numpy_functions_of_vectors():
    matrix = np.array([[1.0, 2, 3], [0, 1, 0]])

    def mix(u, v):
        clipped = np.clip(np.where(u > 1, np.sinh(u), np.cbrt(v)), 0.5, 5) + np.reciprocal(u) + np.float_power(2, v)
        return np.dot(clipped, np.cross(u, v)) + np.linalg.norm(v) + np.dot(matrix, u)[0] + math.dist(u, v)

    compiled = qd.func(mix)

    @qd.kernel
    def run(u, v):
        return compiled(u, v)

    u, v = [0.5, 2.0, 3.0], [8.0, -1.0, 0.25]
    assert run(qd.Vector(u), qd.Vector(v)) == pytest.approx(mix(np.array(u), np.array(v)), rel=1e-5)
