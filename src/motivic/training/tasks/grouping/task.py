"""The examples and the loss of the grouping's regressions."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
import torch
from numpy.random import Generator
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from motivic.arrays import Floats, Ints
from motivic.corpus.folder import read_split
from motivic.encoder.runtime import Encoder, Vectors, load_encoder
from motivic.evaluation.grouping import LabelledPart, parts_of_rows, score_grouping
from motivic.layers.motifs.finding import SoundingBars, embed_parts, unit_of
from motivic.layers.motifs.likeness import Description, describe_part
from motivic.models.grouping.modeling_grouping import GroupingModel
from motivic.reading.midi import read_midi
from motivic.song import Song, open_song
from motivic.training.folds import fold_model, folds_of
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task
from motivic.training.tasks.grouping.composing import compose


class Examples(NamedTuple):
    regression: str
    features: Vectors  # (features, cases)
    answers: Floats  # from 0 to 1
    weights: Floats


class GroupingRecipe(Recipe):
    encoders: str  # the folder, among the data sets, of encoders that each never saw one fold of the songs
    hold_out_fold: NonNegativeInt | None = None  # to validate on, in place of the validation split
    tunes: PositiveInt  # how many to compose
    unlabelled_songs: tuple[str, str]  # the first and the last
    penalties: dict[str, float]  # on the squares of each regression's weights
    cost_of_a_wrong_yes: dict[str, float]  # where a wrong no costs 1


class GroupingTask(Task):
    """Each labelled song is embedded by an encoder that never saw it, as a user's music will be."""

    model_class, recipe_class = GroupingModel, GroupingRecipe

    def prepare(self) -> None:
        recipe, data = self.recipe, self.dataset("pop909")
        random = np.random.default_rng(recipe.seed)
        songs, folds = read_split(data, "songs", "train"), folds_of(data)
        encoders = [
            load_encoder(fold_model(Path(self.data, recipe.encoders), fold)) for fold in range(len(folds))
        ]
        found = [each for _ in range(recipe.tunes) for each in from_new_tune(encoders[0], random)]
        first, last = recipe.unlabelled_songs
        unlabelled = songs.filter((pc.field("song") >= first) & (pc.field("song") <= last))
        for row in unlabelled.select(["song", "midi"]).to_pylist():
            found += from_track_names(open_song(read_midi(row["midi"], row["song"])[0]), encoders[0])
        self.held_out = parts_of_rows(read_split(data, "songs", "validation")), load_encoder()
        for fold, (names, encoder) in enumerate(zip(folds, encoders, strict=True)):
            parts = parts_of_rows(songs.filter(pc.field("song").isin(names)))
            if fold == recipe.hold_out_fold:
                self.held_out = parts, encoder
            else:
                found += (each for part in parts for each in from_labels(part, encoder, random))
        self.cases = {}
        for name, regression in self.model.regressions.items():
            _, *columns = zip(*(each for each in found if each.regression == name), strict=True)
            features, answers, weights = (np.concatenate(column, axis=-1) for column in columns)
            self.cases[name] = features, answers, np.cumsum(weights / weights.sum())
            regression.mean[:] = torch.tensor(features.mean(1))
            regression.spread[:] = torch.tensor(features.std(1) + 1e-6)

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        batch: dict[str, Any] = {}
        for name, (features, answers, shares) in self.cases.items():
            drawn = shares[:-1].searchsorted(np.sort(random.random(count)))
            batch |= {name: features[:, drawn], f"{name} answers": answers[drawn]}
        return batch

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        odds, terms = self.predict(**{name: batch[name] for name in self.cases}), {}
        for name, regression in self.model.regressions.items():
            answers = batch[f"{name} answers"]
            costs = torch.where(answers > 0, 1, self.recipe.cost_of_a_wrong_yes.get(name, 1))
            penalty = self.recipe.penalties.get(name, 0) * regression.weight.square().sum() / 2
            terms[name] = binary_cross_entropy_with_logits(odds[f"{name}_odds"], answers, costs) + penalty
        return terms | {"loss": torch.stack([*terms.values()]).sum()}

    def validate(self) -> Scores:
        return {"ARI": float(np.mean(score_grouping(*self.held_out)["ari"]))}


