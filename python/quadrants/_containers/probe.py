"""A kernel that tries a driver before a program relies on it."""

from quadrants._define import kernel
from quadrants._values.loops import loop_config

_ITERATIONS, _MODULUS = 70_000, 1_000_003


def _power_of_three(exponent: int) -> int:
    power = 1
    loop_config(serialize=True)
    for _ in range(exponent):
        power = power * 3 % _MODULUS
    return power


def runs_long_loops() -> bool:
    """Whether a loop of more than 2¹⁶ iterations gives the right result."""
    return bool(kernel(_power_of_three)(_ITERATIONS) == pow(3, _ITERATIONS, _MODULUS))
