"""GLSL-style types and functions. All but the bit operations also work outside kernels."""

from math import e, inf, nan, pi

from quadrants._hinted import ivec2, ivec3, ivec4, mat2, mat3, mat4, uvec2, uvec3, uvec4, vec2, vec3, vec4
from quadrants._values.ops import (
    acos,
    asin,
    atan2,
    ceil,
    cos,
    exp,
    floor,
    log,
    max,
    min,
    pow,
    round,
    sin,
    sqrt,
    tan,
    tanh,
)
from quadrants.math._bits import clz, ffs, fns, popcnt
from quadrants.math._common import (
    clamp,
    cross,
    degrees,
    distance,
    dot,
    fract,
    isinf,
    isnan,
    length,
    log2,
    mix,
    mod,
    normalize,
    radians,
    reflect,
    refract,
    sign,
    smoothstep,
    step,
)
from quadrants.math._complex import cconj, cdiv, cexp, cinv, clog, cmul, cpow, csqrt
from quadrants.math._linalg import determinant, inverse
from quadrants.math._transforms import (
    eye,
    rot_by_axis,
    rot_yaw_pitch_roll,
    rotation2d,
    rotation3d,
    scale,
    translate,
    vdir,
)

__all__ = [  # noqa: RUF022 (by subject)
    # Types
    "vec2", "vec3", "vec4", "ivec2", "ivec3", "ivec4", "uvec2", "uvec3", "uvec4",
    "mat2", "mat3", "mat4",
    # Constants
    "pi", "e", "inf", "nan",
    # Angles
    "sin", "cos", "tan", "asin", "acos", "atan2", "radians", "degrees",
    # Powers
    "sqrt", "pow", "exp", "log", "log2", "tanh",
    # Rounding, ranges and tests
    "floor", "ceil", "round", "fract", "mod", "sign", "isnan", "isinf",
    "min", "max", "clamp", "mix", "step", "smoothstep",
    # Geometry
    "dot", "cross", "length", "distance", "normalize", "reflect", "refract", "vdir",
    # Matrices and transforms
    "eye", "determinant", "inverse", "translate", "scale",
    "rotation2d", "rotation3d", "rot_by_axis", "rot_yaw_pitch_roll",
    # Complex numbers
    "cmul", "cdiv", "cinv", "cconj", "csqrt", "cpow", "cexp", "clog",
    # Bits
    "popcnt", "clz", "ffs", "fns",
]  # fmt: skip
