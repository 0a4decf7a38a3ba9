"""The two ways to order a tune's neighbours."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from motivic.errors import UsageError
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.tunes.alignment import Aligner
from motivic.tunes.neighbourhoods import add_shared_relatives, discount_commonplace
from motivic.tunes.outline import outline_of
from motivic.tunes.shortlist import TUNES_PER_BLOCK, shortlist

SHORTLIST = 150
AFFORDABLE_PAIRS = 250_000  # a small collection gets longer shortlists, up to every pair
FIGURE_WEIGHT = 0.5
SYMCHM_SETTINGS = {"window": 1, "max_parts": 750, "redundancy": 4, "hallucination": 0.8, "inhibition": 0.7}

Ranking = tuple[NDArray[np.int64], NDArray[np.float64]]  # the other tunes, and their scores


@dataclass(frozen=True)
class Method:
    compare: Callable[[Sequence[Notes], int, NDArray[np.int64]], Iterator[Ranking]]
    close: float  # a labelled tune that scores less suggests no family

    def rank(self, melodies: Sequence[Notes], top: int, labelled: NDArray[np.int64]) -> Iterator[Ranking]:
        """For each tune in turn, at least `top` others, nearest first, some of them `labelled`."""
        if len(melodies) < 2:
            yield from ((np.empty(0, np.int64), np.empty(0)) for _ in melodies)
            return
        # Files are often named by family, so their order must not settle ties.
        lots = np.random.default_rng(0).permutation(len(melodies))
        for others, scores in self.compare(melodies, top, labelled):
            order = np.lexsort((lots[others], -scores))
            yield others[order], scores[order]


def _by_alignment(melodies: Sequence[Notes], top: int, labelled: NDArray[np.int64]) -> Iterator[Ranking]:
    outlines = [outline_of(melody) for melody in melodies]
    pairs = shortlist(outlines, max(top, SHORTLIST, AFFORDABLE_PAIRS // len(outlines)), labelled)
    candidates = np.split(pairs.indices, pairs.indptr[1:-1])
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:  # type: ignore[attr-defined]
        scores = np.concatenate(list(threads.map(Aligner(outlines).scores, range(len(outlines)), candidates)))
    # No score may be 0, which a sparse sum would drop.
    scores = 1 - (1 - scores.clip(0.001, 1)) * (1 - FIGURE_WEIGHT * pairs.data)
    one_way = csr_array((scores, pairs.indices, pairs.indptr), shape=pairs.shape)
    likeness = add_shared_relatives(discount_commonplace((one_way + one_way.T) / 2))
    rows = likeness.indptr[1:-1]
    return zip(np.split(likeness.indices, rows), np.split(likeness.data.clip(0, 1), rows), strict=True)


def _by_symchm(melodies: Sequence[Notes], top: int, labelled: NDArray[np.int64]) -> Iterator[Ranking]:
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
