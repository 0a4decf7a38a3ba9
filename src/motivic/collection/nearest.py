"""Finds the runs of bars that lie nearest to a passage.

The passage comes in several keys, as vectors (keys, bars, size). A run's distance is the sum of its bars'
squared distances, in the key that suits it best. A small index is compared in full. In a large one, every
run is first judged by its bars' cells, and the best are then compared in full. Looking up each bar's
neighbours instead would fail on common bars, where thousands of copies come before the one in the right run.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from motivic.collection.cells import Cells, Halves, widen
from motivic.collection.snapshot import Snapshot
from motivic.encoder.runtime import Vectors

Rows = NDArray[np.int64]
Distances = NDArray[np.float32]

# An index of up to this many bars has no cells.
SMALL_INDEX_BARS = 65_536
SHORTLIST_BARS, SHORTLIST_RUNS_PER_HIT, WIDENING = 32_768, 400, 3
# Blocks of these sizes stay in the processor's cache.
BARS_PER_BLOCK, RUNS_PER_SCAN = 1024, 16_384
SAMPLE_SIZE = 65_536


def widening_searches(
    snapshot: Snapshot, passage: Vectors, anchor: int, top: int, exact: bool
) -> Iterator[tuple[Rows, Distances]]:
    """The first rows of near runs, nearest first, with their distances; then more of them, and at last all.

    Only runs count that have notes in their bar number `anchor`.
    """
    eligible = _eligible_runs(snapshot, passage.shape[1], anchor)
    starts, distances = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.float32)

    def compare(chosen: NDArray[np.bool_]) -> tuple[Rows, Distances]:
        fresh = np.flatnonzero(chosen)
        eligible[fresh] = False
        both = np.concatenate([distances, run_distances(snapshot.vectors, fresh, passage)])
        order = np.argsort(both, kind="stable")
        return np.concatenate([starts, fresh])[order], both[order]

    if snapshot.cells and not exact:
        estimates = _estimates(snapshot.cells, passage, len(eligible))
        # A sample gives the cut-offs. Runs that tie with one all stay, so none is crowded out by its likes.
        step = len(estimates) // SAMPLE_SIZE + 1
        cutoffs = np.sort(estimates[::step][eligible[::step]])
        rank = max(SHORTLIST_BARS // passage.shape[1], SHORTLIST_RUNS_PER_HIT * top) // step
        while 0 < rank < len(cutoffs):
            starts, distances = compare(eligible & (estimates <= cutoffs[rank]))
            # Good runs in the shortlist's second half mean that there are more beyond it.
            if (estimates[starts[: 2 * top]] <= cutoffs[rank // 2]).all():
                yield starts, distances
            rank *= WIDENING
    yield compare(eligible)


def _eligible_runs(snapshot: Snapshot, length: int, anchor: int) -> NDArray[np.bool_]:
    """For each row, whether a run may start there. It must end in the same part."""
    eligible = snapshot.sounding[anchor:][: max(snapshot.bar_count - length + 1, 0)].copy()
    crossing = (snapshot.part_edges[1:-1, None] - np.arange(1, length)).ravel()
    eligible[crossing[(crossing >= 0) & (crossing < len(eligible))]] = False
    return eligible


def _estimates(cells: Cells, passage: Vectors, count: int) -> Distances:
    # (bars, cells): the distance from each bar of the passage, in any key, to each centre.
    tables = np.stack([_squared_distances(keys, cells.centres).min(0) for keys in passage.swapaxes(0, 1)])
    estimates = np.zeros(count, dtype=np.float32)
    for first in range(0, len(estimates), RUNS_PER_SCAN):
        block = estimates[first : first + RUNS_PER_SCAN]
        labels = cells.labels[first : first + len(block) + len(tables) - 1].astype(np.intp)
        for bar, table in enumerate(tables):
            block += table.take(labels[bar : bar + len(block)], mode="wrap")
    return estimates


def run_distances(vectors: Halves, starts: Rows, passage: Vectors) -> Distances:
    keys, length, size = passage.shape
    distances = np.empty(len(starts), dtype=np.float32)
    if len(starts):
        runs = sliding_window_view(vectors.ravel(), length * size)[::size]
        step = max(BARS_PER_BLOCK // length, 1)
        for first in range(0, len(starts), step):
            block = widen(runs[starts[first : first + step]])
            distances[first : first + step] = _squared_distances(passage.reshape(keys, -1), block).min(0)
    return distances


def _squared_distances(some: Vectors, others: Vectors) -> Distances:
    return np.vecdot(some, some)[:, None] + np.vecdot(others, others) - 2 * some @ others.T
