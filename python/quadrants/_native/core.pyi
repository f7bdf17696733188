from quadrants._core import *  # noqa: F403
