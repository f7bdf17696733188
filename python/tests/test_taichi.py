"""Programs that were written for Taichi."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import quadrants as qd
import quadrants.taichi as ti
from quadrants.taichi.examples.patterns import taichi_logo

pytestmark = pytest.mark.cpu_only

HELPER = """
import taichi as ti
import taichi.math as tm
from taichi._lib import core
from taichi.lang.impl import current_cfg
from taichi.lang.simt import block, warp
from taichi.math import vec3

flag = ti.types.quant.int(1, False)

@ti.func
def colour(t):
    return tm.clamp(vec3(t, 2, -1), 0, 1)
"""
PROGRAM = """
import sys
import taichi as ti
from helper import colour

ti.init(arch=ti.cpu, gpu_max_reg=0, require_version="1.7")
pixels = ti.Vector.field(3, ti.f32, (8, 8))

@ti.kernel
def paint(t: float):
    for i, j in pixels:
        pixels[i, j] = colour(t)

if __name__ == "__main__":
    print(sys.argv[1:])
    gui = ti.GUI("demo", 8)
    while True:
        paint(gui.frame / 5)
        gui.set_image(pixels)
        gui.show()
"""


def test_the_command_records_a_program_whose_modules_import_taichi(tmp_path):
    (tmp_path / "helper.py").write_text(HELPER)
    (tmp_path / "program.py").write_text(PROGRAM)
    options = ["--frames", "3", "--record", tmp_path / "out.gif"]
    command = [sys.executable, "-m", "quadrants.taichi", *options, tmp_path / "program.py", "--frames", "9"]
    assert subprocess.check_output(command, text=True) == "['--frames', '9']\n"
    with Image.open(tmp_path / "out.gif") as gif:
        colours = [gif.seek(at) or gif.convert("RGB").getpixel((0, 0)) for at in range(gif.n_frames)]
    assert colours == [(0, 255, 0), (51, 255, 0), (102, 255, 0)]


def test_the_layer_takes_no_top_level_name_and_changes_nothing_below_it():
    assert importlib.util.find_spec("taichi") is None
    assert ti.math is qd.math is importlib.import_module("quadrants.taichi.math")
    assert ti.lang.exception.TaichiSyntaxError is ti.TaichiSyntaxError is qd.QuadrantsSyntaxError
    assert ti.lang.Vector is qd.Vector and not hasattr(qd.lang, "Vector") and not hasattr(qd.types, "texture")


def test_taichis_variables(monkeypatch):
    for name, value in {"ARCH": "cpu", "DEBUG": "1", "DEFAULT_FP": "64", "RANDOM_SEED": "3"}.items():
        monkeypatch.setenv(f"TI_{name}", value)
    ti.init(ti.metal, enable_fallback=False, random_seed=4)
    assert (ti.cfg.arch, ti.cfg.debug, ti.cfg.default_fp, ti.cfg.random_seed) == (ti.cpu, True, ti.f64, 4)
    with pytest.raises(RuntimeError, match="Taichi version mismatch"):
        ti.init(require_version="1.8")


@pytest.mark.parametrize(
    ("use", "feature"),
    [
        (lambda: ti.graph.Arg(ti.graph.ArgKind.NDARRAY, "x"), "compute graphs"),
        (lambda: ti.Texture(ti.Format.r32f, (4, 4)), "textures"),
        (lambda: ti.types.rw_texture(num_dimensions=2), "textures"),
        (lambda: ti.aot.Module(), "ahead-of-time"),
    ],
)
def test_what_stays_out_says_so(use, feature):
    with pytest.raises(NotImplementedError, match=feature):
        use()


def test_the_logo():
    @ti.kernel
    def is_light(x: float, y: float) -> int:
        return taichi_logo(ti.Vector([x, y]), 1.0)

    light = [(0.9, 0.5), (0.4, 0.25), (0.5, 0.75), (0, 0)]
    dark = [(0.1, 0.5), (0.6, 0.75), (0.5, 0.25), (1.01, 0.5)]
    np.testing.assert_array_equal([is_light(*point) for point in light + dark], [1] * 4 + [0] * 4)
