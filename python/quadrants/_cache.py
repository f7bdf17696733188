"""Where the cache of compiled kernels is, and what tells its entries from those of another build or other options."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING

import numpy

if TYPE_CHECKING:
    from quadrants._config import Config

# Options that change nothing in a kernel's code.
_IRRELEVANT = ("offline_cache", "random_seed", "log_level")
# As `runtime/src/cache.rs` names them.
ENTRY_SUFFIX = ".qdentry"


def folder(config: Config) -> str:
    """The folder of the entries."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.path.join(config.offline_cache_file_path or os.path.join(home, "quadrants"), "kernels"))


@functools.cache
def _build() -> str:
    """The size and the time of each file of the package."""
    facts, folders = [], [os.path.dirname(__file__)]
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.name.endswith((".py", ".so")):
                facts.append((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns))
            elif entry.name != "__pycache__" and entry.is_dir():
                folders.append(entry.path)
    return repr(sorted(facts))


def settings(config: Config) -> tuple[str, int, str, str] | None:
    """The folder, its limit in bytes, the build, and the options. None if the cache is off."""
    if not config.offline_cache:
        return None
    options = [item for item in vars(config).items() if not item[0].startswith(_IRRELEVANT)]
    return folder(config), max(config.offline_cache_max_size_of_files, 0), _build(), repr([options, numpy.__version__])
