"""Kernels as a C library. `runtime/exported` is the half that runs inside the library."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from quadrants._define.inspection import Inspection


def export(
    folder: str | os.PathLike[str],
    kernels: Mapping[str, Inspection | str | os.PathLike[str]],
    *,
    name: str | None = None,
    target: str = "host",
    initial: Mapping[str, Any] | None = None,
    compiler: str | None = None,
) -> Path:
    """Write a C header, a shared and a static library, and a CMake package, which run kernels without Python.

    Args:
        folder: Where `include/` and `lib/` go. An earlier library of the same name is replaced.
        kernels: For each C function's name, `kernel.inspect(*arguments)` or the path of a `.mlir` file.
        name: The library's name, which starts each of its C names. By default it is that of the folder.
        target: "host", or a CPU such as "x86-64-v3" or "aarch64".
        initial: For some fields, by their names in the header, the values that a new state has. Others start as zeros.
        compiler: The C compiler that links it. By default `$CC` or `cc`, and for another architecture Debian's cross
            compiler, such as `aarch64-linux-gnu-gcc`.

    Returns:
        The path of the shared library.

    Raises:
        QuadrantsCompilationError: A kernel does something that cannot be exported, or its IR is not valid.
        QuadrantsRuntimeError: The C compiler is missing or has failed, or this build has no runtime for the target.
        ValueError: A name, the target or an initial value is not valid.
    """
    # Few programs export, so `import quadrants` does not wait for these.
    from quadrants._export import kernels as _kernels
    from quadrants._export.library import Library
    from quadrants._export.linking import Linker

    root = Path(folder).absolute()
    linker = Linker(target, compiler)
    compiled = _kernels.compile_all(kernels, target)
    library = Library(root.resolve().name if name is None else name, target, compiled, initial or {})
    return linker.write(library, root)
