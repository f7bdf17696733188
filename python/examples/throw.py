"""Finds the velocity at which to throw a springy ring so that it bounces to a target, and plots the loss.

Usage: python throw.py [throw.png]
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import quadrants as qd

POINTS, STEPS, DT = 12, 1000, 1e-3
RADIUS, STIFFNESS, DAMPING, GROUND, DRAG = 0.1, 4000.0, 1.0, 20000.0, 0.1
TARGET, CLOSE_ENOUGH = (2.0, 0.3), 0.02

qd.init(arch=qd.cpu)
angles = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
rest = qd.Vector.field(2, float, POINTS)
rest.from_numpy((RADIUS * np.stack([np.cos(angles), np.sin(angles)], axis=1)).astype(np.float32))
# Each step has elements of its own, so that the path can be plotted.
position, velocity = (qd.Vector.field(2, float, (STEPS + 1, POINTS), needs_grad=True) for _ in range(2))
throw = qd.Vector.field(2, float, (), needs_grad=True)
loss = qd.field(float, (), needs_grad=True)


@qd.kernel
def release() -> None:
    for i in range(POINTS):
        position[0, i] = rest[i] + qd.Vector([0.0, 1.0])
        velocity[0, i] = throw[None]


@qd.kernel
def advance(step: int) -> None:
    for i in range(POINTS):
        here, speed = position[step, i], velocity[step, i]
        force = qd.Vector([0.0, -9.8]) - DRAG * speed.norm(1e-6) * speed
        for other in range(POINTS):
            if other == i:
                continue
            spring = position[step, other] - here
            stretch = 1 - (rest[other] - rest[i]).norm() / spring.norm()
            force += STIFFNESS * stretch * spring + DAMPING * (velocity[step, other] - speed)
        if here.y < 0:
            force.y -= GROUND * here.y
        velocity[step + 1, i] = speed + DT * force
        position[step + 1, i] = here + DT * (speed + DT * force)


@qd.kernel
def measure() -> None:
    centre = qd.Vector([0.0, 0.0])
    for i in range(POINTS):
        centre += position[STEPS, i] / POINTS
    loss[None] = (centre - qd.Vector(TARGET)).norm_sqr()


def optimise(rounds: int = 100) -> tuple[list[float], list[Any]]:
    """Gradient descent, until a throw hits. Returns the loss and the path of the ring's centre in each round."""
    throw[None] = [0.5, 0.0]
    losses, paths = [], []
    for _ in range(rounds):
        with qd.ad.Tape(loss):
            release()
            for step in range(STEPS):
                advance(step)
            measure()
        losses.append(loss[None])
        paths.append(position.to_numpy().mean(axis=1))
        if losses[-1] < CLOSE_ENOUGH**2:
            break
        # The least loss is known to be zero, which gives the length of the step (Polyak's rule). A step can raise it.
        throw[None] -= loss[None] / (throw.grad[None].norm_sqr() + 1e-12) * throw.grad[None]
    return losses, paths


def plot(losses: list[float], paths: list[Any], file: Any) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for path in paths[:-1]:
        left.plot(*path.T, color="0.8", linewidth=0.7)
    left.plot(*paths[-1].T, label="last throw")
    left.plot(*TARGET, "x", label="target")
    left.set(xlabel="x (m)", ylabel="height (m)")
    left.legend()
    right.semilogy(losses)
    right.set(xlabel="round", ylabel="squared distance to the target")
    figure.savefig(file)


if __name__ == "__main__":
    history, throws = optimise()
    plot(history, throws, sys.argv[1] if len(sys.argv) > 1 else "throw.png")
    print(f"loss {history[0]:.3g} -> {history[-1]:.3g}, with a throw of {throw[None]} m/s")
