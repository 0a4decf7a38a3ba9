"""A part's notes, cut into bars: what an encoder reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.bars.grid import Grid, intended_onsets
from motivic.music.notes import ONSET, Notes


@dataclass(frozen=True)
class Bars:
    """One part's notes, bar by bar, in one flat array. Every bar of the grid is here, silent ones too."""

    notes: Notes  # in the part's order, in musical quarter notes from their own bar's start
    offsets: Ints  # bar i holds notes[offsets[i] : offsets[i + 1]]
    quarters: Floats

    def __len__(self) -> int:
        return len(self.quarters)

    def __getitem__(self, bar: int) -> Notes:
        return self.notes[self.offsets[bar] : self.offsets[bar + 1]]

    @property
    def note_counts(self) -> Ints:
        return np.diff(self.offsets)

    @classmethod
    def gather(cls, notes: NDArray, starts: Ints, counts: Ints, quarters: NDArray) -> "Bars":
        """Bars of which number i is a copy of `notes[starts[i]:][:counts[i]]`, and `quarters[i]` long."""
        return cls(
            notes[expand_ranges(starts, starts + counts)[1]], np.append(0, np.cumsum(counts)), quarters
        )

    @classmethod
    def join(cls, several: Sequence["Bars"]) -> "Bars":
        """Those of several parts, one after another."""
        columns = zip(*((each.notes, each.note_counts, each.quarters) for each in several), strict=True)
        notes, counts, quarters = map(np.concatenate, columns)
        return cls(notes, np.append(0, np.cumsum(counts)), quarters)

    def take(self, rows: Ints) -> "Bars":
        """A copy of the bars with these indexes."""
        starts = self.offsets[rows]
        return self.gather(self.notes, starts, self.offsets[rows + 1] - starts, self.quarters[rows])

    def distinct(self) -> tuple[Ints, NDArray[np.integer]]:
        """The first of each set of identical bars, and for every bar which of those it equals."""
        # Silent bars may be very many, so they are not gone through one by one.
        silent, firsts = np.flatnonzero(self.note_counts == 0), np.empty(len(self), dtype=np.int64)
        _, first_of_length, lengths = np.unique(self.quarters[silent], return_index=True, return_inverse=True)
        firsts[silent] = silent[first_of_length[lengths]]
        sounding, seen = np.flatnonzero(self.note_counts).tolist(), dict[tuple[float, bytes], int]()
        data, edges = self.notes.tobytes(), (self.offsets * 4 * self.notes.itemsize).tolist()
        firsts[sounding] = [
            seen.setdefault((self.quarters[bar], data[edges[bar] : edges[bar + 1]]), bar) for bar in sounding
        ]
        distinct, rows = np.unique(firsts, return_inverse=True)
        return distinct, rows.astype(np.min_scalar_type(len(distinct)))


def cut_bars(notes: Notes, grid: Grid) -> Bars:
    """Give each note, whole, to the bar in which it starts.

    A note played just ahead of a barline goes to the next bar, with a negative onset. A pickup's notes stand
    at the end of a full bar.

    Args:
        notes: Rows of (onset, duration, pitch, velocity) in the file's quarter notes, in order of onset.
        grid: The piece's bars.

    Returns:
        Every bar of the grid, with times in musical quarter notes from its own start.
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
