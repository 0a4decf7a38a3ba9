"""Notes are plain arrays: one row (onset, duration, pitch, velocity) each, with times in quarter notes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Notes = NDArray[np.float64]

ONSET, DURATION, PITCH, VELOCITY = range(4)

CHORD_QUARTERS = 0.05  # notes that start this close are struck together
TICKS_PER_QUARTER = 48  # of quantised time
# A tick and a pitch make one integer, tick × STRIDE + pitch, so that moving a figure is one sum.
STRIDE = 512  # wide enough that no interval from a real pitch lands on a real pitch at another time


def as_notes(rows: ArrayLike) -> Notes:
    """The rows as notes, ordered by onset and then by pitch."""
    notes = np.asarray(rows, dtype=np.float64).reshape(-1, 4)
    # Complex numbers sort by both their parts and, unlike lexsort, quickly where they are nearly in order.
    return notes.take(np.argsort(notes[:, ONSET] + 1j * notes[:, PITCH], kind="stable"), axis=0)


def merge_notes(groups: Iterable[Notes]) -> Notes:
    return as_notes(np.concatenate([np.empty((0, 4)), *groups]))
