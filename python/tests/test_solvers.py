"""Sparse matrices, and the direct, iterative and matrix-free solvers."""

import numpy as np
import pytest

import quadrants as qd
from quadrants.linalg import (
    LinearOperator,
    MatrixFreeBICGSTAB,
    MatrixFreeCG,
    SparseCG,
    SparseMatrix,
    SparseMatrixBuilder,
    SparseSolver,
)


@qd.kernel
def assemble(builder: qd.types.sparse_matrix_builder(), dense: qd.types.ndarray()):
    for i, j in dense:
        if dense[i, j] != 0:
            builder[i, j] += 2 * dense[i, j]
            builder[i, j] -= dense[i, j]


def sparse(dense, dtype=qd.f64, **options):
    builder = SparseMatrixBuilder(*dense.shape, 2 * dense.size, dtype, **options)
    assemble(builder, dense.astype(dtype.numpy))
    return builder.build()


def scattered(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.4)


def definite(n):
    return scattered(n, n) @ scattered(n, n).T + np.eye(n)


def filled(make, values):
    array = make(qd.f64, len(values))
    array.from_numpy(values)
    return array


@pytest.mark.parametrize("storage_format", ["col_major", "row_major"])
@pytest.mark.parametrize("dtype", [qd.f32, qd.f64])
@pytest.mark.cpu_only
def test_operators(dtype, storage_format):
    a, b = scattered(5, 7), scattered(5, 7, seed=1)
    A, B = (sparse(dense, dtype, storage_format=storage_format) for dense in (a, b))
    total = alias = A * 1
    total += B
    total -= 3 * A
    total[4, 0] = 9
    changed = b - 2 * a
    changed[4, 0] = 9
    results = [A + B, A - B, -A, A * B, np.float64(2.5) * A, A @ B.transpose(), alias]
    for result, expected in zip(results, [a + b, a - b, -a, a * b, 2.5 * a, a @ b.T, changed], strict=True):
        assert (result.shape, result.dtype) == (expected.shape, dtype)
        np.testing.assert_allclose(result.to_scipy().toarray(), expected, atol=1e-5 if dtype is qd.f32 else 1e-13)
    assert total[4, 0] == 9


@pytest.mark.cpu_only
def test_product_with_each_kind_of_vector():
    a, x = scattered(5, 7), np.arange(7.0)
    A = sparse(a)
    for product in (A @ x, A @ filled(qd.field, x), (A @ filled(qd.ndarray, x)).to_numpy()):
        np.testing.assert_allclose(product, a @ x)
    for wrong in (x[:5], A):
        with pytest.raises(qd.QuadrantsRuntimeError, match="Dimension mismatch"):
            A @ wrong


@pytest.mark.cpu_only
def test_builder_starts_afresh_and_refuses_what_does_not_fit(capsys):
    builder = SparseMatrixBuilder(2, max_num_triplets=6)
    for scale in (1, 2):
        assemble(builder, scale * np.eye(2, dtype=np.float32))
        builder.print_triplets()
        assert builder.build()[1, 1] == scale
    assert "[1, 1] = 4.0" in capsys.readouterr().out
    assemble(builder, np.eye(3, dtype=np.float32))
    with pytest.raises(qd.QuadrantsRuntimeError, match="2 triplets lie outside"):
        builder.build()
    with pytest.raises(qd.QuadrantsAssertionError, match=r"^SparseMatrixBuilder is full"):
        assemble(builder, np.ones((2, 2), np.float32))
    with pytest.raises(TypeError, match=r"^A SparseMatrixBuilder takes slices"):
        builder[0, 0]
    qd.init(qd.cpu, debug=True)
    with pytest.raises(qd.QuadrantsAssertionError, match=r"^SparseMatrixBuilder index out of range"):
        assemble(SparseMatrixBuilder(2, max_num_triplets=6), np.eye(3, dtype=np.float32))


@pytest.mark.cpu_only
def test_from_triplets_to_a_file(tmp_path):
    import scipy.io

    triplets, A = qd.Vector.ndarray(3, qd.f32, 3), SparseMatrix(2, 3)
    triplets.from_numpy(np.array([[0, 2, 1.5], [1, 0, 4], [0, 2, 1]]))
    A.build_from_ndarray(triplets)
    A.mmwrite(tmp_path / "a.mtx")
    assert scipy.io.mmread(tmp_path / "a.mtx").toarray().tolist() == [[0, 0, 2.5], [4, 0, 0]]
    with pytest.raises(qd.QuadrantsRuntimeError, match="not indices"):
        SparseMatrix(2).build_from_ndarray(triplets)


