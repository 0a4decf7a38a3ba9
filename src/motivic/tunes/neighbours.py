"""Ranks each tune's neighbours, by alignment or by SymCHM.

Alignment is slow, so a shortlist picks the pairs that are worth it, by measures that cost one matrix product.
The rest of the collection then refines each pair's likeness, without any label. The tables of likeness are
sparse and symmetric, with an entry for each pair that was aligned.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from motivic.arrays import Floats, Ints
from motivic.errors import UsageError
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.tunes.alignment import Aligner
from motivic.tunes.outline import Outline, outline_of

TUNES_PER_BLOCK = 128  # so that no table of all pairs is ever held
LABELLED_CANDIDATES = 10
CONTOUR_WEIGHT = 0.06

_NOTE_STEPS = [(0, 1, 2, 3), (0, 2, 3, 4), (0, 1, 3, 4), (0, 1, 2, 4), (0, 2, 4, 6)]
_PULSES = (1, 2, 3, 4, 6)  # in running notes: one of them is the beat, whatever the metre
_CONTOUR_SLICES, _SAMPLES_PER_SLICE = 32, 8

# What a tune scores by chance is read from its neighbours of these ranks, which are past most relatives.
FIRST_CHANCE_RANK, CHANCE_RANKS = 20, 50
CHANCE, CHANCE_LIMITS = 0.35, (0.28, 0.43)  # the limits matter where one family fills the collection
LINKS, WEAKEST_LINK = 15, 0.39
SLACK = 0.25  # added to the sum of its links, so that a lone tune gains no relatives from chance matches
STEPS, MOST_RELATIVES, RELATIVES_WEIGHT = 6, 80, 0.8

SHORTLIST = 150
AFFORDABLE_PAIRS = 250_000  # a small collection gets longer shortlists, up to every pair
FIGURE_WEIGHT = 0.5
SYMCHM_SETTINGS = {"window": 1, "max_parts": 750, "redundancy": 4, "hallucination": 0.8, "inhibition": 0.7}

Ranking = tuple[Ints, Floats]  # the other tunes, and their scores


@dataclass(frozen=True)
class Method:
    compare: Callable[[Sequence[Notes], int, Ints], Iterator[Ranking]]
    close: float  # a labelled tune that scores less suggests no family

    def rank(self, melodies: Sequence[Notes], top: int, labelled: Ints) -> Iterator[Ranking]:
        """For each tune in turn, at least `top` others, nearest first, some of them `labelled`."""
        if len(melodies) < 2:
            yield from ((np.empty(0, np.int64), np.empty(0)) for _ in melodies)
            return
        # Files are often named by family, so their order must not settle ties.
        lots = np.random.default_rng(0).permutation(len(melodies))
        for others, scores in self.compare(melodies, top, labelled):
            order = np.lexsort((lots[others], -scores))
            yield others[order], scores[order]


def _by_alignment(melodies: Sequence[Notes], top: int, labelled: Ints) -> Iterator[Ranking]:
    outlines = [outline_of(melody) for melody in melodies]
    pairs = shortlist(outlines, max(top, SHORTLIST, AFFORDABLE_PAIRS // len(outlines)), labelled)
    candidates = np.split(pairs.indices, pairs.indptr[1:-1])
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:  # type: ignore[attr-defined]
        scores = np.concatenate(list(threads.map(Aligner(outlines).scores, range(len(outlines)), candidates)))
    # No score may be 0, which a sparse sum would drop.
    scores = 1 - (1 - scores.clip(0.001, 1)) * (1 - FIGURE_WEIGHT * pairs.data)
    one_way = csr_array((scores, pairs.indices, pairs.indptr), shape=pairs.shape)
    likeness = add_shared_relatives(discount_plain_tunes((one_way + one_way.T) / 2))
    rows = likeness.indptr[1:-1]
    return zip(np.split(likeness.indices, rows), np.split(likeness.data.clip(0, 1), rows), strict=True)


def _by_symchm(melodies: Sequence[Notes], top: int, labelled: Ints) -> Iterator[Ranking]:
    """Pesek et al.'s protocol: one model of all tunes, standardised sums of activations, and cosines."""
    from motivic.symchm import SymCHM

    pieces = [melody[:, [ONSET, PITCH]] for melody in melodies]
    vectors = SymCHM.learn(pieces, **SYMCHM_SETTINGS).summed_activations(pieces, range(3, 8))
    vectors -= vectors.mean(axis=0)
    vectors /= vectors.std(axis=0) + 1e-6
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    for first in range(0, len(vectors), TUNES_PER_BLOCK):
        for tune, cosines in enumerate(vectors[first : first + TUNES_PER_BLOCK] @ vectors.T, first):
            yield np.delete(np.arange(len(vectors)), tune), np.delete(cosines, tune)


