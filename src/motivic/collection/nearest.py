"""Finds the runs of bars whose vectors lie nearest to a passage's.

The passage comes in several keys, as vectors (keys, bars, size). A run's distance is the sum of its bars'
squared distances, in the key that suits it best. A small index is compared in full. A large one sorts its
bars into cells by k-means: every run is first judged by its bars' cells, and the best are then compared in
full. A library's search for each bar's neighbours would fail on common bars, where thousands of copies come
before the one in the right run.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Flags, Ints
from motivic.collection.tables import Tables, TableWriter
from motivic.encoder.runtime import Vectors

Distances = NDArray[np.float32]

# An index of up to this many bars has no cells. A sample of so many stands for a larger one.
SMALL_INDEX_BARS = 65_536
CELLS_PER_ROOT_OF_BARS, SAMPLES_PER_CELL, ITERATIONS = 3, 24, 8
# The cells are fitted again once this share of the bars has come since they last were.
REFIT_SHARE = 1 / 3
SHORTLIST_RUNS, FEWEST_TRUSTED_RUNS, WIDENING = 8192, 20, 3
# Blocks of these sizes stay in the processor's cache.
BARS_PER_BLOCK, RUNS_PER_SCAN = 1024, 16_384


def add_cells(
    writer: TableWriter, new: Tables, old: Tables | None = None, kept: Sequence[range] = (), unfitted: int = 0
) -> int:
    """Give a large index its cells, and return how many bars have come since they were fitted.

    Args:
        writer: That which wrote `new`.
        new: Tables that end with the `kept` parts of `old`.
        unfitted: How many bars had come since the cells of `old` were fitted.
    """
    if len(new.bars) <= SMALL_INDEX_BARS:
        return 0
    import faiss

    cells = [old.cells[old.part_edges[parts.start] : old.part_edges[parts.stop]] for parts in kept if old]
    unfitted += len(new.bars) - sum(map(len, cells))
    if old and unfitted <= REFIT_SHARE * len(new.bars):
        centres = old.centres
    else:
        centres, cells, unfitted = _fit_centres(new), [], 0
    rows = new.vector_rows[: len(new.bars) - sum(map(len, cells))]
    vectors = new.vectors[: rows.max(initial=0) + 1]
    blocks = np.array_split(vectors, len(vectors) // SMALL_INDEX_BARS + 1)
    nearest = np.concatenate([faiss.knn(_widen(block), centres, 1)[1][:, 0] for block in blocks])
    writer.append("centres", centres)
    writer.append("cells", np.concatenate([nearest[rows], *cells]))
    writer.save()
    return unfitted


def _fit_centres(tables: Tables) -> Vectors:
    """The centres of the cells, of which the last is silence."""
    import faiss

    rows = np.random.default_rng(0).permutation(tables.vector_rows[tables.sounding])
    wanted = SAMPLES_PER_CELL * int(CELLS_PER_ROOT_OF_BARS * len(rows) ** 0.5)
    # Copies of one bar would draw the centres away from all the others.
    distinct: dict[bytes, int] = {}
    for row in rows:
        distinct.setdefault(tables.vectors[row].tobytes(), row)
        if len(distinct) == wanted:
            break
    sample = _widen(tables.vectors[list(distinct.values())])
    count = max(len(sample) // SAMPLES_PER_CELL, 1)
    kmeans = faiss.Kmeans(sample.shape[1], count, niter=ITERATIONS, min_points_per_centroid=1)
    kmeans.train(sample)
    silence = tables.vectors[tables.vector_rows[~tables.sounding][:1]]
    return np.concatenate([kmeans.centroids, _widen(silence)])


def nearest_runs(tables: Tables, passage: Vectors, anchor: int, exact: bool) -> Iterator[tuple[float, int]]:
    """The distance and first row of each run that has notes in its bar `anchor`, nearest first.

    The shortlist widens as runs are taken, in steps that do not depend on how many will be. A run that the
    cells misjudged, so that it turns up after farther ones were given, is left out.
    """
    eligible = _eligible_runs(tables, passage.shape[1], anchor)
    starts, distances, reached = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.float32), -np.inf
    estimates, cutoffs = np.zeros(len(eligible), dtype=np.float32), []
    if len(tables.cells) and not exact:
        estimates = _estimates(tables, passage, len(eligible))
        # A sample gives the cut-offs. Runs that tie with one all stay, so none is crowded out by its likes.
        step = len(estimates) // SMALL_INDEX_BARS + 1
        sample = np.sort(estimates[::step][eligible[::step]])
        rank = SHORTLIST_RUNS // step + 1
        while rank < len(sample):
            cutoffs.append((sample[rank // 2], sample[rank]))
            rank *= WIDENING
    for halfway, cutoff in [*cutoffs, (np.inf, np.inf)]:
        fresh = np.flatnonzero(eligible & (estimates <= cutoff))
        eligible[fresh] = False
        distances = np.concatenate([distances, run_distances(tables, fresh, passage)])
        order = np.argsort(distances, kind="stable")
        order = order[distances[order] >= reached]
        starts, distances = np.concatenate([starts, fresh])[order], distances[order]
        # A good run from the shortlist's second half means that there are more beyond it.
        trusted = int(np.append(estimates[starts] > halfway, True).argmax())
        if trusted >= FEWEST_TRUSTED_RUNS or cutoff == np.inf:
            for reached, start in zip(distances[:trusted], starts, strict=False):
                yield float(reached), int(start)
            starts, distances = starts[trusted:], distances[trusted:]


def run_distances(tables: Tables, starts: Ints, passage: Vectors) -> Distances:
    keys, length, size = passage.shape
    distances, step = np.empty(len(starts), dtype=np.float32), max(BARS_PER_BLOCK // length, 1)
    for first in range(0, len(starts), step):
        rows = tables.vector_rows[starts[first : first + step, None] + np.arange(length)]
        block = _widen(tables.vectors.take(rows, axis=0).reshape(-1, length * size))
        distances[first : first + step] = _squared_distances(passage.reshape(keys, -1), block).min(0)
    return distances


def _eligible_runs(tables: Tables, length: int, anchor: int) -> Flags:
    """For each row, whether a run may start there. It must end in the same part."""
    eligible = tables.sounding[anchor:][: max(len(tables.bars) - length + 1, 0)].copy()
    crossing = (tables.part_edges[1:-1, None] - np.arange(1, length)).ravel()
    eligible[crossing[(crossing >= 0) & (crossing < len(eligible))]] = False
    return eligible


def _estimates(tables: Tables, passage: Vectors, count: int) -> Distances:
    # For each bar of the passage, its distance in any key to each centre.
    to_centres = [_squared_distances(keys, tables.centres).min(0) for keys in passage.swapaxes(0, 1)]
    estimates = np.zeros(count, dtype=np.float32)
    for first in range(0, len(estimates), RUNS_PER_SCAN):
        block = estimates[first : first + RUNS_PER_SCAN]
        cells = tables.cells[first : first + len(block) + len(to_centres) - 1].astype(np.intp)
        for bar, to_centre in enumerate(to_centres):
            block += to_centre.take(cells[bar : bar + len(block)], mode="wrap")
    return estimates


def _squared_distances(some: Vectors, others: Vectors) -> Distances:
    # A matrix product rounds each row in its own way, which would order identical runs by chance.
    products = np.vecdot(some[:, None], others)
    return np.vecdot(some, some)[:, None] + np.vecdot(others, others) - 2 * products


def _widen(vectors: NDArray[np.float16]) -> Vectors:
    """As `astype(float32)`, which is several times slower."""
    import faiss

    codec = faiss.ScalarQuantizer(vectors.shape[1], faiss.ScalarQuantizer.QT_fp16)
    return codec.decode(np.ascontiguousarray(vectors).view(np.uint8))
