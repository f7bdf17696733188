"""The examples for several machines, on real ranks and workers of this one. They listen on loopback at most."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.cpu_only

EXAMPLES = Path(__file__).parents[1] / "examples"
ON_TWO_GPUS = ["env", "QD_ARCH=cuda", Path(__file__).parents[2] / "runtime" / "stand-ins" / "run", "sm_90"]


def run(folder, example, *launcher):
    """What an example prints, and the array that it saves."""
    # The cache is trusted, as it is for users. MPI keeps to shared memory.
    environment = {**os.environ, "QD_OFFLINE_CACHE_FILE_PATH": str(folder), "QD_CHECK_CACHE": "0"}
    environment.update(MPIR_CVAR_CH4_NETMOD="ucx", UCX_TLS="self,sm")
    command = [*launcher, sys.executable, EXAMPLES / example, folder / "result.npy"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, np.load(folder / "result.npy")


def test_mpi_ranks_match_one_process(tmp_path):
    # This launcher forks the ranks, and opens no port.
    mpiexec = Path(sys.executable).with_name("mpiexec.gforker")
    _, cold = run(tmp_path, "heat_mpi.py", mpiexec, "-n", "3")
    report, warm = run(tmp_path, "heat_mpi.py", mpiexec, "-n", "2")
    assert "2 of 2 ranks found" in report
    _, alone = run(tmp_path, "heat_mpi.py", mpiexec, "-n", "1")
    np.testing.assert_array_equal(cold, alone)
    np.testing.assert_array_equal(warm, alone)

    row, column = np.indices((100, 64))
    plate = 1.0 * ((row - 33) ** 2 + (column - 32) ** 2 < 400)
    for _ in range(200):
        around = np.pad(plate, 1)
        plate += 0.2 * (around[2:, 1:-1] + around[:-2, 1:-1] + around[1:-1, 2:] + around[1:-1, :-2] - 4 * plate)
    np.testing.assert_allclose(alone, plate, atol=1e-5)

    report, on_gpus = run(tmp_path, "heat_mpi.py", *ON_TWO_GPUS, mpiexec, "-n", "2")
    assert "on cuda, with the devices [0, 1]" in report
    np.testing.assert_allclose(on_gpus, plate, atol=1e-5)


def test_dask_workers_match_one_process(tmp_path):
    _, cold = run(tmp_path, "pendulums_dask.py")
    report, warm = run(tmp_path, "pendulums_dask.py")
    assert "8 of 8 batches found" in report
    report, on_gpus = run(tmp_path, "pendulums_dask.py", *ON_TWO_GPUS)
    assert "[('cuda', 0), ('cuda', 1)]" in report

    damping, angle, speed = np.linspace(0, 1, 256), np.ones(256), np.zeros(256)
    for _ in range(500):
        speed += 0.01 * (-9.81 * np.sin(angle) - damping * speed)
        angle += 0.01 * speed
    np.testing.assert_allclose([cold, warm, on_gpus], [angle] * 3, atol=1e-9)
