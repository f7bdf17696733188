"""Tunes a controller that balances a pole on a cart, by gradients through a simulation, and exports it for C.

Usage: python tune.py FOLDER [TARGET]
"""

import sys

import numpy as np

import quadrants as qd

DT, STEPS, TRIALS = 0.02, 150, 64
GRAVITY, LENGTH, MOST_PUSH = 9.8, 0.5, 20.0

qd.init(arch=qd.cpu)
# The position and the speed of the cart, and the angle and the spin of the pole.
Motion = qd.math.vec4
gains = qd.Vector.field(4, qd.f32, (), needs_grad=True)
starts = qd.Vector.field(4, qd.f32, TRIALS)
loss = qd.field(qd.f32, (), needs_grad=True)


@qd.func
def push_for(motion: Motion) -> qd.f32:
    """The acceleration that the controller asks of the cart."""
    push: qd.f32 = MOST_PUSH * qd.tanh(gains[None].dot(motion) / MOST_PUSH)
    return push


@qd.func
def advanced(motion: Motion, push: qd.f32) -> Motion:
    speed = motion[1] + DT * push
    spin = motion[3] + DT * (GRAVITY * qd.sin(motion[2]) - push * qd.cos(motion[2])) / LENGTH
    return Motion(motion[0] + DT * speed, speed, motion[2] + DT * spin, spin)


@qd.kernel
def score() -> None:
    for trial in starts:
        motion, cost = starts[trial], 0.0
        for _ in range(STEPS):
            push = push_for(motion)
            motion = advanced(motion, push)
            cost += motion[0] ** 2 + motion[2] ** 2 + 0.002 * push**2
        loss[None] += cost / (STEPS * TRIALS)


@qd.kernel
def control(motion: Motion) -> qd.f32:
    return push_for(motion)


@qd.kernel
def simulate(motion: Motion, push: qd.f32) -> Motion:
    return advanced(motion, push)


starts.from_numpy(np.random.default_rng(0).uniform(-0.3, 0.3, (TRIALS, 4)).astype(np.float32))
# This keeps the pole up, and lets the cart drift away.
gains[None] = Motion(0.0, 0.0, 25.0, 4.0)
for _ in range(300):
    with qd.ad.Tape(loss):
        score()
    gradient = gains.grad.to_numpy()
    gains.from_numpy(gains.to_numpy() - 0.05 * gradient / np.linalg.norm(gradient))

at_rest = Motion(0.0)
qd.export(
    sys.argv[1],
    {"control": control.inspect(at_rest), "simulate": simulate.inspect(at_rest, 0.0)},
    name="balance",
    target=sys.argv[2] if len(sys.argv) > 2 else "host",
    initial={"gains": gains},
)

# The same loop as in main.c.
motion = Motion(0.5, 0.0, 0.3, 0.0)
for step in range(301):
    if step % 50 == 0:
        print(f"{step * DT:.0f} s: cart {motion[0]:+.6f} m, pole {motion[2]:+.6f} rad")
    motion = simulate(motion, control(motion))
