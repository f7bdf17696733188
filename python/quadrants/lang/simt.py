"""An alias of `quadrants.simt`, with its modules."""

import sys

from quadrants.simt import Tile16x16, Tile32x32, block, grid, subgroup, warp

__all__ = ["Tile16x16", "Tile32x32", "block", "grid", "subgroup", "warp"]

__path__: list[str] = []
sys.modules.update({f"{__name__}.{name}": globals()[name] for name in ("block", "grid", "subgroup", "warp")})
