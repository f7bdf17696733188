"""Makes `pytest --cov` cover kernels too. pytest finds this module through an entry point."""

import os
import sys
from collections.abc import Generator
from typing import Any

import pytest


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This comes before any `conftest.py`, which may call `qd.init`."""
    options = early_config.known_args_namespace
    if getattr(options, "cov_source", None) and not options.no_cov:
        os.environ.setdefault("QD_KERNEL_COVERAGE", "1")


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtestloop() -> Generator[None, Any, Any]:
    """This ends just before pytest-cov ends its measurement."""
    try:
        return (yield)
    finally:
        if probes := sys.modules.get("quadrants._coverage.probes"):
            probes.add_to_measurement()
