"""`python -m quadrants`: the back ends of this machine, the cache of compiled kernels, and libraries from IR."""

import argparse
import contextlib
import importlib.util
import platform
import sys
from pathlib import Path

from quadrants import __version_str__, _native, export, init
from quadrants._base.errors import QuadrantsCompilationError, QuadrantsRuntimeError
from quadrants._session import cache
from quadrants._session.arch import Arch, cpu, gpu, python, why_unavailable
from quadrants._session.config import Config, make_config

# The ordinals that are tried. One that cannot be used may come before one that can.
_MOST_GPUS = 64


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _device(arch: Arch, config: Config) -> str:
    if reason := why_unavailable(arch):
        return f"unavailable: {reason}"
    if arch is python:
        if importlib.util.find_spec("torch") is None:
            return "unavailable: it needs torch"
        return f"{platform.python_implementation()} {platform.python_version()}"
    if arch in gpu:
        usable = (ordinal for ordinal in range(_MOST_GPUS) if why_unavailable(arch, ordinal) is None)
        return "; ".join(f"{ordinal}: {_native.core.describe_device(arch.name, ordinal)[0]}" for ordinal in usable)
    try:
        _native.core.Launcher  # noqa: B018
    except QuadrantsRuntimeError as error:
        return f"unavailable: {error}"
    return f"{_processor()}, {config.cpu_max_num_threads} threads"


def _sizes(folder: Path) -> dict[Path, int]:
    """The entries of the cache. Other processes may be evicting some."""
    sizes = {}
    for path in folder.glob(f"*{cache.ENTRY_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):
            sizes[path] = path.stat().st_size
    return sizes


def _export(arguments: argparse.Namespace) -> None:
    kernels = {file.stem: file for file in arguments.files}
    if len(kernels) < len(arguments.files):
        raise ValueError("Each file gives a C function its name, so no two may have the same name")
    init(cpu)
    print(export(arguments.folder, kernels, name=arguments.name, target=arguments.target, compiler=arguments.compiler))


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser("python -m quadrants", description="Report on the back ends and the kernel cache.")
    commands = parser.add_subparsers(dest="command")
    cache_command = commands.add_parser("cache", help="show only the cache, without opening any device")
    cache_command.add_argument("--clear", action="store_true", help="delete every entry")
    cache_command.add_argument("--path", help="the offline_cache_file_path that programs pass to qd.init")
    export_command = commands.add_parser("export", help="make a C library from the front end's IR, as qd.export does")
    export_command.add_argument("folder", help="where include/ and lib/ go")
    export_command.add_argument("files", nargs="+", type=Path, help=".mlir files; each names one C function")
    export_command.add_argument("--name", help="the library's name; by default that of the folder")
    export_command.add_argument("--target", default="host", help="a CPU, such as x86-64-v3 or aarch64")
    export_command.add_argument("--compiler", help="the C compiler that links it")
    parser.set_defaults(clear=False, path=None)
    arguments = parser.parse_args()
    if arguments.command == "export":
        return _export(arguments)

    config = make_config(cpu, None, None, {"offline_cache_file_path": arguments.path})
    if arguments.command is None:
        print(f"Quadrants {__version_str__} on MLIR, in {Path(__file__).parent}")
        for arch in (cpu, *gpu, python):
            print(f"{'cpu' if arch is cpu else arch.name:8}{_device(arch, config)}")

    folder = Path(cache.folder(config.offline_cache_file_path))
    sizes = _sizes(folder)
    contents = f"{len(sizes)} entries, {sum(sizes.values()) / 2**20:.1f} MiB"
    if arguments.clear:
        for path in sizes:
            path.unlink(missing_ok=True)
        print(f"Removed {contents} from {folder}")
    else:
        limit = f"of {config.offline_cache_max_size_of_files / 2**20:.0f} MiB"
        print(f"{'cache':8}{folder}: {contents} {limit}{'' if config.offline_cache else ', turned off'}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, QuadrantsCompilationError, QuadrantsRuntimeError) as error:
        sys.exit(f"python -m quadrants: {error}")
