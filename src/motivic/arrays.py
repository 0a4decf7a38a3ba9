"""Names for the kinds of numpy array, and the lookups that several layers need."""

import numpy as np
from numpy.typing import NDArray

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


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """(i, j) for every j from starts[i] up to stops[i]."""
    counts = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners]


def squared_distances(rows: NDArray[np.float32], columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """(rows, columns): the squared Euclidean distance between each pair of vectors."""
    return np.maximum(np.square(rows).sum(1)[:, None] + np.square(columns).sum(1) - 2 * rows @ columns.T, 0)
