"""Configuration of the FileCheck tests: `lit lit-tests`, with `qd-opt` on PATH or named by QD_OPT."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import lit.formats

# lit defines these two before it runs the file.
config, lit_config = globals()["config"], globals()["lit_config"]

here = Path(__file__).resolve().parent
llvm_bin = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22")) / "bin"

config.name = "qd"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(here)
config.test_exec_root = str(here.parent / "target" / "lit-tests")


def find(command):
    path = shutil.which(str(command))
    if path is None:
        lit_config.fatal(f"cannot find {command}; QD_OPT names qd-opt, and MLIR_SYS_220_PREFIX the LLVM installation")
    return os.path.abspath(path)


qd_opt = find(os.environ.get("QD_OPT", "qd-opt"))
for tool in ["FileCheck", "not", "mlir-translate", "llc", "lli"]:
    find(llvm_bin / tool)

config.environment["PATH"] = os.pathsep.join([str(llvm_bin), config.environment["PATH"]])
config.environment["QD_OPT"] = qd_opt
config.substitutions += [
    (r"(?<![\w/.-])qd-opt(?![\w/.-])", shlex.quote(qd_opt)),
    ("%execute", shlex.join([sys.executable, str(here / "execution" / "execute.py")])),
]
