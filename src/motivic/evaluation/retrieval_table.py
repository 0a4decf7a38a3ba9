"""An encoder's bar retrieval on a data set, beside the baselines."""

from pathlib import Path

import numpy as np

from motivic.corpus.folder import dataset_title, read_split
from motivic.corpus.rows import table_bars
from motivic.encoder.runtime import Encoder
from motivic.errors import MotivicError
from motivic.evaluation.baselines import BASELINES
from motivic.evaluation.retrieval import KS, Retrieval, score_retrieval
from motivic.evaluation.score_table import Score, ScoreTable

# Every bar is compared with every other, so time grows with the square of this.
MOST_BARS = 30_000

MEASURES = {
    **{
        f"{key}@{k}": f"{name}@{k}"
        for k in KS
        for key, name in (("precision", "P"), ("recall", "R"), ("f1", "F1"))
    },
    "map": "mAP",
    "map_within_song": "mAP within the song",
    "pr_auc": "Area under P-R curve",
}


def retrieval_table(
    encoder: Encoder, data: str | Path, config: str = "labeled", split: str = "validation"
) -> ScoreTable:
    """Each bar is embedded alone: once as played, and once at one velocity, as a score export has it."""
    rows = read_split(data, config, split)
    if missing := {"notes", "label", "song"} - set(rows.column_names):
        raise MotivicError(f"{data}: {config} cannot be scored, as it lacks {', '.join(sorted(missing))}")
    if len(rows) > MOST_BARS:
        raise MotivicError(f"{data}: {config}/{split} has {len(rows):,} bars, and the limit is {MOST_BARS:,}")
    bars, labels, songs = table_bars(rows), rows["label"].to_numpy(), rows["song"].to_numpy()
    methods = {
        "Encoder": encoder.embed,
        "At flat velocity": lambda bars: encoder.embed(bars, flat_velocity=True),
        **BASELINES,
    }
    scores = {name: _scores(score_retrieval(embed(bars), labels, songs)) for name, embed in methods.items()}
    dataset = dataset_title(data)
    caption = (
        f"Bar retrieval on {dataset} ({config}, {split}): {len(bars):,} bars from {len(np.unique(songs))}"
        " songs, each bar embedded alone.\nIn brackets: the 95% interval, by bootstrap over songs."
    )
    return ScoreTable("bar-retrieval", dataset, config, split, caption, MEASURES, scores)


def _scores(retrieval: Retrieval) -> dict[str, Score]:
    scores = {measure: Score(*retrieval.interval(measure)) for measure in retrieval.per_query}
    return scores | {"pr_auc": Score(retrieval.area)}
