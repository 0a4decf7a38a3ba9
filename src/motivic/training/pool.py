"""A pool: the bars that a run draws from or is scored on, as flat arrays."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars, Grid, cut_bars
from motivic.corpus.chunks import UNLABELED
from motivic.music.notes import ONSET, Notes

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Pool:
    notes: NDArray[np.float32]  # bar i holds notes[first[i]:][:count[i]]; all other fields have a row per bar
    first: Integers
    count: Integers
    quarters: NDArray[np.float32]
    song: Integers
    label: Integers  # no two songs share one
    line: Integers  # a line is one part, cut into bars from one beat
    position: Integers  # in bars along the line

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: Integers | NDArray[np.bool_]) -> "Pool":
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)[1:]})

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for field in fields(self):
            digest.update(np.ascontiguousarray(getattr(self, field.name)))
        return digest.hexdigest()[:16]


def pool_of_bars(bars: Bars, song: int | Integers, labels: Integers) -> Pool:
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


def pool_of_part(notes: Notes, grid: Grid, song: int, labels: Integers, every_beat: bool) -> Pool:
    """A part's bars and, with `every_beat`, the bar-long windows from each later quarter note too."""
    lines = [pool_of_bars(_cut(notes, grid), song, labels)]
    whole = int(grid.numbers[0] == 0)  # windows start after a pickup
    if every_beat and len(grid) - whole > 1:
        # A window spans two bars, and has a label if they agree.
        shared = np.where(labels[:-1] == labels[1:], labels[:-1], UNLABELED)[whole:]
        barlines = np.append(0, np.cumsum(grid.quarters[whole:]))
        for beat in np.arange(1, np.median(grid.quarters)):
            # A short last bar cannot hold the end of the last window.
            kept = slice(whole, len(grid) - 1 - int(beat > grid.quarters[-1]))
            quarters = grid.quarters[kept]
            if len(quarters):
                edges = np.interp(barlines[: len(quarters) + 1] + beat, barlines, grid.edges[whole:])
                later = replace(grid, edges=edges, numbers=grid.numbers[kept], quarters=quarters)
                if (np.diff(edges) > 0).all():
                    lines.append(pool_of_bars(_cut(notes, later), song, shared[: len(quarters)]))
    return join_pools(lines, share_labels=True)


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
    start, end = np.searchsorted(notes[:, ONSET], grid.edges[[0, -1]])
    return cut_bars(notes[start:end], grid)
