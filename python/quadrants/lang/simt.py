"""Aliases for operations across the threads of a block."""

from quadrants._unsupported import simt

block = grid = subgroup = warp = simt
