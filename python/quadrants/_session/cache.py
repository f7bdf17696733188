"""Where the cache of compiled kernels is, and what tells its entries from those of another build or other options."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy

from quadrants._base import PACKAGE_FOLDER

# Options that change nothing in a kernel's code.
_IRRELEVANT = ("offline_cache", "random_seed", "log_level")
# As `runtime/src/cache.rs` names them.
ENTRY_SUFFIX = ".qdentry"


def folder(chosen: str) -> str:
    """The folder of the entries, given the option `offline_cache_file_path`."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.path.join(chosen or os.path.join(home, "quadrants"), "kernels"))


@functools.cache
def _build() -> str:
    """The size and the time of each file of the package."""
    facts, folders = [], [PACKAGE_FOLDER]
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.name.endswith((".py", ".so")):
                facts.append((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns))
            elif entry.name != "__pycache__" and entry.is_dir():
                folders.append(entry.path)
    return repr(sorted(facts))


def settings(options: Mapping[str, Any]) -> tuple[str, int, str, str] | None:
    """The folder, its limit in bytes, the build, and the options that matter. None if the cache is off."""
    if not options["offline_cache"]:
        return None
    limit = max(options["offline_cache_max_size_of_files"], 0)
    relevant = [(name, value) for name, value in options.items() if not name.startswith(_IRRELEVANT)]
    return folder(options["offline_cache_file_path"]), limit, _build(), repr([relevant, numpy.__version__])
