"""Methods that need no learning. Each bar is stretched to a fixed number of steps, whatever its length."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from motivic.bars import Bars
from motivic.evaluation.retrieval import QUERIES_PER_BLOCK, Distances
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


def ngram_distances(bars: Bars) -> Iterator[NDArray[np.float64]]:
    """Cosine distances by how often the top line has each run of one to three intervals, with tf-idf."""
    cells, columns = [], dict[tuple[int, ...], int]()
    for bar in range(len(bars)):
        steps = np.diff(_top_line(bars[bar])[:, PITCH]).astype(int).tolist()
        runs = (steps[i : i + n] for n in range(1, LONGEST_NGRAM + 1) for i in range(len(steps) - n + 1))
        cells += [(bar, columns.setdefault(tuple(run), len(columns))) for run in runs]
    distinct, counts = np.unique(np.array(cells, dtype=np.int64).reshape(-1, 2), axis=0, return_counts=True)
    row, column = distinct.T
    weights = np.log1p(counts) * np.log1p(len(bars) / np.bincount(column)[column])
    weights /= np.sqrt(np.bincount(row, weights**2))[row]
    rows = csr_array((weights, (row, column)), shape=(len(bars), len(columns) + 1))
    return _cosine_distances(len(bars), lambda block: (rows[block] @ rows.T).toarray())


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


def chroma_distances(bars: Bars) -> Iterator[NDArray[np.float64]]:
    """Cosine distances of the pitch classes at each step, in the best of twelve keys."""
    start, end = (steps[:, None] - np.arange(BLURRED_STEPS) for steps in _note_steps(bars, BLURRED_STEPS))
    chroma = np.zeros((len(bars), 12, BLURRED_STEPS), dtype=np.float32)
    bar, pitch = np.repeat(np.arange(len(bars)), bars.note_counts), bars.notes[:, PITCH].round().astype(int)
    np.add.at(chroma, (bar, pitch % 12), end.clip(0, 1) - start.clip(0, 1))
    rows = _unit_rows(_unit_rows(chroma).reshape(len(bars), -1))
    keys = [np.roll(rows, key * BLURRED_STEPS, axis=1).T for key in range(12)]
    return _cosine_distances(len(bars), lambda block: reduce(np.maximum, (rows[block] @ key for key in keys)))


BASELINES: dict[str, Callable[[Bars], NDArray[Any]]] = {
    "Interval piano roll": interval_roll,
    "Blurred roll": blurred_roll,
}
interval_ngrams = Distances(ngram_distances)
SIMPLE_METHODS = {
    "Chroma in the best key": Distances(chroma_distances),
    "N-grams, contour and onsets": interval_ngrams + Distances.between(contour_and_onsets),
    "Interval n-grams": interval_ngrams,
    **{name: Distances.between(embed) for name, embed in BASELINES.items()},
    "Chance": Distances.between(lambda bars: np.zeros((len(bars), 1))),
}


def _cosine_distances(count: int, cosines: Callable[[slice], NDArray[Any]]) -> Iterator[NDArray[np.float64]]:
    for start in range(0, count, QUERIES_PER_BLOCK):
        # Rounding keeps ties that the order of a sum would break.
        yield from (1 - cosines(slice(start, start + QUERIES_PER_BLOCK))).round(5)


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
