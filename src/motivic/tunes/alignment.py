"""Scores how well one tune accounts for another, note by note.

This is a global alignment with two additions. The path may jump to any note of the other tune, at a price, so
repeats and strains in another order still match. And it remembers how far apart in time its last two matched
notes were, and pays when that changes, so notes may be split or joined as long as the tunes stay in step.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from motivic.arrays import Ints
from motivic.compiled import compiled
from motivic.tunes.outline import Outline

Singles = NDArray[np.float32]  # twice as many fit in a vector register as of double precision

# A matched note earns 1, less a cost for each unit by which these differ, up to a limit.
VIEWPOINTS = {
    "same pitch": (0.1, 1.0),
    "near pitch": (0.09, 3.0),
    "interval before": (0.07, 3.0),
    "interval after": (0.06, 3.0),
    "length among its neighbours": (0.15, 2.0),
    "place in the tune": (0.2, 0.2),
}
SKIP = np.float32(0.22)  # for each note left out
SLIP, WIDEST_SLIP = np.float32(0.3), np.float32(3)  # for each running note by which the tunes get out of step
JUMP = np.float32(2.8)  # to go on elsewhere in the other tune
LOOSE_END = np.float32(0.9)  # to start or stop within it

KEYS_TRIED = 2
LANES = 32  # the alignments of one tune that run side by side, in the processor's vector registers
MATCHED, JUMPED, SKIPPED, OTHER_SKIPPED = range(4)

_COSTS, _LIMITS = np.array(list(VIEWPOINTS.values()), np.float32).T.copy()
_VIEWPOINT_COUNT = len(VIEWPOINTS)
_TIME, _WEIGHT, _PADDING = range(_VIEWPOINT_COUNT, _VIEWPOINT_COUNT + 3)
_BINS = 128  # of the histograms of pitch and of log time
_SHIFTS = np.arange(_BINS) - _BINS // 2
_SHIFTED_BINS = (np.arange(_BINS)[:, None] + _SHIFTS) % _BINS
_STEPS_PER_DOUBLING = 12  # so that speeds of 3:2 and 4:3 fall on a step, like fifths and fourths
_NEVER = np.float32(1e6)


class Aligner:
    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._notes = np.concatenate([_describe(outline) for outline in outlines])
        self._sizes = np.array([len(outline) for outline in outlines])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._pitches = np.array([_pitch_histogram(outline) for outline in outlines])
        self._spans = np.array([_span_histogram(outline) for outline in outlines])

    def scores(self, tune: int, others: Ints) -> Singles:
        """How much of `tune` each of `others` accounts for, in its best key: 1 for all of it."""
        keys, speeds = self._keys_and_speeds(tune, others)
        scores = self._align(tune, others.repeat(KEYS_TRIED), keys.ravel(), speeds.repeat(KEYS_TRIED))
        return scores.reshape(-1, KEYS_TRIED).max(axis=1)

    def path(self, tune: int, other: int) -> tuple[int, list[list[tuple[int, int]]]]:
        """The semitones that `other` is raised by, and the pairs of matched notes between each two jumps."""
        others = np.full(KEYS_TRIED, other)
        keys, speeds = self._keys_and_speeds(tune, others)
        key = keys[0, self._align(tune, others, keys[0], speeds).argmax()]
        moves = np.zeros((self._sizes[tune], self._sizes[other] + 1), np.int16)
        self._align(tune, others[:1], np.array([key]), speeds[:1], moves)
        runs: list[list[tuple[int, int]]] = [[]]
        note, other_note = len(moves) - 1, int(moves[-1, -1])
        while note >= 0 and other_note >= 0:
            move = int(moves[note, other_note])
            if move in (MATCHED, JUMPED):
                runs[-1].append((note, other_note))
            note, other_note = note - (move != OTHER_SKIPPED), other_note - (move != SKIPPED)
            if move == JUMPED:
                runs.append([])
                other_note = int(moves[note, -1])
        return int(key), [run[::-1] for run in reversed(runs) if run]

    def _keys_and_speeds(self, tune: int, others: Ints) -> tuple[Ints, Singles]:
        """The likeliest shifts of pitch and of log time: those at which the tunes' histograms fit best."""
        key_fits = self._pitches[others] @ self._pitches[tune][_SHIFTED_BINS]
        speed_fits = self._spans[others] @ self._spans[tune][_SHIFTED_BINS]
        keys = np.empty((len(others), KEYS_TRIED), np.int64)
        for trial in range(KEYS_TRIED):  # quicker than sorting the fits
            best = key_fits.argmax(axis=1)
            keys[:, trial], key_fits[np.arange(len(others)), best] = _SHIFTS[best], -1
        return keys, (2 ** (_SHIFTS[speed_fits.argmax(axis=1)] / _STEPS_PER_DOUBLING)).astype(np.float32)

    def _align(
        self, tune: int, others: Ints, keys: Ints, speeds: Singles, moves: NDArray[np.int16] | None = None
    ) -> Singles:
        notes = self._notes[self._starts[tune] :][: self._sizes[tune]]
        moves = np.empty((0, 0), np.int16) if moves is None else moves
        scores = np.empty(len(others), np.float32)
        by_size = np.argsort(self._sizes[others])  # tunes of like size waste the least padding
        for first in range(0, len(others), LANES):
            batch = by_size[first : first + LANES]
            starts, sizes = self._starts[others[batch]], self._sizes[others[batch]]
            lanes = _side_by_side(self._notes, starts, sizes, keys[batch], speeds[batch])
            scores[batch] = _best_totals(notes, lanes, moves)[: len(batch)]
        return scores / np.float32(len(notes))


