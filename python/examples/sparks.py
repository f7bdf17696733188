"""Sparks that fall and bounce in a window. Hold the left button to pull them, press R to start again, Escape to end.

It needs the extra `ui`.
"""

from typing import TYPE_CHECKING, Any

import quadrants as qd

if TYPE_CHECKING:
    Real = Any
else:
    Real = qd.f32

COUNT, STEP = 4000, 1 / 60

qd.init()
position, velocity = qd.Vector.field(2, qd.f32, COUNT), qd.Vector.field(2, qd.f32, COUNT)


@qd.kernel
def scatter() -> None:
    for i in position:
        position[i] = [0.5, 0.7]
        velocity[i] = [0.3 * qd.randn(), 0.3 * qd.randn()]


@qd.kernel
def advance(x: Real, y: Real, pull: Real) -> None:
    for i in position:
        towards = qd.Vector([x, y]) - position[i]
        velocity[i] += STEP * (pull * (8 * towards - velocity[i]) + (1 - pull) * qd.Vector([0, -1]))
        position[i] += STEP * velocity[i]
        for axis in qd.static(range(2)):
            if not 0 <= position[i][axis] <= 1:
                position[i][axis] = qd.math.clamp(position[i][axis], 0, 1)
                velocity[i][axis] *= -0.7


scatter()
gui = qd.GUI("Sparks", 400, background_color=0x101820)
while gui.running:
    for event in gui.get_events(gui.PRESS):
        if event.key == gui.ESCAPE:
            gui.running = False
        elif event.key == "r":
            scatter()
    advance(*gui.get_cursor_pos(), gui.is_pressed(gui.LMB))
    gui.circles(position, radius=1.5, color=0xFFB040)
    gui.show()
