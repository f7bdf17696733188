"""The blocks in which launches are differentiated: `Tape` and `FwdMode`."""

from __future__ import annotations

import contextlib
import math
import numbers
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from quadrants._base.enums import AutodiffMode, SNodeGradType
from quadrants._base.errors import QuadrantsAutodiffError
from quadrants._containers import Field, Ndarray, shadows
from quadrants._containers.base import Container, unwrapped
from quadrants._containers.watching import Element, Operation
from quadrants._define.decorators import Kernel
from quadrants._native import core
from quadrants._session.runtime import get_runtime
from quadrants.ad._host import zero_part
from quadrants.ad._recorder import Invocation, Recorder

# What a tape records with is imported on first use, as most programs have none.
if TYPE_CHECKING:
    from quadrants.ad._calls import ReplacedCall
    from quadrants.ad._check import GradientCheck
    from quadrants.ad._recording import Recording


def clear_all_gradients(gradient_type: SNodeGradType = SNodeGradType.ADJOINT) -> None:
    """Set the `grad` of every field to zero, or another shadow. Ndarrays and torch tensors are left to the program."""
    if gradient_type.value is None:
        raise ValueError("SNodeGradType.PRIMAL is not a kind of gradient")
    shadows.clear(gradient_type.value, Field)


def tape_bytes() -> int:
    """The memory that is held for gradients: what tapes have saved or keep for the next, and the loops of kernels."""
    from quadrants.ad._memory import held_bytes

    return core.tape_bytes() + held_bytes()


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

    The launches may overwrite anything. Inside a `FwdMode`, each `grad.dual` also gets the derivative of its `grad`.

    Args:
        loss: An array of one number, which is zeroed at the start, and whose gradient is set to one at the end. Without
            one, the program sets the gradients of the outputs and calls `grad()`.
        clear_gradients: Call `clear_all_gradients()` at the start.
        validation: In debug mode, fail when a kernel overwrites an element that has been read since the start.
        grad_check: Fields or ndarrays of `f64` whose gradients are compared with finite differences at the end.
        memory_limit: The bytes that the tape may hold. It then keeps checkpoints, and runs launches again.
    """

    def __init__(
        self,
        loss: Any = None,
        clear_gradients: bool = True,
        validation: bool = False,
        grad_check: Sequence[Any] | None = None,
        memory_limit: float | None = None,
    ) -> None:
        super().__init__("grad", "Compute them in a kernel, or in a function with qd.ad.grad_replaced or qd.ad.no_grad")
        if memory_limit is not None and not isinstance(memory_limit, numbers.Real):
            raise TypeError(f"memory_limit must be a number of bytes, got {memory_limit!r}")
        if memory_limit is not None and not memory_limit > 0:
            raise ValueError(f"memory_limit must be positive, got {memory_limit!r}")
        self.loss = unwrapped(loss)
        # The launches and the calls with replaced gradients.
        self.calls: list[Any] = []
        self._limit = math.inf if memory_limit is None else float(memory_limit)
        self._clears = clear_gradients
        self._validates = validation and get_runtime().config.debug
        self._checked = [unwrapped(array) for array in grad_check or ()]
        self._check: GradientCheck | None = None
        self._recording: Recording | None = None
        self._replaced: list[ReplacedCall] = []
        self._is_part_of_another = False
        if validation and not self._validates:
            warnings.warn(
                "Debug mode is disabled, autodiff valid check will not work. "
                "Please specify `qd.init(debug=True)` to enable the check.",
                stacklevel=2,
            )

    def _may_be_inside(self, outer: Recorder) -> bool:
        return isinstance(outer, FwdMode)

    def _begin(self) -> None:
        from quadrants.ad._recording import Recording

        names: tuple[str, ...] = ("grad",)
        if self._outer is not None:
            if shadows.shadow(self._outer.param, "grad") is None:
                raise RuntimeError("For a Tape inside it, the param of FwdMode needs needs_grad=True too")
            names = ("tangent", "curvature", "grad")
        if self.loss is not None:
            _check_loss(self.loss)
            for array in (self.loss, *(shadows.shadow(self.loss, name) for name in names[:-1])):
                shadows.fill(array, 0)
        if self._clears:
            clear_all_gradients()
            if self._outer is not None:
                shadows.clear_curvatures()
        if self._validates:
            shadows.clear_marks()
        if self._checked:
            from quadrants.ad._check import GradientCheck

            self._check = GradientCheck(self.loss, self._checked)
        names = ("marks",) * self._validates + names
        self._recording = Recording(self._limit, names, int(self._outer is not None), bool(self._checked))

    def _end(self, failed: bool) -> None:
        if self.loss is not None and not failed:
            self.grad()
        elif self.loss is not None:
            self._close()

    def _close(self) -> None:
        recording, self._recording = self._recording, None
        if recording is not None:
            recording.history.close()
            if not self._is_part_of_another:
                recording.history.pool.keep_only_own()

    def _note_for_check(self, call: Any) -> None:
        if self._check is not None and self._recording is not None and self._recording.enclosed is None:
            self._check.calls.append(call)

    def launch(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a kernel and record it."""
        if self._recording is None:
            return kernel.launcher().launch(kernel, args, kwargs)
        step, result, has_derivative = self._recording.launch(kernel, args, kwargs)
        self._note_for_check(step)
        if self._recording.enclosed is None:
            self.calls.append(step)
        if has_derivative:
            self.warn(
                f"The value that {kernel.name} returns is a plain number, so the gradient ends there. Have the kernel "
                "store it in an array, or mark the call with qd.ad.no_grad"
            )
        return result

    def enclose(self, call: Invocation, is_constant: bool) -> Any:
        """Call a function, and record its own gradient in place of its launches."""
        from quadrants.ad._calls import Call, ReplacedCall, copied_arguments

        (function, args, kwargs), recording = call, self._recording
        if recording is None or recording.enclosed is not None:
            return function.__wrapped__(*args, **kwargs)
        if not is_constant:
            self._require_first_order(f"{function.__name__}, which has a replaced gradient,")
        copies = copied_arguments(args, kwargs)
        if self._check is not None:
            self._note_for_check(Call(function, *copies))
        with recording.enclosing(is_replaced=not is_constant) as steps:
            result = function.__wrapped__(*args, **kwargs)
        if not is_constant:
            self._replaced.append(ReplacedCall(function, *copies))
            self.calls.append(self._replaced[-1])
            recording.replace(steps, self._replaced[-1].differentiate)
        return result

    def _require_first_order(self, what: str) -> None:
        if self._outer is not None:
            raise QuadrantsAutodiffError(f"{what} has no second derivatives")

    @property
    def differentiates(self) -> bool:
        """Whether what happens now will have a gradient."""
        return self._recording is not None and self._recording.enclosed is None

    def note_read(self, array: core.Array) -> None:
        if self.differentiates:
            super().note_read(array)

    def note_write(self, array: core.Array, values: Any, element: Element | None) -> None:
        if self._recording is None:
            return
        differentiated = self.host.differentiated(array)
        if self.differentiates:
            self.host.note_write(array, values)
            if self._outer is not None and differentiated is not None and self._recording.history.steps:
                zero_part(shadows.shadow(differentiated, "tangent"), array, element)
        if (step := self._recording.note_write(array, element, differentiated)) is not None:
            self._note_for_check(step)

    def give_gradient(self, operation: Operation) -> Any:
        """Run something that a library differentiates by itself, and return its result."""
        from quadrants.ad._calls import Call
        from quadrants.ad._steps import GivenStep

        recording = self._recording
        if recording is None:
            return operation.compute()
        with contextlib.ExitStack() as stack:
            steps = stack.enter_context(recording.enclosing(False)) if recording.enclosed is None else []
            operation.probe()
        if is_differentiated := self.differentiates:
            self._require_first_order(operation.name)
        call = Call(operation.compute, operation.callees, {})

        def gradient() -> None:
            if is_differentiated:
                call.repeat(lambda *_: operation.gradient(self._part))

        step = GivenStep(gradient, lambda: call.repeat(lambda *_: operation.compute()))
        step.writes = list(map(recording.region_of, operation.outputs))
        step.reads = [*step.writes, *map(recording.region_of, operation.inputs)]
        step.needs = [*step.writes, *(region for inner in steps for region in inner.reads)] * is_differentiated
        self._note_for_check(step)
        return recording.append(step)

    @staticmethod
    def _part() -> Tape:
        """A tape for the gradient of one step of another."""
        tape = Tape(clear_gradients=False)
        tape._is_part_of_another = True
        return tape

    def grad(self) -> None:
        """Run the gradients of the recorded calls, last first. With a `loss`, the end of the block does this."""
        if self._recording is None:
            raise RuntimeError("The gradients of a Tape can be evaluated once, after its block has been entered")
        try:
            with get_runtime().unrecorded():
                if self.loss is not None:
                    shadows.fill(shadows.shadow(self.loss, "grad"), 1)
                for call in self._replaced:
                    call.end_recording()
                self._recording.reverse()
                if self._check is not None:
                    self._check.run()
        finally:
            self._close()


