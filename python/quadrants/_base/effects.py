"""Lets the package say that compiling a kernel did something that a cached copy would not repeat, such as a warning."""

import threading

_thread = threading.local()


def note_effect() -> None:
    """Have the kernel that this thread is compiling go through the front end again in the next process."""
    _thread.count = effects() + 1


def effects() -> int:
    """How many this thread has noted."""
    return getattr(_thread, "count", 0)
