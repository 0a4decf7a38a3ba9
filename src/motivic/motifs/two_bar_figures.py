"""Figures that take two bars."""

from collections import Counter
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from motivic.encoder.runtime import Vectors
from motivic.motifs.clustering import Groups

# Of each of two groups, this share of the bars must stand in the pair.
LEAST_PAIRED = 0.6
LEAST_BARS_APART = 8
# In a two-bar figure, a bar is this much nearer (squared) to the next but one than to the next.
ALTERNATION_CONTRAST = 0.25
LEAST_ALTERNATION = 0.1  # a squared distance, in the part's own unit


def join_alternating(groups: Groups) -> Groups:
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


def _alternations(groups: Groups) -> dict[tuple[int, int], NDArray[np.int64]]:
    """For each two groups that alternate for four bars or more, the bars in which they do."""
    a, b, c, d = groups[:-3], groups[1:-2], groups[2:-1], groups[3:]
    found: dict[tuple[int, int], set[int]] = {}
    for bar in np.flatnonzero((a == c) & (b == d) & (a != b)).tolist():
        found.setdefault((min(a[bar], b[bar]), max(a[bar], b[bar])), set()).update(range(bar, bar + 4))
    return {pair: np.array(sorted(bars)) for pair, bars in found.items()}


def figure_places(bars: NDArray[np.int64], vectors: Vectors) -> NDArray[np.int64]:
    """Each of a motif's bars' place in its figure: all 0 for a one-bar figure, else 0 and 1."""
    own = vectors[bars]
    threes = np.flatnonzero(bars[2:] - bars[:-2] == 2)
    if len(threes) >= max(2, len(bars) // 4):
        to_next, to_next_but_one = (np.square(own[threes + lag] - own[threes]).sum(1) for lag in (1, 2))
        step = np.median(to_next)
        if step > LEAST_ALTERNATION and np.median(to_next_but_one) < ALTERNATION_CONTRAST * step:
            run_starts = np.where(np.diff(bars, prepend=-2) > 1, bars, 0)
            return (bars - np.maximum.accumulate(run_starts)) % 2
    return np.zeros(len(bars), dtype=np.int64)
