"""Rotations and other transforms. Angles are in radians, and 3D transforms are homogeneous 4 by 4 matrices."""

from typing import Any

from quadrants._define import pyfunc
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.ops import cos, sin


def eye(n: int) -> Any:
    """The real `n` by `n` identity matrix."""
    return Matrix.identity(float, n)


def _homogeneous(linear: Any) -> Any:
    return Matrix([*([*row, 0] for row in linear.to_list()), [0, 0, 0, 1]])


@pyfunc
def vdir(ang: Any) -> Any:
    """The 2D unit vector at this angle from the x axis."""
    return Vector([cos(ang), sin(ang)])


@pyfunc
def rotation2d(ang: Any) -> Any:
    """The 2 by 2 matrix that turns a column vector anticlockwise."""
    cosine, sine = cos(ang), sin(ang)
    return Matrix([[cosine, -sine], [sine, cosine]])


@pyfunc
def translate(dx: Any, dy: Any, dz: Any) -> Any:
    """The matrix that moves a column vector by `(dx, dy, dz)`."""
    return Matrix([[1.0, 0, 0, dx], [0, 1, 0, dy], [0, 0, 1, dz], [0, 0, 0, 1]])


@pyfunc
def scale(sx: Any, sy: Any, sz: Any) -> Any:
    """The matrix that stretches each axis by its factor."""
    return Matrix([[sx, 0, 0, 0], [0, sy, 0, 0], [0, 0, sz, 0], [0, 0, 0, 1.0]])


@pyfunc
def rot_by_axis(axis: Any, ang: Any) -> Any:
    """The matrix that turns a row vector anticlockwise about `axis`, and so a column vector clockwise."""
    u = axis.normalized()
    cosine = cos(ang)
    w = u * sin(ang)
    turn = Matrix([[cosine, w[2], -w[1]], [-w[2], cosine, w[0]], [w[1], -w[0], cosine]])
    return _homogeneous(turn + (1 - cosine) * u.outer_product(u))


@pyfunc
def rot_yaw_pitch_roll(yaw: Any, pitch: Any, roll: Any) -> Any:
    """The matrix that turns a row vector by `roll` about z, then by `pitch` about x, then by `yaw` about y."""
    about_z = Matrix([[cos(roll), sin(roll), 0], [-sin(roll), cos(roll), 0], [0, 0, 1]])
    about_x = Matrix([[1, 0, 0], [0, cos(pitch), sin(pitch)], [0, -sin(pitch), cos(pitch)]])
    about_y = Matrix([[cos(yaw), 0, -sin(yaw)], [0, 1, 0], [sin(yaw), 0, cos(yaw)]])
    return _homogeneous(about_z @ about_x @ about_y)


@pyfunc
def rotation3d(ang_x: Any, ang_y: Any, ang_z: Any) -> Any:
    """`rot_yaw_pitch_roll` with `ang_z` as the yaw, `ang_x` as the pitch and `ang_y` as the roll."""
    return rot_yaw_pitch_roll(ang_z, ang_x, ang_y)
