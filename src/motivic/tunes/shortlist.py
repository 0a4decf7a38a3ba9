"""Picks the pairs of tunes that are worth aligning, by measures that cost one matrix product."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, hstack, vstack

from motivic.arrays import Floats, Ints
from motivic.tunes.outline import Outline

TUNES_PER_BLOCK = 128  # so that no table of all pairs is ever held
LABELLED_CANDIDATES = 10
CONTOUR_WEIGHT = 0.06
LEAST_SHARED = 1e-6  # a sparse table would drop a pair whose entry is 0

_NOTE_STEPS = [(0, 1, 2, 3), (0, 2, 3, 4), (0, 1, 3, 4), (0, 1, 2, 4), (0, 2, 4, 6)]
_PULSES = (1, 2, 3, 4, 6)  # in running notes: one of them is the beat, whatever the metre
_CONTOUR_SLICES, _SAMPLES_PER_SLICE = 32, 8


def ngrams_of(outlines: Sequence[Outline]) -> csr_array:
    """A row of unit length for each tune: its interval n-grams, of which uncommon ones weigh most."""
    return (
        hstack([_tf_idf(outlines, kind) for kind in (_note_ngrams, _pulse_ngrams)], format="csr") * 0.5**0.5
    )


def shortlist(outlines: Sequence[Outline], ngrams: csr_array, size: int, labelled: Ints) -> csr_array:
    """A symmetric table that pairs each tune with its `size` likeliest relatives, and some labelled tunes.

    Its entries, above 0 and up to 1, tell how many uncommon n-grams the two have in common.
    """
    contours = np.array([_contour(outline) for outline in outlines], np.float32)
    blocks = []
    for block, cosines in cosines_in_blocks(ngrams):
        shared = cosines.clip(LEAST_SHARED, 1)
        scores = shared + CONTOUR_WEIGHT * contours[block] @ contours.T
        np.fill_diagonal(scores[:, block], -np.inf)
        chosen = np.zeros(scores.shape, bool)
        for columns in (_best(scores, size), labelled[_best(scores[:, labelled], LABELLED_CANDIDATES)]):
            np.put_along_axis(chosen, columns, True, axis=1)
        np.fill_diagonal(chosen[:, block], False)
        blocks.append(csr_array(shared * chosen))
    pairs = vstack(blocks, format="csr")
    return pairs.maximum(pairs.T)


def cosines_in_blocks(vectors: csr_array) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """For each block of rows of unit length, their products with all the rows."""
    by_column = vectors.tocsc()
    for first in range(0, vectors.shape[0], TUNES_PER_BLOCK):
        block = slice(first, first + TUNES_PER_BLOCK)
        rows = vectors[block]
        # A dense block of only the columns in use multiplies twice as fast as a sparse one.
        used = np.flatnonzero(np.bincount(rows.indices))
        yield block, np.ascontiguousarray((by_column[:, used] @ rows[:, used].T.toarray(order="C")).T)


def _best(scores: NDArray[np.float32], count: int) -> Ints:
    if count >= scores.shape[1]:
        return np.indices(scores.shape)[1]
    return np.argpartition(-scores, count, axis=1)[:, :count]


def _note_ngrams(outline: Outline) -> Ints:
    """Four notes, perhaps with others between them, and roughly where in the tune they stand."""
    rows = (np.arange(len(outline))[:, None, None] + _NOTE_STEPS).reshape(-1, 4)
    rows = rows[rows[:, -1] < len(outline)]
    ngrams, quarters = _interval_codes(outline.pitches[rows]), 4 * outline.onsets / outline.lengths.sum()
    return np.concatenate([ngrams * 8 + (quarters[rows[:, 0]] + edge).astype(int) for edge in (0, 0.5)])


def _pulse_ngrams(outline: Outline) -> Ints:
    """What sounds on five pulses running, from each note on. Ornaments and split notes leave it alone."""
    times = (outline.onsets[:, None, None] + np.outer(_PULSES, np.arange(5))).reshape(-1, 5)
    return _interval_codes(outline.pitches_at(times[times[:, -1] < outline.lengths.sum()]))


def _interval_codes(pitches: Ints) -> Ints:
    return np.diff(pitches).clip(-24, 24) @ 49 ** np.arange(pitches.shape[1] - 1)


def _tf_idf(outlines: Sequence[Outline], kind: Callable[[Outline], Ints]) -> csr_array:
    ngrams, counts = zip(*(np.unique(kind(each), return_counts=True) for each in outlines), strict=True)
    _, columns, tunes_with = np.unique(np.concatenate(ngrams), return_inverse=True, return_counts=True)
    weights = np.sqrt(np.concatenate(counts)) * np.log((len(outlines) + 1) / tunes_with)[columns]
    starts, shape = np.cumsum([0, *map(len, ngrams)]), (len(outlines), len(tunes_with))
    matrix = csr_array((weights.astype(np.float32), columns, starts), shape=shape)
    return diags_array(((matrix * matrix).sum(axis=1) + 1e-9) ** -0.5) @ matrix


def _contour(outline: Outline) -> Floats:
    """A blurred piano roll of fixed size, centred on the tune's mean pitch."""
    samples = _CONTOUR_SLICES * _SAMPLES_PER_SLICE
    pitches = outline.pitches_at((np.arange(samples) + 0.5) / samples * outline.lengths.sum())
    distances = (pitches - pitches.mean())[:, None] - np.arange(-12, 13, 1.5)
    roll = np.exp(-(distances**2) / 3).reshape(_CONTOUR_SLICES, _SAMPLES_PER_SLICE, -1).mean(axis=1)
    roll -= 0.8 * roll.mean(axis=0)
    return roll.ravel() / (np.linalg.norm(roll) + 1e-9)
