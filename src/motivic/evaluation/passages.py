"""Passage retrieval: does a passage find those with its label, each in a random key?

Every passage is a query. If labels recur from song to song, its candidates are the passages of the other
songs. If each song has labels of its own, they are the other passages of its song. The score is mean average
precision, with ties handled as in `retrieval`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import Floats
from motivic.bars import Bars
from motivic.corpus.folder import dataset_title, read_split
from motivic.corpus.rows import PASSAGE_CONFIG, table_passages
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.retrieval import Ranking, distances_from
from motivic.evaluation.score_table import Score
from motivic.music.notes import PITCH, Notes

EmbedPassages = Callable[[list[Notes]], ArrayLike]


@dataclass(frozen=True)
class PassageSet:
    title: str
    passages: Bars  # each is one long bar
    labels: NDArray[Any]
    songs: NDArray[Any]
    groups: NDArray[Any]  # what the bootstrap resamples

    def average_precisions(self, distances: Iterable[NDArray[np.floating]]) -> Floats:
        """Each query's score, given its distances from all the passages. NaN if it has no right answer."""
        label, song = (np.unique(each, return_inverse=True)[1] for each in (self.labels, self.songs))
        within_song = len(set(zip(label, song, strict=True))) == label.max() + 1
        scores = np.full(len(label), np.nan)
        for query, row in enumerate(distances):
            candidates = (song == song[query]) == within_song
            candidates[query] = False
            if (right := label[candidates] == label[query]).any():
                scores[query] = Ranking(row[candidates], right).average_precision()
        return scores

    def score(self, embed: EmbedPassages) -> Score:
        """The mean average precision of a function from a list of passages to one vector for each."""
        vectors = np.asarray(embed([self.passages[i].copy() for i in range(len(self.passages))]))
        rows = (row for _, row in distances_from(vectors, np.arange(len(vectors))))
        return Score(*bootstrap_interval(self.average_precisions(rows), self.groups))


def read_passages(data: str | Path, split: str = "test", seed: int = 0) -> PassageSet:
    """The passages of a data set, each moved to a random one of the twelve keys."""
    rows = read_split(data, PASSAGE_CONFIG, split)
    passages = table_passages(rows)
    keys = np.random.default_rng(seed).integers(-6, 6, len(passages))
    passages.notes[:, PITCH] += np.repeat(keys, passages.note_counts)
    return PassageSet(
        dataset_title(data), passages, *(rows[name].to_numpy() for name in ("label", "song", "group"))
    )