METHODS = {"alignment": Method(_by_alignment, close=0.7), "symchm": Method(_by_symchm, close=0.2)}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"the method is {' or '.join(METHODS)}, not {name!r}")
    return METHODS[name]


def shortlist(outlines: Sequence[Outline], size: int, labelled: Ints) -> csr_array:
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


def _best(scores: NDArray[np.float32], count: int) -> Ints:
    if count >= scores.shape[1]:
        return np.indices(scores.shape)[1]
    return np.argpartition(-scores, count, axis=1)[:, :count]


def _note_figures(outline: Outline) -> Ints:
    """Four notes, perhaps with others between them, and roughly where in the tune they stand."""
    rows = (np.arange(len(outline))[:, None, None] + _NOTE_STEPS).reshape(-1, 4)
    rows = rows[rows[:, -1] < len(outline)]
    figures, quarters = _interval_codes(outline.pitches[rows]), 4 * outline.onsets / outline.lengths.sum()
    return np.concatenate([figures * 8 + (quarters[rows[:, 0]] + edge).astype(int) for edge in (0, 0.5)])


def _pulse_figures(outline: Outline) -> Ints:
    """What sounds on five pulses running, from each note on. Ornaments and split notes leave it alone."""
    times = (outline.onsets[:, None, None] + np.outer(_PULSES, np.arange(5))).reshape(-1, 5)
    return _interval_codes(outline.pitches_at(times[times[:, -1] < outline.lengths.sum()]))


def _interval_codes(pitches: Ints) -> Ints:
    return np.diff(pitches).clip(-24, 24) @ 49 ** np.arange(pitches.shape[1] - 1)


def _tf_idf(outlines: Sequence[Outline], figures_of: Callable[[Outline], Ints]) -> csr_array:
    figures, counts = zip(
        *(np.unique(figures_of(each), return_counts=True) for each in outlines), strict=True
    )
    _, columns, tunes_with = np.unique(np.concatenate(figures), return_inverse=True, return_counts=True)
    weights = np.sqrt(np.concatenate(counts)) * np.log((len(outlines) + 1) / tunes_with)[columns]
    starts, shape = np.cumsum([0, *map(len, figures)]), (len(outlines), len(tunes_with))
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


def discount_plain_tunes(likeness: csr_array) -> csr_array:
    """Lower the scores of plain tunes, which resemble many by chance, and raise those of unusual ones."""
    ranked = [np.sort(row)[::-1][FIRST_CHANCE_RANK:][:CHANCE_RANKS] for row in _rows(likeness)]
    chance = np.clip([CHANCE + (row - CHANCE).sum() / CHANCE_RANKS for row in ranked], *CHANCE_LIMITS)
    room = np.sqrt((1 - chance) / (1 - CHANCE))
    pairs = likeness.tocoo()
    return _with_values(likeness, 1 - (1 - likeness.data) / (room[pairs.row] * room[pairs.col]))


def add_shared_relatives(likeness: csr_array) -> csr_array:
    """Raise the scores of tunes that have the same relatives, since variants drift apart step by step."""
    relatives = _relatives(likeness)
    members = relatives.T.tocsr()
    shared = [
        (relatives[tune : tune + 1] @ members).toarray()[0, others]
        for tune, others in enumerate(np.split(likeness.indices, likeness.indptr[1:-1]))
    ]
    return _with_values(
        likeness, likeness.data + RELATIVES_WEIGHT * np.concatenate(shared) * (1 - likeness.data)
    )


def _relatives(likeness: csr_array) -> csr_array:
    """A row of unit length for each tune: the tunes that a short walk along strong links reaches."""
    links = _with_values(
        likeness, (likeness.data - _cutoffs(likeness, LINKS).clip(WEAKEST_LINK)).clip(0) ** 1.5
    )
    links = links + links.T
    scale = diags_array((links.sum(axis=1) + SLACK) ** -0.5)
    walk, start = scale @ links @ scale, eye_array(links.shape[0], format="csr")
    reach = start
    for _ in range(STEPS):
        reach = start + walk @ reach
        reach.data *= reach.data > _cutoffs(reach, MOST_RELATIVES)
        reach.eliminate_zeros()
    return (diags_array(1 / reach.sum(axis=1)) @ reach).sqrt()


def _cutoffs(table: csr_array, count: int) -> Floats:
    """For each entry, the highest value in its row that is not among the `count` highest."""
    values = [np.partition(row, -count - 1)[-count - 1] if len(row) > count else 0.0 for row in _rows(table)]
    return np.repeat(values, np.diff(table.indptr))


def _rows(table: csr_array) -> list[Floats]:
    return np.split(table.data, table.indptr[1:-1])


def _with_values(table: csr_array, values: Floats) -> csr_array:
    return csr_array((values, table.indices, table.indptr), shape=table.shape)
