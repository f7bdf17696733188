"""Fields, ndarrays and tensors: the arrays that kernels work on."""

from typing import Any

from quadrants._base import upcalls
from quadrants._containers.factories import Layout, field, ndarray
from quadrants._containers.fields import Field, MatrixField, ScalarField, StructField
from quadrants._containers.ndarrays import MatrixNdarray, Ndarray, ScalarNdarray, VectorNdarray
from quadrants._containers.probe import runs_long_loops
from quadrants._containers.snode import SNode
from quadrants._containers.tensors import Backend, MatrixTensor, Tensor, VectorTensor, tensor, wrap
from quadrants._containers.trees import FieldsBuilder, root
from quadrants._containers.views import BufferView, BufferViewType, slice_array

__all__ = [
    "Backend",
    "BufferView",
    "BufferViewType",
    "Field",
    "FieldsBuilder",
    "Layout",
    "MatrixField",
    "MatrixNdarray",
    "MatrixTensor",
    "Ndarray",
    "SNode",
    "ScalarField",
    "ScalarNdarray",
    "StructField",
    "Tensor",
    "VectorNdarray",
    "VectorTensor",
    "field",
    "ndarray",
    "root",
    "tensor",
    "wrap",
]

upcalls.field.register(field)
upcalls.ndarray.register(ndarray)
upcalls.tensor.register(tensor)
upcalls.runs_long_loops.register(runs_long_loops)
upcalls.slice_to_view.register(slice_array)


@upcalls.reduce_array.register
def _reduce_array(array: Any) -> tuple[Any, ...]:
    from quadrants._containers import pickling

    return pickling.restore, (pickling.snapshot(array),)
