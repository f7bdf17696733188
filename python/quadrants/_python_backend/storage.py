"""Arrays in torch's memory, with the interface of the native ones."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from quadrants._base.errors import OutOfBoundError
from quadrants._scalars.dtypes import BY_NAME, BY_NUMPY, to_pytorch_type
from quadrants._values.operands import Shape


class Array:
    """Typed storage. `data` is a NumPy view with the axes of an element last, and `origin` is its first index."""

    is_sparse = needs_kernels = False

    def __init__(self, data: Any, rank: int, origin: Sequence[int] = ()) -> None:
        self.data = data
        self.dtype = BY_NUMPY[data.dtype].name
        self.shape: Shape = data.shape[:rank]
        self.element_shape: Shape = data.shape[rank:]
        self.origin = tuple(origin) or (0,) * rank

    def position(self, key: Any) -> tuple[Any, ...]:
        """The index into `data` of the element at `key`. It gives a view, even of one scalar."""
        indices = () if key is None else tuple(map(operator.index, key if isinstance(key, (tuple, list)) else [key]))
        if len(indices) != len(self.shape):
            raise IndexError(f"Expected {len(self.shape)} indices, got {len(indices)}")
        position = tuple(map(operator.sub, indices, self.origin))
        if not all(0 <= index < size for index, size in zip(position, self.shape, strict=True)):
            start = f" that starts at {self.origin}" if any(self.origin) else ""
            raise OutOfBoundError(f"Out of bound access to index {indices} of an array of shape {self.shape}{start}")
        return (*position, ...)

    def get(self, key: Any, /) -> Any:
        """The element at `key`: a number, or the flat list of its components."""
        element = self.data[self.position(key)]
        return element.ravel().tolist() if self.element_shape else element.item()

    def set(self, key: Any, value: Any, /) -> None:
        """Write a number, or the flat list of an element's components, converting as `qd.cast` does."""
        numbers = list(map(BY_NAME[self.dtype].convert, value if self.element_shape else [value]))
        self.data[self.position(key)] = np.array(numbers, self.data.dtype).reshape(self.element_shape)

    def component(self, number: int, /) -> Array:
        """One component of the elements, as an array of scalars over the same storage."""
        return Array(self.data[(..., *np.unravel_index(number, self.element_shape))], len(self.shape), self.origin)

    def range(self, offset: int, size: int, /) -> Array:
        """Some elements of a one-dimensional array, over the same storage."""
        return Array(self.data[offset : offset + size], 1)

    def memory(self) -> Any:
        """The bytes from the first scalar to the last."""
        data = self.data
        reach = sum((size - 1) * stride for size, stride in zip(data.shape, data.strides, strict=True))
        count = reach // data.itemsize + 1 if data.size else 0
        return np.lib.stride_tricks.as_strided(data, (count,), (data.itemsize,)).view(np.uint8)

    def repeat(self, number: Any, /) -> bool:
        return False  # NumPy fills the memory

    def layout(self) -> list[tuple[int, list[tuple[int, int, int]]]]:
        """For each component, its byte offset in `memory()` and the axis, size and stride of each level."""
        rank, strides = len(self.shape), self.data.strides
        levels = sorted(zip(range(rank), self.shape, strides, strict=False), key=lambda level: -level[2])
        return [(sum(map(operator.mul, at, strides[rank:])), levels) for at in np.ndindex(self.element_shape)]


def allocate_ndarray(
    dtype: str, shape: Sequence[int], element_shape: Sequence[int], order: Sequence[int], origin: Sequence[int] = ()
) -> Array:
    """Make an array of zeros. `order` lists its axes, outermost in memory first."""
    sizes = [*(shape[axis] for axis in order), *element_shape]
    flat = torch.zeros(math.prod(sizes), dtype=to_pytorch_type(BY_NAME[dtype]), device="cpu")
    axes = [*map(list(order).index, range(len(shape))), *range(len(shape), len(sizes))]
    return Array(flat.numpy().reshape(sizes).transpose(axes), len(shape), origin)


def allocate_tree(
    root: Any, fields: Sequence[tuple[str, Sequence[int], Sequence[int], Any]], budget: int
) -> list[Array]:
    """Make a separate array for each field of a tree from `qd.field`, which spans each axis once."""
    spans = dict(_spans(root, []))
    return [
        allocate_ndarray(
            dtype, [size for _, size in sorted(spans[number])], element, [axis for axis, _ in spans[number]], origin
        )
        for number, (dtype, element, origin, _) in enumerate(fields)
    ]


def _spans(node: Any, outer: list[tuple[int, int]]) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """The number of each field below a node, with the axes and sizes above that field."""
    if isinstance(node[0], int):
        yield node[0], outer
    else:
        for child in node[1]:
            yield from _spans(child, [*outer, *node[0]])
