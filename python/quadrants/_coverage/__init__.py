"""Which lines of kernels and funcs have run, for coverage.py. `qd.init(kernel_coverage=True)` turns it on."""

import ast
from typing import Any

from quadrants._base import upcalls


@upcalls.with_probes.register
def _with_probes(function: Any, definition: ast.FunctionDef) -> ast.FunctionDef:
    from quadrants._coverage import instrument, probes

    return instrument.with_probes(definition, lambda arcs: probes.new_probe(function.file, arcs))
