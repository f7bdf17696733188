"""Checks that a library can add to kernels."""

from typing import Any

from quadrants._native import core
from quadrants._session.runtime import current_cfg
from quadrants._values.operands import require_kernel


def check(condition: Any, title: str, detail: str = "", *integers: Any, debug: bool = False) -> None:
    """End the launch with a `QuadrantsAssertionError` unless `condition` holds.

    Unlike `assert` it applies in every mode; with `debug`, only when indices are checked. Each `{name}` in `detail`
    stands for the next of the integers, and those named `index` become the exception's `index`.
    """
    require_kernel("check")
    if not debug or current_cfg().check_out_of_bound:
        core.intrinsic("check", condition, title, detail, integers)
