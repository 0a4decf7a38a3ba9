"""Runs a recipe on a data set folder."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from motivic.bars import Grid
from motivic.corpus.folder import read_split
from motivic.corpus.rows import LABELLED_TRACK, UNLABELED, covering_motifs, table_bars
from motivic.errors import UsageError
from motivic.training.loop import Result, Stage, load_start, train
from motivic.training.pool import Pool, join_pools, pool_in_other_metre, pool_of_bars, pool_of_part
from motivic.training.recipe import Recipe


def run_recipe(recipe: Recipe, data: str | Path, out: Path, model: str | Path | None = None) -> Result:
    """Train by a recipe, or carry on where the same run stopped.

    Args:
        recipe: The settings. Its `start_from` names a finished run beside `out`.
        data: The data set's folder or Hub id.
        out: The run's folder, which ends as a saved model.
        model: A saved encoder to start from, in place of `start_from`.
    """
    if model is None and recipe.start_from:
        model = out.absolute().parent / recipe.start_from
        if not model.is_dir():
            raise UsageError(f"this recipe continues from {model}: train that first, or give --model")
    start = load_start(recipe, model)
    stage = Stage("training", recipe, training_pool(recipe, data))
    return train(start, [stage], validation_pool(recipe, data), out, {"dataset": data, "base_model": model})


def training_pool(recipe: Recipe, data: str | Path) -> Pool:
    table = read_split(data, recipe.data, "train")
    if unknown := sorted(set(recipe.hold_out) - set(table["song"].unique().to_pylist())):
        raise UsageError(f"hold_out: {recipe.data}/train has no song {', '.join(unknown)}")
    table = table.filter(~_among(recipe.hold_out))
    if not len(table):
        raise UsageError("hold_out leaves no song to train on")
    return _pool_of_songs(table, recipe) if recipe.data == "songs" else pool_of_rows(table)


def validation_pool(recipe: Recipe, data: str | Path) -> Pool | None:
    """The labelled bars of the songs held out or, with none held out, those of the validation split."""
    if not recipe.hold_out:
        return pool_of_rows(read_split(data, "labeled", "validation"))
    table = read_split(data, "labeled", "train").filter(_among(recipe.hold_out))
    return pool_of_rows(table) if len(table) else None


def pool_of_rows(table: pa.Table) -> Pool:
    songs = pc.index_in(table["song"], table["song"].unique()).to_numpy().astype(np.int64)
    return pool_of_bars(table_bars(table), songs, table["label"].to_numpy())


def _among(songs: Collection[str]) -> pc.Expression:
    return pc.field("song").isin(pa.array(songs, pa.string()))


def _pool_of_songs(table: pa.Table, recipe: Recipe) -> Pool:
    """The chosen tracks, cut at the annotated downbeats."""
    pools, names = [], set()
    for song, row in enumerate(table.select(["downbeats", "labels"]).to_pylist()):
        edges = np.array(row["downbeats"])
        if len(edges) < 2:
            continue
        grid = Grid("given", edges, np.arange(1, len(edges)), np.diff(edges).round().clip(1), "")
        labels = unlabelled = np.full(len(grid), UNLABELED)
        if row["labels"]:
            spans = (np.array([span[key] for span in row["labels"]]) for key in ("start", "end", "motif"))
            labels = covering_motifs(edges, *spans)
        tracks = pa.Table.from_struct_array(table["tracks"][song].values)
        notes = table_bars(tracks)
        for number, name in enumerate(tracks["name"].to_pylist()):
            names.add(name)
            if name in recipe.tracks:
                own = labels if name == LABELLED_TRACK else unlabelled
                pools.append(pool_of_part(notes[number], grid, song, own, recipe.every_beat))
        if lengths := recipe.other_bar_lengths:
            part = notes[tracks["name"].to_pylist().index(LABELLED_TRACK)]
            pools.append(pool_in_other_metre(part, grid, song, lengths[song % len(lengths)]))
    if not pools or set(recipe.tracks) - names:
        raise UsageError(f"tracks: choose among {', '.join(sorted(names))}")
    return join_pools(pools)