@pytest.mark.parametrize("ordering", ["AMD", "COLAMD"])
@pytest.mark.parametrize("kind", ["LLT", "LDLT", "LU"])
@pytest.mark.cpu_only
def test_direct_solvers(kind, ordering):
    a = definite(12) + {"LLT": 0, "LDLT": -5 * np.eye(12), "LU": scattered(12, 12, seed=2)}[kind]
    b, solver = np.arange(12.0), SparseSolver(qd.f64, kind, ordering)
    A = sparse(a if kind == "LU" else np.tril(a))
    solver.analyze_pattern(A)
    solver.factorize(A)
    assert solver.info()
    np.testing.assert_allclose(solver.solve(filled(qd.ndarray, b)).to_numpy(), np.linalg.solve(a, b), rtol=1e-8)


@pytest.mark.parametrize(
    ("kind", "a"), [("LLT", [[1, 2], [2, 1]]), ("LLT", [[0, 1], [1, 0]]), ("LU", [[1, 2], [2, 4]])]
)
@pytest.mark.cpu_only
def test_failed_factorisation(kind, a):
    solver = SparseSolver(qd.f64, kind)
    with pytest.raises(qd.QuadrantsRuntimeError, match="compute"):
        solver.solve(np.ones(2))
    solver.compute(sparse(np.array(a)))
    assert not solver.info()
    with pytest.raises(qd.QuadrantsRuntimeError, match="factorisation failed"):
        solver.solve(np.ones(2))


@pytest.mark.cpu_only
def test_sparse_cg():
    a, b = definite(12), np.arange(12.0)
    x, converged = SparseCG(sparse(a), b, atol=1e-10).solve()
    assert converged
    np.testing.assert_allclose(x, np.linalg.solve(a, b), rtol=1e-7)
    assert not SparseCG(sparse(a), b, max_iter=2).solve()[1]
    assert SparseCG(sparse(a), b, x0=x, max_iter=1).solve()[1]


@qd.kernel
def ring(v: qd.Tensor, out: qd.Tensor, skew: qd.f32):
    n = v.shape[0]
    for i in v:
        out[i] = 3 * v[i] - (1 + skew) * v[(i + 1) % n] - (1 - skew) * v[(i - 1) % n]


@pytest.mark.parametrize(
    ("make", "element", "tol"), [(qd.field, qd.f32, 1e-5), (qd.ndarray, qd.types.vector(2, qd.f64), 1e-11)]
)
@pytest.mark.parametrize(("solve", "skew"), [(MatrixFreeCG, 0), (MatrixFreeBICGSTAB, 0.75)])
def test_matrix_free(solve, skew, make, element, tol):
    x, b, eye = make(element, 40), make(element, 40), np.eye(40)
    a = 3 * eye - (1 + skew) * np.roll(eye, 1, 1) - (1 - skew) * np.roll(eye, -1, 1)
    operator = LinearOperator(lambda v, out: ring(v, out, skew))
    assert solve(operator, b, x) and not x.to_numpy().any()
    b.from_numpy(np.random.default_rng(0).normal(size=b.to_numpy().shape))
    assert not solve(operator, b, x, tol, maxiter=2)
    assert solve(operator, b, x, tol, maxiter=60)
    np.testing.assert_allclose(x.to_numpy(), np.linalg.solve(a, b.to_numpy()), atol=2 * tol)


@pytest.mark.parametrize("solve", [MatrixFreeCG, MatrixFreeBICGSTAB])
def test_matrix_free_on_bad_systems(solve):
    x, b = qd.ndarray(qd.f32, 4), qd.ndarray(qd.f32, 4)
    b.fill(1)
    nothing = LinearOperator(lambda v, out: out.fill(0))
    assert not solve(nothing, b, x) and not x.to_numpy().any()
    assert solve(LinearOperator(lambda v, out: out.copy_from(v)), b, x) and x.to_numpy().tolist() == [1] * 4
    with pytest.raises(qd.QuadrantsRuntimeError, match="Dimension mismatch"):
        solve(nothing, b, qd.ndarray(qd.f32, 5))
    with pytest.raises(qd.QuadrantsTypeError, match="Dtype mismatch"):
        solve(nothing, b, qd.ndarray(qd.i32, 4))
