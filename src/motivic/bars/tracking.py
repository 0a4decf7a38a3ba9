"""Follows the pulse of a performance that ignores its file's tempo. Times here are seconds."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from motivic.arrays import Floats
from motivic.bars.barlines import Traits, weigh_barlines
from motivic.bars.ensemble import Ensemble, regularity
from motivic.bars.grid import Barlines, Beats, Metre
from motivic.errors import MotivicError
from motivic.music.piece import Piece, TempoMap

_MAX_HOURS = 10
_FRAME = 0.02
_WINDOW, _HOP = 500, 200  # frames over which the tempo is taken as steady, and between two estimates
_PERIODS = np.geomspace(0.28, 1.4, 100)
_USUAL_PERIOD = 0.6
_LONGEST_SILENCE = 30.0
_TEMPO_CHANGE_COST = 30.0  # times the squared log ratio of two neighbouring estimates

_STEPS = 28  # to a beat of the estimated length
_LENGTHS = np.arange(23, 36)  # the steps that a beat may really take
_UNEVEN_COST = 40.0  # times the squared log ratio of two neighbouring beats


def track_barlines(piece: Piece, music: Ensemble, metre: Metre | None) -> Barlines | None:
    """The pulse is taken as the note value that gives a usual tempo and the clearest downbeats."""
    pulse = track_beats(music, piece.tempo)
    if pulse is None:
        return None
    period = float(np.median(np.diff(piece.tempo.seconds(pulse.times))))
    readings = []
    for value in (1.0, 1.5, 3.0) if is_ternary(music, pulse) else (0.5, 1.0, 2.0):
        strangeness = np.log2(60 * value / period / 90) ** 2
        if strangeness < 1.5 or value == 1:
            beats = Beats(pulse.times, pulse.quarters * value)
            ways = weigh_barlines(straight := music.straightened(beats), None, metre, 0.5)
            way, traits = max(ways, key=lambda each: np.dot(each[1], Traits()))
            readings.append(
                (
                    traits.support / np.log1p(min(len(way.covering(straight.span)), 100) / 2)
                    - 2.0 * strangeness,
                    way._replace(beats=beats, sure=False),
                )
            )
    return max(readings, key=lambda reading: reading[0])[1]


def track_beats(music: Ensemble, tempo: TempoMap) -> Beats | None:
    """The pulse, counted 0, 1, 2 ..., or None where the notes have none."""
    seconds = tempo.seconds(music.onsets)
    if not np.ptp(seconds) < 3600 * _MAX_HOURS:
        raise MotivicError(f"is a performance of over {_MAX_HOURS} hours, which is the limit")
    pulse = track_pulse(seconds, music.weights)
    if len(pulse) < 4:
        return None
    beats = Beats(tempo.quarters(pulse), np.arange(len(pulse), dtype=np.float64))
    return beats if _is_real(beats, music) else None


def _is_real(pulse: Beats, music: Ensemble) -> bool:
    """The tracker bends to fit any notes, but only a real pulse still fits them once it is smoothed."""
    kernel = np.convolve(np.ones(5), np.ones(5)) / 25
    smooth = np.convolve(np.pad(pulse.times, 4, "reflect", reflect_type="odd"), kernel, "valid")
    straight = music.straightened(Beats(smooth, pulse.quarters))
    # Random notes score about the first term, and stay under the sum.
    gaps = np.minimum(np.diff(straight.attacks), 4)
    chance = 0.42 * np.sqrt(gaps.mean()) + 1.5 / np.sqrt(len(gaps)) if len(gaps) else 1.0
    return bool(regularity(straight)[[1, 2, 3, 4, 6]].max() > min(chance, 0.9))


def is_ternary(music: Ensemble, beats: Beats) -> bool:
    """Whether the beats, counted 0, 1, 2 ..., divide in three."""
    divisions = regularity(music.straightened(beats))
    return bool(divisions[3] > max(divisions[2], divisions[4]) + 0.05)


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
