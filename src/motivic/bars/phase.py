"""Where the eighth notes fall among the file's own quarters, if they keep to them at all."""

import numpy as np
from numpy.typing import NDArray

from motivic.bars.ensemble import Ensemble

COMMON_DIVISIONS = [1, 2, 3, 4, 6]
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


def regularity(music: Ensemble, window: float = np.inf) -> NDArray[np.float64]:
    """How closely the onsets keep to 0, 1, 2 ... equal divisions of the quarter, each from 0 to 1.

    The divisions may have another phase in each `window` of quarters.
    """
    times = music.onsets - music.span.start
    windows = (times / window).astype(np.int64)
    bins = 48 * windows + np.floor(times * 48 + 0.51).astype(np.int64) % 48
    accents = np.bincount(bins, music.weights, 48 * (windows.max() + 1)).reshape(-1, 48)
    return np.abs(np.fft.rfft(accents)).sum(axis=0) / music.weights.sum()


def keeps_time(music: Ensemble) -> bool:
    """Whether the notes keep to the file's own quarters, at whatever phase."""
    # Most sequenced music is exact, though florid music mixes too many divisions for any one to stand out.
    times = music.attacks - music.span.start
    misses = np.minimum(*(np.abs(times - np.rint(times * n) / n) for n in (8, 12)))
    if np.mean(misses < 0.011) > 0.8:
        return True
    whole, local = (regularity(music, window)[COMMON_DIVISIONS].max() for window in (np.inf, 12))
    chance = min(2.8 / np.sqrt(len(times)), 0.8)
    return bool(whole > max(0.35, chance, 0.8 * local))
