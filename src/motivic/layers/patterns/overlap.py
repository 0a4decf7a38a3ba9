"""How far patterns coincide."""

from collections.abc import Sequence

import numpy as np

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.layers.patterns.ranking import Occurrences


def coincidence(patterns: Sequence[Occurrences], others: Sequence[Occurrences]) -> Floats:
    """(patterns, others): the second layer of the three-layer F1, from 0 to 1."""
    if not patterns or not others:
        return np.zeros((len(patterns), len(others)))
    notes, holders, sizes, owners = _flat(patterns)
    other_notes, other_holders, other_sizes, other_owners = _flat(others)
    mine, theirs = expand_ranges(*(np.searchsorted(other_notes, notes, side) for side in ("left", "right")))
    pairs, shared = np.unique(holders[mine] * len(other_sizes) + other_holders[theirs], return_counts=True)
    mine, theirs = np.divmod(pairs, len(other_sizes))
    likeness = 2 * shared / (sizes[mine] + other_sizes[theirs])
    precision = _mean_best(mine, other_owners[theirs], likeness, owners, len(others))
    recall = _mean_best(theirs, owners[mine], likeness, other_owners, len(patterns)).T
    return 2 * precision * recall / np.maximum(precision + recall, 1e-12)


def _flat(patterns: Sequence[Occurrences]) -> tuple[Ints, Ints, Ints, Ints]:
    """All notes in order and the occurrence that holds each; each occurrence's size and its pattern."""
    occurrences = [occurrence for pattern in patterns for occurrence in pattern]
    notes, sizes = np.concatenate(occurrences), np.array([len(occurrence) for occurrence in occurrences])
    order, owners = np.argsort(notes), np.repeat(np.arange(len(patterns)), [len(p) for p in patterns])
    return notes[order], np.repeat(np.arange(len(sizes)), sizes)[order], sizes, owners


def _mean_best(occurrences: Ints, rivals: Ints, likeness: Floats, owners: Ints, rival_count: int) -> Floats:
    """(patterns, rivals): the mean, over a pattern's occurrences, of their best likeness in each rival."""
    best = np.zeros((len(owners), rival_count))
    np.maximum.at(best, (occurrences, rivals), likeness)
    counts = np.bincount(owners)
    return np.add.reduceat(best, np.cumsum(counts) - counts) / counts[:, None]
