"""coverage.py sees which lines and branches of kernels have run."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.cpu_only

# A comment says what is never reached: the line itself, or the way from it to the one that many lines further on.
SOURCE = '''
import quadrants as qd

@qd.func
def size(v):
    """A docstring."""
    result = 0
    if v < 0:  # 1
        result = -v  # line
    elif v < 2:
        result = 1
    else:
        result = 2
    return result

@qd.kernel
def total(x: qd.template()) -> qd.i32:
    result = 0
    qd.loop_config(block_dim=8)
    for i in x:
        if i >= 0:  # 2
            result += size(i)
        for k in range(9):  # 3
            if k == 2:
                break
        x[i] = i
    return result

@qd.kernel
def square(x: qd.template(), y: qd.template()):
    for i in x:
        y[None] += x[i] ** 2

@qd.kernel(graph=True)
def both(x: qd.template()):
    with qd.graph.parallel_context():
        with qd.graph.parallel():
            for i in x:
                x[i] = 3

def test_kernels():
    qd.init()
    assert total(qd.field(qd.i32, 4)) == 6
    qd.init()
    x, y = qd.field(qd.f32, 4, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)
    both(x)
    with qd.ad.Tape(y):
        square(x, y)
    assert x.grad[1] == 6

if __name__ == "__main__": test_kernels()  # pragma: no cover
'''
NOTES = {number: line.split("# ")[1] for number, line in enumerate(SOURCE.splitlines(), 1) if "# " in line}
MISSING_LINES = [number for number, note in NOTES.items() if note == "line"]
MISSING_BRANCHES = [[number, number + int(note)] for number, note in NOTES.items() if note.isdigit()]


@pytest.fixture
def python(tmp_path):
    (tmp_path / "kernels.py").write_text(SOURCE)

    def run(*arguments, **variables):
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=os.environ | variables, check=True)

    return run


def report(folder):
    return json.loads((folder / "coverage.json").read_text())["files"]["kernels.py"]


def test_pytest_cov_needs_no_setting(python, tmp_path):
    plugins = ["-p", "pytest_cov.plugin", "-p", "quadrants.pytest_plugin"]
    options = ["--cov=.", "--cov-branch", "--cov-report=json"]
    python("-m", "pytest", *plugins, *options, "kernels.py", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert report(tmp_path)["missing_lines"] == MISSING_LINES
    assert report(tmp_path)["missing_branches"] == MISSING_BRANCHES


def test_a_script_leaves_a_file_to_combine_even_with_a_warm_cache(python, tmp_path):
    python("kernels.py")
    for _ in range(2):
        python("-m", "coverage", "run", "kernels.py", QD_KERNEL_COVERAGE="1")
        python("-m", "coverage", "combine", "--append", *tmp_path.glob("_qd_kcov.*"))
        python("-m", "coverage", "json", "kernels.py")
        assert report(tmp_path)["missing_lines"] == MISSING_LINES
