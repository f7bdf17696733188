"""Aligned copies, for one launch, of NumPy arrays whose elements are at odd addresses.

Vector instructions, atomics and GPUs all need alignment. Arguments may alias, so arrays that have elements in common
share one copy, in which those elements are the same too.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _steps(array: Any) -> list[int]:
    """The strides in bytes, with 0 for an axis that has no second element."""
    return [stride * (size > 1) for size, stride in zip(array.shape, array.strides, strict=True)]


def _is_aligned(array: Any) -> bool:
    return math.gcd(_address(array), *_steps(array)) % int(array.itemsize) == 0


def _bounds(array: Any) -> tuple[int, int]:
    """The addresses of the lowest and of the highest element."""
    reaches = [(size - 1) * step for size, step in zip(array.shape, _steps(array), strict=True)]
    return _address(array) + sum(min(at, 0) for at in reaches), _address(array) + sum(max(at, 0) for at in reaches)


def _can_share_a_copy(a: Any, b: Any) -> bool:
    """Whether both need a copy, and any two of their elements are either the same bytes or apart."""
    if _is_aligned(a) or _is_aligned(b) or a.itemsize != b.itemsize:
        return False
    bytes_a, bytes_b = (array[..., None].view(np.uint8) for array in (a, b))
    return not any(np.shares_memory(x[..., :1], y[..., 1:]) for x, y in ((bytes_a, bytes_b), (bytes_b, bytes_a)))


def _copy_together(arrays: list[Any]) -> list[Any]:
    """Copies of arrays whose elements have one size. The elements keep their order in memory."""
    low, high = min(_bounds(array)[0] for array in arrays), max(_bounds(array)[1] for array in arrays)
    # Every element is a multiple of this many bytes from the lowest, and that multiple is its position in the copy.
    pitch = math.gcd(*(step for array in arrays for step in (_address(array) - low, *_steps(array)))) or 1
    size = arrays[0].itemsize
    memory = np.empty((high - low) // pitch + 1, f"u{size}")
    copies = []
    for array in arrays:
        offset, strides = (_address(array) - low) // pitch * size, [step // pitch * size for step in _steps(array)]
        copies.append(np.ndarray(array.shape, array.dtype, memory, offset, strides))
        copies[-1][...] = array
    return copies


class AlignedCopies:
    """Takes each NumPy array of a launch, and whether the kernel writes it."""

    def __init__(self, arguments: list[tuple[Any, bool]]) -> None:
        self._arguments = arguments = [(np.asarray(array), is_written) for array, is_written in arguments]
        groups: dict[int, tuple[int, ...]] = {
            at: (at,) for at, (array, _) in enumerate(arguments) if array.size and not _is_aligned(array)
        }
        for (i, (a, writes_a)), (j, (b, writes_b)) in itertools.combinations_with_replacement(enumerate(arguments), 2):
            if (writes_a or writes_b) and (i in groups or j in groups) and np.shares_memory(a, b):
                if not _can_share_a_copy(a, b):
                    raise ValueError(
                        "The kernel writes memory that an unaligned array shares with elements of another size or "
                        "alignment; pass a copy of that array"
                    )
                joined = tuple(sorted({*groups[i], *groups[j]}))
                groups.update(dict.fromkeys(joined, joined))
        self._copies: dict[int, Any] = {}
        for group in set(groups.values()):
            self._copies.update(zip(group, _copy_together([arguments[at][0] for at in group]), strict=True))

    @property
    def placed(self) -> list[tuple[int, list[int], int, int] | None]:
        """For each array with a copy: its address, its strides in elements, and the ends of its memory."""

        def place(copy: Any) -> tuple[int, list[int], int, int]:
            low, high = _bounds(copy)
            return _address(copy), [step // copy.itemsize for step in _steps(copy)], low, high + copy.itemsize

        return [place(self._copies[at]) if at in self._copies else None for at in range(len(self._arguments))]

    def write_back(self) -> None:
        """Give the arrays what the kernel has written."""
        for at, copy in self._copies.items():
            array, is_written = self._arguments[at]
            if is_written:
                array[...] = copy
