"""Where the eighth notes fall among the file's own quarters, if they keep to them at all."""

import numpy as np
from numpy.typing import NDArray

from motivic.bars.ensemble import Ensemble

_BINS = 48  # to an eighth
_DISTANCES = np.abs((np.arange(_BINS)[:, None] - np.arange(_BINS) + _BINS / 2) % _BINS - _BINS / 2)
_COMB = np.exp(-0.5 * (_DISTANCES / 2.5) ** 2)


def eighth_phase(music: Ensemble, stated: float | None = None) -> float:
    """The time of one eighth note: `stated`, unless the notes clearly fall elsewhere."""
    onsets, origin = music.onsets, music.span.start
    bins = np.floor((onsets - origin) * 2 * _BINS + 0.51).astype(np.int64) % _BINS
    comb = _COMB @ np.bincount(bins, music.weights, _BINS)
    if stated is not None:
        near = _DISTANCES[round((stated - origin) * 2 * _BINS) % _BINS] <= 6
        if comb[near].max() >= 0.7 * comb.max():
            return stated
    peak = int(np.argmax(comb.round(6)))
    rough = origin + peak / (2 * _BINS)
    errors = (onsets[_DISTANCES[peak][bins] <= 4] - rough + 0.25) % 0.5 - 0.25
    return float(rough + np.partition(errors, len(errors) // 2)[len(errors) // 2])


def regularity(music: Ensemble) -> NDArray[np.float64]:
    """How closely the onsets keep to 0, 1, 2 ... equal divisions of the quarter, each from 0 to 1."""
    bins = np.floor((music.onsets - music.span.start) * 96 + 0.51).astype(np.int64) % 96
    return np.abs(np.fft.rfft(np.bincount(bins, music.weights, 96))) / music.weights.sum()


def keeps_time(music: Ensemble) -> bool:
    """Whether the notes keep to the file's own quarters, at whatever phase."""
    if regularity(music)[[1, 2, 3, 4, 6]].max() > max(0.4, min(2.2 / np.sqrt(len(music.attacks)), 0.8)):
        return True
    # Florid scores mix too many divisions for any one to stand out, but they are exact.
    misses = np.abs((np.multiply.outer(music.attacks - music.span.start, [8, 12]) + 0.5) % 1 - 0.5) / [8, 12]
    return bool((misses.min(axis=1) < 0.006).mean() > 0.6)
