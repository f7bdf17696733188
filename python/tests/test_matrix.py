"""Vectors and matrices, on the host and in kernels, against NumPy."""

import operator
import pickle

import numpy as np
import pytest

import quadrants as qd

A = np.array([[2.0, -1.0, 0.5], [0.25, 3.0, 4.0], [-6.0, 1.5, 1.0]])
U, V = np.array([1.5, -2.0, 0.25]), np.array([4.0, 0.5, -3.0])


@pytest.mark.parametrize(
    "operation", [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod]
)
def test_host_operators_broadcast(operation) -> None:
    u = qd.Vector(U)
    for left, right, expected in [
        (u, qd.Vector(V), operation(U, V)),
        (u, 3, operation(U, 3)),
        (np.float32(3), u, operation(3, U)),
        (V.tolist(), u, operation(V, U)),
    ]:
        result = operation(left, right)
        assert isinstance(result, qd.Vector)
        np.testing.assert_allclose(result.to_numpy(), expected)


def test_host_comparisons_are_elementwise() -> None:
    v = qd.Vector([1, 5, 3])
    assert (v < 3).to_list() == [True, False, False]
    assert (v >= 3).sum() == 2
    assert (v == [1, 5, 3]).all()
    assert not (v != [1, 5, 3]).any()


def test_host_methods() -> None:
    a, u, v = qd.Matrix(A), qd.Vector(U), qd.Vector(V)
    for result, expected in [
        (a @ a, A @ A),
        (a @ u, A @ U),
        (u @ a, U @ A),
        (u @ v, U @ V),
        (u.dot(v), U @ V),
        (u.cross(v), np.cross(U, V)),
        (u.outer_product(v), np.outer(U, V)),
        (u.normalized(), U / np.linalg.norm(U)),
        (u.norm_inv(2), (U @ U + 2) ** -0.5),
        (a.transpose(), A.T),
        (a.inverse(), np.linalg.inv(A)),
        (a.determinant(), np.linalg.det(A)),
        ([a.trace(), a.sum(), a.max(), a.min(), a.norm()], [A.trace(), A.sum(), 4, -6, np.linalg.norm(A)]),
        (qd.Matrix.cols([u, v]), np.stack([U, V], axis=1)),
        (qd.Matrix.diag(2, 7), 7 * np.eye(2)),
        (qd.Vector.unit(3, 1), [0, 1, 0]),
    ]:
        np.testing.assert_allclose(np.asarray(result), expected)


def test_host_indexing_and_swizzles() -> None:
    m = qd.Matrix([[1, 2, 3], [4, 5, 6]])
    m[:, 1] = [20, 50]
    assert (m[1, -1], m[0, 1:].to_list(), m[:, :2].to_list()) == (6, [20, 3], [[1, 20], [4, 50]])
    v = qd.Vector([1.0, 2.0, 3.0])
    v.zx = v.rg
    v.y = 9
    assert (v.to_list(), v.xxz.to_list()) == ([2.0, 9.0, 1.0], [2.0, 2.0, 1.0])
    assert pickle.loads(pickle.dumps(v)).to_list() == v.to_list()


def test_types_convert_and_concatenate() -> None:
    assert qd.math.ivec4(qd.math.vec2(1.9, -2.9), [3], 4).to_list() == [1, -2, 3, 4]
    assert qd.math.mat2(0.1).to_numpy().tolist() == np.full((2, 2), 0.1, np.float32).tolist()


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: qd.Matrix([[1, 2], [3]]), qd.QuadrantsTypeError, "one length"),
        (lambda: qd.Vector([1, 2]) + qd.Vector([1, 2, 3]), qd.QuadrantsTypeError, "shape"),
        (lambda: qd.Matrix([[1, 2]]) @ qd.Vector([1]), qd.QuadrantsCompilationError, "mismatch"),
        (lambda: qd.Matrix([[1, 2]]).trace(), qd.QuadrantsCompilationError, "square"),
        (lambda: qd.Matrix([[1, 2]])[0], IndexError, "2 indices"),
        (lambda: qd.Vector([1, 2])[2], IndexError, "out of range"),
        (lambda: qd.Vector([1, 2]).xz, qd.QuadrantsSyntaxError, "vec2"),
        (lambda: qd.math.vec3(1, 2), qd.QuadrantsSyntaxError, "3 entries"),
    ],
)
def test_misuse_is_refused(misuse, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        misuse()


def test_methods_in_a_kernel() -> None:
    out = qd.Vector.ndarray(3, qd.f32, 8)

    @qd.kernel
    def run(a: qd.math.mat3, u: qd.math.vec3, v: qd.math.vec3, out: qd.types.NDArray):
        out[0] = u.cross(v)
        out[1] = u.normalized()
        out[2] = [u.dot(v), u.norm(), u.norm_inv()]
        out[3] = [a.trace(), a.determinant(), a.frobenius_inner(a.transpose())]
        out[4] = a.inverse() @ u
        out[5] = (u.outer_product(v) + qd.Matrix.diag(3, 2.0) + qd.Matrix.identity(float, 3)) @ v
        out[6] = qd.Matrix.cols([u, v]) @ qd.Vector([a.max(), a.min()])
        w = qd.Vector.zero(float, 3)
        w.fill(u.sum())
        out[7] = w + qd.Vector.unit(3, 2) + u.cast(int)

    run(qd.Matrix(A), qd.Vector(U), qd.Vector(V), out)
    norm = np.linalg.norm(U)
    expected = [
        np.cross(U, V),
        U / norm,
        [U @ V, norm, 1 / norm],
        [A.trace(), np.linalg.det(A), (A * A.T).sum()],
        np.linalg.solve(A, U),
        U * (V @ V) + 3 * V,
        4 * U - 6 * V,
        U.sum() + np.trunc(U) + [0, 0, 1],
    ]
    np.testing.assert_allclose(out.to_numpy(), expected, rtol=1e-5)


def test_ndrange_on_the_host() -> None:
    assert list(qd.ndrange(2, (5, 7), axes=(1, 0))) == [(0, 5), (1, 5), (0, 6), (1, 6)]
    assert [point.to_list() for point in qd.grouped(qd.ndrange((1, 3), 1))] == [[1, 0], [2, 0]]
    assert list(qd.ndrange((4, 2), 3)) == []
    with pytest.raises(qd.QuadrantsTypeError, match="integer"):
        qd.ndrange(2.5)
