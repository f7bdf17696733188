"""Imports pygame-ce for the modules that draw and that open windows."""

import os

from quadrants._base.extras import from_extra

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# SDL would turn SIGTERM into an event, which a program that is busy computing does not read.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")

with from_extra("ui"):
    import pygame

__all__ = ["pygame"]
