"""Fits the logistic regressions of `motivic.layers.motifs.likeness`. Their card has the command."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow.compute as pc
import yaml
from cross_validate import describe, fold_model, folds_of
from grouping_tunes import compose
from numpy.random import Generator
from scipy.optimize import minimize

from motivic.arrays import Floats, Ints, logistic
from motivic.cli.script import Script, say
from motivic.corpus.folder import read_split
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.evaluation.grouping import LabelledPart, parts_of_rows, score_grouping
from motivic.layers.motifs.likeness import WEIGHTS, Description, Weights, describe_bars
from motivic.layers.motifs.parts import SoundingBars, embed_parts, unit_of
from motivic.output import atomic_path
from motivic.reading.midi import read_midi
from motivic.song import Song, open_song

# A column for each feature, one for the "answer" from 0 to 1, and one for the example's "weight".
Examples = dict[str, Floats]
Material = dict[str, list[Examples]]  # for each regression


def pair_examples(part: Description, shares: Floats) -> Examples:
    """Every two bars that differ. `shares` (bars, motifs) has each bar's share in each motif, or zeros."""
    first, second = np.triu_indices(len(shares), 1)
    labelled = shares.sum(1) > 0
    kept = labelled[first] & labelled[second] & (part.rows[first] != part.rows[second])
    first, second, rows = first[kept], second[kept], np.arange(part.rows.max() + 1)
    features = {
        name: np.broadcast_to(values, (len(rows), len(rows)))[part.rows[first], part.rows[second]]
        for name, values in part.pair_features(rows).items()
    }
    same = shares @ shares.T
    return features | {"answer": same[first, second], "partners": same.sum(1)[first] - 1}


def part_example(part: Description, answer: bool) -> Examples:
    values = part.habits | {"answer": float(answer), "weight": 1}
    return {name: np.array([value]) for name, value in values.items()}


def sounding_bars(song: Song, encoder: Encoder) -> SoundingBars:
    return SoundingBars.of(song, 0, embed_parts(song, encoder)[0], encoder)


def from_labels(labelled: LabelledPart, encoder: Encoder, random: Generator) -> Material:
    song, piano = labelled.song, sounding_bars(labelled.song, encoder)
    motifs = np.unique(labelled.motifs, return_inverse=True)[1]
    counts = np.zeros((len(song.grid) + 2, motifs.max() + 1))
    np.add.at(counts, (np.searchsorted(song.grid.edges, labelled.times, "right"), motifs), 1)
    counts = counts[1 + piano.indexes]
    totals = counts.sum(1, keepdims=True)
    pairs = pair_examples(piano.describe(), counts / totals.clip(1) * (totals > 1))
    pairs["weight"] = np.full(len(pairs["answer"]), 1 / len(pairs["answer"]))  # every song counts alike

    def excerpt(rows: Ints) -> Examples:
        return part_example(
            describe_bars(piano.bars.take(rows), piano.vectors[rows], np.arange(len(rows))), False
        )

    # A whole song has some of everything. Its excerpts show the accompaniments that keep to one texture.
    spans = [random.integers(len(piano.places) - count) + np.arange(count) for count in (4, 8, 8, 16, 16, 32)]
    halves = sounding_bars(open_song(song, metre="2/4"), encoder)
    pianos = [*(part_example(each.describe(), False) for each in (piano, halves)), *map(excerpt, spans)]
    return {
        "accompaniment": [pairs],
        "part is a tune": pianos,
        # Figures that return are no noise, even in no order.
        "part is noise": [*pianos, excerpt(random.permutation(len(piano.places)))],
    }


def from_track_names(song: Song, encoder: Encoder) -> Material:
    """A song without labels still says which of its tracks is the tune."""
    song = Song(song.piece, song.parts, song.grid)  # so that its bars are found once
    piano, melody = (
        sounding_bars(open_song(song, tracks=[name]), encoder).describe() for name in ("PIANO", "MELODY")
    )
    return {
        "part is a tune": [part_example(piano, False), part_example(melody, True)],
        "part is noise": [part_example(piano, False)],
    }


