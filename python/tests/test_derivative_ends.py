"""Derivatives pass through solvers and equal singular values. Where one ends, the program is told."""

import warnings

import numpy as np
import pytest
from derivatives import array, program_agrees

import quadrants as qd

SIZE = 6
INPUTS = np.linspace(1, 2, SIZE) ** 2


@pytest.fixture(autouse=True)
def doubles(runtime):
    qd.init(default_fp=qd.f64, enable_fallback=False)


@qd.kernel
def score(state: qd.Tensor, loss: qd.Tensor):
    for i in state:
        loss[None] += (state[i] + i) ** 2


@qd.kernel
def load(b: qd.Tensor, x: qd.Tensor):
    for i in x:
        b[i] = qd.sin(x[i])


@qd.kernel
def assemble(matrix: qd.types.sparse_matrix_builder(), x: qd.Tensor, skew: float):
    for i in x:
        matrix[i, i] += 3 + x[i]
        matrix[i, (i + 1) % SIZE] -= x[i] / 4 * (1 + skew)
        matrix[(i + 1) % SIZE, i] -= x[i] / 4


def sparse_program_agrees(use, skew):
    x, b, loss = array(INPUTS), array(INPUTS), array(0)
    builder = qd.linalg.SparseMatrixBuilder(SIZE, SIZE, max_num_triplets=3 * SIZE, dtype=qd.f64)

    def program():
        assemble(builder, x, skew)
        load(b, x)
        score(use(builder.build(), b), loss)

    program_agrees(program, x, loss, [b])


@pytest.mark.parametrize(("kind", "skew"), [("LLT", 0), ("LDLT", 0.5), ("LU", 0.5)])
def test_a_direct_solver_by_its_matrix_and_its_load(kind, skew):
    def solve(matrix, b):
        solver = qd.linalg.SparseSolver(dtype=qd.f64, solver_type=kind)
        solver.compute(matrix)
        return solver.solve(solver.solve(b))

    sparse_program_agrees(solve, skew)


def test_arithmetic_on_sparse_matrices():
    def multiply(matrix, b):
        other = matrix @ matrix.transpose() - 2.0 * (matrix * matrix) + matrix
        other[0, 0] = 1.0
        return -other @ b

    sparse_program_agrees(multiply, 0.5)


@pytest.mark.parametrize("limit", [None, 5000])
@pytest.mark.parametrize(("solve", "skew"), [(qd.linalg.MatrixFreeCG, 0), (qd.linalg.MatrixFreeBICGSTAB, 0.5)])
def test_implicit_steps_with_a_matrix_free_solver(solve, skew, limit):
    x, b, state, loss = (array(values, qd.field) for values in (INPUTS, INPUTS, INPUTS, 0))

    @qd.kernel
    def multiply(v: qd.template(), out: qd.template()):
        for i in v:
            out[i] = (2 + x[i]) * v[i] - (1 + skew) * v[(i + 1) % SIZE] - v[(i + SIZE - 1) % SIZE]

    operator = qd.linalg.LinearOperator(multiply)

    def program():
        load(state, x)
        for _ in range(3):
            load(b, state)
            assert solve(operator, b, state, tol=1e-14)
        score(state, loss)

    program_agrees(program, x, loss, [state], limit)


def test_an_operator_that_has_no_transpose_is_refused():
    b, x, loss, hidden = array(INPUTS), array(INPUTS), array(0), qd.field(float, SIZE)

    @qd.kernel
    def multiply(v: qd.Tensor, out: qd.Tensor):
        for i in v:
            hidden[i] = v[i]
        for i in v:
            out[i] = 4 * hidden[i] - hidden[(i + 1) % SIZE]

    with pytest.raises(qd.QuadrantsAutodiffError, match="needs_grad"), qd.ad.Tape(loss):
        qd.linalg.MatrixFreeBICGSTAB(qd.linalg.LinearOperator(multiply), b, x, tol=1e-12)
        score(x, loss)


@pytest.mark.parametrize("diagonal", [(1, 1, 1), (1.5, 0.8, 0.8), (1.5, 1.1, 0.8), (1, 1)])
@pytest.mark.parametrize("decomposition", ["svd", "sym_eig"])
def test_a_function_of_equal_singular_values_or_eigenvalues(decomposition, diagonal):
    size = len(diagonal)
    x, loss = array(np.diag(diagonal)), array(0)

    @qd.kernel
    def logarithm(x: qd.Tensor, loss: qd.Tensor):
        matrix = qd.Matrix([[x[i, j] for j in qd.static(range(size))] for i in qd.static(range(size))])
        values, vectors = qd.Vector.zero(float, size), matrix
        if qd.static(decomposition == "svd"):
            vectors, stretch, _ = qd.svd(matrix)
            values = qd.Vector([stretch[k, k] for k in qd.static(range(size))])
        else:
            values, vectors = qd.sym_eig(matrix + matrix.transpose())
        for i, j, k in qd.static(qd.ndrange(size, size, size)):
            loss[None] += (1 + i + 2 * j) * vectors[i, k] * qd.log(values[k]) * vectors[j, k]

    program_agrees(lambda: logarithm(x, loss), x, loss, tolerance=1e-5)


@qd.kernel
def total(x: qd.Tensor) -> float:
    return x[0] * x[1]


def test_a_returned_value_warns_at_the_programs_line():
    x, loss = array(INPUTS), array(0)
    with pytest.warns(UserWarning, match="total returns") as caught, qd.ad.Tape(loss):
        assert total(x) == INPUTS[0] * INPUTS[1]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_a_computation_on_the_host_warns(mode):
    x, state, loss = array(INPUTS), array(INPUTS), array(0)
    block = qd.ad.Tape(loss) if mode == "reverse" else qd.ad.FwdMode(loss, x, INPUTS)
    with pytest.warns(UserWarning, match="gradient ends here"), block:
        load(state, x)
        state.from_numpy(np.fft.fft(state.to_numpy()).real)
        score(state, loss)


def test_what_loses_no_derivative_does_not_warn():
    x, state, loss = array(INPUTS), array(INPUTS), array(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with qd.ad.Tape(loss):
            state[0] = 3
            load(state, x)
            qd.ad.no_grad(total)(x)
            total(np.ones(2))
            assert state[0] == pytest.approx(np.sin(INPUTS[0]))
            loss[None] = 0
            score(x, loss)
    np.testing.assert_allclose(x.grad.to_numpy(), 2 * (INPUTS + np.arange(SIZE)))


def test_second_derivatives_that_do_not_exist_are_refused():
    x, loss = array(INPUTS), array(0)
    replaced = qd.ad.grad_replaced(lambda: score(x, loss))
    refusal = pytest.raises(qd.QuadrantsAutodiffError, match="no second derivatives")
    with refusal, qd.ad.FwdMode(loss, x, INPUTS), qd.ad.Tape(loss):
        replaced()
