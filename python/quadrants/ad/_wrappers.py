"""Kernels as operations of other libraries, each of which is imported on first use."""

from collections.abc import Callable, Sequence
from typing import Any


def torch_function(kernel: Any, outputs: str | Sequence[str]) -> Callable[..., Any]:
    """Wrap a kernel as a function of torch tensors, for autograd of any order, `torch.func` and `torch.compile`.

    The function takes the kernel's arguments. `outputs` names the parameters that the kernel writes: it runs on copies
    of those tensors, and the copies are returned, as a tuple unless `outputs` is one string.
    """
    from quadrants.ad._torch import TorchFunction

    return TorchFunction(kernel, outputs)


def jax_function(kernel: Any, outputs: str | Sequence[str]) -> Callable[..., Any]:
    """The same as `torch_function`, for JAX's arrays and transformations. The extra `jax` installs JAX."""
    from quadrants.ad._jax import JaxFunction

    return JaxFunction(kernel, outputs)
