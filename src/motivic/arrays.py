"""Names for the kinds of numpy array, and the routines that several layers need."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NONE = -1  # in an array of indexes


def find_sorted(values: Ints, wanted: Ints) -> Ints:
    """Where each of `wanted` stands in the sorted `values`, or NONE."""
    if not len(values):
        return np.full(wanted.shape, NONE)
    at = np.minimum(np.searchsorted(values, wanted), len(values) - 1)
    return np.where(values[at] == wanted, at, NONE)


def middles(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """(i, j) for every j from starts[i] up to stops[i]."""
    counts = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners]


def squared_distances(rows: NDArray[np.float32], columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """(rows, columns): the squared Euclidean distance between each pair of vectors."""
    return np.maximum(np.square(rows).sum(1)[:, None] + np.square(columns).sum(1) - 2 * rows @ columns.T, 0)


def logistic(log_odds: ArrayLike) -> Floats:
    """The probabilities that have these log odds. Unlike `exp`, `tanh` cannot overflow."""
    return (1 + np.tanh(np.divide(log_odds, 2), dtype=np.float64)) / 2


def cheapest_path(costs: Floats, moves: Floats) -> Ints:
    """A state for each row of `costs`, by Viterbi's algorithm. `moves` holds the cost of each change."""
    totals = costs.copy()
    for step in range(1, len(totals)):
        totals[step] += (totals[step - 1] + moves).min(axis=1)
    path = [totals[-1].argmin()]
    for total in totals[-2::-1]:
        path.append((total + moves[path[-1]]).argmin())
    return np.array(path[::-1])


def average_linkage(likeness: Floats, least: float, sizes: Floats | None = None) -> Ints:
    """Join the two groups that are most alike on average, for as long as that is over `least`.

    scipy's takes no sizes, and importing it would cost more than analysing a song.

    Args:
        likeness: (items, items), symmetric. The diagonal is ignored.
        least: The threshold.
        sizes: How much each item counts. By default, all alike.

    Returns:
        For each item, the first item of its group.
    """
    likeness, groups = np.maximum(likeness, likeness.T), np.arange(len(likeness))
    sizes = np.ones(len(groups)) if sizes is None else sizes.copy()
    np.fill_diagonal(likeness, -np.inf)
    while likeness.flat[best := int(likeness.argmax())] > least:
        kept, gone = divmod(best, len(groups))
        joined = (sizes[kept] * likeness[kept] + sizes[gone] * likeness[gone]) / (sizes[kept] + sizes[gone])
        likeness[kept] = likeness[:, kept] = joined
        likeness[gone] = likeness[:, gone] = -np.inf
        sizes[kept] += sizes[gone]
        groups[groups == gone] = kept
    return groups
