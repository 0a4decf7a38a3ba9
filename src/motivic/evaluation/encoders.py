"""The tables of `motivic evaluate`: an encoder's bar retrieval and grouping, beside the baselines'."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from motivic.corpus.folder import dataset_title, list_splits, read_split
from motivic.corpus.rows import table_bars
from motivic.encoder.runtime import Encoder, Model, load_encoder
from motivic.errors import MotivicError
from motivic.evaluation.baselines import BASELINES
from motivic.evaluation.grouping import grouping_table, parts_of_rows, parts_of_song
from motivic.evaluation.retrieval import KS, Retrieval, score_retrieval
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.labels.corrections import labelled_songs
from motivic.song import SongOptions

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


def score_encoder(
    model: Model | Encoder,
    data: str | Path,
    config: str = "labeled",
    split: str | None = None,
    detail: float = 0.5,
) -> list[ScoreTable]:
    """Score an encoder on a data set.

    Args:
        model: A folder, a Hub id, None for the bundled encoder, or a function from bars to vectors.
        data: The data set's folder or Hub id.
        config: "labeled" retrieves bars of the same motif, and "synthetic" views of the same chunk.
        split: By default "validation", or "test" where that is the only one.
        detail: That of `analyze`, from 0 to 1.

    Returns:
        The table of bar retrieval and, if the data set has labelled songs, that of grouping.
    """
    encoder, splits = load_encoder(model), list_splits(data)
    split = split or ("test" if splits.get(config) == ["test"] else "validation")
    tables = [_retrieval_table(encoder, data, config, split)]
    has_songs = config == "labeled" and split in splits.get("songs", [])
    if has_songs and (parts := parts_of_rows(read_split(data, "songs", split))):
        tables.append(grouping_table(parts, encoder, detail, tables[0].dataset, split, transpose=True))
    return tables


def score_on_own_songs(
    model: Model | Encoder,
    paths: Sequence[Path],
    labels: Path | None = None,
    detail: float = 0.5,
    **options: Unpack[SongOptions],
) -> tuple[list[ScoreTable], list[str]]:
    """Score an encoder's grouping of the songs under `paths`, against corrections or their own label tracks.

    Returns:
        The table, unless no song could be scored, and a message for each song that could not.
    """
    encoder, (songs, failures), parts = load_encoder(model), labelled_songs(paths, labels, options), []
    for song, given in songs:
        if not (labelled := parts_of_song(song, given) if given else []):
            failures.append(
                f"{song.piece.source}: has no labelled bars to score against; give them with --labels"
            )
        parts += labelled
    tables = [grouping_table(parts, encoder, detail, "own-songs", "all", transpose=False)] if parts else []
    return tables, failures


def _retrieval_table(encoder: Encoder, data: str | Path, config: str, split: str) -> ScoreTable:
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
