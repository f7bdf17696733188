"""Time a batch of Genesis's Franka arms on a GPU, and compare it with the reference if that has Genesis too."""

import argparse
import importlib
import json
import subprocess
import sys
import time
from typing import Any

import numpy as np

# The first steps compile kernels.
UNTIMED_STEPS = 3
# Radians. Contacts are few and the arms are servoed, so rounding does not grow.
TOLERANCE = 1e-3


def simulate(arch: str, count: int, steps: int) -> dict[str, Any]:
    """Each arm is driven to a pose of its own. Gives the steps in a second, and the angles at the end."""
    gs = importlib.import_module("genesis")
    import quadrants as qd

    gs.init(backend=getattr(gs, arch), seed=0, logging_level="error")
    scene = gs.Scene(show_viewer=False)
    scene.add_entity(gs.morphs.Plane())
    arm = scene.add_entity(gs.morphs.MJCF(file="xml/franka_emika_panda/panda.xml"))
    scene.build(n_envs=count)
    low, high = (limit.cpu().numpy() for limit in arm.get_dofs_limit())
    poses = low + (high - low) * np.random.default_rng(0).uniform(0.4, 0.6, (count, len(low)))
    arm.set_dofs_position(np.tile((low + high) / 2, (count, 1)))

    def advance(rounds: int) -> float:
        for _ in range(rounds):
            arm.control_dofs_position(poses)
            scene.step()
        qd.sync()
        return time.perf_counter()

    began = advance(UNTIMED_STEPS)
    return {"rate": steps / (advance(steps) - began), "angles": arm.get_dofs_position().tolist()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch")
    parser.add_argument("count", type=int, help="of environments")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--peer", help="the interpreter of the reference")
    parser.add_argument("--json", action="store_true", help="only simulate, and print the result")
    arguments = parser.parse_args()
    if arguments.json:
        print(json.dumps(simulate(arguments.arch, arguments.count, arguments.steps)))
        return 0

    def measure(name: str, python: str) -> Any:
        command = [python, __file__, arguments.arch, str(arguments.count), f"--steps={arguments.steps}", "--json"]
        lines = subprocess.check_output(command, text=True).splitlines()
        result = json.loads(next(line for line in lines if line.startswith("{")))
        print(f"{name:10}{result['rate']:10.1f} steps/s", flush=True)
        return result

    ours = measure("ours", sys.executable)
    if not arguments.peer or subprocess.run([arguments.peer, "-c", "import genesis"], capture_output=True).returncode:
        print("There is no reference with Genesis, so the angles are only checked to be finite.")
        return int(not np.isfinite(ours["angles"]).all())
    theirs = measure("reference", arguments.peer)
    error = np.abs(np.subtract(ours["angles"], theirs["angles"])).max()
    print(f"{ours['rate'] / theirs['rate']:.2f} times the reference's steps; the angles differ by up to {error:.1e}")
    return int(not error <= TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