def pair_examples(regression: str, part: Description, shares: Floats) -> Examples:
    """Every two bars that differ. `shares` (bars, motifs) has each bar's share in each motif, or zeros."""
    first, second = np.triu_indices(len(shares), 1)
    labelled, same = shares.sum(1) > 0, shares @ shares.T
    kept = labelled[first] & labelled[second] & (part.rows[first] != part.rows[second])
    first, second = first[kept], second[kept]
    features = part.features(regression, np.arange(part.rows.max() + 1))
    features = features[:, part.rows[first], part.rows[second]]
    if regression == "tune":  # every returning bar counts alike, or a few large motifs would outweigh all
        weights = np.where(same[first, second], 1 / (same.sum(1)[first] - 1).clip(1), 1)
    else:  # every song counts alike
        weights = np.ones(len(first)) / max(len(first), 1)
    return Examples(regression, features, same[first, second], weights)


def part_example(regression: str, part: Description, answer: bool) -> Examples:
    return Examples(
        regression, part.features(regression, part.rows[:1])[:, 0], np.full(1, float(answer)), np.ones(1)
    )


def sounding_bars(song: Song, encoder: Encoder) -> SoundingBars:
    return SoundingBars.of(song, 0, embed_parts(song, encoder)[0], encoder)


def from_labels(labelled: LabelledPart, encoder: Encoder, random: Generator) -> list[Examples]:
    song, piano = labelled.song, sounding_bars(labelled.song, encoder)
    motifs = np.unique(labelled.motifs, return_inverse=True)[1]
    counts = np.zeros((len(song.grid) + 2, motifs.max() + 1))
    np.add.at(counts, (np.searchsorted(song.grid.edges, labelled.times, "right"), motifs), 1)
    counts = counts[1 + piano.indexes]
    totals = counts.sum(1, keepdims=True)
    pairs = pair_examples("accompaniment", piano.describe(), counts / totals.clip(1) * (totals > 1))

    def excerpt(rows: Ints) -> Description:
        return describe_part(piano.bars.take(rows), piano.vectors[rows], np.arange(len(rows)))

    # A whole song has some of everything. Its excerpts show the accompaniments that keep to one texture.
    sizes = [count for count in (4, 8, 8, 16, 16, 32) if count < len(piano.places)]
    pianos = [excerpt(random.integers(len(piano.places) - count) + np.arange(count)) for count in sizes]
    pianos += [piano.describe(), sounding_bars(open_song(song, metre="2/4"), encoder).describe()]
    # Bars that return are no noise, even in no order.
    shuffled = part_example("is_noise", excerpt(random.permutation(len(piano.places))), False)
    return [
        pairs,
        shuffled,
        *(part_example(name, each, False) for name in ("is_tune", "is_noise") for each in pianos),
    ]


def from_track_names(song: Song, encoder: Encoder) -> list[Examples]:
    """A song without labels still says which of its tracks is the tune."""
    song = Song(song.piece, song.parts, song.grid)  # so that its bars are found once
    piano, melody = (
        sounding_bars(open_song(song, tracks=[name]), encoder).describe() for name in ("PIANO", "MELODY")
    )
    cases = ("is_tune", piano, False), ("is_tune", melody, True), ("is_noise", piano, False)
    return [part_example(*case) for case in cases]


def from_new_tune(encoder: Encoder, random: Generator) -> list[Examples]:
    bars, motifs = compose(random)
    part = describe_part(
        bars, encoder.embed(bars, flat_velocity=True) / unit_of(encoder), np.arange(len(bars))
    )
    pairs = pair_examples("tune", part, np.eye(motifs.max() + 1)[motifs])
    if motifs.max() == len(motifs) - 1:
        return [pairs, part_example("is_noise", part, True)]
    # Taking an accompaniment for a tune shatters it, so only single lines are examples of tunes.
    return [pairs] if part.habits["mean chord size"] else [pairs, part_example("is_tune", part, True)]
