"""Types for values, containers and parameters. The submodules but `quant` are aliases that existing programs import."""

from quadrants._containers import BufferViewType
from quadrants._hinted import (
    NDArray,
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
from quadrants._scalars.dtypes import is_integral, is_real, is_signed
from quadrants._values.annotations import NdarrayType, Template, ref
from quadrants._values.matrix_type import is_tensor, matrix, vector
from quadrants._values.struct import struct
from quadrants.types import annotations, compound_types, enums, ndarray_type, primitive_types, quant, utils

ndarray = NdarrayType
buffer_view = BufferViewType
sparse_matrix_builder = Template
template = Template

__all__ = [
    "BufferViewType",
    "NDArray",
    "NdarrayType",
    "Template",
    "annotations",
    "buffer_view",
    "compound_types",
    "enums",
    "f16",
    "f32",
    "f64",
    "float16",
    "float32",
    "float64",
    "i8",
    "i16",
    "i32",
    "i64",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_integral",
    "is_real",
    "is_signed",
    "is_tensor",
    "matrix",
    "ndarray",
    "ndarray_type",
    "primitive_types",
    "quant",
    "ref",
    "sparse_matrix_builder",
    "struct",
    "template",
    "u1",
    "u8",
    "u16",
    "u32",
    "u64",
    "uint1",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "utils",
    "vector",
]
