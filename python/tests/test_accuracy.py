"""The error bounds of docs/math.md, over the whole normal range, against extended precision."""

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="NumPy has no extended precision here")

# The kernel's function, the exact one, and the bound in ulps.
FUNCTIONS = {
    "sqrt": (lambda x, _: qd.sqrt(x), lambda x, _: np.sqrt(x), 0.5),
    "rsqrt": (lambda x, _: qd.rsqrt(x), lambda x, _: 1 / np.sqrt(x), 2),
    "divide": (lambda x, y: x / y, np.divide, 0.5),
    "exp": (lambda x, _: qd.exp(x), lambda x, _: np.exp(x), 1.5),
    "log": (lambda x, _: qd.log(x), lambda x, _: np.log(x), 1.5),
    "log2": (lambda x, _: qd.math.log2(x), lambda x, _: np.log2(x), 3),
    "sin": (lambda x, _: qd.sin(x), lambda x, _: np.sin(x), 2.5),
    "cos": (lambda x, _: qd.cos(x), lambda x, _: np.cos(x), 2.5),
    "tan": (lambda x, _: qd.tan(x), lambda x, _: np.tan(x), 2),
    "asin": (lambda x, _: qd.asin(x), lambda x, _: np.arcsin(x), 1),
    "acos": (lambda x, _: qd.acos(x), lambda x, _: np.arccos(x), 1),
    "tanh": (lambda x, _: qd.tanh(x), lambda x, _: np.tanh(x), 2.5),
    "atan2": (qd.atan2, np.arctan2, 2),
    "pow": (qd.pow, np.power, 1),
    "floor": (lambda x, _: qd.floor(x), lambda x, _: np.floor(x), 0),
    "ceil": (lambda x, _: qd.ceil(x), lambda x, _: np.ceil(x), 0),
    "round": (lambda x, _: qd.round(x), lambda x, _: np.trunc(x + np.copysign(0.5, x)), 0),
}
TRANSCENDENTAL = ("exp", "log", "log2", "sin", "cos", "tan", "asin", "acos", "tanh", "atan2", "pow")
COUNT = 40_000


