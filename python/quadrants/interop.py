"""Sharing a device's queue with another library."""

__all__ = ["get_mps_command_queue"]


def get_mps_command_queue() -> int:
    """Always 0: no queue is shared with torch. Kernels reach Metal through Vulkan, on their own queue."""
    return 0
