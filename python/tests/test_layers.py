"""The shape of the package. `make lint` checks the order of its layers."""

import graphlib
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import quadrants as qd
from quadrants._base import upcalls


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions and those for type checking count too."""
    graph = grimp.build_graph("quadrants", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # a CycleError names the modules
    assert order.index("quadrants._base.errors") < order.index("quadrants")


def test_private_modules_are_in_folders():
    assert [path.name for path in Path(qd.__file__).parent.glob("_[!_]*.py")] == []


def test_every_upcall_is_registered():
    qd.init(qd.python)
    declared = [value for value in vars(upcalls).values() if isinstance(value, upcalls.Upcall)]
    assert declared
    assert [upcall.name for upcall in declared if upcall.implementation is None] == []


def test_an_upcall_that_is_made_too_early_is_named():
    @upcalls.Upcall
    def double(number): ...

    with pytest.raises(RuntimeError, match="upcall double"):
        double(2)
    double.register(lambda number: 2 * number)
    assert double(2) == 4


def test_importing_the_package_leaves_the_rest_for_later():
    script = "import sys, quadrants; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert {name for name in loaded if name.startswith("quadrants._frontend.")} == {"quadrants._frontend.annotations"}
    assert not loaded & {"quadrants._python_backend", "quadrants._containers.sparse_access", "torch", "scipy"}
