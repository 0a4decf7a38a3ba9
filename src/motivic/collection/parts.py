"""A part cut into bars, with their vectors: what `embed` writes and an index holds.

A silent bar has no notes and no vector of its own, so that cost follows the notes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars, cut_bars
from motivic.encoder.runtime import Encoder, Vectors
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.song import Song

Rows = NDArray[np.int64]

# The first six fields are columns of `embed`. `time` counts musical quarters from the start of the piece.
BAR_COLUMNS = ("bar", "start", "end", "start_seconds", "end_seconds", "bar_quarters")
BAR = np.dtype([("bar", "<i8"), *((name, "<f8") for name in (*BAR_COLUMNS[1:], "time"))])
MOST_PASSAGE_BARS = 64


@dataclass(frozen=True, eq=False)
class BarredPart:
    source: str
    title: str
    name: str
    bars: NDArray[np.void]  # of type BAR, in playing order
    notes: NDArray[np.float32]  # bar by bar, in musical quarters from their own bar's start
    note_bars: Rows  # each note's row of `bars`
    vectors: NDArray[np.floating] = field(default_factory=lambda: np.empty((0, 0)))
    vector_rows: NDArray[np.integer] = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # by bar

    def cut(self) -> Bars:
        """The notes as the encoder takes them."""
        offsets = self.note_bars.searchsorted(np.arange(len(self.bars) + 1))
        return Bars(self.notes.astype(np.float64), offsets, self.bars["bar_quarters"])

    def select(self, rows: Rows) -> "BarredPart":
        """Some of the bars, in their order, without vectors."""
        kept = np.isin(self.note_bars, rows)
        notes, note_bars = self.notes[kept], rows.searchsorted(self.note_bars[kept])
        return BarredPart(self.source, self.title, self.name, self.bars[rows], notes, note_bars)

    def with_vectors(self, vector_of_each_bar: NDArray[np.floating]) -> "BarredPart":
        firsts, rows = distinct_bars(self.cut())
        return replace(self, vectors=vector_of_each_bar[firsts], vector_rows=rows)

    def without_long_rests(self) -> "BarredPart":
        """Leaves out the bars that no passage can hold, as they lie too far from any note."""
        bars, reach = np.arange(len(self.bars)), MOST_PASSAGE_BARS
        near = self.note_bars.searchsorted(bars - reach, "right") < self.note_bars.searchsorted(bars + reach)
        if near.all():
            return self
        return replace(self.select(bars[near]), vectors=self.vectors, vector_rows=self.vector_rows[near])

    def written_bars(self) -> Rows:
        """For each bar, the row at which it is first played.

        A bar that a repeat sign brings back has the number and the notes that it had before.
        """
        numbers = self.bars["bar"]
        if (numbers[1:] > numbers[:-1]).all():
            return np.arange(len(numbers))
        bars, seen = self.cut(), dict[tuple[int, bytes], int]()
        heard = (bars[row][:, [ONSET, PITCH]].round(2).tobytes() for row in range(len(bars)))
        return np.array(
            [seen.setdefault(key, row) for row, key in enumerate(zip(numbers, heard, strict=True))]
        )


def barred_parts(song: Song) -> list[BarredPart]:
    """The song's parts, as yet without vectors."""
    grid = song.grid
    seconds = song.piece.tempo.seconds(grid.edges)
    bars = bar_table(grid.numbers, grid.edges[:-1], grid.edges[1:], seconds[:-1], seconds[1:], grid.quarters)
    parts = []
    for part in song.parts:
        cut = cut_bars(part.notes, grid)
        notes = cut.notes.astype(np.float32)
        parts.append(
            BarredPart(song.piece.source, song.piece.title, part.name, bars, notes, owners(cut.offsets))
        )
    return parts


def bar_table(*columns: NDArray) -> NDArray[np.void]:
    """Bars of type BAR from the values of BAR_COLUMNS."""
    bars = np.empty(len(columns[0]), dtype=BAR)
    for name, values in zip(BAR_COLUMNS, columns, strict=True):
        bars[name] = values
    bars["time"] = np.cumsum(bars["bar_quarters"]) - bars["bar_quarters"]
    return bars


def embed_parts(parts: Sequence[BarredPart], encoder: Encoder) -> list[BarredPart]:
    """The parts with their vectors. They go through the network together, so that short ones fill a batch."""
    if not parts:
        return []
    notes, counts, quarters, vector_rows = [], [], [], []
    for part in parts:
        bars = part.cut()
        firsts, rows = distinct_bars(bars)
        notes.append(bars.notes[ranges(bars.offsets[firsts], bars.offsets[firsts + 1])])
        counts.append(bars.note_counts[firsts])
        quarters.append(bars.quarters[firsts])
        vector_rows.append(rows)
    offsets = np.cumsum(np.concatenate([[0], *counts]))
    vectors = encoder.embed(Bars(np.concatenate(notes), offsets, np.concatenate(quarters)))
    edges = pairwise(np.cumsum([0, *map(len, counts)]))
    return [
        replace(part, vectors=vectors[first:stop], vector_rows=rows)
        for part, (first, stop), rows in zip(parts, edges, vector_rows, strict=True)
    ]


def embedding_size(encoder: Encoder) -> int:
    silence: Vectors = encoder.embed(Bars(np.empty((0, 4)), np.zeros(2, dtype=np.int64), np.full(1, 4.0)))
    return silence.shape[1]


def distinct_bars(bars: Bars) -> tuple[Rows, NDArray[np.integer]]:
    """One bar of each set of identical ones, and for every bar which of those it equals."""
    silent, firsts = np.flatnonzero(bars.note_counts == 0), np.empty(len(bars), dtype=np.int64)
    _, first_of_length, lengths = np.unique(bars.quarters[silent], return_index=True, return_inverse=True)
    firsts[silent] = silent[first_of_length[lengths]]
    seen: dict[tuple[float, bytes], int] = {}
    for row in np.flatnonzero(bars.note_counts).tolist():
        firsts[row] = seen.setdefault((bars.quarters[row], bars[row].tobytes()), row)
    distinct, rows = np.unique(firsts, return_inverse=True)
    return distinct, rows.astype(np.min_scalar_type(len(distinct)))


def joined_bars(bars: Bars) -> tuple[Notes, NDArray[np.float64]]:
    """The notes and the barlines, in quarters from the first bar's start."""
    edges = np.concatenate([[0], np.cumsum(bars.quarters)])
    notes = bars.notes.copy()
    notes[:, ONSET] += np.repeat(edges[:-1], bars.note_counts)
    return notes, edges


def owners(offsets: NDArray[np.integer]) -> Rows:
    """For items that `offsets` divides into groups, each one's group."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: Rows, stops: Rows) -> Rows:
    """The ranges from each start to its stop, one after another."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
