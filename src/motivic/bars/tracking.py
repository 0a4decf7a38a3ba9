"""Follows the pulse of a performance that ignores its file's tempo. Times here are seconds."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_FRAME = 0.02
_WINDOW, _HOP = 500, 200  # frames over which the tempo is taken as steady, and between two estimates
_PERIODS = np.geomspace(0.28, 1.4, 100)
_USUAL_PERIOD = 0.6
_LONGEST_SILENCE = 30.0
_TEMPO_CHANGE_COST = 30.0  # times the squared log ratio of two neighbouring estimates

_STEPS = 28  # to a beat of the estimated length
_LENGTHS = np.arange(23, 36)  # the steps that a beat may really take
_UNEVEN_COST = 40.0  # times the squared log ratio of two neighbouring beats


def track_pulse(onsets: Floats, weights: Floats) -> Floats:
    """The times of one steady level of the metre, which may be the beat, or half or twice it."""
    # Long silences are cut short meanwhile, so that the work grows with the music alone.
    times = np.sort(onsets)
    cuts = np.append(0, np.cumsum(np.maximum(np.diff(times) - _LONGEST_SILENCE, 0)))
    pulse = _track(onsets - cuts[np.searchsorted(times, onsets)], weights)
    kept = times - cuts
    return pulse + cuts[np.searchsorted((kept[1:] + kept[:-1]) / 2, pulse)]


def _track(onsets: Floats, weights: Floats) -> Floats:
    start = onsets.min() - 1.0
    onsets = onsets - start
    centres, periods = _local_periods(_envelope(onsets / _FRAME, weights, 1.2))
    # On a clock that runs with the estimated tempo, only small deviations are left to search.
    clock = np.concatenate([[0], centres, [max(centres[-1], onsets.max()) + 10]])
    rates = _STEPS / np.concatenate([periods[:1], periods, periods[-1:]])
    steps = np.concatenate([[0], np.cumsum(np.diff(clock) * (rates[1:] + rates[:-1]) / 2)])
    pulse = np.interp(_best_beats(_envelope(np.interp(onsets, clock, steps), weights, 1.1)), steps, clock)
    return start + _snap(pulse, onsets, weights)


def _envelope(positions: Floats, weights: Floats, blur: float) -> Floats:
    """Accent against time, with a mean of 0 and a deviation of 1."""
    frames, size = positions.astype(np.int64), int(positions.max()) + 40
    late = weights * (positions - frames)
    accents = np.bincount(frames, weights - late, size) + np.bincount(frames + 1, late, size)
    smooth = np.convolve(accents, np.exp(-0.5 * (np.arange(-4, 5) / blur) ** 2), "same") ** 0.7
    return (smooth - smooth.mean()) / smooth.std()


def _local_periods(envelope: Floats) -> tuple[Floats, Floats]:
    """The smoothest succession of periods at which the accents recur, one for each window."""
    windows = sliding_window_view(np.pad(envelope, _WINDOW // 2), _WINDOW)[::_HOP]
    spectra = np.fft.rfft(windows - windows.mean(axis=1, keepdims=True), 2 * _WINDOW)
    recurrence = np.fft.irfft(np.abs(spectra) ** 2)
    recurrence /= recurrence[:, :1] + 0.1 * _WINDOW

    def at(multiple: int) -> Floats:
        lag, part = np.divmod(multiple * _PERIODS / _FRAME, 1)
        return recurrence[:, lag.astype(int)] * (1 - part) + recurrence[:, lag.astype(int) + 1] * part

    salience = at(1) + at(2) + np.maximum(at(3), at(4)) - 0.15 * np.log2(_PERIODS / _USUAL_PERIOD) ** 2
    costs = _TEMPO_CHANGE_COST * np.log(_PERIODS[:, None] / _PERIODS) ** 2
    costs += 0.15 * np.sqrt(_TEMPO_CHANGE_COST * costs)
    for window in range(1, len(salience)):
        salience[window] += (salience[window - 1] - costs).max(axis=1)
    path = [np.argmax(salience[-1])]
    for scores in salience[-2::-1]:
        path.append(np.argmax(scores - costs[path[-1]]))
    return (np.arange(len(path)) * _HOP + 0.5) * _FRAME, _PERIODS[path[::-1]]


def _best_beats(envelope: Floats) -> NDArray[np.int64]:
    """The steps of the beats that gather most accent, on and between them, at the evenest pace."""
    longest, shortest = _LENGTHS[-1], _LENGTHS[0]
    history = sliding_window_view(np.pad(envelope.astype(np.float32), (longest, 0)), longest + 1)

    def within(*fractions: float) -> NDArray[np.float32]:
        return history[:, longest - np.rint(np.outer(fractions, _LENGTHS)).astype(int)].sum(axis=1)

    halves, thirds = 0.6 * within(1 / 2) + 0.25 * within(1 / 4, 3 / 4), 0.4 * within(1 / 3, 2 / 3)
    gains = (history[:, -1:] + np.maximum(halves, thirds)) * _LENGTHS / _STEPS
    gains -= 3 * np.log(_LENGTHS / _STEPS) ** 2

    # best[t, n] scores the best beats that end on step t with one of _LENGTHS[n].
    best = np.pad(gains, ((longest, 0), (0, 0)))
    costs = _UNEVEN_COST * np.log(_LENGTHS[:, None] / _LENGTHS) ** 2
    for first in range(longest, len(best), shortest):
        block = np.arange(first, min(first + shortest, len(best)))
        best[block] += (best[block[:, None] - _LENGTHS] - costs).max(axis=2)

    step, length = np.unravel_index(np.argmax(best[-longest:]), (longest, len(_LENGTHS)))
    path = [len(best) - longest + step]
    while (step := path[-1] - _LENGTHS[length]) >= longest:
        length = np.argmax(best[step] - costs[length])
        path.append(step)
    return np.array(path[::-1]) - longest


def _snap(pulse: Floats, onsets: Floats, weights: Floats) -> Floats:
    """Move each beat to the notes that were played on it."""
    place = np.interp(onsets, pulse, np.arange(len(pulse)))
    beat = np.rint(place).astype(np.int64)
    errors = onsets - pulse[beat]
    pull = weights * (np.abs(errors) < 0.1 * np.median(np.diff(pulse)))
    return pulse + np.bincount(beat, pull * errors, len(pulse)) / (np.bincount(beat, pull, len(pulse)) + 1e-9)
