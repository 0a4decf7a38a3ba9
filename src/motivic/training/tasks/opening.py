"""The opening model learns from songs and quartets whose tune is known, with and without an introduction."""

from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor

from motivic.arrays import Flags, Floats, Ints
from motivic.layers.patterns.opening import CANDIDATES, opening_traits
from motivic.melody import Voices
from motivic.melody.tune import likeliest_line, tune_odds
from motivic.models.opening.modeling_opening import OpeningModel
from motivic.models.runner import load_network
from motivic.music.notes import STRIDE
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task
from motivic.training.tasks.tune import (
    ARRANGEMENTS,
    END,
    KEY,
    LABEL,
    PART,
    START,
    TUNE,
    UNKNOWN,
    read_examples,
)

HEAD = 5  # notes, by whose intervals the theme is known


class OpeningRecipe(Recipe):
    pieces: dict[str, int]  # how many arrangements to make of "pop909", "lieder" and "quartets"
    chances: dict[str, float]  # of each of the tune model's ways to rearrange one, in order
    without_intro: float  # the share that start with the tune, as most instrumental pieces do
    with_other_intro: float  # of those, the share that get the tune of another piece before it
    tune_stated: float  # the share in which the file says which part has the tune
    most_notes: int


class OpeningTask(Task):
    model_class, recipe_class = OpeningModel, OpeningRecipe

    def prepare(self) -> None:
        random = np.random.default_rng(self.recipe.seed)
        self.held_out = self._arranged("validation", random, 0.1)
        sources = self._arranged("train", random, 1).values()
        self.traits, self.answers = map(np.concatenate, zip(*sources, strict=True))

    def _arranged(self, split: str, random: Generator, share: float) -> dict[str, tuple[Floats, Flags]]:
        """For each source, the traits of its arrangements' candidates, and which of those start the theme."""
        result: dict[str, tuple[Any, Flags]] = {}
        for source, pieces in read_examples(self, split).items():
            pieces = [each[: self.recipe.most_notes] for each in pieces if _has_theme(each)]
            drawn = random.integers(len(pieces), size=(round(share * self.recipe.pieces[source]) or 1, 2))
            examples = (self._example(pieces[own].copy(), pieces[other], random) for own, other in drawn)
            traits, answers = zip(*(each for each in examples if each[1].any()), strict=True)
            result[source] = np.array(traits, np.float32), np.array(answers)
        return result

    def _example(self, notes: Ints, other: Ints, random: Generator) -> tuple[Floats, Flags]:
        recipe = self.recipe
        if is_cut := random.random() < recipe.without_intro:
            notes = _from_the_tune(notes, random)
        for name, chance in recipe.chances.items():
            if random.random() < chance:
                notes = ARRANGEMENTS[name](notes, random)
        theme = np.unique(notes[notes[:, LABEL] == TUNE][:, [START, KEY]], axis=0)
        if is_cut and random.random() < recipe.with_other_intro:
            intro = _from_the_tune(other, random)
            intro = intro[intro[:, START] < intro[0, START] + QUARTER * 2 ** random.uniform(2.5, 5)]
            intro[:, :KEY] += notes[:, START].min() - intro[:, START].max() - QUARTER * random.integers(1, 4)
            intro[:, PART] = intro[:, PART].clip(max=notes[:, PART].max())
            notes = np.vstack([intro, notes])
            notes[:, :KEY] += (lead := -intro[0, START])
            theme[:, 0] += lead
        odds = np.full(len(notes), -np.inf)
        rows = np.flatnonzero((notes[:, LABEL] == TUNE) | (random.random() > recipe.tune_stated))
        odds[rows] = tune_odds(*notes[rows, :LABEL].T.copy())
        voices = Voices(notes[:, START], notes[:, END] - notes[:, START], *notes[:, KEY:LABEL].T)
        odds = odds[voices.rows]
        candidates, traits = opening_traits(voices, likeliest_line(voices.ticks, odds), odds)
        # An introduction that plays the theme gives the same figure, and a later return may too.
        keys, head = voices.ticks * STRIDE + voices.pitches, (theme @ [STRIDE, 1])[: HEAD + 1]
        is_answer = np.isin(keys[candidates, None] + head - head[0], keys).all(1)
        is_answer &= (voices.ticks[candidates] < theme[0, 0]) & traits[: len(candidates), 1].astype(bool)
        is_answer |= keys[candidates] == head[0]
        return traits, np.pad(is_answer, (0, CANDIDATES - len(candidates)))

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        rows = random.integers(len(self.traits), size=count)
        return {"traits": self.traits[rows], "answers": self.answers[rows]}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        scores = self.predict(traits=batch["traits"])["scores"]
        right = scores.masked_fill(~batch["answers"], -np.inf)
        return {"loss": (scores.logsumexp(1) - right.logsumexp(1)).mean()}

    def validate(self) -> Scores:
        network = load_network("opening")
        return {
            source: answers[np.arange(len(answers)), network(traits=traits)["scores"].argmax(1)].mean()
            for source, (traits, answers) in self.held_out.items()
        }


def _has_theme(notes: Ints) -> bool:
    """Whether the tune is known from its first note, and its opening returns."""
    rows = np.flatnonzero(notes[:, LABEL] == TUNE)
    if len(rows) <= 2 * HEAD or (notes[: rows[0], LABEL] == UNKNOWN).any():
        return False
    heads = np.lib.stride_tricks.sliding_window_view(np.diff(notes[rows, KEY]), HEAD - 1)
    return bool((heads[HEAD:] == heads[0]).all(1).any())


def _from_the_tune(notes: Ints, random: Generator) -> Ints:
    """Without the intro, or with only its last beat or two."""
    first = notes[notes[:, LABEL] == TUNE, START].min()
    return notes[notes[:, START] >= first - QUARTER * random.choice([0, 0, 0, 1, 2])]


TASK = OpeningTask
