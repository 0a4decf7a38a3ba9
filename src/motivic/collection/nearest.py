"""Finds the runs of bars that lie nearest to a passage.

The passage comes in several keys, as vectors (keys, bars, size). A run's distance is the sum of its bars'
squared distances, in the key that suits it best. A small index is compared in full. In a large one, every
run is first judged by its bars' cells, and the best are then compared in full. Looking up each bar's
neighbours instead would fail on common bars, where thousands of copies come before the one in the right run.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from motivic.collection.cells import Cells, Halves, widen
from motivic.collection.snapshot import Snapshot
from motivic.encoder.runtime import Vectors

Rows = NDArray[np.int64]
Distances = NDArray[np.float32]

# How many bars a search compares in full. An index no larger than this needs no cells.
SHORTLIST_BARS = 65_536
FEWEST_RUNS = 4096
# Blocks of these sizes stay in the processor's cache.
BARS_PER_BLOCK, RUNS_PER_SCAN = 1024, 16_384
SAMPLE_SIZE = 65_536


def nearest_runs(snapshot: Snapshot, passage: Vectors, anchor: int, effort: float) -> tuple[Rows, Distances]:
    """The first rows of runs, nearest first, with their distances.

    Only runs that have notes in their bar number `anchor` count. `effort` multiplies the shortlist.
    """
    length = passage.shape[1]
    eligible = _eligible_runs(snapshot, length, anchor)
    wanted = effort * max(SHORTLIST_BARS // length, FEWEST_RUNS)
    if snapshot.cells is None or wanted >= len(eligible):
        starts = np.flatnonzero(eligible)
    else:
        starts = _shortlist(snapshot.cells, passage, eligible, wanted)
    distances = _distances(snapshot.vectors, starts, passage)
    order = np.argsort(distances, kind="stable")
    return starts[order], distances[order]


def _eligible_runs(snapshot: Snapshot, length: int, anchor: int) -> NDArray[np.bool_]:
    """For each row, whether a run may start there. It must end in the same part."""
    eligible = snapshot.sounding[anchor:][: max(snapshot.bar_count - length + 1, 0)].copy()
    crossing = (snapshot.part_edges[1:-1, None] - np.arange(1, length)).ravel()
    eligible[crossing[(crossing >= 0) & (crossing < len(eligible))]] = False
    return eligible


def _shortlist(cells: Cells, passage: Vectors, eligible: NDArray[np.bool_], wanted: float) -> Rows:
    # (bars, cells): the distance from each bar of the passage, in any key, to each centre.
    tables = np.stack([_squared_distances(keys, cells.centres).min(0) for keys in passage.swapaxes(0, 1)])
    estimates = np.zeros(len(eligible), dtype=np.float32)
    for first in range(0, len(estimates), RUNS_PER_SCAN):
        block = estimates[first : first + RUNS_PER_SCAN]
        labels = cells.labels[first : first + len(block) + len(tables) - 1].astype(np.intp)
        for bar, table in enumerate(tables):
            block += table.take(labels[bar : bar + len(block)], mode="wrap")
    # A sample gives the cut-off. Runs that tie with it all stay, so none is crowded out by its likes.
    step = len(estimates) // SAMPLE_SIZE + 1
    sample = np.where(eligible[::step], estimates[::step], np.inf)
    rank = int(wanted / step)
    return np.flatnonzero(eligible & (estimates <= np.partition(sample, rank)[rank]))


def _distances(vectors: Halves, starts: Rows, passage: Vectors) -> Distances:
    keys, length, size = passage.shape
    distances = np.empty(len(starts), dtype=np.float32)
    if len(starts):
        runs = sliding_window_view(vectors.ravel(), length * size)[::size]
        step = max(BARS_PER_BLOCK // length, 1)
        for first in range(0, len(starts), step):
            block = widen(runs[starts[first : first + step]])
            distances[first : first + step] = _squared_distances(passage.reshape(keys, -1), block).min(0)
    return np.maximum(distances, 0)


def _squared_distances(some: Vectors, others: Vectors) -> Distances:
    return np.vecdot(some, some)[:, None] + np.vecdot(others, others) - 2 * some @ others.T
