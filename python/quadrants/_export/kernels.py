"""Compiles each kernel of a library, and refuses what cannot run without Python."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quadrants._base.errors import QuadrantsCompilationError
from quadrants._define.inspection import Inspection
from quadrants._define.resumable import ResumableKernel
from quadrants._export import names
from quadrants._frontend.text import specs_beyond_printf
from quadrants._native import core

# A `qd_abi::signature` struct, as JSON has it.
Described = dict[str, Any]


@dataclass
class Member:
    """A member of the struct of a kernel's arguments or results. One with a `count` is a C array."""

    name: str
    dtype: str
    count: int | None = None
    array: Described | None = None


@dataclass
class Kernel:
    """A compiled kernel, and how C calls it."""

    name: str
    code: core.ExportedKernel
    trees: list[Described]
    arguments: list[Member]
    results: list[Member]


def compile_all(sources: Mapping[str, Inspection | str | os.PathLike[str]], target: str) -> list[Kernel]:
    """Compile the kernels that `qd.export` was given."""
    if not isinstance(sources, Mapping) or not sources:
        raise ValueError("qd.export takes a dict of at least one kernel, such as {'step': step.inspect(x)}")
    return [_compile(name, source, target) for name, source in sources.items()]


def _compile(name: str, source: object, target: str) -> Kernel:
    names.require_identifier(name, "an exported kernel")
    ir = _read_ir(name, source, target)
    try:
        code = core.export_kernel(ir, target)
    except QuadrantsCompilationError as error:
        raise _refusal(name, str(error)) from None
    if code.is_profiled:
        raise _refusal(name, "it is compiled with kernel_profiler=True, and only Python can read the timings")
    for spec in (spec for message in code.messages for spec in specs_beyond_printf(message)):
        raise _refusal(name, f"it formats a number with {spec!r}, and a library has only the formats of printf")
    signature = json.loads(code.signature)
    arguments = list(_arguments(signature["parameters"]))
    return Kernel(name, code, signature["trees"], arguments, _scalars("value", signature["results"]))


def _refusal(name: str, reason: str) -> QuadrantsCompilationError:
    return QuadrantsCompilationError(f"Cannot export {name}: {reason}")


def _read_ir(name: str, source: object, target: str) -> str:
    if isinstance(source, (str, os.PathLike)):
        return Path(source).read_text(encoding="utf-8-sig")
    if not isinstance(source, Inspection):
        kind = type(source).__name__
        raise TypeError(f"{name} must be kernel.inspect(*arguments) or the path of a .mlir file, not a {kind}")
    if isinstance(source.kernel, ResumableKernel):
        raise _refusal(name, "it has checkpoints, which only Python can resume")
    return source.source_for(target)


def _arguments(parameters: list[Described]) -> Iterator[Member]:
    """A member for each array, and for each run of scalars that one Python argument gives."""
    runs: list[list[Described]] = []
    for parameter in parameters:
        if runs and _continues(runs[-1][-1], parameter):
            runs[-1].append(parameter)
        else:
            runs.append([parameter])
    taken: set[str] = set()
    for run in runs:
        for member in _scalars(names.identifier(run[0]["name"]), [parameter["dtype"] for parameter in run]):
            member.name, member.array = names.identifier(member.name, taken), run[0]["array"]
            taken.add(member.name)
            yield member


def _continues(last: Described, parameter: Described) -> bool:
    are_scalars = last["array"] is None and parameter["array"] is None
    return are_scalars and names.stem(last["name"]) == names.stem(parameter["name"])


def _scalars(name: str, dtypes: list[str]) -> list[Member]:
    """One scalar, or a C array if several have one type, or else a numbered member for each."""
    if len(set(dtypes)) == 1:
        return [Member(name, dtypes[0], len(dtypes) if len(dtypes) > 1 else None)]
    return [Member(f"{name}_{position}", dtype) for position, dtype in enumerate(dtypes)]
