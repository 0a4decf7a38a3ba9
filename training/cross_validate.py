"""Scores a recipe on the labelled training songs, which leaves the validation songs for a final candidate."""

import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import pyarrow.compute as pc

from motivic.cli.script import Script, say
from motivic.corpus.folder import read_split
from motivic.corpus.rows import table_bars
from motivic.encoder.runtime import load_encoder
from motivic.evaluation.grouping import parts_of_rows, score_grouping
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.retrieval import score_retrieval
from motivic.evaluation.score_table import Score
from motivic.training.folds import folds_of
from motivic.training.loop import run_recipe
from motivic.training.recipe import parse_settings, read_recipe
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe

WORST_SHOWN = 5

# For each measure, values and the song of each.
Results = dict[str, list[tuple[float, str]]]


def train_without(songs: list[str], recipes: list[EncoderRecipe], data: str, folder: Path) -> Path:
    """Run the recipes one after another, with `songs` held out of them all."""
    model = None
    for number, recipe in enumerate(recipes):
        out = folder / str(number)
        run_recipe(recipe.changed(hold_out=songs, onnx=False, trackers=[]), data, out, model)
        model = out
    assert model is not None
    return model


def score_fold(model: Path, data: str, songs: list[str], results: Results) -> None:
    encoder, among = load_encoder(model), pc.field("song").isin(songs)
    rows = read_split(data, "labeled", "train").filter(among)
    bars, labels, names = table_bars(rows), rows["label"].to_numpy(), rows["song"].to_pylist()
    played, flat = (
        score_retrieval(encoder.embed(bars, each), labels, names).per_query for each in (False, True)
    )
    results["P@5"] += zip(played["precision@5"], names, strict=True)
    results["P@5 at flat velocity"] += zip(flat["precision@5"], names, strict=True)
    results["mAP within the song"] += zip(played["map_within_song"], names, strict=True)
    parts = parts_of_rows(read_split(data, "songs", "train").filter(among))
    sources = [part.song.piece.source for part in parts]
    results["Grouping ARI"] += zip(score_grouping(parts, encoder)["ari"], sources, strict=True)


def describe(measure: str, results: list[tuple[float, str]]) -> str:
    values, songs = map(np.array, zip(*results, strict=True))
    by_song = {song: np.nanmean(values[songs == song]) for song in np.unique(songs)}
    worst = ", ".join(
        f"{song} ({100 * by_song[song]:.0f})"
        for song in sorted(by_song, key=by_song.__getitem__)[:WORST_SHOWN]
    )
    return f"{measure:<21} {Score(*bootstrap_interval(values, songs))}   worst: {worst}"


@click.command(cls=Script)
@click.option(
    "--recipe",
    "files",
    type=click.Path(path_type=Path),
    multiple=True,
    required=True,
    help="A YAML file. Repeat it to fine-tune.",
)
@click.option("--data", required=True, metavar="DIR|ID", help="The folder from dataset_builders/pop909.py.")
@click.option(
    "--set", "changes", default="{}", metavar="YAML", help='Changes to the first recipe: "{steps: 500}".'
)
@click.option("--out", type=click.Path(path_type=Path), help="Keep the trained models here.")
def main(files: tuple[Path, ...], data: str, changes: str, out: Path | None) -> None:
    """Cross-validate over the labelled training songs. A fold's songs are kept out of all its training."""
    recipes = [read_recipe(file) for file in files]
    recipes[0] = recipes[0].changed(**parse_settings(changes, "--set"))
    folds = folds_of(data)
    songs = sorted(song for fold in folds for song in fold)
    # Without the people's labels, one model that has seen none of these songs serves every fold.
    uses_labels = any(
        (recipe.positives == "labels" or recipe.label_weight) and recipe.data != "synthetic"
        for recipe in recipes
    )
    results: Results = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for number, fold in enumerate(folds):
            folder = (out or Path(scratch)) / f"fold-{number + 1}"
            if uses_labels or number == 0:
                model = train_without(fold if uses_labels else songs, recipes, data, folder)
            score_fold(model, data, fold, results)
    say("\n".join(describe(*each) for each in results.items()))


if __name__ == "__main__":
    main()
