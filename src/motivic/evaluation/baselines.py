"""Vectors that need no learning. Each bar is stretched to a fixed number of steps, whatever its length."""

from collections import Counter
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.melody.top_line import top_line
from motivic.music.notes import DURATION, ONSET, PITCH, TICKS_PER_QUARTER, Notes

LOWEST_PITCH, PITCHES = 24, 84
ROLL_STEPS, BLURRED_STEPS = 32, 16
BLUR_SEMITONES = 6
LONGEST_NGRAM = 3  # intervals


def piano_roll(bars: Bars) -> NDArray[np.bool_]:
    """The rolls of Wu (2023), as (bars, 32 steps, 84 pitches)."""
    # The small excess keeps a note that lies on a step from falling just short of it.
    first, last = (np.floor(steps + 1e-4) for steps in _note_steps(bars, ROLL_STEPS))
    return _fill(bars, first, last, ROLL_STEPS)


def interval_roll(bars: Bars) -> NDArray[np.bool_]:
    """The thesis's baseline: each piano roll moved down to start at its lowest pitch, as one row."""
    rolls = piano_roll(bars)
    lowest = rolls.any(axis=1).argmax(axis=1)
    bar, step, pitch = np.nonzero(rolls)
    moved = np.zeros_like(rolls)
    moved[bar, step, pitch - lowest[bar]] = True
    return moved.reshape(len(bars), ROLL_STEPS * PITCHES)


def blurred_roll(bars: Bars) -> NDArray[np.float32]:
    """Onset and sustain rolls, blurred along pitch. Rows have unit length, so they rank as by cosine."""
    start, end = _note_steps(bars, BLURRED_STEPS)
    first = np.minimum(np.round(start), BLURRED_STEPS - 1)
    onsets = _fill(bars, first, first + 1, BLURRED_STEPS)
    sustains = _fill(bars, first, np.maximum(np.round(end), first + 1), BLURRED_STEPS)
    # After so wide a blur, every third pitch says as much as all of them.
    semitones = np.arange(PITCHES)[:, None] - np.arange(1, PITCHES, 3)
    blur = np.exp(-0.5 * (semitones / BLUR_SEMITONES) ** 2).astype(np.float32)
    # Each roll is scaled alone, or long notes would drown the onsets.
    halves = [(roll @ blur).reshape(len(bars), BLURRED_STEPS * blur.shape[1]) for roll in (onsets, sustains)]
    return _unit_rows(np.hstack([_unit_rows(half) for half in halves]))


def interval_ngrams(bars: Bars) -> NDArray[np.float32]:
    """How often the top line has each run of one to three intervals, weighted by tf-idf."""
    counts, columns = [], dict[tuple[int, ...], int]()
    for bar in range(len(bars)):
        steps = np.diff(_top_line(bars[bar])[:, PITCH]).astype(int).tolist()
        runs = (steps[i : i + n] for n in range(1, LONGEST_NGRAM + 1) for i in range(len(steps) - n + 1))
        counts.append(Counter(columns.setdefault(tuple(run), len(columns)) for run in runs))
    rows = np.zeros((len(bars), len(columns)), dtype=np.float32)
    for row, count in zip(rows, counts, strict=True):
        row[list(count)] = list(count.values())
    return _unit_rows(np.log1p(rows) * np.log1p(len(rows) / np.count_nonzero(rows, axis=0), dtype=np.float32))


def contour_and_onsets(bars: Bars) -> NDArray[np.float32]:
    """The top line's pitch about its mean at each step, and the steps at which it moves."""
    contours, onsets = np.zeros((2, len(bars), BLURRED_STEPS), dtype=np.float32)
    for bar in np.flatnonzero(bars.note_counts).tolist():
        line = _top_line(bars[bar])
        steps = line[:, ONSET] * BLURRED_STEPS / bars.quarters[bar]
        pitches = line[steps[1:].searchsorted(np.arange(BLURRED_STEPS) + 0.5), PITCH]
        contours[bar] = pitches - pitches.mean()
        onsets[bar, steps.round().astype(int).clip(0, BLURRED_STEPS - 1)] = 1
    return _unit_rows(np.hstack([_unit_rows(contours), _unit_rows(onsets)]))


def chroma_distances(bars: Bars) -> NDArray[np.float32]:
    """(bars, bars): the cosine distance of the pitch classes at each step, in the best of twelve keys."""
    start, end = (steps[:, None] - np.arange(BLURRED_STEPS) for steps in _note_steps(bars, BLURRED_STEPS))
    chroma = np.zeros((len(bars), 12, BLURRED_STEPS), dtype=np.float32)
    bar, pitch = np.repeat(np.arange(len(bars)), bars.note_counts), bars.notes[:, PITCH].round().astype(int)
    np.add.at(chroma, (bar, pitch % 12), end.clip(0, 1) - start.clip(0, 1))
    rows = _unit_rows(_unit_rows(chroma).reshape(len(bars), -1))
    cosines = (rows @ np.roll(rows, key * BLURRED_STEPS, axis=1).T for key in range(12))
    # Rounding keeps ties that the order of a sum would break.
    return (1 - reduce(np.maximum, cosines)).round(5)


BASELINES: dict[str, Callable[[Bars], NDArray[Any]]] = {
    "Interval piano roll": interval_roll,
    "Blurred roll": blurred_roll,
}


def _top_line(notes: Notes) -> Notes:
    ticks = np.rint(notes[:, ONSET] * TICKS_PER_QUARTER).astype(np.int64)
    return notes[top_line(ticks, notes[:, PITCH].round().astype(np.int64))]


def _note_steps(bars: Bars, steps: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    steps_per_quarter = steps / np.repeat(bars.quarters, bars.note_counts)
    onset, duration = bars.notes[:, ONSET], bars.notes[:, DURATION]
    return onset * steps_per_quarter, (onset + duration) * steps_per_quarter


def _fill(bars: Bars, first: NDArray[np.float64], last: NDArray[np.float64], steps: int) -> NDArray[np.bool_]:
    """Rolls in which each note sounds from its step in `first` to just before its step in `last`."""
    row = bars.notes[:, PITCH].round().astype(np.int64) - LOWEST_PITCH
    # Pitches out of range move by octaves.
    row = np.clip(row // 12, 0, PITCHES // 12 - 1) * 12 + row % 12
    bar = np.repeat(np.arange(len(bars)), bars.note_counts)
    note, step = np.nonzero((first[:, None] <= np.arange(steps)) & (np.arange(steps) < last[:, None]))
    rolls = np.zeros((len(bars), steps, PITCHES), dtype=np.bool_)
    rolls[bar[note], step, row[note]] = True
    return rolls


def _unit_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
