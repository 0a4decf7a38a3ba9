"""From a piece to its barlines, and from notes to bars."""

from motivic.bars.cutting import Bars, cut_bars
from motivic.bars.finding import find_grid
from motivic.bars.grid import Grid

__all__ = ["Bars", "Grid", "cut_bars", "find_grid"]
