"""Automatic differentiation. A kernel's own gradient is `kernel.grad`; `docs/autodiff.md` has the whole picture."""

from quadrants.ad._custom import grad_for, grad_replaced, no_grad
from quadrants.ad._modes import FwdMode, Tape, clear_all_gradients, tape_bytes
from quadrants.ad._wrappers import jax_function, torch_function

__all__ = [
    "FwdMode",
    "Tape",
    "clear_all_gradients",
    "grad_for",
    "grad_replaced",
    "jax_function",
    "no_grad",
    "tape_bytes",
    "torch_function",
]
