"""A bar's *shape* is a hash of its onsets and intervals, whatever its key, loudness and articulation.

Indexes store shapes, so a change here needs a new index format.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.music.notes import ONSET, PITCH

STEPS_PER_QUARTER = 4
# Just under a half, so that thirty-second notes do not sit on the edge between two steps.
ROUNDING = 0.45
GOLDEN_RATIO_BITS = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class ShapeTable:
    """The bars that have notes, ordered by shape."""

    shapes: NDArray[np.uint32]
    rows: NDArray[np.uint32]
    lowest_pitches: NDArray[np.uint8]


def bar_shapes(bars: Bars) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    """The shape and the lowest pitch of each bar that has notes."""
    counts = bars.note_counts
    firsts, counts = bars.offsets[:-1][counts > 0], counts[counts > 0]
    pitches = np.rint(bars.notes[:, PITCH]).astype(np.int64)
    lowest = np.minimum.reduceat(pitches, firsts)
    steps = np.floor(bars.notes[:, ONSET] * STEPS_PER_QUARTER + ROUNDING).astype(np.int64)
    hashes = (steps * 256 + pitches - np.repeat(lowest, counts) + 1).view(np.uint64)
    for _ in range(2):
        hashes = hashes * GOLDEN_RATIO_BITS
        hashes ^= hashes >> 32
    # A sum, since the notes of a played chord come in any order.
    return np.add.reduceat(hashes, firsts).astype(np.uint32), lowest.astype(np.uint8)
