"""Comparing the gradients that a `Tape` gives with finite differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quadrants import _partners
from quadrants._containers.base import Container
from quadrants._dtypes import f64

# A kernel or a function with a `grad`, and its arguments.
Call = tuple[Any, tuple[Any, ...], dict[str, Any]]

_STEPS = (1e-6, 1e-4, 1e-8, 1e-2)
_TOLERANCE = 0.01


def _snapshot() -> list[tuple[Any, Any]]:
    return [(array, array.to_numpy()) for array in _partners.allocated()]


def _restore(snapshot: list[tuple[Any, Any]]) -> None:
    for array, contents in snapshot:
        array.from_numpy(contents)


class GradientCheck:
    """It is made before the first launch, as it keeps what every field and ndarray then holds."""

    def __init__(self, loss: Any, arrays: Sequence[Any]) -> None:
        if not isinstance(loss, Container) or loss.dtype is not f64:
            raise TypeError("grad_check needs a loss that is a field or an ndarray of f64")
        if not all(isinstance(array, Container) and _partners.partner(array, "grad") is not None for array in arrays):
            raise TypeError("grad_check takes a list of fields and ndarrays that were made with needs_grad=True")
        self._loss, self._arrays, self._start = loss, arrays, _snapshot()

    def run(self, calls: Sequence[Call]) -> None:
        """Raise AssertionError unless each gradient predicts the change of the loss along a random direction."""
        end, random = _snapshot(), np.random.default_rng(0)
        gradients = [array.grad.to_numpy() for array in self._arrays]
        try:
            for position, (array, gradient) in enumerate(zip(self._arrays, gradients, strict=True)):
                direction = random.uniform(0.5, 1, gradient.shape)
                predicted = float(np.sum(gradient * direction))
                slopes = (self._slope(calls, array, direction, step) for step in _STEPS)
                if array is not self._loss and not any(np.isclose(s, predicted, _TOLERANCE, 0) for s in slopes):
                    measured = self._slope(calls, array, direction, _STEPS[0])
                    raise AssertionError(
                        f"Grad check failed for array {position}: along a random direction its gradient gives "
                        f"{predicted:.6g}, and finite differences give {measured:.6g}"
                    )
        finally:
            _restore(end)

    def _slope(self, calls: Sequence[Call], array: Any, direction: Any, step: float) -> float:
        losses = []
        for change in (step, -step):
            _restore(self._start)
            array.from_numpy(array.to_numpy() + change * direction)
            for function, args, kwargs in calls:
                function(*args, **kwargs)
            losses.append(float(self._loss.to_numpy().sum()))
        return (losses[0] - losses[1]) / (2 * step)
