"""The `qd-opt` command."""

import signal
import sys

from quadrants._native import core


def main() -> int:
    """Run MLIR's optimiser driver with the `qd` dialect and its passes."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return core.opt_main(sys.argv)