def arguments(dtype: type) -> np.ndarray:
    """Every binade with both signs, the ranges where results vary most, and the hard and the special cases."""
    rng, limits = np.random.default_rng(7), np.finfo(dtype)
    exponents = rng.integers(limits.minexp, limits.maxexp, COUNT)
    everywhere = np.ldexp(rng.uniform(1, 1.999, COUNT), exponents) * rng.choice([-1, 1], COUNT)
    near = [rng.uniform(-reach, reach, COUNT // 4) for reach in (1, 10, np.log(limits.max), 2e5)]
    hard = [np.arange(70_000) * (np.pi / 2), 1 + np.arange(-500, 500) * float(limits.eps), np.arange(-9, 9) / 2]
    special = [limits.tiny, limits.max, -limits.max, np.inf, -np.inf, np.nan]
    return np.concatenate([everywhere, *near, *hard, special]).astype(dtype)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_bound(name: str, dtype: type) -> None:
    function, exact, bound = FUNCTIONS[name]

    @qd.kernel
    def apply(xs: qd.types.NDArray, ys: qd.types.NDArray, out: qd.types.NDArray):
        for i in xs:
            out[i] = function(xs[i], ys[i])

    xs, limits = arguments(dtype), np.finfo(dtype)
    ys, out = np.random.default_rng(8).permutation(xs), np.zeros_like(xs)
    with np.errstate(all="ignore"):
        wanted = exact(xs.astype(np.longdouble), ys.astype(np.longdouble))
        rounded = wanted.astype(dtype)
    is_normal = np.isfinite(rounded) & (np.abs(rounded) >= limits.tiny)
    is_tiny = np.abs(rounded) < limits.tiny
    ulp = np.ldexp(np.longdouble(1), np.frexp(wanted[is_normal])[1] - limits.nmant - 1)

    for options in ({}, {"vectorize": False}, {"fast_math": False}):
        qd.init(**options)
        apply(xs, ys, out)
        errors = np.abs(out[is_normal] - wanted[is_normal]) / ulp
        allowed = max(bound, 4) if name in TRANSCENDENTAL and options.get("fast_math", True) else bound
        assert errors.max() <= allowed, f"{options}: {errors.max()} ulps at {xs[is_normal][errors.argmax()]!r}"
        assert np.all(np.abs(out[is_tiny]) <= limits.tiny)
        np.testing.assert_array_equal(out[~is_normal & ~is_tiny], rounded[~is_normal & ~is_tiny])


def test_the_cosine_of_zero_is_one():
    @qd.kernel
    def cosine(x: qd.f32) -> qd.f32:
        return qd.cos(x)

    assert [cosine(x) for x in (0.0, -0.0)] == [1, 1]
    assert 1 - 1e-7 < cosine(1e-5) <= 1


@pytest.mark.parametrize("fast_math", [False, True])
def test_whole_quotients_and_roots_are_exact(fast_math: bool) -> None:
    """A GPU only estimates these, and the least error would show after rounding down."""
    qd.init(fast_math=fast_math)

    @qd.kernel
    def undo(factors: qd.types.NDArray, out: qd.types.NDArray):
        for i in range(out.shape[1]):
            a, b = factors[0, i], factors[1, i]
            product, square = factors[2, i], factors[3, i]
            out[0, i], out[1, i], out[2, i], out[3, i] = product // b, product % b, product / a, qd.sqrt(square)

    a, b = np.random.default_rng(3).integers(1, 4096, (2, 5000)).astype(np.float32)
    out = np.zeros((4, len(a)), np.float32)
    undo(np.stack([a, b, a * b, a * a]), out)
    np.testing.assert_array_equal(out[:2], [a, 0 * a])
    np.testing.assert_array_equal(out[2:], [b, a])


@pytest.mark.vulkan_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_bound_of_our_own_spirv(name: str, dtype: type) -> None:
    function, exact, _ = FUNCTIONS[name]
    qd.init(fast_math=False)

    @qd.kernel
    def apply(xs: qd.types.NDArray, ys: qd.types.NDArray, out: qd.types.NDArray):
        for i in xs:
            out[i] = function(xs[i], ys[i])

    xs, limits = arguments(dtype), np.finfo(dtype)
    is_wave = name in ("sin", "cos", "tan")
    if is_wave:
        xs = xs[~np.isfinite(xs) | (np.abs(xs) < (1e4 if dtype is np.float32 else 1e8))]
    ys, out = np.random.default_rng(8).permutation(xs), np.zeros_like(xs)
    with np.errstate(all="ignore"):
        wanted = exact(xs.astype(np.longdouble), ys.astype(np.longdouble))
        rounded = wanted.astype(dtype)
    apply(xs, ys, out)

    # The powers near the ends of the range pass through their reciprocals.
    is_special = ~np.isfinite(rounded)
    is_normal = ~is_special & (np.abs(rounded) >= 4 * limits.tiny) & (np.abs(rounded) <= limits.max / 8)
    xs, ys, wanted = xs[is_normal], ys[is_normal], wanted[is_normal]
    errors = np.abs(out[is_normal] - wanted) / np.ldexp(np.longdouble(1), np.frexp(wanted)[1] - limits.nmant - 1)
    bound = np.full(len(xs), 0.0 if name in ("floor", "ceil", "round") else 4.0)
    if name == "pow":
        bound += 4 * np.abs(np.log(np.abs(wanted))) + np.minimum(np.abs(ys), 1024)
    elif is_wave:
        bound += 1e-3 * np.maximum(np.abs(wanted), 1 / np.abs(wanted)) * (np.abs(xs) > 1)
    worst = (errors - bound).argmax()
    assert errors[worst] <= bound[worst], f"{errors[worst]} ulps at {xs[worst]!r}, {ys[worst]!r}"
    assert np.all(np.abs(out[np.abs(rounded) < limits.tiny]) <= 4 * limits.tiny)
    np.testing.assert_array_equal(out[is_special], rounded[is_special])


@pytest.mark.cuda_or_amd_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_vendors_library_holds_over_the_whole_range_with_fast_math(name: str, dtype: type) -> None:
    function, exact, bound = FUNCTIONS[name]

    @qd.kernel
    def apply(pairs: qd.types.NDArray, out: qd.types.NDArray):
        for i in out:
            out[i] = function(pairs[0, i], pairs[1, i])

    xs, limits = arguments(dtype)[::-37], np.finfo(dtype)
    pairs, out = np.stack([xs, np.random.default_rng(8).permutation(xs)]), xs.copy()
    pairs[1, ::2] = np.arange(len(xs[::2])) % 7 - 3
    apply(pairs, out)
    with np.errstate(all="ignore"):
        wanted = exact(*pairs.astype(np.longdouble)).astype(dtype)
    np.testing.assert_allclose(out, wanted, rtol=4 * limits.eps if bound else 0, atol=limits.tiny)
