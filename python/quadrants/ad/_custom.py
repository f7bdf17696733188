"""Python functions whose gradient the program gives."""

import functools
from collections.abc import Callable
from typing import Any

from quadrants._session.runtime import get_runtime


def _enclosed(function: Callable[..., Any], is_constant: bool) -> Any:
    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        recorder = get_runtime().recorder
        return function(*args, **kwargs) if recorder is None else recorder.enclose((call, args, kwargs), is_constant)

    vars(call)["grad"] = (lambda *args, **kwargs: None) if is_constant else None
    return call


def grad_replaced(func: Callable[..., Any]) -> Any:
    """Have a `Tape` record this function as one step, whose gradient is the function that `grad_for` marks."""
    return _enclosed(func, is_constant=False)


def no_grad(func: Callable[..., Any]) -> Any:
    """Have `Tape` and `FwdMode` ignore the launches that this function makes."""
    return _enclosed(func, is_constant=True)


def grad_for(primal: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark the gradient of a `grad_replaced` function. It gets the same arguments."""
    if not hasattr(primal, "grad"):
        raise RuntimeError(f"{primal.__name__} must be decorated with @qd.ad.grad_replaced before it gets a grad_for")
    if primal.grad is not None:
        raise RuntimeError(
            f"{primal.__name__} has a gradient already. The primal must be a python function that is decorated by "
            "qd.ad.grad_replaced, which may launch kernels"
        )

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        primal.grad = function
        return function

    return register
