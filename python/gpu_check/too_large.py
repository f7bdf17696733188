"""A pytest plugin that skips each test that imports a package which is too large for the bundle, and not installed."""

import sys

import pytest


class Absent:
    """The last finder of modules, which is asked only for those that no other has found."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("av", "cupy", "jax", "matplotlib", "plyfile", "pygame", "scipy", "torch"):
            pytest.skip(f"{name} is not installed", allow_module_level=True)


sys.meta_path.append(Absent())