class FwdMode(Recorder):
    """Has each launch in a `with` block also compute, in every `dual`, the derivative along one direction of `param`.

    Args:
        loss: The array, or the list of arrays, whose `dual` is wanted.
        param: The field or ndarray to differentiate by.
        seed: The direction, as a number for each scalar of `param`, flat or in its shape. One scalar needs none.
        clear_gradients: Set every `dual` to zero at the start.
    """

    differentiates = True

    def __init__(self, loss: Any, param: Any, seed: Any = None, clear_gradients: bool = True) -> None:
        super().__init__("dual", "Compute them in a kernel, or in a function with qd.ad.no_grad")
        self._has_launched = False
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
        self._has_launched = True
        return kernel.launcher(AutodiffMode.FORWARD).launch(kernel, args, kwargs)

    def note_write(self, array: core.Array, values: Any, element: Element | None) -> None:
        """What Python writes is a constant. Before the first launch it only sets an input, which keeps its seed."""
        self.host.note_write(array, values)
        if self._has_launched and (differentiated := self.host.differentiated(array)) is not None:
            with get_runtime().unrecorded():
                zero_part(differentiated.dual, array, element)

    def give_gradient(self, operation: Operation) -> Any:
        """Run something that a library differentiates by itself, and return its result."""
        self._has_launched = True
        with get_runtime().unrecorded():
            result = operation.compute()
        operation.tangent()
        return result

    def enclose(self, call: Invocation, is_constant: bool) -> Any:
        """A replaced gradient says nothing of tangents, so only `no_grad` hides its launches."""
        function, args, kwargs = call
        with get_runtime().unrecorded() if is_constant else contextlib.nullcontext():
            return function.__wrapped__(*args, **kwargs)
