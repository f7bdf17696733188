"""Runs the C compiler and its tools, which make the files of a library."""

from __future__ import annotations

import os
import platform
import shlex
import string
import subprocess
import tempfile
from pathlib import Path

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._export import header, source
from quadrants._export.library import Library
from quadrants._native import core


class _CMakeTemplate(string.Template):
    delimiter = "@"


def _run(command: list[str], folder: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise QuadrantsRuntimeError(f"qd.export needs {command[0]}; install it, or name a compiler=") from None
    if done.returncode:
        raise QuadrantsRuntimeError(f"qd.export ran {command[0]}, which failed:\n{done.stderr}")
    return done.stdout


class Linker:
    """The tools and the runtime for one target."""

    def __init__(self, target: str, compiler: str | None) -> None:
        architecture, self._runtime, has_vector_math = core.export_runtime(target)
        if not self._runtime:
            raise QuadrantsRuntimeError(
                f"This build of Quadrants cannot export for {architecture}. "
                f"Run `rustup target add {architecture}-unknown-linux-gnu`, and build it again"
            )
        is_native = architecture == platform.machine()
        default = os.environ.get("CC", "cc") if is_native else f"{architecture.replace('_', '-')}-linux-gnu-gcc"
        self._compiler = shlex.split(compiler or default)
        # Before version 2.34, glibc had threads and `dlsym` in libraries of their own.
        self._system_libraries = ["mvec"] * has_vector_math + ["m", "pthread", "dl"]
        self._objcopy, self._ar = (self._compile(f"-print-prog-name={tool}").strip() for tool in ("objcopy", "ar"))

    def _compile(self, *arguments: str, folder: Path | None = None) -> str:
        return _run([*self._compiler, *arguments], folder)

    def write(self, library: Library, root: Path) -> Path:
        """Put the files under `root`, once all of them are made. Returns the path of the shared library."""
        name = library.name
        shared, static, config = f"lib{name}.so", f"lib{name}.a", f"{name}Config.cmake"
        places = {f"{name}.h": "include", shared: "lib", static: "lib", config: f"lib/cmake/{name}"}
        root.mkdir(parents=True, exist_ok=True)
        # In the same file system, so that a program which has the old library loaded keeps its file.
        with tempfile.TemporaryDirectory(dir=root) as temporary:
            folder = Path(temporary)
            whole = self._make_one_object(library, folder)
            _run([self._ar, "rcsD", static, whole], folder)
            # Worker threads end a moment after their state, so the library must outlast `dlclose`.
            flags = f"-Wl,-soname,{shared},-z,nodelete,--no-undefined,--as-needed,--gc-sections"
            needed = [f"-l{system}" for system in self._system_libraries]
            self._compile("-shared", flags, "-o", shared, whole, *needed, folder=folder)
            template = _CMakeTemplate(header.resource("config.cmake"))
            (folder / config).write_text(
                template.substitute(name=name, system_libraries=";".join(self._system_libraries))
            )
            for file, place in places.items():
                (root / place).mkdir(parents=True, exist_ok=True)
                (folder / file).replace(root / place / file)
        return root / "lib" / shared

    def _make_one_object(self, library: Library, folder: Path) -> str:
        """Links all parts into an object that shows only the header's names, so one program can have many libraries."""
        (folder / f"{library.name}.h").write_text(header.text(library))
        (folder / "interface.c").write_text(source.text(library))
        self._compile("-c", "-std=gnu99", "-O2", "-fPIC", "interface.c", folder=folder)

        objects = {"runtime": self._runtime}
        for kernel in library.kernels:
            objects.update(kernel.code.objects)
        for symbol, contents in objects.items():
            (folder / f"{symbol}.o").write_bytes(contents)
        parts, whole = ["interface.o", *(f"{symbol}.o" for symbol in objects)], f"lib{library.name}.o"
        self._compile("-r", "-nostdlib", "-Wl,--force-group-allocation", "-o", whole, *parts, folder=folder)
        _run([self._objcopy, "--wildcard", f"--keep-global-symbol={library.name}_*", whole], folder)
        return whole
