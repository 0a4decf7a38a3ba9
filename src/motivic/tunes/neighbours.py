"""Ranks each tune's neighbours, by alignment or by SymCHM.

Alignment is slow, so only the pairs on a shortlist are aligned. Each score is set against what the two tunes
score by chance, and the rest of the collection then refines it, without any label. The tables of likeness are
sparse and symmetric, with an entry for each aligned pair.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy.sparse import block_array, csr_array, diags_array, eye_array

from motivic.arrays import Flags, Floats, Ints
from motivic.errors import UsageError
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.tunes.alignment import Aligner
from motivic.tunes.outline import Outline, outline_of
from motivic.tunes.shortlist import (
    LABELLED_CANDIDATES,
    LEAST_SHARED,
    TUNES_PER_BLOCK,
    cosines_in_blocks,
    ngrams_of,
    shortlist,
)

DECOYS = 16
CHANCE, HIGHEST_CHANCE = 0.28, 0.8  # what unrelated tunes are made to score; the most that is made up for
# How plain a tune is, is read from its neighbours of these ranks, which are past most relatives.
FIRST_PLAIN_RANK, PLAIN_RANKS = 20, 50
PLAIN, PLAINEST = 0.35, 0.43  # the limit matters where one family fills the collection
LINKS, WEAKEST_LINK = 15, 0.39
SLACK = 0.25  # added to the sum of its links, so that a lone tune gains no relatives from chance matches
STEPS, MOST_RELATIVES, RELATIVES_WEIGHT = 6, 80, 0.8

SHORTLIST = 150
AFFORDABLE_PAIRS = 250_000  # a small collection gets longer shortlists, up to every pair
NGRAM_WEIGHT = 0.5
LIKENESS_IN_SCORE = 0.1  # enough that no two scores tie
SYMCHM_SETTINGS = {"window": 1, "max_parts": 750, "redundancy": 4, "hallucination": 0.8, "inhibition": 0.7}
SYMCHM_NEIGHBOURS = 1000

Comparisons = Iterator[tuple[Ints, Floats, Floats]]  # for each tune: others, likeness and direct likeness


@dataclass(frozen=True)
class Ranking:
    """One tune's neighbours, nearest first.

    Attributes:
        others: Their indexes.
        likeness: What they are ranked by. It counts the relatives that the two tunes share.
        scores: What users see. Shared relatives order the list well, but would make chance matches look
            strong, so a score is mostly the best direct match from that place in the list on.
        margins: How much better each direct match is than chance gives in this collection.
    """

    others: Ints
    likeness: Floats
    scores: Floats
    margins: Floats

    @property
    def beyond_chance(self) -> Flags:
        return self.margins >= 0


@dataclass(frozen=True)
class Method:
    """A way to compare tunes.

    Attributes:
        compare: Takes the melodies, the fewest neighbours wanted, and the indexes of the labelled tunes.
        chance_limit: The score that a stranger's best match seldom passes among ten tunes, and how much that
            rises when there are ten times as many.
        kinship: The least mean likeness between the two halves of a cluster.
    """

    compare: Callable[[Sequence[Notes], int, Ints], Comparisons]
    chance_limit: tuple[float, float]
    kinship: float

    @property
    def unrelated(self) -> float:
        """The likeness that is assumed for a pair that missed the shortlist."""
        return self.kinship / 2

    def is_crowded(self, ranking: Ranking, tune_count: int) -> bool:
        """Whether a tune's relatives fill its shortlist, so that others may have missed it."""
        akin = int(np.count_nonzero(ranking.likeness >= max(self.kinship, self.chance_limit[0])))
        return len(ranking.others) < min(tune_count - 1, 2 * akin)

    def rank(self, melodies: Sequence[Notes], top: int, labelled: Ints) -> list[Ranking]:
        """For each tune, at least `top` others, some of them `labelled`."""
        if len(melodies) < 2:
            return [Ranking(np.arange(0), np.empty(0), np.empty(0), np.empty(0)) for _ in melodies]
        chance_limit = self.chance_limit[0] + self.chance_limit[1] * max(np.log10(len(melodies)) - 1, 0)
        # Files are often named by family, so their order must not settle ties.
        lots = np.random.default_rng(0).permutation(len(melodies))
        rankings = []
        for others, likeness, direct in self.compare(melodies, top, labelled):
            order = np.lexsort((lots[others], -likeness))
            best_from_here = np.maximum.accumulate(direct[order][::-1])[::-1]
            scores = best_from_here + LIKENESS_IN_SCORE * (likeness[order] - best_from_here)
            rankings.append(Ranking(others[order], likeness[order], scores, direct[order] - chance_limit))
        return rankings


