"""The public names that a type checker sees otherwise than Python does. `__init__.pyi` has its view of them."""

# ruff: noqa: F401 (each import is for the packages above)
from quadrants._containers import field, ndarray
from quadrants._define import data_oriented, func, kernel, pyfunc, real_func
from quadrants._scalars.dtypes import (
    DefaultUnsigned,
    f16,
    f32,
    f64,
    float16,
    float32,
    float64,
    i8,
    i16,
    i32,
    i64,
    int8,
    int16,
    int32,
    int64,
    u1,
    u8,
    u16,
    u32,
    u64,
    uint1,
    uint8,
    uint16,
    uint32,
    uint64,
)
from quadrants._values.annotations import NdarrayType, Template
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.matrix_type import matrix, vector
from quadrants._values.struct import dataclass

NDArray = NdarrayType

vec2 = vector(2, float)
vec3 = vector(3, float)
vec4 = vector(4, float)
ivec2 = vector(2, int)
ivec3 = vector(3, int)
ivec4 = vector(4, int)
uvec2 = vector(2, DefaultUnsigned)
uvec3 = vector(3, DefaultUnsigned)
uvec4 = vector(4, DefaultUnsigned)
mat2 = matrix(2, 2, float)
mat3 = matrix(3, 3, float)
mat4 = matrix(4, 4, float)
