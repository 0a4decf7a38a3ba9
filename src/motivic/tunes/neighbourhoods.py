"""Refines the likeness of each pair by the rest of the collection. No label is used.

The tables are sparse and symmetric, with an entry for each pair that was aligned.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array

# What a tune scores by chance is read from its neighbours of these ranks, which are past most relatives.
FIRST_CHANCE_RANK, CHANCE_RANKS = 20, 50
CHANCE, CHANCE_LIMITS = 0.35, (0.28, 0.43)  # the limits matter where one family fills the collection
LINKS, WEAKEST_LINK = 15, 0.39
SLACK = 0.25  # added to the sum of its links, so that a lone tune makes no circle of chance matches
STEPS, CIRCLE_SIZE, CIRCLE_WEIGHT = 6, 80, 0.8


def discount_commonplace(likeness: csr_array) -> csr_array:
    """Lower the scores of plain tunes, which resemble many by chance, and raise those of unusual ones."""
    ranked = [np.sort(row)[::-1][FIRST_CHANCE_RANK:][:CHANCE_RANKS] for row in _rows(likeness)]
    chance = np.clip([CHANCE + (row - CHANCE).sum() / CHANCE_RANKS for row in ranked], *CHANCE_LIMITS)
    room = np.sqrt((1 - chance) / (1 - CHANCE))
    pairs = likeness.tocoo()
    return _with_values(likeness, 1 - (1 - likeness.data) / (room[pairs.row] * room[pairs.col]))


def add_shared_relatives(likeness: csr_array) -> csr_array:
    """Raise the scores of tunes that move in the same circle, since variants drift apart step by step."""
    circles = _circles(likeness)
    members = circles.T.tocsr()
    shared = [
        (circles[tune : tune + 1] @ members).toarray()[0, others]
        for tune, others in enumerate(np.split(likeness.indices, likeness.indptr[1:-1]))
    ]
    return _with_values(
        likeness, likeness.data + CIRCLE_WEIGHT * np.concatenate(shared) * (1 - likeness.data)
    )


def _circles(likeness: csr_array) -> csr_array:
    """A row of unit length for each tune: the tunes that a short walk along strong links reaches."""
    links = _with_values(
        likeness, (likeness.data - _cutoffs(likeness, LINKS).clip(WEAKEST_LINK)).clip(0) ** 1.5
    )
    links = links + links.T
    scale = diags_array((links.sum(axis=1) + SLACK) ** -0.5)
    walk, start = scale @ links @ scale, eye_array(links.shape[0], format="csr")
    reach = start
    for _ in range(STEPS):
        reach = start + walk @ reach
        reach.data *= reach.data > _cutoffs(reach, CIRCLE_SIZE)
        reach.eliminate_zeros()
    return (diags_array(1 / reach.sum(axis=1)) @ reach).sqrt()


def _cutoffs(table: csr_array, count: int) -> NDArray[np.float64]:
    """For each entry, the highest value in its row that is not among the `count` highest."""
    values = [np.partition(row, -count - 1)[-count - 1] if len(row) > count else 0.0 for row in _rows(table)]
    return np.repeat(values, np.diff(table.indptr))


def _rows(table: csr_array) -> list[NDArray[np.float64]]:
    return np.split(table.data, table.indptr[1:-1])


def _with_values(table: csr_array, values: NDArray[np.float64]) -> csr_array:
    return csr_array((values, table.indices, table.indptr), shape=table.shape)
