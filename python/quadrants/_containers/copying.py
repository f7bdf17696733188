"""`copy_from` as a launch, which stays on the device and can be differentiated."""

from typing import TYPE_CHECKING, Any

from quadrants._define import kernel
from quadrants._values.annotations import AnyTemplate, NdarrayType, Template
from quadrants._values.loops import grouped
from quadrants._values.matrix import Vector
from quadrants._values.static import static

if TYPE_CHECKING:
    _FieldOrNdarray = Any
else:
    _FieldOrNdarray = Template | NdarrayType


@kernel
def _copy(target: _FieldOrNdarray, source: _FieldOrNdarray, shift: AnyTemplate) -> None:
    for index in grouped(target):
        if static(any(shift)):
            target[index] = source[index + Vector(shift)]
        else:
            target[index] = source[index]


def copy(target: Any, source: Any) -> None:
    """Copy between containers of one shape, whose first indices may differ."""
    starts = zip(target._array.origin, source._array.origin, strict=True)
    _copy(target, source, tuple(second - first for first, second in starts))
