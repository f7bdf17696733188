"""What a type checker knows about a program. An ignored line is an error that it must find."""

from typing import Annotated, Literal

import numpy as np
from typing_extensions import assert_type

import quadrants as qd
from quadrants.math import vec3


@qd.dataclass
class Particle:
    mass: qd.f32
    velocity: vec3


particles = qd.field(Particle, 8)


@qd.func
def energy(particle: Particle) -> qd.f32:
    return particle.mass * particle.velocity.dot(particle.velocity) / 2


@qd.kernel
def weigh(out: qd.types.NDArray[qd.f32, Literal[1]], scale: qd.f32, twice: Annotated[bool, qd.template()]) -> qd.i32:
    for i in particles:
        out[i] = scale * energy(particles[i]) * (2 if qd.static(twice) else 1)
    return len(out)


@qd.data_oriented
class Cloud:
    def __init__(self) -> None:
        self.points = vec3.field(4)

    @qd.kernel
    def move(self, by: vec3) -> qd.f32:
        for i in self.points:
            self.points[i] += by
        return (2 * self.points[0] - by).norm()


particles[1] = Particle(mass=2, velocity=vec3(0, 3, 0))
energies = np.zeros(8, np.float32)
assert assert_type(weigh(energies, scale=0.5, twice=True), int) == 8
assert energies[1] == 9
assert assert_type(Cloud().move(qd.Vector([0.0, 3.0, 4.0])), float) == 5
assert_type(particles[1].mass, float)
assert_type((particles[1].velocity + 1).normalized(), vec3)


def mistakes() -> None:
    weigh(energies, scael=0.5, twice=True)  # type: ignore[call-arg]
    weigh(energies, "half", True)  # type: ignore[arg-type]
    Cloud().move()  # type: ignore[call-arg]
    print(particles[0].weight)  # type: ignore[attr-defined]
