"""Notes are plain arrays: one row (onset, duration, pitch, velocity) each, with times in quarter notes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Notes = NDArray[np.float64]

ONSET, DURATION, PITCH, VELOCITY = range(4)


def as_notes(rows: ArrayLike) -> Notes:
    """The rows as notes, ordered by onset and then by pitch."""
    notes = np.asarray(rows, dtype=np.float64).reshape(-1, 4)
    return notes[np.lexsort((notes[:, PITCH], notes[:, ONSET]))]


def merge_notes(groups: Iterable[Notes]) -> Notes:
    return as_notes(np.concatenate([np.empty((0, 4)), *groups]))
