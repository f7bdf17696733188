"""The blocks in which launches are differentiated: `Tape` and `FwdMode`."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from quadrants._base.enums import AutodiffMode, SNodeGradType
from quadrants._containers import Field, Ndarray, shadows
from quadrants._containers.base import Container, unwrapped
from quadrants._define.decorators import Kernel
from quadrants._native import core
from quadrants._session.runtime import get_runtime
from quadrants.ad._recorder import Invocation, Recorder

# What a tape records with is imported on first use, as most programs have none.
if TYPE_CHECKING:
    from quadrants.ad._calls import Call
    from quadrants.ad._check import GradientCheck


def clear_all_gradients(gradient_type: SNodeGradType = SNodeGradType.ADJOINT) -> None:
    """Set the `grad` of every field to zero, or another shadow. Ndarrays and torch tensors are left to the program."""
    if gradient_type.value is None:
        raise ValueError("SNodeGradType.PRIMAL is not a kind of gradient")
    shadows.clear(gradient_type.value, Field)


def tape_bytes() -> int:
    """The device memory that is held for the loops of gradient kernels: the most that one launch has needed."""
    return core.tape_bytes()


def _check_loss(loss: Any) -> None:
    """Programs match on these messages."""
    if isinstance(loss, Field):
        if loss.shape or getattr(loss, "element_shape", True):
            raise RuntimeError("A field that is the loss of a `Tape` needs shape=() and scalar elements")
        option, kind = "needs_grad", "fields"
    elif isinstance(loss, Ndarray):
        if math.prod(loss.shape + loss.element_shape) != 1:
            raise RuntimeError("The loss of `Tape` must be an ndarray with only one element")
        option, kind = "needs_grad", "ndarrays"
    elif shadows.is_torch(loss):
        if loss.numel() != 1:
            raise RuntimeError("The loss of `Tape` must be a tensor only contains one element")
        option, kind = "requires_grad", "tensors"
    else:
        raise TypeError(f"The loss must be a field, an ndarray or a torch tensor, got {type(loss).__name__}")
    if shadows.shadow(loss, "grad") is None:
        raise RuntimeError(
            f"Gradients of loss are not allocated, please set {option}=True for all {kind} "
            "that are required by autodiff."
        )


class Tape(Recorder):
    """Records its thread's launches in a `with` block, and at its end runs their gradients in reverse order.

    Args:
        loss: An array of one number, which is zeroed at the start, and whose gradient is set to one at the end. Without
            one, the program sets the gradients of the outputs and calls `grad()`.
        clear_gradients: Call `clear_all_gradients()` at the start.
        validation: In debug mode, fail when a kernel overwrites an element that has been read since the start.
        grad_check: Fields or ndarrays of `f64` whose gradients are compared with finite differences at the end.
    """

    def __init__(
        self,
        loss: Any = None,
        clear_gradients: bool = True,
        validation: bool = False,
        grad_check: Sequence[Any] | None = None,
    ) -> None:
        super().__init__()
        self.loss = unwrapped(loss)
        self.calls: list[Call] = []
        self._clears = clear_gradients
        self._validates = validation and get_runtime().config.debug
        self._checked = [unwrapped(array) for array in grad_check or ()]
        self._check: GradientCheck | None = None
        self._is_spent = False
        if validation and not self._validates:
            warnings.warn(
                "Debug mode is disabled, autodiff valid check will not work. "
                "Please specify `qd.init(debug=True)` to enable the check.",
                stacklevel=2,
            )

    def _begin(self) -> None:
        if self.loss is not None:
            _check_loss(self.loss)
            shadows.fill(self.loss, 0)
        if self._clears:
            clear_all_gradients()
        if self._validates:
            shadows.clear_marks()
        if self._checked:
            from quadrants.ad._check import GradientCheck

            self._check = GradientCheck(self.loss, self._checked)

    def _end(self, failed: bool) -> None:
        if self.loss is not None and not failed:
            self.grad()

    def launch(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a kernel and record it."""
        from quadrants.ad._calls import launch_of

        mode = AutodiffMode.VALIDATION if self._validates else AutodiffMode.NONE
        call = launch_of(kernel, args, kwargs)
        result = kernel.launcher(mode).launch(kernel, args, kwargs)
        call.accept_lazy_values()
        # The gradient is compiled now, to read the constants that the kernel did. An error comes again when it runs.
        with contextlib.suppress(Exception):
            call.repeat(lambda *args, **kwargs: kernel.launcher(AutodiffMode.REVERSE).prepare(kernel, args, kwargs))
        self.calls.append(call)
        if self._check is not None:
            self._check.calls.append(call)
        return result

    def enclose(self, call: Invocation, is_constant: bool) -> Any:
        """Call a function, and record its own gradient in place of its launches."""
        from quadrants.ad._calls import Call, ReplacedCall, copied_arguments

        function, args, kwargs = call
        copies = copied_arguments(args, kwargs)
        if self._check is not None:
            self._check.calls.append(Call(function, *copies))
        with self.suspended():
            result = function(*args, **kwargs)
        if not is_constant:
            self.calls.append(ReplacedCall(function, *copies))
        return result

    def grad(self) -> None:
        """Run the gradients of the recorded calls, last first. With a `loss`, the end of the block does this."""
        if not self._is_entered or self._is_spent:
            raise RuntimeError("The gradients of a Tape can be evaluated once, after its block has been entered")
        self._is_spent = True
        with self.suspended():
            if self.loss is not None:
                shadows.fill(shadows.shadow(self.loss, "grad"), 1)
            for call in self.calls:
                call.end_recording()
            for call in reversed(self.calls):
                call.differentiate()
            if self._check is not None:
                self._check.run()


