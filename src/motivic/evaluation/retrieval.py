"""Bar retrieval, by the protocol of Wu (2023), section 4.3.

Each bar queries all the others by Euclidean distance, and those with its label are the right answers. A bar
whose label is unique asks no query, but others can still retrieve it. Where distances tie, a score is its
expected value over every order of the tied bars, so the order of the rows never matters.
Scores run from 0 to 1.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import Floats
from motivic.bars import Bars
from motivic.errors import MotivicError
from motivic.evaluation.intervals import bootstrap_interval

KS = (5, 10, 20, 50, 100)
QUERIES_PER_BLOCK = 512


@dataclass(frozen=True)
class Distances:
    """A method that compares bars or passages, with or without vectors.

    Attributes:
        measure: Takes `Bars`, and gives a square matrix of their distances, or else its rows one by one.
    """

    measure: Callable[[Bars], Iterable[ArrayLike]]

    @classmethod
    def between(cls, embed: Callable[[Bars], ArrayLike]) -> "Distances":
        """Of vectors, by Euclidean distance."""
        return cls(lambda bars: distances_of(np.asarray(embed(bars))))

    def __add__(self, other: "Distances") -> "Distances":
        return Distances(lambda bars: map(np.add, self.measure(bars), other.measure(bars)))


@dataclass(frozen=True)
class Retrieval:
    # "precision@K", "recall@K", "f1@K", "map" and, given songs, "map_within_song" and
    # "map_across_songs" where there are right answers to find there. A bar that asks no query has NaN.
    per_query: dict[str, Floats]
    songs: NDArray[Any] | None
    # The precision-recall curve: the means over queries at K = 1, 2, ... up to every other bar.
    precision: Floats
    recall: Floats

    @property
    def area(self) -> float:
        """Under the precision-recall curve, which runs level from no recall to its first point."""
        return float(self.precision[0] * self.recall[0] + np.trapezoid(self.precision, self.recall))

    def means(self) -> dict[str, float]:
        """Each measure of `per_query` averaged over the queries, and `area` as "pr_auc"."""
        means = {name: float(np.nanmean(values)) for name, values in self.per_query.items()}
        return means | {"pr_auc": self.area}

    def interval(self, measure: str) -> tuple[float, float, float]:
        """A measure's mean and its 95% interval, by bootstrap over songs."""
        return bootstrap_interval(self.per_query[measure], self.songs)


def score_retrieval(
    vectors: ArrayLike, labels: ArrayLike, songs: ArrayLike | None = None, ks: Sequence[int] = KS
) -> Retrieval:
    """Let each bar query all the others.

    Args:
        vectors: One row for each bar.
        labels: Each bar's motif. They must differ between songs, unless they mean the same motif.
        songs: Each bar's song. This adds "map_within_song", and intervals then resample songs.
        ks: The numbers of bars to retrieve.

    Returns:
        Each query's scores, from 0 to 1, and the precision-recall curve.
    """
    vectors, labels = np.asarray(vectors), np.asarray(labels)
    songs = None if songs is None else np.asarray(songs)
    _check(vectors, labels, songs, ks)
    return score_distances(distances_of(vectors), labels, songs, ks)


def score_distances(
    rows: Iterable[ArrayLike], labels: NDArray[Any], songs: NDArray[Any] | None, ks: Sequence[int] = KS
) -> Retrieval:
    """As `score_retrieval`, given each bar's distances from all the bars."""
    count = len(labels)
    label = np.unique(labels, return_inverse=True)[1]
    song = None if songs is None else np.unique(songs, return_inverse=True)[1]
    answers = np.bincount(label)[label] - 1
    if not answers.any():
        raise MotivicError("no two bars share a label, so there is nothing to retrieve")

    cutoffs = np.minimum(ks, count - 1)
    hits = np.full((len(ks), count), np.nan)
    overall, within_song, across_songs = np.full((3, count), np.nan)
    # How the chance of a hit changes from each rank to the next, summed over the queries.
    hit_changes, recall_changes = np.zeros((2, count))
    for query, distances in enumerate(_checked_rows(rows, count)):
        if not answers[query]:
            continue
        right = label == label[query]
        right[query], distances[query] = False, np.inf
        ranking = Ranking(distances, right)
        hits[:, query] = ranking.hits(cutoffs)
        overall[query] = ranking.average_precision()
        ranking.add_to_curve(hit_changes, 1)
        ranking.add_to_curve(recall_changes, 1 / answers[query])
        if song is not None:
            for scores, among in ((within_song, song == song[query]), (across_songs, song != song[query])):
                if right[among].any():
                    scores[query] = Ranking(distances[among], right[among]).average_precision()

    per_query = {}
    for k, cutoff, found in zip(ks, cutoffs, hits, strict=True):
        per_query[f"precision@{k}"] = found / cutoff
        per_query[f"recall@{k}"] = found / answers
        per_query[f"f1@{k}"] = 2 * found / (cutoff + answers)
    per_query["map"] = overall
    for measure, scores in {"map_within_song": within_song, "map_across_songs": across_songs}.items():
        if not np.isnan(scores).all():
            per_query[measure] = scores
    mean_hits, recall = (
        changes[:-1].cumsum().cumsum() / np.count_nonzero(answers)
        for changes in (hit_changes, recall_changes)
    )
    return Retrieval(per_query, songs, mean_hits / np.arange(1, count), recall)


