"""The tables of `motivic evaluate`: an encoder's bar retrieval and grouping, beside the baselines'."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from motivic.corpus.folder import MANIFEST_FILE, is_dataset, list_splits, read_split
from motivic.corpus.labelled import BAR_CONFIG, Data, Labelled, read_labelled
from motivic.encoder.runtime import Encoder, Model, load_encoder
from motivic.evaluation.baselines import BASELINES
from motivic.evaluation.benchmark import benchmark, retrieve, score_queries
from motivic.evaluation.grouping import grouping_table, parts_of_rows, parts_of_song
from motivic.evaluation.retrieval import KS, Distances
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.fetching import local_folder
from motivic.labels.corrections import labelled_songs
from motivic.song import SongOptions

MEASURES = {
    **{
        f"{key}@{k}": f"{name}@{k}"
        for k in KS
        for key, name in (("precision", "P"), ("recall", "R"), ("f1", "F1"))
    },
    "map": "mAP",
    "map_within_song": "mAP within the song",
    "map_across_songs": "mAP across songs",
    "pr_auc": "Area under P-R curve",
}


def score_encoder(
    model: Model | Encoder,
    data: Data,
    config: str | None = None,
    split: str | None = None,
    detail: float = 0.5,
) -> list[ScoreTable]:
    """Score an encoder on a data set.

    Args:
        model: A folder, a Hub id, None for the bundled encoder, or a function from bars to vectors.
        data: The data set's folder or Hub id, a Parquet file, or a `datasets.Dataset`.
        config: "labeled", the default, retrieves bars of the same motif, and "synthetic" views of one chunk.
        split: By default "validation", or else "test", or else the only one.
        detail: That of `analyze`, from 0 to 1.

    Returns:
        The table of bar retrieval and, if the data set has labelled songs, that of grouping. For passages,
        the table of `benchmark`.
    """
    encoder, rows = load_encoder(model), read_labelled(data, config, split)
    if rows.are_passages:
        return [benchmark(rows, {"Encoder": encoder})]
    tables = [_retrieval_table(encoder, rows)]
    is_built = isinstance(data, str | Path) and is_dataset(local_folder(data, [MANIFEST_FILE], "dataset"))
    has_songs = is_built and rows.config == BAR_CONFIG and rows.split in list_splits(data).get("songs", [])
    if has_songs and (parts := parts_of_rows(read_split(data, "songs", rows.split))):
        tables.append(grouping_table(parts, encoder, detail, rows.title, rows.split, transpose=True))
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


def _retrieval_table(encoder: Encoder, rows: Labelled) -> ScoreTable:
    """Each bar is embedded alone: once as played, and once at one velocity, as a score export has it."""
    methods = {
        "Encoder": encoder.embed,
        "At flat velocity": lambda bars: encoder.embed(bars, flat_velocity=True),
        **BASELINES,
    }
    scores = {}
    for name, embed in methods.items():
        result = retrieve(Distances.between(embed), rows)
        scores[name] = {measure: score_queries(values, rows) for measure, values in result.per_query.items()}
        scores[name]["pr_auc"] = Score(result.area)
    songs = "" if rows.songs is None else f" from {len(set(rows.songs))} songs"
    caption = (
        f"Bar retrieval on {rows.title} ({rows.config}, {rows.split}): {len(rows.bars):,} bars{songs},"
        f" each bar embedded alone.\nIn brackets: the 95% interval, by bootstrap over {rows.grouped_by}s."
    )
    measures = {measure: name for measure, name in MEASURES.items() if measure in scores["Encoder"]}
    return ScoreTable("bar-retrieval", rows.title, rows.config, rows.split, caption, measures, scores)
