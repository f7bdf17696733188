"""`python -m quadrants.taichi`: runs a program whose modules say `import taichi`."""

import argparse
import contextlib
import os
import runpy
import sys

from quadrants import taichi, ui


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser("python -m quadrants.taichi", description="Run a program written for Taichi.")
    parser.add_argument("--frames", type=int, metavar="N", help="need no display, and stop a window after N frames")
    parser.add_argument("--record", metavar="FILE", help="need no display, and write the frames to a GIF or a video")
    parser.add_argument("program", metavar="PROGRAM.py")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the program")
    given = parser.parse_args()
    if not os.path.exists(given.program):
        parser.error(f"there is no file {given.program}")

    with contextlib.ExitStack() as stack:
        if given.frames is not None or given.record is not None:
            os.environ.setdefault("MPLBACKEND", "agg")  # or a plot would wait for its window to be closed
            try:
                stack.enter_context(ui.record(given.record, given.frames))
            except (ImportError, OSError, ValueError) as error:
                parser.error(str(error))
        taichi.install()
        # As `python PROGRAM.py` has them.
        sys.argv[:], sys.path[0] = [given.program, *given.arguments], os.path.dirname(os.path.realpath(given.program))
        runpy.run_path(os.path.abspath(given.program), run_name="__main__")


if __name__ == "__main__":
    main()
