"""Where the elements of a field lie in memory, as a kernel sees it."""

from typing import Any

from quadrants._containers.fields import Field
from quadrants._dtypes import u64
from quadrants._errors import QuadrantsIndexError, QuadrantsTypeError
from quadrants._native import core
from quadrants._operands import entries_of, require_kernel
from quadrants._ops import cast


def get_addr(f: Any, indices: Any) -> Any:
    """The address of the first scalar of the field element `f[indices]`, as a `u64`."""
    require_kernel("get_addr")
    field = getattr(f, "_impl", f)
    if not isinstance(field, Field):
        raise QuadrantsTypeError(f"get_addr needs a field, got {type(f).__name__}")
    leaf, component = next(field._components())
    point = [] if indices is None else entries_of(indices)
    if len(point) != len(leaf.shape):
        raise QuadrantsIndexError(f"Field with dim {len(leaf.shape)} accessed with indices of dim {len(point)}")
    remaining = [cast(index - first, u64) for index, first in zip(point, leaf.snode.offset, strict=True)]
    offset, digits = leaf._array.layout()[component]
    address = core.intrinsic("tree_address", leaf) + offset
    for axis, size, stride in reversed(digits):
        address += remaining[axis] % size * stride
        remaining[axis] //= size
    return address
