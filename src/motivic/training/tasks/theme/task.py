"""The theme encoder learns, without labels, to place two views of one passage together."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.random import Generator
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from motivic.models.bar_encoder.losses import Objective
from motivic.models.saving import write_model_folder
from motivic.models.theme.feature_extraction_theme import ThemeFeatureExtractor
from motivic.models.theme.modeling_theme import ThemeModel
from motivic.models.theme.passage_grid import Passages, lay_out
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task
from motivic.training.tasks.theme.figures import Figures, change
from motivic.training.tasks.theme.music import Music, read_scores
from motivic.training.tasks.theme.variations import draw_excerpts, vary

VALIDATION_PAIRS = 1024


class ThemeRecipe(Recipe):
    loss: Literal["contrastive", "triplet", "vicreg"] = "contrastive"
    temperature: PositiveFloat = 0.1
    margin: PositiveFloat = 0.3
    expander_size: PositiveInt = 512
    vicreg_weights: tuple[float, float, float] = (25, 25, 1)

    sources: dict[str, float] = {"quartets": 1}  # how often bars come from "lieder", "quartets" and "pop909"
    plainness: float = 1  # how strongly passages that are like themes are preferred
    figure_share: float = 0.4  # of the pairs. Half of these are played, and half sung
    # The chance of each change, to bars and to the two kinds of figure.
    variations: dict[str, float] = {}
    played_figures: dict[str, float] = {}
    sung_figures: dict[str, float] = {}


class Views:
    """Draws pairs of views from some music."""

    def __init__(self, music: Music, recipe: ThemeRecipe) -> None:
        self.music, self.recipe, self.figures = music, recipe, Figures(music)
        self.weights = np.zeros(len(music.bars))
        for source, share in recipe.sources.items():
            own = music.bars * (music.sources == source)
            self.weights += share * own / max(own.sum(), 1)

    def of_bars(self, random: Generator, count: int) -> list[Passages]:
        """Two views of an even number of passages."""
        pieces = random.choice(len(self.weights), count // 2, p=self.weights / self.weights.sum())
        excerpts = draw_excerpts(self.music, pieces, random, self.recipe.plainness)
        return [vary(self.music, excerpts, self.recipe.variations, random) for _ in range(2)]

    def of_figures(self, random: Generator, count: int, sung: bool) -> list[Passages]:
        chances = self.recipe.sung_figures if sung else self.recipe.played_figures
        firsts, variants, sizes = self.figures.draw(count, sung, random)
        others = np.where(random.random(count) < chances.get("real_variant", 0), variants, firsts)
        return [change(self.music, each, sizes, chances, random) for each in (firsts, others)]

    def batch(self, random: Generator, count: int) -> dict[str, Any]:
        """The encoder's inputs for `count` first views, and then their second views."""
        figures = int(count * self.recipe.figure_share / 2)
        kinds = [self.of_bars(random, count - 2 * figures)]
        kinds += [self.of_figures(random, figures, sung) for sung in (False, True) if figures]
        grids = [lay_out(kind[view]) for view in range(2) for kind in kinds]
        return {name: np.concatenate([grid[name] for grid in grids]) for name in grids[0]}


class ThemeTask(Task):
    model_class, recipe_class = ThemeModel, ThemeRecipe

    def __init__(self, model: Any, recipe: Any, data: str | Path = "") -> None:
        super().__init__(model, recipe, data)
        settings = recipe.model_dump(
            include={"loss", "temperature", "margin", "expander_size", "vicreg_weights"}
        )
        self.objective = Objective(model.config.embedding_size, **settings)

    def prepare(self) -> None:
        folders = self.dataset("openscore"), self.dataset("pop909")
        self.views, self.held_out = (
            Views(Music(list(read_scores(*folders, split))), self.recipe) for split in ("train", "validation")
        )

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        return self.views.batch(random, count)

    def loss(self, batch: Any) -> dict[str, Tensor]:
        with self.autocast():
            vectors = self.model(batch["classes"], batch["line"]).pooler_output
        return self.pair_loss(vectors.float().unflatten(0, (2, -1)))

    def pair_loss(self, views: Tensor, related: Tensor | None = None) -> dict[str, Tensor]:
        """The recipe's loss of (2, pairs, size) unit vectors. `related` pairs are not negatives."""
        if related is None:
            related = torch.eye(views.shape[1], dtype=torch.bool, device=views.device)
        if self.recipe.loss == "triplet":
            # The nearest negative that is further than the positive (Schroff et al. 2015).
            cosines = (views[0] @ views[1].T).detach()
            ranks = torch.where(cosines < cosines.diagonal()[:, None], cosines, -2 - cosines)
            views = torch.cat([views, views[1:, ranks.masked_fill(related, -4).argmax(1)]])
        elif self.recipe.loss == "vicreg":  # its expander expects each dimension to have a spread near 1
            views = views * views.shape[-1] ** 0.5
        return self.objective(views, related)

    def validate(self) -> Scores:
        """How often a view of held-out music finds its other view first."""
        random, scores = np.random.default_rng(0), {}
        for name, pairs in {
            "bars": self.held_out.of_bars(random, VALIDATION_PAIRS),
            "played figures": self.held_out.of_figures(random, VALIDATION_PAIRS, sung=False),
            "sung figures": self.held_out.of_figures(random, VALIDATION_PAIRS, sung=True),
        }.items():
            first, second = (self.model.run(**lay_out(each))["pooler_output"] for each in pairs)
            scores[name] = ((first @ second.T).argmax(axis=1) == np.arange(len(first))).mean()
        return scores

    def save(self, folder: Path, onnx: bool) -> None:
        ThemeFeatureExtractor.register_for_auto_class("AutoFeatureExtractor")
        write_model_folder(
            self.model, folder, _VectorsAlone(self.model) if onnx else None, [ThemeFeatureExtractor()]
        )


class _VectorsAlone(torch.nn.Module):
    def __init__(self, model: ThemeModel) -> None:
        super().__init__()
        self.model, self.example_inputs = model, model.example_inputs

    def forward(self, classes: Tensor, line: Tensor) -> dict[str, Tensor]:
        return {"pooler_output": self.model(classes, line, return_dict=True).pooler_output}
