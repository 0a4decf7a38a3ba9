"""Cuts notes at barlines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.bars.grid import Grid
from motivic.music.notes import ONSET, Notes


@dataclass(frozen=True)
class Bars:
    """One part's notes, bar by bar, in one flat array. Every bar of the grid is here, silent ones too."""

    notes: Notes  # in musical quarter notes from their own bar's start
    offsets: NDArray[np.int64]  # bar i holds notes[offsets[i] : offsets[i + 1]]
    quarters: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.quarters)

    def __getitem__(self, bar: int) -> Notes:
        return self.notes[self.offsets[bar] : self.offsets[bar + 1]]

    @property
    def note_counts(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)


def cut_bars(notes: Notes, grid: Grid) -> Bars:
    """Give each note to the bar in which it starts."""
    offsets = np.searchsorted(notes[:, ONSET], grid.edges)
    local = notes.copy()
    local[:, ONSET] -= np.repeat(grid.edges[:-1], np.diff(offsets))
    return Bars(local, offsets, grid.quarters)
