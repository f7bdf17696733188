"""`python -m quadrants`."""

import os
import subprocess
import sys

import quadrants as qd


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "quadrants", *arguments], capture_output=True, text=True, check=True)


def test_each_back_end_has_a_device_or_a_reason():
    rows = dict(line.split(maxsplit=1) for line in run().stdout.splitlines()[1:])
    assert list(rows) == ["cpu", "cuda", "metal", "vulkan", "amdgpu", "python", "cache"]
    assert not rows[os.environ["QD_ARCH"]].startswith("unavailable")
    assert sys.platform == "darwin" or rows["metal"] == "unavailable: Metal needs macOS"
    assert rows["cache"].startswith(os.environ["QD_OFFLINE_CACHE_FILE_PATH"])


def test_clearing_removes_the_entries_and_nothing_else(tmp_path):
    qd.init(offline_cache_file_path=str(tmp_path))

    @qd.kernel
    def one() -> int:
        return 1

    one()
    count, other = len(list((tmp_path / "kernels").iterdir())), tmp_path / "kernels" / "notes.txt"
    other.touch()
    assert count and f": {count} entries" in run("cache", "--path", tmp_path).stdout
    assert f"Removed {count} entries" in run("cache", "--clear", "--path", tmp_path).stdout
    assert list((tmp_path / "kernels").iterdir()) == [other]
