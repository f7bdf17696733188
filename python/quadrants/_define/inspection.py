"""What `kernel.inspect` returns."""

from __future__ import annotations

from collections.abc import Callable

from quadrants._native import core


class Inspection:
    """One version of a kernel, to be looked at."""

    def __init__(self, emit: Callable[[str | None], str], target: str | None = None) -> None:
        self._emit, self._target, self._source = emit, target, emit(target)

    def for_target(self, name: str) -> Inspection:
        """The same kernel for a GPU that need not be present: "vulkan", "metal", or a chip such as "sm_90"."""
        return Inspection(self._emit, name)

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
        """For each parallel loop, its line and whether it was vectorised, or why not."""
        return self.ir("remarks").splitlines() if "remarks" in self.stages else []
