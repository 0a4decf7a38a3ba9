"""Bar retrieval for `evaluate.load(motivic.evaluation.RETRIEVAL_METRIC)`, which needs one import a line."""

from typing import Any

import datasets
import evaluate

from motivic.evaluation import retrieval

INPUTS = """
Args:
    predictions: one vector for each bar.
    references: each bar's motif, as an integer that no other song uses.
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
                predictions=datasets.List(datasets.Value("float64")), references=datasets.Value("int64")
            ),
        )

    def _compute(self, predictions: Any, references: Any, **options: Any) -> dict[str, float]:
        return retrieval.score_retrieval(predictions, references, **options).means()
