"""Cuts notes at barlines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.bars.grid import Grid, intended_onsets
from motivic.music.notes import ONSET, Notes


@dataclass(frozen=True)
class Bars:
    """One part's notes, bar by bar, in one flat array. Every bar of the grid is here, silent ones too."""

    notes: Notes  # in the part's order, in musical quarter notes from their own bar's start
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
    """Give each note, whole, to the bar in which it starts.

    A note played just ahead of a barline goes to the next bar, with a negative onset. A pickup's notes stand
    at the end of a full bar.
    """
    local = grid.beats.straighten(notes) if grid.beats else notes.copy()
    edges = grid.beats.to_music(grid.edges) if grid.beats else grid.edges
    inner = np.searchsorted(np.maximum.accumulate(intended_onsets(local)), edges[1:-1])
    offsets = np.concatenate([[0], inner, [len(notes)]])
    starts = edges[:-1].astype(np.float64)
    if grid.pickup or len(grid) > 1:
        starts[0] = edges[1] - grid.quarters[0]
    local[:, ONSET] -= np.repeat(starts, np.diff(offsets))
    return Bars(local, offsets, grid.quarters)
