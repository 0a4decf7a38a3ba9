"""From a piece to its barlines, and from notes to bars."""

from motivic.bars.cutting import Bars, cut_bars
from motivic.bars.grid import Grid, Metre
from motivic.bars.sources import find_grid

__all__ = ["Bars", "Grid", "Metre", "cut_bars", "find_grid"]
