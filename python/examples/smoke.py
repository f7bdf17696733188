"""Smoke in a swirling wind, on a sparse grid that keeps only the blocks with smoke in them.

Run it as `python smoke.py [OUTPUT.png] [--steps N]`. It needs Pillow.
"""

import argparse
from typing import Any

from PIL import Image

import quadrants as qd
from quadrants.math import ivec2, vec2

CELLS, BLOCK, WINDOW, FAINT = 4096, 8, 512, 1e-3
CENTRE = CELLS // 2

qd.init()


def sparse_grid() -> tuple[Any, Any]:
    """A field, and the node of its blocks."""
    density = qd.field(qd.f32)
    blocks = qd.root.pointer(qd.ij, 32).pointer(qd.ij, CELLS // 32 // BLOCK)
    blocks.dense(qd.ij, BLOCK).place(density)
    return density, blocks


@qd.kernel
def carry(old: qd.Template, new: qd.Template) -> None:
    """Move each cell's smoke along the wind, sharing it between the four cells where it lands."""
    for shift in qd.grouped(qd.ndrange(12, 12)):
        new[CENTRE + ivec2(90, 0) + shift] += 0.2
    for cell in qd.grouped(old):
        smoke, offset = old[cell], cell - CENTRE
        if smoke > FAINT and offset.norm() < WINDOW:
            spot = cell + 3 * vec2(-offset.y, offset.x).normalized(1e-3) + 0.8 * qd.sin(offset.yx / 17)
            corner = qd.floor(spot, qd.i32)
            for shift in qd.static(qd.grouped(qd.ndrange(2, 2))):
                weights = 1 - abs(spot - corner - shift)
                new[corner + shift] += smoke * weights.x * weights.y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default="smoke.png")
    parser.add_argument("--steps", type=int, default=600)
    arguments = parser.parse_args()

    (old, old_blocks), (new, new_blocks) = sparse_grid(), sparse_grid()
    for _ in range(arguments.steps):
        carry(old, new)
        old_blocks.deactivate_all()
        old, old_blocks, new, new_blocks = new, new_blocks, old, old_blocks

    picture = qd.field(qd.u8, (WINDOW, WINDOW))

    @qd.kernel
    def draw() -> None:
        for pixel in qd.grouped(picture):
            picture[pixel] = qd.cast(255 * qd.min(old[pixel + CENTRE - WINDOW // 2], 1) ** 0.5, qd.u8)

    draw()
    Image.fromarray(picture.to_numpy()).save(arguments.output)
    print(f"Wrote {arguments.output}; {qd.sparse.usage(old):.2%} of the grid is active")


if __name__ == "__main__":
    main()
