"""`copy_from` as a launch, which stays on the device and can be differentiated."""

from quadrants._annotations import AnyTemplate
from quadrants._compiler import kernel
from quadrants._containers.base import Container
from quadrants._containers.tensors import Tensor
from quadrants._loops import grouped
from quadrants._matrix import Vector
from quadrants._static import static


@kernel
def _copy(target: Tensor, source: Tensor, shift: AnyTemplate) -> None:
    for index in grouped(target):
        if static(any(shift)):
            target[index] = source[index + Vector(shift)]
        else:
            target[index] = source[index]


def copy(target: Container, source: Container) -> None:
    """Copy between containers of one shape, whose first indices may differ."""
    starts = zip(target._array.origin, source._array.origin, strict=True)
    _copy(target, source, tuple(second - first for first, second in starts))