class Ranking:
    """Where one query's right answers stand: each follows `closer` bars, and is one of `tied`."""

    def __init__(self, distances: NDArray[np.floating], right: NDArray[np.bool_]) -> None:
        ordered, wanted = np.sort(distances), np.sort(distances[right])
        self.closer = ordered.searchsorted(wanted)
        self.tied = ordered.searchsorted(wanted, "right") - self.closer
        self.right_closer = wanted.searchsorted(wanted)
        self.right_tied = wanted.searchsorted(wanted, "right") - self.right_closer

    def hits(self, cutoffs: NDArray[np.int64]) -> Floats:
        return ((cutoffs[:, None] - self.closer) / self.tied).clip(0, 1).sum(axis=1)

    def average_precision(self) -> float:
        # An answer at place i of a tie has precision (right_closer + 1 + share × (i - 1)) / (closer + i).
        # Harmonic numbers give the mean of that over i without a loop.
        harmonic = np.append(0, np.cumsum(1 / np.arange(1, (self.closer + self.tied).max() + 1)))
        share = (self.right_tied - 1) / np.maximum(self.tied - 1, 1)
        mean_inverse_rank = (harmonic[self.closer + self.tied] - harmonic[self.closer]) / self.tied
        return (share + (self.right_closer + 1 - share * (self.closer + 1)) * mean_inverse_rank).mean()

    def add_to_curve(self, changes: Floats, weight: float) -> None:
        np.add.at(changes, self.closer, weight / self.tied)
        np.add.at(changes, self.closer + self.tied, -weight / self.tied)


def distances_of(vectors: NDArray[Any]) -> Iterator[NDArray[np.floating]]:
    """For each bar, half its squared distance from every bar, less a constant of its own."""
    # Equal vectors are merged first, since rounding in a matrix product could otherwise part them.
    rows = np.ascontiguousarray(vectors[:, (vectors != vectors[0]).any(axis=0)])
    if not rows.size:
        rows = np.zeros((len(vectors), 1))
    _, first, place = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    # Single precision is exact for rolls of 0 and 1. Other vectors are measured from one of their own number,
    # so that those of a nearly collapsed encoder keep their small differences.
    distinct = (
        rows[first].astype(np.float32) if rows.dtype == bool else rows[first].astype(float) - rows[first[0]]
    )
    half_squares = (distinct**2).sum(axis=1) / 2
    for start in range(0, len(place), QUERIES_PER_BLOCK):
        for distances in half_squares - distinct[place[start : start + QUERIES_PER_BLOCK]] @ distinct.T:
            yield distances[place]


def _checked_rows(rows: Iterable[ArrayLike], count: int) -> Iterator[Floats]:
    done = 0
    for row in rows:
        distances, done = np.array(row, dtype=np.float64), done + 1
        if distances.shape != (count,) or done > count or not np.isfinite(distances).all():
            done = 0
            break
        yield distances
    if done != count:
        raise MotivicError(f"the distances must be {count:,} rows of {count:,} finite numbers")


def _check(
    vectors: NDArray[Any], labels: NDArray[Any], songs: NDArray[Any] | None, ks: Sequence[int]
) -> None:
    if (
        vectors.ndim != 2
        or labels.shape != vectors.shape[:1]
        or (songs is not None and songs.shape != labels.shape)
    ):
        raise MotivicError(
            f"vectors of shape {vectors.shape} must be rows, with one label and one song for each"
        )
    if not np.isfinite(vectors).all():
        raise MotivicError("the vectors hold NaN or infinity, so they cannot be ranked")
    if min(ks, default=0) < 1:
        raise MotivicError(f"each K must be 1 or more, not {list(ks)}")
