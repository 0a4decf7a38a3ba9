"""Bar retrieval for `evaluate.load(motivic.evaluation.RETRIEVAL_METRIC)`, which needs one import a line."""

from typing import Any

import datasets
import evaluate
import numpy as np

from motivic.evaluation import retrieval

INPUTS = """
Args:
    predictions: one vector for each bar.
    references: each bar's motif, as a number or a name that no other song uses.
    songs: optionally, each bar's song. This adds `map_within_song`.
    ks: the numbers of bars to retrieve.
Returns:
    `precision@K`, `recall@K` and `f1@K` for each K, `map`, `map_within_song` and `pr_auc`, all from 0 to 1.
"""


class BarRetrieval(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=retrieval.__doc__,
            citation="Wu, Dannenberg and Xia, arXiv 2309.10597",
            inputs_description=INPUTS,
            features=datasets.Features(
                predictions=datasets.List(datasets.Value("float64")),
                references=datasets.Value("string"),
                songs=datasets.Value("string"),
            ),
        )

    def add_batch(self, *, predictions: Any, references: Any, songs: Any = None) -> None:
        """Add some bars, for `compute` to score with the rest."""
        references, songs = (
            np.asarray(names).astype(str).tolist()
            for names in (references, [""] * len(references) if songs is None else songs)
        )
        super().add_batch(predictions=predictions, references=references, songs=songs)

    def add(self, *, prediction: Any, reference: Any, songs: Any = None) -> None:
        """Add one bar."""
        self.add_batch(
            predictions=[prediction], references=[reference], songs=None if songs is None else [songs]
        )

    def compute(self, *, songs: Any = None, **inputs: Any) -> dict[str, float] | None:
        """Score the bars that are given here and those that were added."""
        return super().compute(songs=songs, **inputs)

    def _compute(self, predictions: Any, references: Any, songs: Any, **options: Any) -> dict[str, float]:
        return retrieval.score_retrieval(
            predictions, references, songs if any(songs) else None, **options
        ).means()
