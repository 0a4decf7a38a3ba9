"""Events as single integers, time × STRIDE + pitch, so that moving a figure in time and pitch is one sum."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import Ints, find_sorted
from motivic.errors import MotivicError
from motivic.music.notes import STRIDE, TICKS_PER_QUARTER

MAX_QUARTERS = 1_000_000
PIECE_TICKS = 1 << 28  # pieces lie this far apart, so that no part reaches from one into the next


@dataclass(frozen=True)
class Events:
    """The distinct events of some pieces, ordered by piece, onset and pitch."""

    points: NDArray[np.float64]  # (onset, pitch), as given
    pieces: Ints
    steps: Ints  # the onset's rank in its piece, with the pieces far apart
    keys: Ints

    def find(self, keys: Ints) -> Ints:
        """The index of the event at each key, or NONE."""
        return find_sorted(self.keys, keys)


def as_events(pieces: Sequence[ArrayLike], rhythm: bool) -> Events:
    """Time counts ticks with `rhythm`, and onsets without."""
    tables = [np.empty((0, 2))] + [_checked(piece) for piece in pieces]
    points = np.concatenate(tables)
    piece = np.repeat(np.arange(-1, len(pieces)), [len(table) for table in tables])
    onsets = np.concatenate([table[:, 0] - table[:, 0].min(initial=np.inf) for table in tables])
    ticks = piece * PIECE_TICKS + np.rint(onsets * TICKS_PER_QUARTER).astype(np.int64)
    keys, kept = np.unique(ticks * STRIDE + np.rint(points[:, 1]).astype(np.int64), return_index=True)
    steps = piece[kept] * PIECE_TICKS + np.unique(ticks[kept], return_inverse=True)[1]
    return Events(points[kept], piece[kept], steps, keys if rhythm else steps * STRIDE + keys % STRIDE)


def split_offsets(offsets: Ints) -> tuple[Ints, Ints]:
    """Differences between keys, as (lag, interval)."""
    lags = (offsets + STRIDE // 2) // STRIDE
    return lags, offsets - lags * STRIDE


def _checked(piece: ArrayLike) -> NDArray[np.float64]:
    try:
        points = np.asarray(piece, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise MotivicError("a piece must be an array with one row (onset, pitch) for each note") from error
    if not points.size:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] != 2:
        raise MotivicError(f"a piece has one row (onset, pitch) for each note, not the shape {points.shape}")
    if not (np.abs(points[:, 0]) <= MAX_QUARTERS).all():
        raise MotivicError(f"onsets must be numbers within {MAX_QUARTERS:,} quarter notes of 0")
    if not ((points[:, 1] >= 0) & (points[:, 1] <= 127)).all():
        raise MotivicError("pitches must be MIDI numbers from 0 to 127")
    return points
