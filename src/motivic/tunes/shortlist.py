"""Picks the pairs of tunes that are worth aligning, by measures that cost one matrix product."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, hstack, vstack

from motivic.tunes.outline import Outline

TUNES_PER_BLOCK = 128  # so that no table of all pairs is ever held
LABELLED_CANDIDATES = 10
CONTOUR_WEIGHT = 0.06

_NOTE_STEPS = [(0, 1, 2, 3), (0, 2, 3, 4), (0, 1, 3, 4), (0, 1, 2, 4), (0, 2, 4, 6)]
_PULSES = (1, 2, 3, 4, 6)  # in running notes: one of them is the beat, whatever the metre
_CONTOUR_SLICES, _SAMPLES_PER_SLICE = 32, 8


def shortlist(outlines: Sequence[Outline], size: int, labelled: NDArray[np.int64]) -> csr_array:
    """A symmetric table that pairs each tune with its `size` likeliest relatives, and some labelled tunes.

    Its entries, above 0 and up to 1, tell how many uncommon figures the two have in common.
    """
    figures = hstack([_tf_idf(outlines, kind) for kind in (_note_figures, _pulse_figures)], format="csr")
    transposed = figures.T.tocsr() / 2
    contours = np.array([_contour(outline) for outline in outlines], np.float32)
    blocks = []
    for first in range(0, len(outlines), TUNES_PER_BLOCK):
        block = slice(first, first + TUNES_PER_BLOCK)
        shared = (figures[block] @ transposed).toarray().clip(1e-6, 1)
        scores = shared + CONTOUR_WEIGHT * contours[block] @ contours.T
        np.fill_diagonal(scores[:, block], -np.inf)
        chosen = np.zeros(scores.shape, bool)
        for columns in (_best(scores, size), labelled[_best(scores[:, labelled], LABELLED_CANDIDATES)]):
            np.put_along_axis(chosen, columns, True, axis=1)
        np.fill_diagonal(chosen[:, block], False)
        blocks.append(csr_array(shared * chosen))
    pairs = vstack(blocks, format="csr")
    return pairs.maximum(pairs.T)


def _best(scores: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    if count >= scores.shape[1]:
        return np.indices(scores.shape)[1]
    return np.argpartition(-scores, count, axis=1)[:, :count]


def _note_figures(outline: Outline) -> NDArray[np.int64]:
    """Four notes, perhaps with others between them, and roughly where in the tune they stand."""
    rows = (np.arange(len(outline))[:, None, None] + _NOTE_STEPS).reshape(-1, 4)
    rows = rows[rows[:, -1] < len(outline)]
    figures, quarters = _interval_codes(outline.pitches[rows]), 4 * outline.onsets / outline.lengths.sum()
    return np.concatenate([figures * 8 + (quarters[rows[:, 0]] + edge).astype(int) for edge in (0, 0.5)])


def _pulse_figures(outline: Outline) -> NDArray[np.int64]:
    """What sounds on five pulses running, from each note on. Ornaments and split notes leave it alone."""
    times = (outline.onsets[:, None, None] + np.outer(_PULSES, np.arange(5))).reshape(-1, 5)
    return _interval_codes(outline.pitches_at(times[times[:, -1] < outline.lengths.sum()]))


def _interval_codes(pitches: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.diff(pitches).clip(-24, 24) @ 49 ** np.arange(pitches.shape[1] - 1)


def _tf_idf(outlines: Sequence[Outline], figures_of: Callable[[Outline], NDArray[np.int64]]) -> csr_array:
    figures, counts = zip(
        *(np.unique(figures_of(each), return_counts=True) for each in outlines), strict=True
    )
    _, columns, tunes_with = np.unique(np.concatenate(figures), return_inverse=True, return_counts=True)
    weights = np.sqrt(np.concatenate(counts)) * np.log((len(outlines) + 1) / tunes_with)[columns]
    starts, shape = np.cumsum([0, *map(len, figures)]), (len(outlines), len(tunes_with))
    matrix = csr_array((weights.astype(np.float32), columns, starts), shape=shape)
    return diags_array(((matrix * matrix).sum(axis=1) + 1e-9) ** -0.5) @ matrix


def _contour(outline: Outline) -> NDArray[np.float64]:
    """A blurred piano roll of fixed size, centred on the tune's mean pitch."""
    samples = _CONTOUR_SLICES * _SAMPLES_PER_SLICE
    pitches = outline.pitches_at((np.arange(samples) + 0.5) / samples * outline.lengths.sum())
    distances = (pitches - pitches.mean())[:, None] - np.arange(-12, 13, 1.5)
    roll = np.exp(-(distances**2) / 3).reshape(_CONTOUR_SLICES, _SAMPLES_PER_SLICE, -1).mean(axis=1)
    roll -= 0.8 * roll.mean(axis=0)
    return roll.ravel() / (np.linalg.norm(roll) + 1e-9)
