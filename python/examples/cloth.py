"""Fits the stiffness and the damping of a cloth to its recorded motion, through steps that overwrite their state.

Usage: python cloth.py [cloth.png]
"""

import sys
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from tqdm import tqdm

import quadrants as qd

SIDE, STEPS, FRAMES, DT = 12, 2000, 20, 5e-4
SPACING, GRAVITY = 1 / (SIDE - 1), 9.8
# The stiffness of a spring in 1/s², and the damping by the air in 1/s.
TRUTH, GUESS = (6000.0, 1.5), (1500.0, 5.0)
SPRINGS = [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]
# In bytes. Keeping the state of every step would take 14 MB.
MEMORY_LIMIT = 4e6

qd.init(arch=qd.cpu, default_fp=qd.f64)
position, velocity = (qd.Vector.field(3, float, (SIDE, SIDE), needs_grad=True) for _ in range(2))
film = qd.Vector.field(3, float, (FRAMES, SIDE, SIDE))
loss = qd.field(float, (), needs_grad=True)


@qd.kernel
def release() -> None:
    for i, j in position:
        position[i, j], velocity[i, j] = [i * SPACING, j * SPACING, 0], [0, 0, 0]


@qd.kernel
def advance(material: qd.types.NDArray) -> None:
    """The cloth hangs from two corners."""
    for i, j in position:
        force = qd.Vector([0.0, 0.0, -GRAVITY]) - material[1] * velocity[i, j]
        for a, b in qd.static(SPRINGS):
            if 0 <= i + a < SIDE and 0 <= j + b < SIDE:
                spring = position[i + a, j + b] - position[i, j]
                force += material[0] * (1 - SPACING * qd.Vector([a, b]).norm() / spring.norm()) * spring
        if j > 0 or 0 < i < SIDE - 1:
            velocity[i, j] += DT * force
    for i, j in position:
        position[i, j] += DT * velocity[i, j]


@qd.kernel
def photograph(frame: int) -> None:
    for i, j in position:
        film[frame, i, j] = position[i, j]


@qd.kernel
def compare(frame: int) -> None:
    for i, j in position:
        loss[None] += (position[i, j] - film[frame, i, j]).norm_sqr() / (FRAMES * SIDE**2)


def simulate(material: Any, at_each_frame: Any) -> None:
    release()
    for frame in range(FRAMES):
        for _ in range(STEPS // FRAMES):
            advance(material)
        at_each_frame(frame)


def fit(rounds: int = 30) -> Any:
    """The stiffness, the damping and the loss of each simulation. The optimiser works on logarithms."""
    simulate(np.array(TRUTH), photograph)
    logarithms = torch.tensor(GUESS, dtype=torch.float64).log().requires_grad_()
    optimiser = torch.optim.LBFGS([logarithms], max_iter=rounds, max_eval=rounds, line_search_fn="strong_wolfe")
    history = []

    def evaluate() -> float:
        optimiser.zero_grad()
        material = logarithms.exp()
        with qd.ad.Tape(loss, memory_limit=MEMORY_LIMIT):
            simulate(material, compare)
        history.append([*material.tolist(), loss[None]])
        progress.set_postfix(stiffness=history[-1][0], damping=history[-1][1], refresh=False)
        progress.update()
        return float(loss[None])

    with tqdm(total=rounds, unit="simulation") as progress:
        optimiser.step(evaluate)
        progress.total = progress.n  # it stops once it has converged
    return np.array(history)


def plot(history: Any, file: Any) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    cloth: Any = figure.add_subplot(1, 3, 1, projection="3d")
    for material, colour, label in ((GUESS, "0.7", "first guess"), (history[-1, :2], "C0", "fitted")):
        simulate(np.array(material), lambda frame: None)
        cloth.plot_wireframe(*position.to_numpy().T, color=colour, linewidth=0.7, label=label)
    cloth.scatter(*film.to_numpy()[-1].T, color="C1", s=3, label="recorded")
    cloth.set_axis_off()
    cloth.legend(loc="lower left", title="after one second")
    path, losses = figure.add_subplot(1, 3, 2), figure.add_subplot(1, 3, 3)
    path.plot(*history[:, :2].T, ".-", label="simulations")
    path.plot(*TRUTH, "x", markersize=10, label="truth")
    path.set(xlabel="stiffness (1/s²)", ylabel="damping (1/s)")
    path.legend()
    losses.semilogy(history[:, 2])
    losses.set(xlabel="simulation", ylabel="mean squared distance (m²)")
    figure.savefig(file)


if __name__ == "__main__":
    trials = fit()
    plot(trials, sys.argv[1] if len(sys.argv) > 1 else "cloth.png")
    print(f"stiffness {trials[-1, 0]:.1f} and damping {trials[-1, 1]:.4f}; the truth is {TRUTH[0]} and {TRUTH[1]}")
