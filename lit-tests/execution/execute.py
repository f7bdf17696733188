"""Runs a kernel without parameters under `lli`, as scalar code and at each vector width, and prints its output.

It fails if the outputs differ, or if the vectoriser's remarks at 256 bits are not those that the file expects.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

RUNTIME = Path(__file__).with_name("runtime.ll").read_text()
BEFORE_LLVM = [f"--qd-stage-{stage}" for stage in ("simplified", "tasks", "layouts", "vectorised")]


def pipe(text, *command):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60, check=False)
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def driver(outlined):
    """LLVM IR that launches the tasks of a kernel."""
    scratch = re.search(r"qd\.kernel @\S+ scratch (\d+)", outlined)
    declarations, calls = [], []
    for run, count in re.findall(r"qd\.dispatch (@\S+)(?: count (@\S+))?", outlined):
        declarations.append(f"declare void {run}(ptr, i64, i64)")
        if count:
            declarations.append(f"declare i64 {count}(ptr)")
            calls.append(f"call void @share(ptr @arguments, ptr {run}, ptr {count})")
        else:
            calls.append(f"call void {run}(ptr @arguments, i64 0, i64 1)")
    return "\n".join(
        [
            RUNTIME,
            f"@scratch = global [{scratch[1] if scratch else 0} x i8] zeroinitializer, align 8",
            "@control = global i32 0",
            "@arguments = global {ptr, ptr, i64} {ptr @scratch, ptr @control, i64 7}",
            *declarations,
            "define i32 @main() {",
            *calls,
            "ret i32 0 }",
        ]
    )


def execute(source, bits):
    qd_opt = os.environ["QD_OPT"]
    module = f"module attributes {{qd.target = #qd.cpu<vector_bits = {bits}, fma = true>}} {{ {source}\n}}"
    outlined = pipe(module, qd_opt, *BEFORE_LLVM, *(["--verify-diagnostics"] if bits == 256 else []))
    with tempfile.NamedTemporaryFile("w", suffix=".ll") as kernel:
        kernel.write(pipe(pipe(outlined, qd_opt, "--qd-stage-llvm"), "mlir-translate", "--mlir-to-llvmir"))
        kernel.flush()
        return pipe(driver(outlined), "lli", f"--extra-module={kernel.name}")


def main():
    source = Path(sys.argv[1]).read_text()
    scalar = execute(source, 0)
    for bits in (128, 256, 512):
        if (vector := execute(source, bits)) != scalar:
            sys.exit(f"scalar code printed\n{scalar}but {bits}-bit vectors printed\n{vector}")
    print(scalar, end="")


if __name__ == "__main__":
    main()
