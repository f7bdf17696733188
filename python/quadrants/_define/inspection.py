"""What `kernel.inspect` returns."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Callable
from typing import Any

from quadrants._native import core
from quadrants._session.arch import cpu
from quadrants._session.runtime import current_cfg, get_runtime

# A kernel, its arguments and its keyword arguments.
_Call = tuple[Any, tuple[Any, ...], dict[str, Any]]

_NOT_MLIR = ("llvm-ir", "assembly", "remarks")


class Inspection:
    """One version of a kernel, to be looked at, or to be launched with other IR."""

    def __init__(self, launcher: core.Launcher, call: _Call, target: str | None = None) -> None:
        self._launcher, self._call, self._target = launcher, call, target
        self._source = launcher.emit(*call, target)
        # The name that the device of that IR has as a target.
        self._device = target or ("host" if current_cfg().arch is cpu else None)

    @property
    def kernel(self) -> Any:
        """The kernel that is inspected."""
        return self._call[0]

    def source_for(self, target: str) -> str:
        """The front end's IR for a target. The kernel is evaluated again only if this inspection is for another."""
        return (self if target == self._device else self.for_target(target))._source

    def for_target(self, name: str) -> Inspection:
        """The same kernel for a device that need not be present, such as "vulkan", "metal", "sm_90" or "aarch64"."""
        return Inspection(self._launcher, self._call, name)

    @property
    def stages(self) -> list[str]:
        """The names that `ir` takes, in the order of compilation."""
        return core.Launcher.stages(self._target)

    def ir(self, stage: str = "frontend", *, locations: bool = False) -> str:
        """The text after a stage. Before "llvm-ir" and "assembly" it is MLIR, which `qd-opt` accepts."""
        if stage not in self.stages:
            raise ValueError(f"There is no stage {stage!r}; the stages are {', '.join(self.stages)}")
        return core.Launcher.lower(self._source, self._target, stage, locations)

    def assembly(self) -> str:
        """The machine code, as text."""
        return self.ir("assembly")

    def objects(self) -> list[bytes]:
        """The machine code as a driver or linker takes it: object files, SPIR-V modules, PTX or code objects."""
        return core.Launcher.objects(self._source, self._target)

    def remarks(self) -> list[str]:
        """For each loop that could be vectorised or tiled, its line and what was done, or why not."""
        return self.ir("remarks").splitlines() if "remarks" in self.stages else []

    def _sections(self) -> dict[str, str]:
        kernel = self.kernel
        first, last = kernel.function.__code__.co_firstlineno, kernel.source.find(kernel.function)[0].end_lineno
        source = enumerate(textwrap.dedent("".join(kernel.source.lines[first - 1 : last])).splitlines(), first)
        return {
            f"Source of {kernel.name}": "\n".join(f"{number:4}  {line}" for number, line in source),
            "Remarks": "\n".join(self.remarks()) or "None",
            f"IR after 'frontend'; ir(stage) gives that of {', '.join(self.stages[1:])}": self.ir().rstrip(),
        }

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}:\n{textwrap.indent(text, '  ')}" for title, text in self._sections().items())

    def _repr_html_(self) -> str:
        """What a notebook shows. The IR is folded, as it can be long."""
        sections = self._sections().items()
        return "".join(
            f"<details{state}><summary>{html.escape(title)}</summary><pre>{html.escape(text)}</pre></details>"
            for state, (title, text) in zip((" open", " open", ""), sections, strict=True)
        )

    def compile(self, ir: str, *, after: str = "frontend") -> Callable[[], Any]:
        """Compile other IR for this call, such as the text of a stage that was edited or went through `qd-opt`.

        Args:
            ir: MLIR with one kernel. It may leave out parameters and trees, but not move them or change their types.
            after: The last stage that has run on it. The last stage that is MLIR is too late, as it drops the schedule.

        Returns:
            A function that launches the IR with the inspected arguments, and returns what the kernel would. It changes
            neither the kernel nor the cache, and no `Tape` records it.

        Raises:
            QuadrantsCompilationError: The IR is not valid, or is not what that stage leaves.
            QuadrantsTypeError: Its parameters, trees or results are not those of this call.
            ValueError: Compilation cannot start after that stage, or this inspection is for another device.
        """
        if self._target is not None:
            raise ValueError(f"Only IR for the device in use can be launched, and this is for {self._target!r}")
        starts = [stage for stage in self.stages if stage not in _NOT_MLIR][:-1]
        if after not in starts:
            raise ValueError(f"Compilation can start after {', '.join(starts)}, but not after {after!r}")
        launcher, call = self._launcher.with_ir(ir, after), self._call
        get_runtime().materialize()
        launcher.prepare(*call)

        def launch() -> Any:
            get_runtime().materialize()
            return launcher.launch(*call)

        return launch
