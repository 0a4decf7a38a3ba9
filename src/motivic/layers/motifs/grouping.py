"""Groups a part's bars into motifs. docs/analysis.md gives the steps in words.

A grouping has a number for each bar, and a bar may be alone in its group.
"""

from collections import Counter

import numpy as np

from motivic.arrays import Ints, average_linkage, logistic, squared_distances
from motivic.encoder.runtime import Vectors
from motivic.layers.motifs.likeness import Description

DETAILS = (0, 0.5, 1)
STRICTNESS = (0.65, 1, 2.2)  # what each of those details multiplies every difference between two bars by
DBSCAN_RADII = (0.87, 0.62, 0.22)  # at those details, in the part's own unit
DBSCAN_LEAST_BARS = 6
LEAST_CHANCE = 0.3

# Linkage takes the square of its input's size in time and memory, so a long piece goes in rounds.
ROWS_PER_ROUND, ROWS_RECALLED = 300, 3000

LEAST_PAIRED = 0.6  # of each of two groups, the share of bars that must stand in their two-bar motif
# In a two-bar motif, a bar is this much nearer (squared) to the next but one than to the next.
ALTERNATION_CONTRAST = 0.25
LEAST_ALTERNATION = 0.1  # a squared distance, in the part's own unit


def link_bars(part: Description, detail: float = 0.5) -> Ints:
    """Join groups for as long as a bar of one and a bar of the other probably carry the same motif.

    Args:
        part: The bars.
        detail: From 0, for a few broad groups, to 1, for many strict ones.
    """
    counts, vectors = np.bincount(part.rows), part.views["vector"]
    groups = np.arange(len(counts))
    for start in range(0, len(counts), ROWS_PER_ROUND):
        rows = new = np.arange(start, min(start + ROWS_PER_ROUND, len(counts)))
        if start:  # the earlier bars that are nearest to these stand for their groups
            oldest = max(start - ROWS_RECALLED, 0)
            rows = np.union1d(oldest + squared_distances(vectors[new], vectors[oldest:start]).argmin(1), new)
        chances = logistic(part.log_odds(rows, float(np.interp(detail, DETAILS, STRICTNESS))))
        np.fill_diagonal(chances, 1)
        # The likelier any two of this part's bars are to match, the more it takes.
        shares = counts[rows] / counts[rows].sum()
        firsts = average_linkage(chances, LEAST_CHANCE + shares @ chances @ shares / 2, shares)
        groups[new] = groups[rows[firsts[-len(new) :]]]
    return groups[part.rows]


def dbscan(own: Vectors, detail: float) -> Ints:
    """The grouping of Wu (2023), chapter 6, on vectors in the part's own unit."""
    from scipy.sparse import csr_array, vstack
    from scipy.sparse.csgraph import connected_components

    # Equal rows go in once, or a long ostinato would fill the memory with lists of neighbours.
    kinds, kind, counts = np.unique(own, axis=0, return_inverse=True, return_counts=True)
    reach = np.interp(detail, DETAILS, DBSCAN_RADII) ** 2
    blocks = np.array_split(kinds, len(kinds) // ROWS_PER_ROUND + 1)
    near = vstack([csr_array(squared_distances(block, kinds) <= reach) for block in blocks], format="csr")
    cores = np.flatnonzero(near @ counts >= DBSCAN_LEAST_BARS)
    # Each bar goes with the first cluster that has a core near it, or else stands alone.
    groups, (rows, near_cores) = np.full(len(kinds), len(kinds)), near[:, cores].nonzero()
    np.minimum.at(groups, rows, connected_components(near[cores][:, cores])[1][near_cores])
    return np.where(groups[kind] < len(kinds), groups[kind], len(own) + np.arange(len(own)))


def join_alternating(groups: Ints, places: Ints) -> Ints:
    """Make one group of two that go A B A B and seldom stand apart. `places` counts bars, silent ones too."""
    sizes, joined = np.bincount(groups), np.arange(groups.max() + 1)
    a, b, c, d = groups[:-3], groups[1:-2], groups[2:-1], groups[3:]
    alternate = (a == c) & (b == d) & (a != b) & (places[3:] - places[:-3] == 3)
    pairs = Counter(map(tuple, np.column_stack([groups[:-1], groups[1:]])[np.diff(places) == 1].tolist()))
    taken: set[int] = set()
    for pair in zip(a[alternate].tolist(), b[alternate].tolist(), strict=True):
        if taken.isdisjoint(pair) and pairs[pair] >= LEAST_PAIRED * sizes[list(pair)].max():
            joined[pair[1]] = pair[0]
            taken.update(pair)
    return joined[groups]


def motif_halves(bars: Ints, own: Vectors) -> Ints:
    """Which half of its motif each bar is: all 0 for a one-bar motif, else 0 or 1.

    A bar's half goes by its music and not by counting, since a statement may be cut short or enter late.
    """
    threes = np.flatnonzero(bars[2:] - bars[:-2] == 2)
    if len(threes) >= max(2, len(bars) // 4):
        to_next, to_next_but_one = (np.square(own[threes + lag] - own[threes]).sum(1) for lag in (1, 2))
        step = np.median(to_next)
        if step > LEAST_ALTERNATION and np.median(to_next_but_one) < ALTERNATION_CONTRAST * step:
            clearest = threes[(ALTERNATION_CONTRAST * to_next - to_next_but_one).argmax()]
            halves = squared_distances(own, own[clearest : clearest + 2]).argmin(1)
            # The first half is the one with which most runs start, or else the first run.
            starts = halves[np.diff(bars, prepend=-2) > 1]
            return halves ^ int(2 * starts.sum() + starts[0] > len(starts))
    return np.zeros(len(bars), dtype=np.int64)
