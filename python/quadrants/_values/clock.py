"""The clock that kernels can read."""

from typing import Any

from quadrants._native import core
from quadrants._session.arch import cuda
from quadrants._session.runtime import current_cfg
from quadrants._values.operands import require_kernel


def clock_counter() -> Any:
    """The ticks of the device's clock, as an `i64`. Only a difference between two readings of one thread has a meaning.

    A tick is a nanosecond on the CPU, a cycle on CUDA, and a step of AMD's steady counter. Vulkan and Metal give 0.
    """
    require_kernel("clock_counter")
    return core.intrinsic("clock")


def clock_freq_hz() -> float:
    """The cycles in a second that a CUDA device is rated for. Other back ends raise `NotImplementedError`."""
    config = current_cfg()
    if config.arch is not cuda:
        raise NotImplementedError(f"clock_freq_hz is only for qd.cuda, and kernels run on {config.arch.name}")
    return float(core.clock_rate(cuda.name, config.ordinal))
