"""How closely unrelated music agrees with a passage, as each search's own results tell it.

Nearly all the pieces of a collection are strangers to a passage, and the number that reach some agreement
falls exponentially as it rises. So the pieces behind the first few say how far the best stranger should get,
whatever the collection's size and style. Only the notes are judged, so this holds for any encoder.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from motivic.arrays import Floats, Ints

BEYOND_CHANCE = 0.01
SAMPLE = 32
# Agreement times a tune's weight is *evidence*. Each step of this much makes strangers e times rarer.
STEP = 0.075
# Many pieces with more evidence than this are no crowd of strangers, but versions of the passage.
HIGHEST_LEVEL = 1.3
FEWEST_TURNS, MOST_TURNS = 2, 32


@dataclass(frozen=True)
class Chance:
    weight: float
    level: float  # the evidence that half of the sample reaches

    @classmethod
    def among(cls, agreements: Floats, pieces: Ints, tune: Ints) -> Self:
        """From how well some places agree with a passage, their pieces, and the pitches of its tune."""
        # A tune says as much as it has different turns, so a scale or a broken chord says little.
        intervals = np.diff(tune).tolist()
        weight = float(np.clip(len(set(pairwise(intervals))), FEWEST_TURNS, MOST_TURNS)) ** 0.25
        sample = agreements[piece_by_piece(agreements, pieces)[:SAMPLE]]
        return cls(weight, min(weight * float(np.median(sample)), HIGHEST_LEVEL) if len(sample) else 0)

    def of(self, agreement: float) -> float:
        """The probability that some unrelated piece agrees as well."""
        return float(-np.expm1(-SAMPLE / 2 * np.exp((self.level - self.weight * agreement) / STEP)))


def piece_by_piece(values: Floats, pieces: Ints) -> Ints:
    """An order: each piece's highest value, then each one's second highest, and so on."""
    order = np.lexsort((-values, pieces))
    turns = np.arange(len(order)) - pieces[order].searchsorted(pieces[order])
    return order[np.lexsort((-values[order], turns))]
