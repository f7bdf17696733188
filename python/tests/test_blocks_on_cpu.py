"""What only the CPU does with blocks: it reconverges diverged lanes, and finds races and divergent barriers."""

from pathlib import Path

import numpy as np
import pytest

import quadrants as qd
from quadrants.simt import block, subgroup

pytestmark = pytest.mark.cpu_only

Array = qd.types.ndarray()


@qd.kernel
def rotate(x: Array, waiting: qd.i32):
    qd.loop_config(block_dim=64)
    for i in range(x.shape[0]):
        staged = block.SharedArray(64, qd.i32)
        staged[i % 64] = x[i]
        if i % 64 < waiting:
            block.sync()
        x[i] = staged[(i + 1) % 64]


STORE_LINE = Path(__file__).read_text().splitlines().index("        staged[i % 64] = x[i]") + 1


@pytest.mark.parametrize("threads", [1, 2])
def test_a_correct_kernel_passes_the_checks(threads):
    qd.init(arch=qd.cpu, debug=True, cpu_max_num_threads=threads)
    x = np.arange(640, dtype=np.int32)
    rotate(x, 64)
    assert np.array_equal(x, np.roll(np.arange(640).reshape(-1, 64), -1, 1).ravel())


@pytest.mark.parametrize(
    ("waiting", "message"),
    [(0, rf"Data race.*reads at .*:{STORE_LINE + 3},.*writes at .*:{STORE_LINE},"), (9, "only 9 of the 64 threads")],
)
def test_mistakes_are_reported(waiting, message):
    qd.init(arch=qd.cpu, debug=True)
    with pytest.raises(qd.QuadrantsAssertionError, match=message):
        rotate(np.arange(1, 129, dtype=np.int32), waiting)


def test_shared_indices_are_checked():
    qd.init(arch=qd.cpu, debug=True)

    @qd.kernel
    def run():
        for i in range(9):
            block.SharedArray(8, qd.i32)[i] = i
            block.sync()

    with pytest.raises(qd.QuadrantsAssertionError, match=r"index \[8\] for a shared array"):
        run()


def test_lanes_meet_again_after_loops_of_different_lengths():
    qd.init(arch=qd.cpu)

    @qd.kernel
    def run(out: Array):
        for i in range(32):
            for _ in range(i % 4):
                out[i, 0] += qd.math.popcnt(subgroup.ballot(True))
            out[i, 1] = qd.math.popcnt(subgroup.ballot(True))

    out = np.zeros((32, 2), np.int32)
    run(out)
    assert out.tolist() == [[0, 32], [24, 32], [40, 32], [48, 32]] * 8


def test_a_thread_can_wait_for_a_later_one():
    qd.init(arch=qd.cpu)

    @qd.kernel
    def run(chain: Array):
        qd.loop_config(block_dim=64)
        for i in range(64):
            block.sync()
            while qd.volatile_load(chain[i + 1]) == 0:
                pass
            chain[i] = qd.volatile_load(chain[i + 1]) + 1

    chain = np.array([0] * 64 + [1], np.int32)
    run(chain)
    assert chain.tolist() == list(range(65, 0, -1))


def test_a_shared_array_outside_its_loop_is_refused():
    @qd.kernel
    def run():
        staged = block.SharedArray(8, qd.i32)
        for i in range(8):
            staged[i] = i

    with pytest.raises(qd.QuadrantsCompilationError, match="inside the parallel loop"):
        run()
