"""Groups a part's bars into motifs, by their vectors. docs/analysis.md gives the steps in words.

A grouping has a number for each bar, and a bar may be alone in its group.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from motivic.arrays import Ints, squared_distances
from motivic.encoder.runtime import Vectors

# Distances in a part's own unit, at the middle setting of detail.
LINKAGE_THRESHOLD, PAIR_THRESHOLD, DBSCAN_RADIUS = 0.6, 0.6, 0.62
BREADTHS = (1.4, 1, 0.35)  # what detail 0, 0.5 and 1 multiply those by
# An accompaniment bends to each chord and stays the same figure, but a tune is its shape.
TUNE_STRICTNESS = 0.5

# Linkage takes the square of its input's size in time and memory, so a long piece goes in rounds.
BARS_PER_ROUND = 1000
DBSCAN_LEAST_BARS = 6

NEIGHBOUR_QUARTERS = 8
MOST_NEIGHBOURS = 4
NEIGHBOUR_REACH = 0.35  # a squared distance, in the part's own unit

# Of each of two groups, this share of the bars must stand in the pair.
LEAST_PAIRED = 0.6
LEAST_BARS_APART = 8
# In a two-bar figure, a bar is this much nearer (squared) to the next but one than to the next.
ALTERNATION_CONTRAST = 0.25
LEAST_ALTERNATION = 0.1  # a squared distance, in the part's own unit


def group_bars(
    vectors: Vectors, bars: Ints, bar_quarters: float, stepwise: float, method: str, detail: float
) -> Ints:
    """Group the bars of one part.

    Args:
        vectors: Those of the bars that have notes, in the part's own unit.
        bars: Where each of those stands in the piece, counted in bars.
        bar_quarters: The usual length of a bar.
        stepwise: The share of the part's moves that are a step or a repeated note, which is high in a tune.
        method: "linkage" or "dbscan".
        detail: From 0, for a few broad groups, to 1, for many strict ones.
    """
    breadth = np.interp(detail, (0, 0.5, 1), BREADTHS) * (1 - TUNE_STRICTNESS * stepwise)
    vectors = vectors / np.float32(breadth)
    if method == "dbscan":
        return dbscan(vectors, DBSCAN_RADIUS)
    blended = blend_with_neighbours(vectors, bars, bar_quarters)
    linked = average_linkage(share_among_repeats(blended, vectors), LINKAGE_THRESHOLD)
    # Each silent bar is a group of its own.
    groups = -1 - np.arange(bars[-1] + 1)
    # Two bars are thin evidence of a motif, so they must be alike without their neighbours' help.
    groups[bars] = part_loose_pairs(linked, vectors, PAIR_THRESHOLD)
    return join_alternating(groups)[bars]


def in_own_unit(vectors: Vectors, model_spread: float) -> Vectors:
    """Rescale a part's vectors so that one threshold suits every part and every model.

    The unit lies midway between how much this part varies and how much unrelated bars do. So small
    differences count for more in an even piece, yet a piece of one figure is not split for the sake of it.
    """
    unit = np.sqrt(max(spread(vectors), 0.01 * model_spread) * model_spread)
    return (vectors - vectors.mean(0)) / np.float32(np.sqrt(unit) or 1)


def spread(vectors: Vectors) -> float:
    """The mean squared distance between two rows."""
    return 2 * float(vectors.var(0).sum())


def blend_with_neighbours(vectors: Vectors, bars: Ints, bar_quarters: float) -> Vectors:
    """Draw each bar towards like bars nearby. A run of one figure tightens, while a fill keeps its distance.

    `bars` gives each row's place in the piece.
    """
    reach = int(np.clip(NEIGHBOUR_QUARTERS // bar_quarters, 1, MOST_NEIGHBOURS))
    sums, weights = vectors.copy(), np.ones((len(vectors), 1), dtype=np.float32)
    for lag in range(1, reach + 1):
        distances = np.square(vectors[lag:] - vectors[:-lag]).sum(1)
        weight = (np.exp(-distances / NEIGHBOUR_REACH) * (bars[lag:] - bars[:-lag] <= reach))[:, None]
        for here, there in ((np.s_[lag:], np.s_[:-lag]), (np.s_[:-lag], np.s_[lag:])):
            sums[here] += weight * vectors[there]
            weights[here] += weight
    return sums / weights


def share_among_repeats(blended: Vectors, vectors: Vectors) -> Vectors:
    """Give bars with equal `vectors` the mean of their `blended` ones, so that they never part ways."""
    # Rounded, since a bar's vector varies in its last digits with the batch that it is in.
    keys = np.round(vectors, 3) + 0.0  # adding zero turns -0.0 into 0.0
    firsts: dict[bytes, int] = {}
    kinds = np.array([firsts.setdefault(key.tobytes(), len(firsts)) for key in keys])
    sums = np.zeros((len(firsts), blended.shape[1]), dtype=np.float32)
    np.add.at(sums, kinds, blended)
    return (sums / np.bincount(kinds)[:, None].astype(np.float32))[kinds]


def average_linkage(vectors: Vectors, threshold: float) -> Ints:
    """Merge groups for as long as their rows lie within `threshold` of each other on average."""
    groups = np.zeros(len(vectors), dtype=np.int64)
    waiting = np.arange(len(vectors))
    while len(waiting):
        sample = np.linspace(0, len(waiting) - 1, min(len(waiting), BARS_PER_ROUND)).astype(np.int64)
        linked, waiting = waiting[sample], np.delete(waiting, sample)
        found, first = _link(vectors[linked], threshold), groups.max() + 1
        groups[linked] = first + found
        if len(waiting):
            distances = _distances_to_groups(vectors[waiting], vectors[linked], found)
            joins = distances.min(1) <= threshold**2
            groups[waiting[joins]] = first + distances.argmin(1)[joins]
            waiting = waiting[~joins]
    return groups


def dbscan(vectors: Vectors, radius: float) -> Ints:
    """The grouping of Wu (2023), chapter 6."""
    from sklearn.cluster import DBSCAN

    # Equal rows go in once, or a long ostinato would fill the memory with lists of neighbours.
    kinds, kind, counts = np.unique(vectors, axis=0, return_inverse=True, return_counts=True)
    groups = DBSCAN(radius, min_samples=DBSCAN_LEAST_BARS).fit_predict(kinds, sample_weight=counts)[kind]
    return np.where(groups >= 0, groups, len(groups) + np.arange(len(groups)))


def part_loose_pairs(groups: Ints, vectors: Vectors, threshold: float) -> Ints:
    """Break up each group of just two rows that lie further apart than `threshold`."""
    paired = np.flatnonzero(np.bincount(groups)[groups] == 2)
    first, second = paired[np.argsort(groups[paired], kind="stable")].reshape(-1, 2).T
    loose = second[np.linalg.norm(vectors[first] - vectors[second], axis=1) > threshold]
    groups = groups.copy()
    groups[loose] = groups.max() + 1 + np.arange(len(loose))
    return groups


def _link(vectors: Vectors, threshold: float) -> Ints:
    if len(vectors) == 1:
        return np.zeros(1, dtype=np.int64)
    distances = np.sqrt(squared_distances(vectors, vectors)[np.triu_indices(len(vectors), 1)])
    return fcluster(linkage(distances, "average"), threshold, "distance").astype(np.int64) - 1


def _distances_to_groups(vectors: Vectors, members: Vectors, groups: Ints) -> Vectors:
    """The mean squared distance from each vector to each group's members."""
    shares = (np.arange(groups.max() + 1)[:, None] == groups).astype(np.float32)
    shares /= shares.sum(1, keepdims=True)
    centres = shares @ members
    return squared_distances(vectors, centres) + shares @ np.square(members - centres[groups]).sum(1)


