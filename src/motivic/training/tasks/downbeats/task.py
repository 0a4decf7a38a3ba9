"""The examples and the loss of the network that finds downbeats."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, dropout

from motivic.bars.downbeats import METRES, describe_eighths, estimate_downbeats
from motivic.bars.ensemble import Ensemble
from motivic.bars.grid import Barlines, Span
from motivic.models.downbeats.modeling_downbeats import DownbeatsModel
from motivic.training.task import Scores
from motivic.training.tasks.downbeats.excerpts import ExcerptRecipe, ExcerptTask
from motivic.training.tasks.downbeats.varying import Excerpt


class DownbeatsRecipe(ExcerptRecipe):
    # Without these two, it learns the songs by heart.
    dropout: float
    periodicity_noise: float
    metre_weight: float


class DownbeatsTask(ExcerptTask):
    model_class, recipe_class = DownbeatsModel, DownbeatsRecipe

    def example(self, random: Generator) -> tuple[Any, ...]:
        music = self.excerpt(random)
        start, features, periodicity = describe_eighths(music.pitched, music.drums, 0)
        return features, periodicity, _is_downbeat(music, start, len(features)), METRES.index(music.metre)

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        """`count` eighths of excerpts laid end to end, with gaps that the network cannot see across."""
        config, at, periodicities = self.model.config, 0, [np.zeros(self.model.config.periodicities)]
        features = np.zeros((count, config.features), np.float32)
        owners, downbeats, metres = np.zeros((3, count), np.int64)  # the gaps have the owner 0
        while at < count:
            rows, periodicity, is_downbeat, metre = self.pooled(random)
            here, at = slice(at, at + len(rows)), at + len(rows) + max(config.dilations)
            features[here], downbeats[here] = rows[: count - here.start], is_downbeat[: count - here.start]
            owners[here], metres[here] = len(periodicities), metre
            periodicities.append(periodicity)
        answers = {"downbeats": downbeats, "metres": metres}
        return {"features": features, "periodicity": np.array(periodicities), "owners": owners, **answers}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        periodicity, owners, inside = batch["periodicity"], batch["owners"], batch["owners"] > 0

        def kept(width: int) -> Tensor:
            """Each excerpt loses some features or units throughout."""
            return dropout(periodicity.new_ones(len(periodicity), width), self.recipe.dropout)[owners]

        found = self.predict(
            features=batch["features"] * kept(self.model.config.features),
            periodicity=torch.normal(periodicity, self.recipe.periodicity_noise)[owners],
            gates=kept(self.model.config.width) * inside[:, None],
        )
        smoothed = batch["downbeats"].float().clamp(0.002, 0.99)
        downbeat = binary_cross_entropy_with_logits(found["downbeat_odds"][inside], smoothed[inside])
        metre = cross_entropy(found["metre_logits"][inside], batch["metres"][inside])
        return {"loss": downbeat + self.recipe.metre_weight * metre, "downbeat": downbeat, "metre": metre}

    def validate(self) -> Scores:
        random, scores = np.random.default_rng(0), []
        for music in (self.excerpt(random, "validation") for _ in range(300)):
            odds = estimate_downbeats(Ensemble(music.pitched, music.drums), 0)
            found, known = odds.downbeats > 0, _is_downbeat(music, odds.start, len(odds.downbeats))
            f1 = 2 * (found & known).sum() / max(found.sum() + known.sum(), 1)
            scores.append((f1, METRES[odds.metres.argmax()] == music.metre))
        return dict(zip(("downbeat F1", "metre accuracy"), np.mean(scores, axis=0), strict=True))


def _is_downbeat(music: Excerpt, start: float, eighths: int) -> Any:
    barlines = Barlines(music.barlines, music.metre).covering(Span(start, start, start, start + eighths / 2))
    return np.isin(start + np.arange(eighths) / 2, barlines)