def _describe(outline: Outline) -> Singles:
    """A row for each note: the viewpoints, then its time and its weight."""
    pitches, onsets, lengths = outline.pitches, outline.onsets, outline.lengths
    log_lengths, weights = np.log2(lengths), np.minimum(lengths, np.sqrt(lengths)).clip(max=2)
    columns = [
        pitches,
        pitches,
        pitches - outline.pitches_at(onsets - 0.6),  # by time, so as to look past a passing note
        outline.pitches_at(onsets + np.maximum(lengths, 0.6)) - pitches,
        log_lengths - gaussian_filter1d(log_lengths, 3),
        (onsets + lengths / 2) / lengths.sum(),
        onsets,
        weights / weights.mean(),
    ]
    return np.column_stack(columns).astype(np.float32)


def _pitch_histogram(outline: Outline) -> Singles:
    return (np.bincount(outline.pitches, np.sqrt(outline.lengths), _BINS) ** 0.7).astype(np.float32)


def _span_histogram(outline: Outline) -> Singles:
    """How far notes lie from their next eight, on a log scale. Long notes count most."""
    onsets, weights = outline.onsets, np.minimum(outline.lengths, 2)
    first, ahead = np.nonzero(np.arange(len(outline))[:, None] + np.arange(1, 9) < len(outline))
    second = first + ahead + 1
    steps = np.rint(np.log2(onsets[second] - onsets[first]) * _STEPS_PER_DOUBLING).astype(np.int64) % _BINS
    histogram = np.sqrt(np.bincount(steps, weights[first] * weights[second], _BINS))
    return (histogram + 3 * gaussian_filter1d(histogram, 3, mode="wrap")).astype(np.float32)


@compiled(nogil=True)
def _side_by_side(
    notes: Singles,
    starts: Ints,
    sizes: Ints,
    keys: Ints,
    speeds: Singles,
) -> Singles:
    """(column, note, lane), each tune in its new key and speed. The last tune is the longest."""
    lanes = np.zeros((_PADDING + 1, sizes[-1], LANES), np.float32)
    for lane in range(len(starts)):
        for note in range(sizes[lane]):
            for column in range(_PADDING):
                lanes[column, note, lane] = notes[starts[lane] + note, column]
            lanes[0, note, lane] += keys[lane]
            lanes[1, note, lane] += keys[lane]
            lanes[_TIME, note, lane] *= speeds[lane]
        for note in range(sizes[lane], sizes[-1]):
            lanes[_PADDING, note, lane] = _NEVER
    return lanes


@compiled(nogil=True, fastmath=True)
def _fill_gains(gains: Singles, note: Singles, others: Singles) -> None:
    """What `note` earns when it is matched with each of `others`, which are (column, note)."""
    for j in range(len(gains)):
        gain = np.float32(1)
        for view in range(_VIEWPOINT_COUNT):
            gain -= _COSTS[view] * min(abs(note[view] - others[view, j]), _LIMITS[view])
        gains[j] = note[_WEIGHT] * gain - others[_PADDING, j]


@compiled(nogil=True, fastmath=True)
def _best_totals(notes: Singles, lanes: Singles, moves: NDArray[np.int16]) -> Singles:
    """The total of the best path in each lane.

    Unless `moves` is empty, each of its rows receives the first lane's moves, and then its best note.
    """
    size = lanes.shape[1]
    # For the paths that end at each note of the other tune. A lag is the time between two matched notes.
    totals, lags = np.zeros((size, LANES), np.float32), np.zeros((size, LANES), np.float32)
    gains, last_moves = np.zeros((size, LANES), np.float32), np.zeros((size, LANES), np.int32)
    # Separate arrays of one value a lane let the compiler see that the innermost loop can use vectors.
    left, left_lag = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    diagonal, diagonal_lag = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    best, after_jump = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
    for j in range(size):
        for lane in range(LANES):
            left[lane] -= SKIP * lanes[_WEIGHT, j, lane]
            totals[j, lane], best[lane] = left[lane], JUMP - LOOSE_END
    all_skipped = np.float32(0)
    for i in range(len(notes)):
        time, weight = notes[i, _TIME], notes[i, _WEIGHT]
        _fill_gains(gains.ravel(), notes[i], lanes.reshape(len(lanes), -1))
        for lane in range(LANES):
            diagonal[lane], diagonal_lag[lane], left[lane] = all_skipped, 0, -_NEVER
            after_jump[lane], best[lane] = best[lane] - JUMP, -_NEVER
        all_skipped -= SKIP * weight
        for j in range(size):
            for lane in range(LANES):
                lag = time - lanes[_TIME, j, lane]
                in_step = diagonal[lane] - SLIP * min(abs(lag - diagonal_lag[lane]), WIDEST_SLIP)
                move = MATCHED if in_step >= after_jump[lane] else JUMPED
                total = max(in_step, after_jump[lane]) + gains[j, lane]
                above, above_lag, beside_lag = totals[j, lane], lags[j, lane], left_lag[lane]
                skipped, other_skipped = above - SKIP * weight, left[lane] - SKIP * lanes[_WEIGHT, j, lane]
                if skipped > total:
                    total, lag, move = skipped, above_lag, SKIPPED
                if other_skipped > total:
                    total, lag, move = other_skipped, beside_lag, OTHER_SKIPPED
                totals[j, lane], lags[j, lane], last_moves[j, lane] = total, lag, move
                left[lane], left_lag[lane], diagonal[lane], diagonal_lag[lane] = total, lag, above, above_lag
                best[lane] = max(best[lane], total)
        if len(moves):
            for j in range(size):
                moves[i, j] = last_moves[j, 0]
                if totals[j, 0] == best[0]:
                    moves[i, size] = j
    for lane in range(LANES):
        best[lane] = max(left[lane], best[lane] - LOOSE_END)
    return best
