"""Lets the rest of a piece inform each bar's vector."""

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.encoder.runtime import Vectors
from motivic.music.notes import ONSET, PITCH

CHORD_SPREAD = 0.05  # quarters: notes this close are struck together
NEIGHBOUR_QUARTERS = 8
MOST_NEIGHBOURS = 4
NEIGHBOUR_REACH = 0.35  # a squared distance, in the part's own unit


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


def stepwise_share(bars: Bars) -> float:
    """How much a part is like a tune: the share of its moves that are a step or a repeated note."""
    moves = np.diff(bars.notes, axis=0)
    steps = (np.abs(moves[:, PITCH]) <= 2) & (np.abs(moves[:, ONSET]) > CHORD_SPREAD)
    return float(steps.sum() / max(len(steps), 1))


def blend_with_neighbours(vectors: Vectors, bars: NDArray[np.int64], bar_quarters: float) -> Vectors:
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
