"""The barlines of a piece."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.music.notes import DURATION, ONSET, Notes

GridSource = Literal["notated", "inferred", "tracked", "given"]

MAX_BARS = 20_000
EARLY = 0.12  # in quarters: a note may be played this far ahead of its barline


def intended_onsets(notes: Notes) -> NDArray[np.float64]:
    """The latest time that each note may stand for. A very short note before a barline leads up to it."""
    return notes[:, ONSET] + np.clip(notes[:, DURATION] / 2, EARLY / 4, EARLY)


@dataclass(frozen=True)
class Beats:
    """Ties the file's quarter notes to musical ones, where the two differ."""

    times: NDArray[np.float64]  # each beat, in the file's quarter notes
    quarters: NDArray[np.float64]  # the same beats, in musical ones

    def to_music(self, times: ArrayLike) -> NDArray[np.float64]:
        return _extrapolate(times, self.times, self.quarters)

    def to_file(self, quarters: ArrayLike) -> NDArray[np.float64]:
        return _extrapolate(quarters, self.quarters, self.times)

    def straighten(self, notes: Notes) -> Notes:
        """The notes in musical quarters."""
        straight = notes.copy()
        straight[:, ONSET] = self.to_music(notes[:, ONSET])
        straight[:, DURATION] = self.to_music(notes[:, ONSET] + notes[:, DURATION]) - straight[:, ONSET]
        return straight


def _extrapolate(x: ArrayLike, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> NDArray[np.float64]:
    x = np.asarray(x, dtype=np.float64)
    beyond = x - np.clip(x, xs[0], xs[-1])
    first, last = (ys[1] - ys[0]) / (xs[1] - xs[0]), (ys[-1] - ys[-2]) / (xs[-1] - xs[-2])
    return np.interp(x, xs, ys) + beyond * np.where(beyond < 0, first, last)


@dataclass(frozen=True)
class Grid:
    source: GridSource
    edges: NDArray[np.float64]  # each bar's start, then the last bar's end, in the file's quarter notes
    numbers: NDArray[np.int64]  # as in a score: from 1, and a pickup is 0
    quarters: NDArray[np.float64]  # each bar's musical length; a pickup has that of a full bar
    metre: str  # the prevailing one, such as "3/4"
    pickup: float = 0.0  # its musical length in quarters; 0 without one
    beats: Beats | None = None  # only where beats were tracked or given

    def __len__(self) -> int:
        return len(self.numbers)
