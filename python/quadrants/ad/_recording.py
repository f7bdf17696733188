"""Turns what happens in the block of a `Tape` into steps."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from quadrants._containers import shadows
from quadrants._containers.watching import Element
from quadrants._define.decorators import Kernel
from quadrants._native import core
from quadrants._session.runtime import get_runtime
from quadrants.ad import _boxes as boxes
from quadrants.ad._boxes import WHOLE, Box
from quadrants.ad._history import History
from quadrants.ad._host import zero_part
from quadrants.ad._steps import GivenStep, HostWrite, LaunchStep, Step
from quadrants.ad._storage import Buffer, Region, whole_box


class Recording:
    """`names` are those of the shadows of each array, as `Launcher.recording` takes them."""

    def __init__(self, limit: float, names: tuple[str, ...], tangents: int, keeps_outcomes: bool) -> None:
        self.history = History(limit, keeps_outcomes)
        self._differentiated = names, tangents, True, limit < math.inf
        self._constant = (), 0, False, limit < math.inf
        self._adjoints = [name for name in names if name in ("grad", "curvature")]
        # The steps so far of the function whose launches are not differentiated, if one is running.
        self.enclosed: list[Step] | None = None
        self._is_replaced = False
        # The torch tensors that torch has computed, by their `id`.
        self._computed: dict[int, Any] = {}

    def append(self, step: Step) -> Any:
        """Run a step."""
        step.is_replaced = self._is_replaced
        if self.enclosed is not None:
            self.enclosed.append(step)
        watched = []
        if self.history.state.buffers:
            watched = [(buffer, box) for buffer, box in (*step.reads, *step.writes) if isinstance(buffer, Buffer)]
        with get_runtime().unrecorded():
            for buffer, box in watched:
                self._find_writes(buffer, box)
                if buffer.is_writable:
                    buffer.mirror(box, self.history.pool)
            result = self.history.append(step)
        for buffer, box in watched:
            if (buffer, box) in step.writes:
                buffer.mirrored(box)[:] = buffer.bytes_in(box)
        return result

    def launch(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[LaunchStep, Any, bool]:
        """Returns the step, the kernel's result, and whether that depends on an array that takes part."""
        launcher = kernel.recording(*(self._differentiated if self.enclosed is None else self._constant))
        launch = launcher.record(kernel, args, kwargs)
        step = LaunchStep(launch, self.history.state)
        self._computed.update((id(tensor), tensor) for tensor in step.tensors if not tensor.is_leaf)
        return step, self.append(step), launch.returns_derivative

    @contextlib.contextmanager
    def enclosing(self, is_replaced: bool) -> Iterator[list[Step]]:
        """Launches are not differentiated meanwhile. What they overwrite is still saved."""
        self.enclosed, self._is_replaced = [], is_replaced
        try:
            yield self.enclosed
        finally:
            self.enclosed, self._is_replaced = None, False

    def replace(self, steps: list[Step], gradient: Callable[[], Any]) -> None:
        """Give some steps a gradient. What they write themselves is left to it, as it may undo or repeat them."""
        step = GivenStep(gradient)
        written: dict[Any, Box] = {}
        for storage, box in (region for inner in steps for region in inner.writes):
            written[storage] = boxes.hull(written.get(storage, box), box)
        read = {region for inner in steps for region in inner.reads}
        step.needs = [(own, box) for own, box in read if own not in written or not boxes.overlaps(written[own], box)]
        step.wishes = [*read, *filter(self._has_adjoints, written.items())]
        self.append(step)

    @staticmethod
    def _has_adjoints(region: Region) -> bool:
        """An array without them that a function only writes may well be where its gradient keeps sums of its own."""
        container = getattr(region[0], "container", None)
        return container is None or bool(container.has_grad())

    def region_of(self, container: Any) -> Region:
        """All of a field, an ndarray or a view."""
        whole = getattr(container, "_base", container)
        layout = self.history.state.layout(whole if whole._kind == "ndarray" else whole._array)
        return layout.region(_part(container._array, None))

    def note_write(self, array: core.Array, element: Element | None, differentiated: Any) -> Step | None:
        """Python is about to write an array. Where no step has been, it only sets an input."""
        layout = self.history.state.known_layout(array)
        if layout is None or layout.storage.is_adjoint:
            return None
        storage, box = layout.region(_part(array, None if element is None else element.indices))
        is_used = storage.has_touched(box)
        if not is_used and not (array.is_sparse and storage.unit(box)[0].has_touched(WHOLE)):
            return None

        def end_derivative() -> None:
            for name in self._adjoints:
                zero_part(shadows.shadow(differentiated, name), array, element)

        is_differentiated = is_used and differentiated is not None and self.enclosed is None
        step = HostWrite((storage, box), end_derivative if is_differentiated else None)
        if array.is_sparse:
            step.writes = [*step.writes, (storage.tree.activity, WHOLE)]  # type: ignore[attr-defined]
        self.append(step)
        return step

    def _find_writes(self, buffer: Buffer, box: Box) -> None:
        """Where Python has written unseen, take that back, and do it again as a step."""
        self.history.finish_step()
        if (changed := buffer.changed(box)) is None:
            return
        present, mirror = buffer.bytes_in(changed), buffer.mirrored(changed)
        after = [(_copy(view), view, owner) for view, owner in buffer.differentiated]
        new = _copy(present)
        present[:] = mirror
        try:
            masks = [(values != view, owner) for values, view, owner in after]
            self.history.append(HostWrite((buffer, changed), functools.partial(self._end_derivatives, masks)))
        finally:
            present[:] = mirror[:] = new

    def _end_derivatives(self, masks: list[tuple[Any, Any]]) -> None:
        for mask, owner in masks:
            for adjoints in (shadows.shadow(owner, name) for name in self._adjoints):
                if shadows.is_torch(adjoints):
                    adjoints[mask] = 0
                else:
                    adjoints.from_numpy(np.where(mask, 0, np.asarray(adjoints)))

    def reverse(self) -> None:
        """Run the gradients, and pass those of computed torch tensors on to torch."""
        for buffer in self.history.state.buffers.values():
            self._find_writes(buffer, ((0,), (len(buffer.data),)))
            buffer.drop_mirror(self.history.pool)
        self.history.reverse()
        if computed := list(self._computed.values()):
            import torch

            gradients = [shadows.torch_grad(tensor) for tensor in computed]
            for tensor in computed:
                tensor.grad = None
            torch.autograd.backward(computed, gradients)
            for tensor, gradient in zip(computed, gradients, strict=True):
                tensor.grad = gradient


def _copy(array: Any) -> Any:
    return array.clone() if shadows.is_torch(array) else array.copy()


def _part(array: core.Array, index: Sequence[int] | None) -> Box:
    """Where a native array, or its element at an index from zero, is in its whole field or ndarray."""
    first, end = whole_box(array)
    if offset := array.place()[3]:
        first, end = (first[0] + offset,), (end[0] + offset,)
    if index is None:
        return first, end
    point = tuple(start + at for start, at in zip(first, index, strict=True))
    return point, tuple(at + 1 for at in point)
