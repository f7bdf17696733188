"""Comparing the gradients that a `Tape` gives with finite differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quadrants._containers import shadows
from quadrants._containers.activity import Activity, active_cells
from quadrants._containers.base import Container
from quadrants._scalars.dtypes import f64

_STEPS = (1e-6, 1e-4, 1e-8, 1e-2)
_TOLERANCE = 0.01


class _Snapshot:
    """What every field and ndarray holds, and which of their cells are active."""

    def __init__(self) -> None:
        arrays = shadows.allocated()
        self._contents = [(array, array.to_numpy()) for array in arrays]
        trees = {array.snode._tree for array in arrays if array._array.is_sparse}
        self._activities = [Activity(tree.root) for tree in trees]

    def restore(self) -> None:
        for activity in self._activities:
            activity.restore()
        for array, contents in self._contents:
            array.from_numpy(contents)


def _within_active_cells(array: Any, direction: Any) -> Any:
    """A change of any other cell would activate it."""
    if not array._array.is_sparse:
        return direction
    masks = [active_cells(place.parent()) for place in array._places]
    return direction * np.stack(masks, axis=-1).reshape(direction.shape)


class GradientCheck:
    """It is made before the first launch, as it keeps what every field and ndarray then holds."""

    def __init__(self, loss: Any, arrays: Sequence[Any]) -> None:
        if not isinstance(loss, Container) or loss.dtype is not f64:
            raise TypeError("grad_check needs a loss that is a field or an ndarray of f64")
        if not all(isinstance(array, Container) and shadows.shadow(array, "grad") is not None for array in arrays):
            raise TypeError("grad_check takes a list of fields and ndarrays that were made with needs_grad=True")
        self._loss, self._arrays, self._start = loss, arrays, _Snapshot()
        # The steps and the calls that compute the loss, each of which can `repeat` itself.
        self.calls: list[Any] = []

    def run(self) -> None:
        """Raise AssertionError unless each gradient predicts the change of the loss along a random direction."""
        end, random = _Snapshot(), np.random.default_rng(0)
        gradients = [array.grad.to_numpy() for array in self._arrays]
        try:
            for position, (array, gradient) in enumerate(zip(self._arrays, gradients, strict=True)):
                self._start.restore()
                direction = _within_active_cells(array, random.uniform(0.5, 1, gradient.shape))
                predicted = float(np.sum(gradient * direction))
                slopes = (self._slope(array, direction, step) for step in _STEPS)
                if array is not self._loss and not any(np.isclose(s, predicted, _TOLERANCE, 0) for s in slopes):
                    measured = self._slope(array, direction, _STEPS[0])
                    raise AssertionError(
                        f"Grad check failed for array {position}: along a random direction its gradient gives "
                        f"{predicted:.6g}, and finite differences give {measured:.6g}"
                    )
        finally:
            end.restore()

    def _slope(self, array: Any, direction: Any, step: float) -> float:
        losses = []
        for change in (step, -step):
            self._start.restore()
            array.from_numpy(array.to_numpy() + change * direction)
            for call in self.calls:
                call.repeat()
            losses.append(float(self._loss.to_numpy().sum()))
        return (losses[0] - losses[1]) / (2 * step)