def from_new_tune(encoder: Encoder, random: Generator) -> Material:
    bars, motifs = compose(random)
    part = describe_bars(
        bars, encoder.embed(bars, flat_velocity=True) / unit_of(encoder), np.arange(len(bars))
    )
    pairs = pair_examples(part, np.eye(motifs.max() + 1)[motifs])
    # Every returning bar counts alike, or a few large motifs would outweigh all others.
    pairs["weight"] = np.where(pairs["answer"], 1 / pairs["partners"].clip(1), 1)
    if motifs.max() == len(motifs) - 1:
        return {"tune": [pairs], "part is noise": [part_example(part, True)]}
    # Taking an accompaniment for a tune shatters it, so only single lines are examples of tunes.
    is_line = not part.habits["mean chord size"]
    return {"tune": [pairs], "part is a tune": [part_example(part, True)] if is_line else []}


def fit_regression(examples: Sequence[Examples], settings: Mapping[str, Any]) -> dict[str, float]:
    """training/grouping.yaml explains the settings."""
    distances, names = settings.get("distances", []), [*settings.get("distances", []), *settings["others"]]
    *columns, answers, counts = (
        np.concatenate([each[name] for each in examples]) for name in (*names, "answer", "weight")
    )
    counts = counts / counts.sum() * np.where(answers > 0, 1, settings.get("caution", 1))
    means, scales = np.mean(columns, axis=1), np.std(columns, axis=1)
    inputs = np.column_stack([(np.transpose(columns) - means) / scales, np.ones(len(answers))])
    penalties = np.append(np.full(len(names), settings["penalty"]), 0)

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds = inputs @ weights
        value = counts @ (np.logaddexp(0, odds) - answers * odds) + penalties @ weights**2 / 2
        return value, (counts * (logistic(odds) - answers)) @ inputs + penalties * weights

    # A greater distance may never make two bars likelier to match, whatever it does in these examples.
    bounds = [(None, 0 if name in distances else None) for name in (*names, "bias")]
    fitted = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-9).x
    weights = dict(zip(names, fitted[:-1] / scales, strict=True))
    weights["bias"] = fitted[-1] - fitted[:-1] @ (means / scales)
    return {name: round(float(weight), 3) for name, weight in weights.items() if weight}


def fit(materials: Sequence[Material], recipe: Mapping[str, Any]) -> Weights:
    return {
        name: fit_regression([each for material in materials for each in material.get(name, [])], settings)
        for name, settings in recipe["regressions"].items()
    }


@click.command(cls=Script)
@click.option("--recipe", type=click.File(), required=True, help="A YAML file.")
@click.option("--data", required=True, metavar="DIR|ID", help="The folder from dataset_builders/pop909.py.")
@click.option(
    "--encoders", type=click.Path(path_type=Path), required=True, help="The --out of cross_validate.py."
)
@click.option(
    "--out", type=click.Path(path_type=Path), default=WEIGHTS, help="By default, the bundled weights."
)
def main(recipe: Any, data: str, encoders: Path, out: Path) -> None:
    """Cross-validate the grouping over the labelled training songs, and then fit it on them all.

    Each song is embedded by the encoder that never saw it, as a user's music will be.
    """
    settings = yaml.safe_load(recipe)
    random, songs = np.random.default_rng(settings["seed"]), read_split(data, "songs", "train")
    folds = [
        (
            load_encoder(fold_model(encoders, number)),
            parts_of_rows(songs.filter(pc.field("song").isin(names))),
        )
        for number, names in enumerate(folds_of(data))
    ]
    encoder = folds[0][0]
    shared = [from_new_tune(encoder, random) for _ in range(settings["tunes"])]
    first, last = settings["unlabelled_songs"]
    unlabelled = songs.filter((pc.field("song") >= first) & (pc.field("song") <= last))
    for row in unlabelled.select(["song", "midi"]).to_pylist():
        shared.append(from_track_names(open_song(read_midi(row["midi"], row["song"])[0]), encoder))
    materials = [[from_labels(part, encoder, random) for part in parts] for encoder, parts in folds]
    results: list[tuple[float, str]] = []
    for (encoder, parts), own in zip(folds, materials, strict=True):
        weights = fit([*shared, *(each for fold in materials if fold is not own for each in fold)], settings)
        scores = score_grouping(parts, encoder, weights=weights)["ari"]
        results += zip(scores, (part.song.piece.source for part in parts), strict=True)
    say(describe("Grouping ARI", results))
    weights = fit([*shared, *(each for fold in materials for each in fold)], settings)
    with atomic_path(out) as path:
        path.write_text(json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main()
