"""Operations on all the blocks of a parallel loop."""

from quadrants.simt._common import primitive, renamed


def mem_fence() -> None:
    """Keep this thread's accesses in order as every other thread sees them, without waiting."""
    primitive("fence", "device")


memfence = renamed(mem_fence, "grid", "memfence")
