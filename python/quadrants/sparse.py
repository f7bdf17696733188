"""Sparse grids of structs."""

from collections.abc import Mapping, Sequence
from typing import Any

from quadrants._containers import root
from quadrants._containers.snode import axes
from quadrants._define import kernel
from quadrants._scalars.dtypes import f32, i64
from quadrants._values.annotations import AnyTemplate
from quadrants._values.loops import grouped
from quadrants._values.ops import cast
from quadrants._values.static import static
from quadrants._values.struct import Struct

__all__ = ["grid", "usage"]


def grid(field_dict: Mapping[str, Any], shape: Sequence[int]) -> Any:
    """A field of structs with these member types, in one bitmasked node."""
    field = Struct.field(field_dict)
    root.bitmasked(axes(*range(len(shape))), shape).place(field)
    return field


@kernel
def usage(x: AnyTemplate) -> f32:  # type: ignore[valid-type]
    """The share of a field's cells that are active, from 0 to 1."""
    active = cast(0, i64)
    for _ in grouped(x):
        active += 1
    share = cast(active, f32)
    for size in static(x._first_place().shape):
        share /= size
    return share  # type: ignore[no-any-return]
