"""A report on this machine, for reports of bugs."""

import sys


def main() -> None:
    """Print what `python -m quadrants` does. Another process opens the devices, so this one's run goes on."""
    import subprocess

    print(subprocess.check_output([sys.executable, "-m", "quadrants"], text=True), end="")


if __name__ == "__main__":
    main()
