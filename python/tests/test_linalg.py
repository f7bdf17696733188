"""Small decompositions and solvers, on random matrices and on those that are hard for them."""

import numpy as np
import pytest

import quadrants as qd

PRECISIONS = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def samples(n: int, dtype: type, symmetric: bool = False) -> np.ndarray:
    """Random matrices, then ones with repeated, graded, zero and negative spectra, at several scales."""
    rng = np.random.default_rng(n)
    spectra = [np.ones(n), np.zeros(n), np.eye(n)[0], 1 - np.eye(n)[0], 1 - 2 * np.eye(n)[0]]
    spectra += [1e-3 ** np.arange(n), 1 + 1e-5 * np.arange(n)]
    matrices = [*rng.normal(size=(200, n, n)), np.eye(n), -np.eye(n)[::-1], np.diag(np.arange(n))]
    for spectrum in spectra:
        for scale in (1e-18, 1, 1e25):
            left, right = np.linalg.qr(rng.normal(size=(2, n, n)))[0]
            matrices.append(scale * left * spectrum @ (left if symmetric else right).T)
    batch = np.array(matrices)
    return np.ascontiguousarray((batch + batch.swapaxes(1, 2)) / 2 if symmetric else batch, dtype)


def apply(function, inputs: np.ndarray, *shapes: tuple[int, ...]) -> list[np.ndarray]:
    """Call a function with two or three results on each matrix, in a kernel."""
    scalar = qd.f32 if inputs.dtype == np.float32 else qd.f64
    count = len(inputs)
    source = qd.Matrix.field(*inputs.shape[1:], scalar, count)
    results = [(qd.Vector if len(shape) == 1 else qd.Matrix).field(*shape, scalar, count) for shape in shapes]

    @qd.kernel
    def run():
        for i in source:
            parts = function(source[i])
            for k in qd.static(range(len(results))):
                results[k][i] = parts[k]

    source.from_numpy(inputs)
    run()
    return [result.to_numpy().astype(np.float64) for result in results]


def assert_close(actual, expected, inputs: np.ndarray, relative: bool = True) -> None:
    """Allow a few rounding errors, relative to the largest entry of each input unless told otherwise."""
    error = np.abs(actual - expected).reshape(len(inputs), -1).max(axis=1)
    scale = np.abs(inputs).max(axis=(1, 2)) if relative else 1
    assert (error <= 16 * inputs.shape[1] * np.finfo(inputs.dtype).eps * scale).all()


def transposed(batch: np.ndarray) -> np.ndarray:
    return batch.swapaxes(1, 2)


@PRECISIONS
@pytest.mark.parametrize("n", [2, 3])
def test_svd(n: int, dtype: type) -> None:
    a = samples(n, dtype)
    u, s, v = apply(qd.svd, a, (n, n), (n, n), (n, n))
    values = s.diagonal(axis1=1, axis2=2)
    assert_close(u @ s @ transposed(v), a, a)
    assert_close(abs(values), np.linalg.svd(a.astype(np.float64))[1], a)
    assert (np.diff(abs(values)) <= 0).all()
    assert (values[:, :2] >= 0).all()
    for factor in (u, v):
        assert_close(factor @ transposed(factor), np.eye(n), a, relative=False)
    assert (np.linalg.det([u, v] if n == 3 else v) > 0).all()


@PRECISIONS
@pytest.mark.parametrize("n", [2, 3])
def test_polar_decompose(n: int, dtype: type) -> None:
    a = samples(n, dtype)
    r, s = apply(qd.polar_decompose, a, (n, n), (n, n))
    assert_close(r @ s, a, a)
    assert_close(s, transposed(s), a)
    assert_close(r @ transposed(r), np.eye(n), a, relative=False)
    if n == 3:
        assert (np.linalg.det(r) > 0).all()
    else:
        assert_close(np.minimum(np.linalg.eigvalsh(s), 0), 0, a)


@PRECISIONS
@pytest.mark.parametrize("n", [2, 3, 6])
def test_sym_eig(n: int, dtype: type) -> None:
    a = samples(n, dtype, symmetric=True)
    values, vectors = apply(qd.sym_eig, a, (n,), (n, n))
    assert_close(values, np.linalg.eigvalsh(a.astype(np.float64)), a)
    assert_close(a @ vectors, vectors * values[:, None], a)
    assert_close(vectors @ transposed(vectors), np.eye(n), a, relative=False)


def test_make_spd() -> None:
    a = samples(4, np.float64, symmetric=True)
    (projected,) = apply(lambda m: [qd.make_spd(m)], a, (4, 4))
    values, vectors = np.linalg.eigh(a)
    assert_close(projected, vectors * np.maximum(values, 0)[:, None] @ transposed(vectors), a)


@PRECISIONS
def test_eig(dtype: type) -> None:
    a = np.concatenate([samples(2, dtype), np.array([[[1, 1], [0, 1]], [[1, 0], [0, 2]], [[2, 5], [0, 1]]], dtype)])
    values, vectors = apply(qd.eig, a, (2, 2), (4, 2))
    values, vectors = values[..., 0] + 1j * values[..., 1], vectors[:, ::2] + 1j * vectors[:, 1::2]
    assert_close(a @ vectors, vectors * values[:, None], a)
    assert_close(values.sum(axis=1), np.trace(a, axis1=1, axis2=2), a)
    assert_close(np.linalg.norm(vectors, axis=1), 1, a, relative=False)


@pytest.mark.parametrize("n", [2, 4, 5, 9])
def test_inverse_and_solve(n: int) -> None:
    rng = np.random.default_rng(n)
    a = np.array([rng.permutation(np.eye(n) + rng.normal(size=(n, n)) / (4 * n)) for _ in range(20)])
    a[0] = np.eye(n)[::-1]  # the first pivot is zero
    inverse, x = apply(lambda m: (m.inverse(), qd.solve(m, m[0, :])), a, (n, n), (n,))
    assert_close(inverse, np.linalg.inv(a), a)
    assert_close(a @ x[..., None], a[:, 0, :, None], a)


def test_decomposition_outside_any_loop() -> None:
    @qd.kernel
    def largest(a: qd.math.mat3) -> qd.f32:
        _u, s, _v = qd.svd(a)
        return s[0, 0]

    a = samples(3, np.float32)[0]
    assert largest(qd.Matrix(a)) == pytest.approx(np.linalg.norm(a, 2), rel=1e-5)


def test_unsupported_shapes() -> None:
    with pytest.raises(qd.QuadrantsCompilationError, match="SVD only supports"):
        qd.svd(qd.Matrix.zero(float, 4, 4))
    with pytest.raises(qd.QuadrantsCompilationError, match="vector of 2"):
        qd.solve(qd.Matrix.identity(float, 2), qd.Vector([1, 2, 3]))
