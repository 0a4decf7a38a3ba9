"""A pool: the bars that a run draws from or is scored on, as flat arrays."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Ints
from motivic.bars import Bars, Grid, cut_bars
from motivic.bars.grid import intended_onsets
from motivic.corpus.rows import UNLABELED
from motivic.music.notes import ONSET, Notes


@dataclass(frozen=True)
class Pool:
    notes: NDArray[np.float32]  # bar i holds notes[first[i]:][:count[i]]; all other fields have a row per bar
    first: Ints
    count: Ints
    quarters: NDArray[np.float32]
    song: Ints
    label: Ints  # no two songs share one
    line: Ints  # a line is one part, cut into bars from one beat
    position: Ints  # in bars along the line

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: Ints | NDArray[np.bool_]) -> "Pool":
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)[1:]})

    def bars(self) -> Bars:
        return Bars.gather(self.notes, self.first, self.count, self.quarters)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for field in fields(self):
            digest.update(getattr(self, field.name).tobytes())
        return digest.hexdigest()[:16]


def pool_of_bars(bars: Bars, song: int | Ints, labels: Ints) -> Pool:
    """The bars as one line."""
    return Pool(
        notes=bars.notes.astype(np.float32, copy=False),
        first=bars.offsets[:-1],
        count=bars.note_counts,
        quarters=bars.quarters.astype(np.float32),
        song=np.full(len(bars), song),
        label=labels,
        line=np.zeros(len(bars), dtype=np.int64),
        position=np.arange(len(bars)),
    )


def pool_of_part(notes: Notes, grid: Grid, song: int, labels: Ints, every_beat: bool) -> Pool:
    """A part's bars and, with `every_beat`, the bar-long windows from each later quarter note too."""
    if grid.beats:
        notes = grid.beats.straighten(notes)
        grid = replace(grid, edges=grid.beats.to_music(grid.edges), beats=None)
    lines = [pool_of_bars(_cut(notes, grid), song, labels)]
    whole = slice(1 if grid.pickup else 0, -1)  # windows start in whole bars that another bar follows
    if every_beat and len(grid.quarters[whole]):
        # A window spans two bars, and has a label if they agree.
        shared = np.where(labels == np.roll(labels, -1), labels, UNLABELED)[whole]
        for beat in np.arange(1, np.median(grid.quarters)):
            edges = grid.edges[whole] + beat
            later = Grid(grid.source, edges, grid.numbers[whole], grid.quarters[whole], grid.metre)
            lines.append(pool_of_bars(_cut(notes, later), song, shared))
    return join_pools(lines, share_labels=True)


def pool_in_other_metre(notes: Notes, grid: Grid, song: int, quarters: int) -> Pool:
    """The first `quarters` of music from each barline, as one bar: other metres made out of songs in 4/4."""
    starts, onsets = grid.edges[:-1], np.maximum.accumulate(intended_onsets(notes))
    first, last = onsets.searchsorted(starts), onsets.searchsorted(starts + quarters)
    bars = Bars.gather(notes, first, last - first, np.full(len(starts), float(quarters)))
    bars.notes[:, ONSET] -= np.repeat(starts, last - first)
    return pool_of_bars(bars, song, np.full(len(starts), UNLABELED))


def join_pools(pools: Sequence[Pool], share_labels: bool = False) -> Pool:
    """One pool in which each keeps its own lines and, unless they are shared, its own labels."""
    moved, notes, lines, labels = [], 0, 0, 0
    for pool in pools:
        label = np.where(pool.label == UNLABELED, UNLABELED, pool.label + labels)
        moved.append(replace(pool, first=pool.first + notes, line=pool.line + lines, label=label))
        notes += len(pool.notes)
        lines += pool.line.max(initial=-1) + 1
        labels += 0 if share_labels else pool.label.max(initial=-1) + 1
    return Pool(*(np.concatenate([getattr(pool, field.name) for pool in moved]) for field in fields(Pool)))


def _cut(notes: Notes, grid: Grid) -> Bars:
    """Leaves out the notes before the first bar and after the last."""
    start, end = np.maximum.accumulate(intended_onsets(notes)).searchsorted(grid.edges[[0, -1]])
    return cut_bars(notes[start:end], grid)
