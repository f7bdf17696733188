"""Test and time a GPU in parts of under ten minutes, and write one report.

    run [ARCH] [--parts PART ...] [--peer PYTHON] [--out FOLDER] [PYTEST_ARGUMENT ...]

Each part leaves its output in FOLDER, and FOLDER/report.md has all that is there. So parts can run at different times.
PYTHON is the interpreter of a separate environment that has quadrants==1.3.3, and perhaps Genesis.
"""

import argparse
import contextlib
import dataclasses
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# It leaves time to spare on a machine that is lent for ten minutes.
LIMIT_SECONDS = 570
TEST_SHARDS = 4
# The report has the end of each part's output.
REPORTED_LINES = 80
# What is off by default on AMD, because it has not run on that hardware.
NEW_PATHS = {"QD_GPU_STREAMS": "1", "QD_GPU_GRAPHS": "1", "QD_GPU_WIDE_ACCESSES": "1"}
# These workloads ask for one thread, and would take minutes on a GPU.
SERIAL = {"cholesky"}
GENESIS_BATCHES = (256, 4096)


@dataclasses.dataclass
class Part:
    """One command. It is not run if something is `missing`."""

    command: Sequence[str | Path]
    variables: dict[str, str] = dataclasses.field(default_factory=dict)
    missing: str | None = None


def plan(arch: str, peer: str | None, pytest_arguments: list[str]) -> dict[str, Part]:
    """Every part by its name, in the order that they run."""
    sys.path.append(str(ROOT / "python" / "benchmarks"))
    from compare import SETS

    python, tests = sys.executable, sorted((ROOT / "python" / "tests").glob("test_*.py"))
    pytest = [python, "-m", "pytest", "-p", "too_large", "-q", "-rsfE", "--hardware", f"--arch={arch}"]
    parts = {"machine": Part([python, "-m", "quadrants"])}
    for shard in range(TEST_SHARDS):
        parts[f"tests-{shard + 1}"] = Part([*pytest, *pytest_arguments, *tests[shard::TEST_SHARDS]])

    timed = {"speed": Part([python, HERE / "speed.py", arch])}
    compare = [python, str(ROOT / "python" / "benchmarks" / "compare.py"), "--rounds=1", f"--arch={arch}"]
    for name in ("workloads", "wide"):
        workloads = [workload for workload in SETS[name] if workload not in SERIAL]
        timed[name] = Part([*compare, "--peer", HERE / "peer", *workloads], missing=None if peer else "--peer")
    # Genesis keeps its own NumPy, and not the one that is bundled for the tests.
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path != str(ROOT / "packages")]
    for count in GENESIS_BATCHES:
        command = [
            python,
            str(HERE / "genesis_batch.py"),
            arch,
            str(count),
            *(["--peer", str(HERE / "peer")] * bool(peer)),
        ]
        missing = None if find_spec("genesis") else "Genesis"
        timed[f"genesis-{count}"] = Part(command, {"PYTHONPATH": os.pathsep.join(paths)}, missing)
    for name, part in timed.items():
        part.variables["PEER_PYTHON"] = peer or ""
        parts[name] = part
        if arch == "amdgpu":
            parts[f"{name}-new-paths"] = dataclasses.replace(part, variables=part.variables | NEW_PATHS)
    return parts


def execute(part: Part, log: Path, limit: float = LIMIT_SECONDS) -> bool:
    """Write the part's output to a file, with the outcome as its last line. Returns whether nothing failed."""
    if part.missing:
        log.write_text(f"not run: it needs {part.missing}\n")
        return True
    began, variables = time.monotonic(), os.environ | part.variables
    with log.open("w") as output:
        process = subprocess.Popen(
            part.command, stdout=output, stderr=output, env=variables, cwd=ROOT, start_new_session=True
        )
        try:
            outcome = "passed" if process.wait(limit) == 0 else f"FAILED with status {process.returncode}"
        except subprocess.TimeoutExpired:
            outcome = "STOPPED at the time limit"
        finally:
            # Its children would disturb the timings of the next part.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    with log.open("a") as output:
        output.write(f"\n{outcome} after {time.monotonic() - began:.0f} s\n")
    return outcome == "passed"


def report(names: Sequence[str], folder: Path) -> str:
    """A table of the outcomes, and then the end of each part's output."""
    rows, sections = ["# GPU check", "", "| Part | Outcome |", "| --- | --- |"], []
    for name in names:
        log = folder / f"{name}.txt"
        *output, outcome = (log.read_text(errors="replace").splitlines() if log.exists() else []) or ["not run"]
        rows.append(f"| {name} | {outcome} |")
        if output:
            sections += ["", f"## {name}", "", "````text", *output[-REPORTED_LINES:], "````"]
    return "\n".join([*rows, *sections, ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("arch", nargs="?", choices=["cuda", "amdgpu"], default="cuda")
    parser.add_argument("--parts", nargs="+", metavar="PART")
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--out", type=Path, default=ROOT / "report", metavar="FOLDER")
    arguments, for_pytest = parser.parse_known_args()
    peer = arguments.peer and shutil.which(arguments.peer)
    if arguments.peer and not peer:
        parser.error(f"there is no program {arguments.peer}")
    parts = plan(arguments.arch, peer and os.path.abspath(peer), for_pytest)
    if unknown := [name for name in arguments.parts or [] if name not in parts]:
        parser.error(f"there is no part {unknown[0]}; the parts are {', '.join(parts)}")

    arguments.out.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in arguments.parts or parts:
        print(name, flush=True)
        if not execute(parts[name], arguments.out / f"{name}.txt"):
            failed.append(name)
        (arguments.out / "report.md").write_text(report(list(parts), arguments.out))
    print(f"Failed: {', '.join(failed) or 'none'}. The report is {arguments.out / 'report.md'}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
