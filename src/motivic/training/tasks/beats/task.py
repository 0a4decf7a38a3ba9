"""The examples and the loss of the network that finds beats."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import dropout, nll_loss

from motivic.arrays import Ints
from motivic.bars.attacks import CHORD_SECONDS, LENGTHS, describe_attacks, length_class
from motivic.bars.tracking import BEATS_PER_BAR
from motivic.models.beats.modeling_beats import BeatsModel
from motivic.music.notes import ONSET
from motivic.training.task import Scores
from motivic.training.tasks.beats.performing import Performance, perform
from motivic.training.tasks.downbeats.excerpts import ExcerptRecipe, ExcerptTask


class BeatsRecipe(ExcerptRecipe):
    attacks: PositiveInt  # in each row of a batch
    plain_share: float  # of the performances, which are an amateur's or a band's
    busy_bar: PositiveInt  # a pianist's excerpt with fewer attacks to a bar is drawn less often
    dropout: float
    weights: dict[str, float]  # of each output's loss


class BeatsTask(ExcerptTask):
    model_class, recipe_class = BeatsModel, BeatsRecipe

    def example(self, random: Generator, split: str = "train") -> tuple[Any, Ints]:
        """Each attack's features and classes. Short pieces are played one after another."""
        parts: list[tuple[Any, Ints]] = []
        is_plain = random.random() < self.recipe.plain_share
        while sum(len(classes) for _, classes in parts) < self.recipe.attacks:
            music = self.excerpt(random, split)
            attacks = len(np.unique(music.pitched[:, ONSET].round(1))) / music.bars
            is_drawn = is_plain or random.random() < attacks / self.recipe.busy_bar
            if is_drawn and music.bars > 3 and music.metre.beats in BEATS_PER_BAR:
                played = perform(music, random, is_plain)
                parts.append((describe_attacks(played.notes, played.pedal)[1], self._classes(played)))
        features, classes = map(np.concatenate, zip(*parts, strict=True))
        return features.astype(np.float16), classes

    def _classes(self, played: Performance) -> Ints:
        first = np.flatnonzero(np.diff(played.notes[:, ONSET], prepend=-np.inf) > CHORD_SECONDS)
        is_on_beat = np.logical_or.reduceat(np.abs((played.places + 0.5) % 1 - 0.5) < 0.055, first)
        place = np.add.reduceat(played.places, first) / np.diff(first, append=len(played.places))
        beat, size = np.where(is_on_beat, np.rint(place), place).astype(int), played.beats_per_bar
        count = 2 * (np.searchsorted(BEATS_PER_BAR, size) + beat % size) + is_on_beat
        phase = np.where(is_on_beat, 0, np.clip(np.rint(12 * (place - beat)), 1, 11))
        seconds = np.array([np.diff(played.beats)[beat], np.diff(played.beats[::size])[beat // size]])
        lengths = np.rint(length_class(seconds)).clip(0, LENGTHS - 1)
        return np.column_stack([count, phase, *lengths]).astype(np.int64)

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        windows = []
        for features, classes in (self.pooled(random) for _ in range(count)):
            start = random.integers(len(classes) - self.recipe.attacks + 1)
            windows.append([rows[start : start + self.recipe.attacks] for rows in (features, classes)])
        features, classes = (np.stack(rows, axis=1) for rows in zip(*windows, strict=True))
        return {"attacks": features, "classes": classes}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        attacks, classes = batch["attacks"], batch["classes"].flatten(0, 1).T
        found = self.predict(
            attacks=attacks * dropout(attacks.new_ones(attacks.shape[1:]), self.recipe.dropout)
        )
        terms = {
            name: nll_loss(found[name].flatten(0, 1), each) for name, each in zip(found, classes, strict=True)
        }
        weighted = [weight * terms[name] for name, weight in self.recipe.weights.items()]
        return terms | {"loss": torch.stack(weighted).sum()}

    def validate(self) -> Scores:
        random, shares = np.random.default_rng(0), []
        for features, classes in (self.example(random, "validation") for _ in range(100)):
            found = self.model.run(attacks=features[:, None])
            shares.append((np.hstack([each.argmax(2) for each in found.values()]) == classes).mean(0))
        return {f"{name} accuracy": share for name, share in zip(found, np.mean(shares, 0), strict=True)}
