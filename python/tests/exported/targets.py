"""How to compile a C program for a target, and how to run it here."""

import platform

ARM = {"aarch64", "cortex-a72", "cortex-a76", "cortex-a78ae", "neoverse-n1"}


def is_emulated(target):
    return target in ARM and platform.machine() != "aarch64"


def compiler(target):
    return "aarch64-linux-gnu-gcc" if is_emulated(target) else "cc"


def emulator(target):
    """The words that go before a command."""
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] if is_emulated(target) else []
