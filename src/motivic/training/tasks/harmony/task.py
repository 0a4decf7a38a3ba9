"""The sources and the loss of the harmony model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from motivic.evaluation.form_data import read_annotated
from motivic.evaluation.harmony import score_pieces
from motivic.evaluation.harmony_data import LabelledPiece, read_labelled
from motivic.models.harmony.modeling_harmony import HarmonyModel
from motivic.music.chords import QUALITIES
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task
from motivic.training.tasks.harmony.composing import compose
from motivic.training.tasks.harmony.examples import (
    UNKNOWN,
    Pool,
    accompaniment_of,
    in_other_mode,
    melody_of,
    unfinished,
    varied,
)

COMPOSED, POP_PHRASES = "composed", "pop909-phrases"
VALIDATED = ("keys", "chords", "numerals", "cadences", "phrase_starts", "modal_tonic")


class Source(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    data: str  # a data set and its config, as in "when-in-rome/songs"; or "composed"
    share: PositiveFloat  # of the excerpts, in proportion to the others
    version: Literal["whole", "melody", "accompaniment", "other mode", "varied"] = "whole"
    modes: tuple[str, ...] = ()  # only pieces that start in one of these
    most: PositiveInt | None = None  # pieces
    unfinished: float = Field(0, ge=0, le=1)  # the share of its pieces that lose their last notes
    without: tuple[Literal["cadences", "phrase_starts", "phrase_ends"], ...] = ()


class HarmonyRecipe(Recipe):
    sources: list[Source]
    phrase_weight: float = Field(0, ge=0)  # for the config, which is otherwise that of the start
    validate_on: list[str] = []  # named as a source's data is
    excerpt_steps: PositiveInt = 162
    loss_weights: dict[str, float] = {}  # by the model's outputs; any other has 1


class HarmonyTask(Task):
    model_class, recipe_class = HarmonyModel, HarmonyRecipe

    def prepare(self) -> None:
        self.pools = [self.pool(source) for source in self.recipe.sources]
        self.model.config.phrase_weight = self.recipe.phrase_weight

    def pool(self, source: Source) -> Pool:
        random = np.random.default_rng(self.recipe.seed)
        pieces = self.pieces(source, random)
        if source.version == "melody":
            pieces = map(melody_of, pieces)
        elif source.version == "accompaniment":
            pieces = map(accompaniment_of, pieces)
        elif source.version == "other mode":
            pieces = (in_other_mode(piece, random) for piece in pieces)
        elif source.version == "varied":
            pieces = (varied(piece, random) for piece in pieces)
        if source.unfinished:
            pieces = (
                unfinished(each, random) if random.random() < source.unfinished else each for each in pieces
            )
        ignored: Any = dict.fromkeys(source.without)
        return Pool(replace(piece, **ignored) for piece in pieces)

    def pieces(self, source: Source, random: Generator) -> Iterator[LabelledPiece]:
        name, _, config = source.data.partition("/")
        if name == COMPOSED:
            return (compose(random) for _ in range(source.most or 1))
        if name == POP_PHRASES:
            return (
                LabelledPiece.of(
                    each.name,
                    each.song(bars_given=True),
                    phrase_starts=[phrase.start for phrase in each.annotations[0].phrases],
                )
                for each in read_annotated(str(self.dataset(name)), config, "train")[: source.most]
            )
        pieces = list(read_labelled(self.dataset(name), config, "train"))
        if source.modes:
            pieces = [piece for piece in pieces if piece.keys and piece.keys[0].mode in source.modes]
        return (pieces[index] for index in random.permutation(len(pieces))[: source.most])

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        # Evenly spaced draws give every batch nearly the same mixture.
        shares = np.cumsum([source.share for source in self.recipe.sources])
        drawn = np.searchsorted(shares, (np.arange(count) + random.random()) / count * shares[-1])
        excerpts = [self.pools[each].excerpt(random, self.recipe.excerpt_steps) for each in drawn]
        return {name: np.stack([each[name] for each in excerpts]) for name in excerpts[0]}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        outputs = self.predict(classes=batch["classes"], rhythm=batch["rhythm"])
        roots = batch["chords"].clamp(min=0) // len(QUALITIES)
        outputs["inversions"] = outputs["inversions"].take_along_dim(roots[..., None, None], 2)
        terms, batch = {}, batch | {"guessed_changes": batch["chord_changes"]}
        for name, output in outputs.items():
            logits, right = output.flatten(2).flatten(0, 1), batch[name].flatten()
            if logits.shape[1] > 1:
                terms[name] = cross_entropy(logits, right, ignore_index=UNKNOWN, reduction="none").mean()
            else:
                terms[name] = binary_cross_entropy_with_logits(logits[:, 0], right.float(), right != UNKNOWN)
        weighted = [self.recipe.loss_weights.get(name, 1) * term for name, term in terms.items()]
        return terms | {"loss": torch.stack(weighted).sum()}

    def validate(self) -> Scores:
        scores: Scores = {}
        for data in self.recipe.validate_on:
            name, _, config = data.partition("/")
            found = score_pieces(read_labelled(self.dataset(name), config, "validation"))
            scores |= {f"{data} {each}": found[each].mean for each in VALIDATED if each in found}
        return scores
