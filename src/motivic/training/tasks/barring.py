"""The examples and the loss of the regression that chooses among barrings."""

from typing import Any, Literal

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from motivic.bars.barlines import likely_barrings
from motivic.bars.downbeats import METRES
from motivic.bars.ensemble import Ensemble
from motivic.bars.grid import COMMON_TIME, Barlines
from motivic.evaluation.barlines import barline_f1
from motivic.models.barring.modeling_barring import BarringModel
from motivic.training.task import Scores
from motivic.training.tasks.downbeats.excerpts import ExcerptRecipe, ExcerptTask


class BarringRecipe(ExcerptRecipe):
    # The share of each kind.
    signatures: dict[Literal["right", "pickup unmarked", "after silence", "default", "random", "none"], float]


class BarringTask(ExcerptTask):
    """The downbeat network is too sure of the music that it learnt, so this takes the validation split."""

    model_class, recipe_class = BarringModel, BarringRecipe

    def example(self, random: Generator) -> tuple[Tensor, Tensor]:
        """The traits and the F1 of each likely barring, under a signature that may be false or missing."""
        excerpt, shares = self.excerpt(random, "validation"), self.recipe.signatures
        music, metre = Ensemble(excerpt.pitched, excerpt.drums), excerpt.metre
        start = np.floor([2 * music.span.intended_start]) / 2
        stated = {
            "right": Barlines(excerpt.barlines, metre),
            "pickup unmarked": Barlines(start, metre),
            "after silence": Barlines(start - random.integers(excerpt.eighths) / 2, metre),
            "default": Barlines(start, COMMON_TIME),
            "random": Barlines(start, METRES[random.integers(len(METRES))]),
        }.get(random.choice(list(shares), p=list(shares.values())))
        barrings, traits = likely_barrings(music, stated)
        known = Barlines(excerpt.barlines, metre).covering(music.span)
        return torch.tensor(traits), torch.tensor([barline_f1(each.edges, known, 0.125) for each in barrings])

    def prepare(self) -> None:
        super().prepare()
        traits, f1s = zip(*map(self.numbered, range(self.recipe.pool)), strict=True)
        self.traits = pad_sequence(list(traits), batch_first=True).float()
        self.f1s = pad_sequence(list(f1s), batch_first=True, padding_value=-1)

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        rows = random.integers(len(self.f1s), size=count)
        return {"traits": self.traits[rows], "f1s": self.f1s[rows]}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        f1s = batch["f1s"]
        chances = self.predict(traits=batch["traits"])["scores"].masked_fill(f1s < 0, -torch.inf).softmax(1)
        return {"loss": -(chances * (f1s == f1s.amax(1, keepdim=True))).sum(1).clamp(min=1e-9).log().mean()}

    def validate(self) -> Scores:
        """On the examples that it was fitted on, which outnumber its weights by hundreds to one."""
        chosen = (
            self.model(self.traits)["scores"].masked_fill(self.f1s < 0, -torch.inf).argmax(1, keepdim=True)
        )
        return {"F1": self.f1s.gather(1, chosen).mean().item()}


TASK = BarringTask
