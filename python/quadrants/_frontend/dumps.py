"""Shows the IR of each kernel as it is compiled, for `print_ir`, `QD_DUMP_IR` and their kin."""

from __future__ import annotations

import itertools
from pathlib import Path

from quadrants._define.decorators import Function
from quadrants._native import core
from quadrants._session.runtime import current_cfg

_numbers = itertools.count()
_SUFFIXES = {"llvm-ir": "ll", "assembly": "s"}


def show_ir(kernel: Function, suffix: str | None, source: str) -> None:
    """Take the front end's IR through the stages that the options ask for. `suffix` names a derived kernel."""
    if kernel.is_library:
        return
    config, name = current_cfg(), kernel.name + (f"_{suffix}" if suffix else "")
    stages = [stage for stage in core.Launcher.stages(None) if stage != "remarks"]
    printed = {
        **{stage: config.print_ir for stage in stages},
        "frontend": config.print_ir or config.print_preprocessed_ir,
        "llvm": config.print_ir or config.print_kernel_llvm_ir,
        "llvm-ir": config.print_kernel_llvm_ir_optimized,
        "assembly": config.print_kernel_asm or config.print_kernel_amdgcn,
    }
    folder = Path(config.debug_dump_path, f"{next(_numbers):03}_{name}")
    for position, stage in enumerate(stages):
        if not (printed[stage] or config.dump_ir):
            continue
        text = core.Launcher.lower(source, None, stage, False)
        if printed[stage]:
            print(f"// {name}: {stage}\n{text}")
        if config.dump_ir:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{position}_{stage}.{_SUFFIXES.get(stage, 'mlir')}").write_text(text, encoding="utf-8")