def _by_alignment(melodies: Sequence[Notes], top: int, labelled: Ints) -> Comparisons:
    outlines = [outline_of(melody) for melody in melodies]
    count, decoys = len(outlines), _decoys(outlines)
    ngrams = ngrams_of(outlines + decoys)
    pairs = shortlist(outlines, ngrams[:count], max(top, SHORTLIST, AFFORDABLE_PAIRS // count), labelled)
    # Each tune is also paired with each decoy.
    with_decoys = csr_array((ngrams[:count] @ ngrams[count:].T).toarray().clip(LEAST_SHARED, 1))
    pairs = block_array([[pairs, with_decoys], [with_decoys.T, None]], format="csr")
    candidates, aligner = np.split(pairs.indices, pairs.indptr[1:-1]), Aligner(outlines + decoys)
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:  # type: ignore[attr-defined]
        scores = np.concatenate(list(threads.map(aligner.scores, range(len(candidates)), candidates)))
    # No score may be 0, which a sparse sum would drop.
    one_way = _with_values(pairs, 1 - (1 - scores.clip(0.001, 1)) * (1 - NGRAM_WEIGHT * pairs.data))
    both_ways = ((one_way + one_way.T) / 2)[:count]
    chance = np.median(both_ways[:, count:].toarray(), axis=1).clip(max=HIGHEST_CHANCE)
    direct = _discount_plain_tunes(_rescaled(both_ways[:, :count], chance, CHANCE))
    direct = _with_values(direct, direct.data.clip(0, 1))
    others = np.split(direct.indices, direct.indptr[1:-1])
    return zip(others, _rows(_add_shared_relatives(direct)), _rows(direct), strict=True)


def _decoys(outlines: Sequence[Outline]) -> list[Outline]:
    """Some tunes of all lengths, backwards. They have the collection's style, but are nobody's relatives."""
    by_length = sorted(outlines, key=lambda outline: (len(outline), np.diff(outline.pitches).tolist()))
    count = min(DECOYS, len(outlines))
    chosen = (by_length[int((place + 0.5) * len(outlines) / count)] for place in range(count))
    return [replace(each, pitches=each.pitches[::-1], lengths=each.lengths[::-1]) for each in chosen]


def _by_symchm(melodies: Sequence[Notes], top: int, labelled: Ints) -> Comparisons:
    """Pesek et al.'s protocol: one model of all tunes, standardised sums of activations, and cosines."""
    from motivic.symchm import SymCHM

    pieces = [melody[:, [ONSET, PITCH]] for melody in melodies]
    vectors = SymCHM.learn(pieces, **SYMCHM_SETTINGS).summed_activations(pieces, range(3, 8))
    vectors -= vectors.mean(axis=0)
    vectors /= vectors.std(axis=0) + 1e-6
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    for first in range(0, len(vectors), TUNES_PER_BLOCK):
        for tune, cosines in enumerate(vectors[first : first + TUNES_PER_BLOCK] @ vectors.T, first):
            nearest = np.argsort(-cosines)[: max(top, SYMCHM_NEIGHBOURS) + 1]
            nearest_labelled = labelled[np.argsort(-cosines[labelled])[:LABELLED_CANDIDATES]]
            others = np.setdiff1d(np.append(nearest, nearest_labelled), tune)
            yield others, cosines[others], cosines[others]


METHODS = {
    "alignment": Method(_by_alignment, chance_limit=(0.42, 0.067), kinship=0.47),
    "symchm": Method(_by_symchm, chance_limit=(0.2, 0.07), kinship=0.05),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"the method is {' or '.join(METHODS)}, not {name!r}")
    return METHODS[name]


def _rescaled(likeness: csr_array, levels: Floats, common_level: float) -> csr_array:
    """Move each tune's own level of likeness to a common one. A perfect match stays 1."""
    room, pairs = np.sqrt((1 - levels) / (1 - common_level)), likeness.tocoo()
    return _with_values(likeness, 1 - (1 - likeness.data) / (room[pairs.row] * room[pairs.col]))


def _discount_plain_tunes(likeness: csr_array) -> csr_array:
    """Lower the scores of tunes that resemble many others through stock phrases, and raise unusual ones."""
    ranked = [np.sort(row)[::-1][FIRST_PLAIN_RANK:][:PLAIN_RANKS] for row in _rows(likeness)]
    levels = np.clip([PLAIN + (row - PLAIN).sum() / PLAIN_RANKS for row in ranked], CHANCE, PLAINEST)
    return _rescaled(likeness, levels, min(np.median(levels), PLAIN))


def _add_shared_relatives(likeness: csr_array) -> csr_array:
    """Raise the scores of tunes that have the same relatives, since variants drift apart step by step."""
    shared = np.concatenate(
        [
            cosines[likeness[block].tocoo().coords]
            for block, cosines in cosines_in_blocks(_relatives(likeness))
        ]
    )
    return _with_values(likeness, likeness.data + RELATIVES_WEIGHT * shared * (1 - likeness.data))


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
