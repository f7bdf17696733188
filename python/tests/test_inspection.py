"""`kernel.inspect`, the installed `qd-opt`, and the example."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import quadrants as qd


@qd.kernel
def scale(values: qd.types.ndarray(), factor: qd.f32):
    for i in values:
        values[i] *= factor


def qd_opt(text, *flags):
    return subprocess.run(
        [Path(sys.executable).with_name("qd-opt"), *flags], input=text, capture_output=True, text=True
    )


@pytest.mark.cpu_only
def test_every_stage_is_shown_and_nothing_runs():
    values = np.ones(40, np.float32)
    inspection = scale.inspect(values, 2.0)
    assert len({inspection.ir(stage) for stage in inspection.stages}) == len(inspection.stages)
    assert (values == 1).all()


@pytest.mark.cpu_only
def test_qd_opt_takes_each_stage_to_the_next():
    qd.init(arch=qd.cpu, cpu_max_num_threads=2)
    inspection = scale.inspect(np.ones(4, np.float32), 2.0)
    stages = inspection.stages[: inspection.stages.index("llvm") + 1]
    for before, after in itertools.pairwise(stages):
        assert qd_opt(inspection.ir(before), f"--qd-stage-{after}").stdout.strip() == inspection.ir(after).strip()


@pytest.mark.cpu_only
def test_qd_opt_locates_a_mistake():
    done = qd_opt("qd.kernel @k {\n  qd.break\n}\n")
    assert done.returncode == 1
    assert "<stdin>:2:3: error" in done.stderr


def test_an_unknown_stage_is_refused():
    with pytest.raises(ValueError, match="the stages are frontend"):
        scale.inspect(np.ones(4, np.float32), 2.0).ir("ptx")


def test_the_water_in_the_example_falls(tmp_path):
    example = Path(__file__).parents[1] / "examples" / "fluid.py"
    subprocess.run([sys.executable, example, tmp_path / "out.gif", "--frames", "20"], check=True, capture_output=True)
    with Image.open(tmp_path / "out.gif") as animation:
        mean_rows = []
        for frame in (0, 19):
            animation.seek(frame)
            mean_rows.append(np.nonzero(np.asarray(animation.convert("RGB"))[..., 2] > 100)[0].mean())
    assert mean_rows[1] > mean_rows[0] + 20
