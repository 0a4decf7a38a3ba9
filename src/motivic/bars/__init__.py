"""From a piece to its barlines, and from notes to bars."""

from motivic.bars.cutting import Bars, cut_bars
from motivic.bars.finding import find_grid
from motivic.bars.grid import MAX_BARS, Grid

__all__ = ["MAX_BARS", "Bars", "Grid", "cut_bars", "find_grid"]