def join_alternating(groups: Ints) -> Ints:
    """Make one group of two that go A B A B. `groups` is in playing order.

    Where the two often stand apart as well, only the bars in long alternations leave them for the new group.
    """
    sizes, pairs = Counter(groups.tolist()), Counter(pairwise(groups.tolist()))
    joined, fresh = groups.copy(), groups.max() + 1
    for (a, b), bars in sorted(_alternations(groups).items(), key=lambda item: -len(item[1])):
        if max(pairs[a, b], pairs[b, a]) >= LEAST_PAIRED * max(sizes[a], sizes[b]):
            bars = np.flatnonzero((groups == a) | (groups == b))
        elif len(bars) < LEAST_BARS_APART:
            continue
        free = bars[joined[bars] < groups.max() + 1]
        if len(np.unique(groups[free])) == 2:
            joined[free] = fresh
            fresh += 1
    return joined


def _alternations(groups: Ints) -> dict[tuple[int, int], Ints]:
    """For each two groups that alternate for four bars or more, the bars in which they do."""
    a, b, c, d = groups[:-3], groups[1:-2], groups[2:-1], groups[3:]
    found: dict[tuple[int, int], set[int]] = {}
    for bar in np.flatnonzero((a == c) & (b == d) & (a != b)).tolist():
        found.setdefault((min(a[bar], b[bar]), max(a[bar], b[bar])), set()).update(range(bar, bar + 4))
    return {pair: np.array(sorted(bars)) for pair, bars in found.items()}


def figure_places(bars: Ints, own: Vectors) -> Ints:
    """Each of a motif's bars' place in its figure: all 0 for a one-bar figure, else 0 and 1."""
    threes = np.flatnonzero(bars[2:] - bars[:-2] == 2)
    if len(threes) >= max(2, len(bars) // 4):
        to_next, to_next_but_one = (np.square(own[threes + lag] - own[threes]).sum(1) for lag in (1, 2))
        step = np.median(to_next)
        if step > LEAST_ALTERNATION and np.median(to_next_but_one) < ALTERNATION_CONTRAST * step:
            run_starts = np.where(np.diff(bars, prepend=-2) > 1, bars, 0)
            return (bars - np.maximum.accumulate(run_starts)) % 2
    return np.zeros(len(bars), dtype=np.int64)
