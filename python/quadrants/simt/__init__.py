"""Operations by which the threads of a parallel loop work together. They run on every compiled back end."""

from quadrants.simt import block, grid, subgroup, warp
from quadrants.simt._tiles import Tile16x16, Tile32x32

__all__ = ["Tile16x16", "Tile32x32", "block", "grid", "subgroup", "warp"]