class FwdMode(Recorder):
    """Has each launch in a `with` block also compute, in every `dual`, the derivative along one direction of `param`.

    Args:
        loss: The array, or the list of arrays, whose `dual` is wanted.
        param: The field or ndarray to differentiate by.
        seed: The direction, as a number for each scalar of `param`, flat or in its shape. One scalar needs none.
        clear_gradients: Set every `dual` to zero at the start.
    """

    def __init__(self, loss: Any, param: Any, seed: Any = None, clear_gradients: bool = True) -> None:
        super().__init__()
        self.loss = [unwrapped(array) for array in (loss if isinstance(loss, (list, tuple)) else [loss])]
        self.param = unwrapped(param)
        self.seed = seed
        self._clears = clear_gradients

    def _begin(self) -> None:
        for array in (*self.loss, self.param):
            if not isinstance(array, Container):
                raise TypeError(f"FwdMode takes fields and ndarrays of numbers, got {type(array).__name__}")
            if shadows.shadow(array, "dual") is None:
                raise RuntimeError("The loss and the param of FwdMode need a dual: make them with needs_dual=True")
        shape = self.param.shape + self.param.element_shape
        seed = np.asarray(1 if self.seed is None else self.seed, self.param.dtype.numpy)
        if seed.size != math.prod(shape):
            raise RuntimeError(f"`seed` needs a number for each of the {math.prod(shape)} scalars of `param`")
        if self._clears:
            shadows.clear("dual", Container)
        self.param.dual.from_numpy(seed.reshape(shape))

    def _end(self, failed: bool) -> None:
        if not any(array is self.param for array in self.loss):
            self.param.dual.fill(0)

    def launch(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a kernel with tangents."""
        return kernel.launcher(AutodiffMode.FORWARD).launch(kernel, args, kwargs)

    def enclose(self, call: Invocation, is_constant: bool) -> Any:
        """A replaced gradient says nothing of tangents, so only `no_grad` hides its launches."""
        function, args, kwargs = call
        with self.suspended() if is_constant else contextlib.nullcontext():
            return function.__wrapped__(*args, **kwargs)
