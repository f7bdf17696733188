"""Assembles the stiffness matrix of a truss through views, solves for its sag, and compares with SciPy."""

from typing import Annotated, Any, Literal

import numpy as np
from scipy.sparse.linalg import spsolve

import quadrants as qd

BAYS, BAR_STIFFNESS, SUPPORT_STIFFNESS = 12, 1000.0, 1e5

qd.init(arch=qd.cpu, default_fp=qd.f64, debug=True)

Vectors = qd.types.NDArray[qd.math.vec2, Literal[1]]
Bars = Annotated[qd.BufferView, qd.types.buffer_view(qd.math.ivec2, const=True)]


@qd.kernel
def add_bars(stiffness: qd.Template, joints: Vectors, bars: Bars) -> None:
    for bar in bars:
        a, b = bars[bar]
        along = joints[b] - joints[a]
        block = BAR_STIFFNESS * along.outer_product(along) / along.norm() ** 3
        stiffness[a, a] += block
        stiffness[b, b] += block
        stiffness[a, b] -= block
        stiffness[b, a] -= block


@qd.kernel
def add_supports(stiffness: qd.Template) -> None:
    """Ties down every joint of a sub-matrix, whose indices count from its own corner."""
    for joint in range(2):
        stiffness[joint, joint] += SUPPORT_STIFFNESS * qd.Matrix.identity(qd.f64, 2)


@qd.kernel
def dot(x: Vectors, y: Vectors) -> float:
    total = 0.0
    for i in x:
        total += x[i].dot(y[i])
    return total


@qd.kernel
def combine(out: Vectors, x: Vectors, scale: float, y: Vectors) -> None:
    for i in out:
        out[i] = x[i] + scale * y[i]


def upload(values: Any, dtype: Any) -> Any:
    array = qd.Vector.ndarray(2, dtype, len(values))
    array.from_numpy(np.asarray(values))
    return array


def conjugate_gradients(matrix: Any, load: Any) -> Any:
    solution, residual, direction = (upload(values, qd.f64) for values in (0 * load, load, load))
    error = dot(residual, residual)
    while error > 1e-20:
        pushed = matrix @ direction
        step = error / dot(direction, pushed)
        combine(solution, solution, step, direction)
        combine(residual, residual, -step, pushed)
        previous, error = error, dot(residual, residual)
        combine(direction, residual, error / previous, direction)
    return solution.to_numpy()


def main() -> None:
    count = 2 * (BAYS + 1)
    joints = upload([(joint // 2, joint % 2) for joint in range(count)], qd.f64)
    chords = [(joint, joint + 2) for joint in range(count - 2)]
    bars = upload(chords + [(joint, joint + 1) for joint in range(count - 1)], qd.i32)

    stiffness = qd.linalg.BlockCOO((count, count), (2, 2), qd.f64, capacity=4 * bars.shape[0] + 4)
    add_bars(stiffness, joints, bars[: len(chords)])
    add_bars(stiffness, joints, bars[len(chords) :])
    add_supports(stiffness[:2, :2])
    add_supports(stiffness[-2:, -2:])
    stiffness.merge_duplicates()

    load = np.tile([0.0, -1.0], (count, 1))
    displacement = conjugate_gradients(stiffness, load)
    expected: Any = spsolve(stiffness.to_scipy(), load.ravel())
    np.testing.assert_allclose(displacement.ravel(), expected, rtol=1e-6, atol=1e-10)
    print(f"{stiffness.size} blocks. The middle sags by {-displacement[:, 1].min():.6f}, as it does with SciPy.")


if __name__ == "__main__":
    main()
