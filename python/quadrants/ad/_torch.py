"""A kernel as an operation of `torch.autograd`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from quadrants._containers.shadows import is_torch


def _read_only(value: Any) -> Any:
    """A tensor in a form that a kernel refuses to write, as autograd would not learn of the change."""
    if not is_torch(value) or value.device.type != "cpu":
        return value
    view = value.detach().numpy()
    view.flags.writeable = False
    return view


def torch_function(kernel: Any, outputs: str | Sequence[str]) -> Callable[..., Any]:
    """Wrap a kernel as a function of torch tensors that autograd can differentiate.

    The function takes the kernel's arguments. `outputs` names the parameters that the kernel writes: it runs on copies
    of those tensors, and the copies are returned, as a tuple unless `outputs` is one string.
    """
    import torch

    signature = inspect.signature(kernel.function)
    if hasattr(kernel, "__self__"):
        signature = signature.replace(parameters=list(signature.parameters.values())[1:])
    names, written = list(signature.parameters), [outputs] if isinstance(outputs, str) else list(outputs)
    if not written or not set(written) <= set(names):
        raise ValueError(f"outputs must name parameters of {kernel.name}, which has {names}; got {outputs!r}")

    class KernelFunction(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, *values: Any) -> Any:
            given = dict(zip(names, values, strict=True))
            if not all(is_torch(given[name]) for name in written):
                raise TypeError(f"The arguments for {written} must be torch tensors")
            results = {name: given[name].detach().clone(memory_format=torch.contiguous_format) for name in written}
            kernel(**{**{name: _read_only(value) for name, value in given.items()}, **results})
            context.others = {name: value for name, value in given.items() if not is_torch(value)}
            context.save_for_backward(*(results.get(name, given[name]) for name in names if name not in context.others))
            return tuple(results.values())

        @staticmethod
        @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(context: Any, *incoming: Any) -> Any:
            saved = zip((name for name in names if name not in context.others), context.saved_tensors, strict=True)
            tensors = {name: tensor.detach() for name, tensor in saved}
            seeds = dict(zip(written, incoming, strict=True))
            needed = dict(zip(names, context.needs_input_grad, strict=True))
            for name, tensor in tensors.items():
                if tensor.is_floating_point() and (needed[name] or name in seeds):
                    tensor.requires_grad_()
                    tensor.grad = torch.zeros_like(tensor).copy_(seeds[name]) if name in seeds else None
            kernel.grad(**context.others, **tensors)
            return tuple(tensors[name].grad if needed[name] else None for name in names)

    @functools.wraps(kernel.function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        results = KernelFunction.apply(*bound.arguments.values())
        return results[0] if isinstance(outputs, str) else results

    return call
