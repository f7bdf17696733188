"""Past a limit of docs/limits.md the refusal is quick and names the line. Below it, the kernel gives its answer."""

import resource
import subprocess
import sys

import pytest

pytestmark = pytest.mark.cpu_only

PROGRAM = """\
import quadrants as qd
qd.init(arch=qd.cpu, offline_cache=False, unrolling_limit=0, cpu_max_num_threads=2)
{before}
@qd.kernel
def run(a: int) -> int:
    total = 0
{body}
    return total

@qd.kernel
def after() -> int:
    return 7

try:
    print(run(1))
except qd.QuadrantsCompilationError as error:
    print(error)
assert after() == 7
"""


def outcome(tmp_path, body, before=""):
    """What a kernel with this body prints, in a process with little memory and time."""
    script = tmp_path / "program.py"
    script.write_text(PROGRAM.format(before=before, body="\n".join("    " + line for line in body.splitlines())))

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (40, 40))

    result = subprocess.run([sys.executable, script], capture_output=True, text=True, preexec_fn=cap, check=False)
    assert result.returncode == 0, result.stderr[-2000:]
    return result.stdout


def funcs(depth, expression):
    """Funcs `f0` to `f{depth}`, each of which calls the one before as `g`."""
    bodies = ["x + 1"] + [expression.replace("g(", f"f{level}(") for level in range(depth)]
    return "".join(f"@qd.func\ndef f{level}(x):\n    return {body}\n" for level, body in enumerate(bodies))


def branches(count):
    return "if a == 0:\n    total = 0\n" + "".join(f"elif a == {-k}:\n    total = {k}\n" for k in range(1, count))


TOO_MUCH = {
    "static loop": ("for k in qd.static(range(10**10)):  # here\n    total += a * k", ""),
    "empty static loop": ("for k in qd.static(range(10**10)):  # here\n    pass", ""),
    "static ndrange": ("for i, j in qd.static(qd.ndrange(10**5, 10**5)):  # here\n    total += a * j", ""),
    "nested static loops": (
        "for i in qd.static(range(5000)):\n    for j in qd.static(range(5000)): total += a * j  # here",
        "",
    ),
    "comprehension": ("total = [a * k for k in range(10**10)][3]  # here", ""),
    "unpacking": ("total = max(*range(10**10))  # here", ""),
    "doubling funcs": ("total = f60(a)  # here", funcs(60, "g(x) * g(x + 1)")),
    "deep funcs": ("total = f500(a)  # here", funcs(500, "g(x) + 1")),
    "long sum": ("total = " + " + ".join(["a"] * 900) + "  # here", ""),
    "matrix": ("total = qd.Matrix.zero(int, 10**5, 10**5)[a, a]  # here", ""),
    "matrix product": ("m = qd.Matrix.one(int, 250, 250) * a\ntotal = (m @ m @ m)[0, 0]  # here", ""),
    "dimensions": ("for index in qd.grouped(qd.ndrange(*[1] * 5000)):  # here\n    total += a", ""),
    "shared array": ("for i in range(a):\n    s = qd.simt.block.SharedArray((10**6, 10**6), int)  # here", ""),
}

ENOUGH = {
    "static loop": ("for k in qd.static(range(20_000)):\n    total += a * k", "", 19_999 * 10_000),
    "deep funcs": ("total = f90(a)", funcs(90, "g(x) + 1"), 92),
    "doubling funcs": ("total = f10(a)", funcs(10, "g(g(x))"), 1025),
    "branches": (branches(250) + "else:\n    total = 5", "", 5),
    "dimensions": ("for index in qd.grouped(qd.ndrange(*[2] * 12)):\n    total += index.sum()", "", 6 << 12),
    "unrolled branches": (
        "for i in range(3):\n    for k in qd.static(range(1000)):\n        if a + i == 1000 - k: total += k",
        "",
        999 + 998 + 997,
    ),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_too_much_is_refused_at_its_line(tmp_path, case):
    message = outcome(tmp_path, *TOO_MUCH[case])
    assert "program.py" in message
    assert "# here" in message


@pytest.mark.parametrize("case", ENOUGH)
def test_large_kernels_work(tmp_path, case):
    body, before, expected = ENOUGH[case]
    assert outcome(tmp_path, body, before) == f"{expected}\n"
