"""A 3-D dam break, by the material point method, rendered to an animation.

Run it as `python fluid.py [OUTPUT.gif] [--frames N]`. It needs Pillow and tqdm.
"""

import argparse
import time

from PIL import Image
from tqdm import trange

import quadrants as qd
from quadrants.math import ivec3, mat3, vec2, vec3

PARTICLES, CELLS, WALL = 40_000, 48, 3
TIME_STEP, STEPS_PER_FRAME = 4e-4, 30
GRAVITY, STIFFNESS = 9.8, 120.0
PIXELS, DROP_RADIUS = 400, 3

qd.init(arch=qd.cpu)

position = qd.Vector.field(3, qd.f32, PARTICLES)
velocity = qd.Vector.field(3, qd.f32, PARTICLES)
velocity_gradient = qd.Matrix.field(3, 3, qd.f32, PARTICLES)
volume = qd.field(qd.f32, PARTICLES)  # relative to the volume at rest
grid = qd.Vector.field(4, qd.f32, (CELLS,) * 3)  # momentum and mass, and then velocity
nearest = qd.field(qd.i32, (PIXELS, PIXELS))  # depth in the high bits, and the drop's shade in the low ones
picture = qd.Vector.field(3, qd.u8, (PIXELS, PIXELS))


@qd.kernel
def pour() -> None:
    """A column of water in one corner, and a smaller block that falls into the wave."""
    for p in position:
        spot = vec3(qd.random(), qd.random(), qd.random())
        if p % 5 == 0:
            position[p] = vec3(0.6, 0.65, 0.55) + 0.24 * spot
        else:
            position[p] = 0.07 + vec3(0.3, 0.55, 0.4) * spot
        volume[p] = 1


@qd.func
def neighbourhood(point: vec3) -> tuple[ivec3, vec3, mat3]:
    """The first of the 3 x 3 x 3 nodes around a point, its offset from that, and the weights along each axis."""
    corner = qd.cast(point * CELLS - 0.5, qd.i32)
    offset = point * CELLS - corner
    return corner, offset, qd.Matrix.rows([(1.5 - offset) ** 2 / 2, 0.75 - (offset - 1) ** 2, (offset - 0.5) ** 2 / 2])


@qd.kernel
def step() -> None:
    grid.fill(0)
    for p in position:
        corner, offset, weights = neighbourhood(position[p])
        pressure = 4 * TIME_STEP * STIFFNESS * CELLS**2 * qd.max(1 - volume[p], 0)
        push = (velocity_gradient[p] + pressure * qd.Matrix.identity(qd.f32, 3)) / CELLS
        for node in qd.static(qd.grouped(qd.ndrange(3, 3, 3))):
            weight = weights[node.x, 0] * weights[node.y, 1] * weights[node.z, 2]
            grid[corner + node] += weight * qd.math.vec4(velocity[p] + push @ (node - offset), 1)
    for node in qd.grouped(grid):
        if grid[node].w > 0:
            flow = grid[node].xyz / grid[node].w - vec3(0, GRAVITY * TIME_STEP, 0)
            leaves = ((node < WALL) & (flow < 0)) | ((node >= CELLS - WALL) & (flow > 0))
            grid[node].xyz = qd.select(leaves, 0, flow)
    for p in position:
        corner, offset, weights = neighbourhood(position[p])
        flow, gradient = vec3(0), mat3(0)
        for node in qd.static(qd.grouped(qd.ndrange(3, 3, 3))):
            share = weights[node.x, 0] * weights[node.y, 1] * weights[node.z, 2] * grid[corner + node].xyz
            flow += share
            gradient += 4 * CELLS * share.outer_product(node - offset)
        velocity[p], velocity_gradient[p] = flow, gradient
        position[p] = qd.math.clamp(position[p] + TIME_STEP * flow, 1 / CELLS, 1 - 2 / CELLS)
        volume[p] = qd.min(volume[p] * (1 + TIME_STEP * gradient.trace()), 1)


@qd.func
def project(point: vec3) -> tuple[vec2, float]:
    """The row and column at which the camera sees a point, and its distance."""
    eye, target = vec3(1.7, 1.25, 2.3), vec3(0.5, 0.27, 0.5)
    ahead = (target - eye).normalized()
    right = ahead.cross(vec3(0, 1, 0)).normalized()
    ray = point - eye
    depth = ray.dot(ahead)
    return PIXELS * (0.5 + 1.7 * vec2(-ray.dot(right.cross(ahead)), ray.dot(right)) / depth), depth


@qd.kernel
def render() -> None:
    """Draw each particle as a lit drop, white where it is fast. The nearest drop wins each pixel."""
    nearest.fill(2**31 - 1)
    for p in position:
        centre, depth = project(position[p])
        foam = qd.cast(qd.min(velocity[p].norm() / 3, 1) * 31, qd.i32)
        for shift in qd.grouped(qd.ndrange(*[(-DROP_RADIUS, DROP_RADIUS + 1)] * 2)):
            pixel, bulge = qd.cast(centre, qd.i32) + shift, 1 - shift.norm_sqr() / (DROP_RADIUS**2 + 1)
            if bulge > 0 and (pixel >= 0).all() and (pixel < PIXELS).all():
                light = qd.cast(qd.math.clamp(18 + 9 * bulge - 2 * shift.sum(), 0, 31), qd.i32)
                qd.atomic_min(
                    nearest[pixel], qd.cast((depth - 0.004 * bulge) * 2**18, qd.i32) << 10 | foam << 5 | light
                )
    for pixel in qd.grouped(picture):
        colour = vec3(14, 18, 30) * (1 + pixel[0] / PIXELS)
        if nearest[pixel] < 2**31 - 1:
            foam, light = (nearest[pixel] >> 5 & 31) / 31, (nearest[pixel] & 31) / 31
            colour = light * qd.math.mix(vec3(20, 110, 230), vec3(235, 250, 255), foam**1.5)
        picture[pixel] = qd.cast(colour, qd.u8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default="fluid.gif")
    parser.add_argument("--frames", type=int, default=120)
    arguments = parser.parse_args()
    if arguments.frames < 1:
        parser.error("--frames must be at least 1")

    pour()
    frames, start = [], time.perf_counter()
    for _ in trange(arguments.frames, desc=f"{PARTICLES} particles", unit="frame"):
        for _ in range(STEPS_PER_FRAME):
            step()
        render()
        frames.append(Image.fromarray(picture.to_numpy()))
    seconds = time.perf_counter() - start
    frames[0].save(arguments.output, save_all=True, append_images=frames[1:], duration=30, loop=0)
    print(f"Wrote {arguments.output}: {len(frames) * STEPS_PER_FRAME} steps in {seconds:.1f} s")


if __name__ == "__main__":
    main()
