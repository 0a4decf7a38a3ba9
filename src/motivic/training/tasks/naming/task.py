"""The examples and the loss of the model that names a form."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from motivic.encoder.runtime import load_encoder
from motivic.errors import UsageError
from motivic.evaluation.form_names_data import NO_NAME, NamedPiece
from motivic.layers.form.evidence import Evidence
from motivic.layers.form.names import FORMS, SHORTEST, weigh_plans
from motivic.layers.form.phrasing import STRETCH, Phrasing
from motivic.layers.motifs import embed_parts
from motivic.models.identity import bundled_folder
from motivic.models.naming.modeling_naming import NamingModel
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task
from motivic.training.tasks.naming.examples import named_pieces


class NamingRecipe(Recipe):
    real: dict[str, int]  # how many pieces of each data set, beside all of OpenScore's
    assembled: dict[str, int]  # how many of each form
    penalty: float  # on the squares of the weights


def example(piece: Evidence, forms: Iterable[str]) -> dict[str, NDArray]:
    """A piece whose form has no plan is best left without a name."""
    _, traits, is_possible = weigh_plans(piece)
    is_right = np.isin([*FORMS, NO_NAME], list(forms)) & np.append(is_possible, True)
    is_right[-1] |= not is_right.any()
    return {"traits": traits, "is_possible": is_possible, "is_right": is_right}


class NamingTask(Task):
    model_class, recipe_class = NamingModel, NamingRecipe

    def prepare(self) -> None:
        if bundled_folder("harmony").name != "open":
            raise UsageError("the default harmony is not for commercial use: train with MOTIVIC_HARMONY=open")
        random = np.random.default_rng(self.recipe.seed)
        pieces = named_pieces(self.dataset, self.recipe.real, self.recipe.assembled, random)
        self.keep([each for each in map(self._example, pieces) if each])

    def _example(self, piece: NamedPiece) -> dict[str, NDArray] | None:
        phrasing = Phrasing(piece.song, embed_parts(piece.song, load_encoder()))
        fits = SHORTEST <= len(phrasing.bars) <= STRETCH
        return example(Evidence(piece.song, phrasing), piece.forms) if fits else None

    def keep(self, examples: list[dict[str, NDArray]]) -> None:
        """Take these as the examples, and standardise the model's inputs on them."""
        self.pool = {name: np.stack([each[name] for each in examples]) for name in examples[0]}
        traits = np.ma.masked_invalid(
            np.where(self.pool["is_possible"][..., None], self.pool["traits"], np.nan)
        )
        self.model.means.copy_(torch.tensor(traits.mean(0).filled(0)))
        self.model.spreads.copy_(torch.tensor(traits.std(0).filled(1).clip(0.05)))

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        rows = random.integers(len(self.pool["traits"]), size=count)
        return {name: each[rows] for name, each in self.pool.items()}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        found = self.predict(traits=batch["traits"], is_possible=batch["is_possible"])["log_chances"]
        # A few labels are wrong, and a few plans miss the form. Neither may outweigh the rest.
        surprise = -(found.exp() * batch["is_right"]).sum(1).add(0.005).log().mean()
        size = self.model.weights.square().sum() + self.model.faults.square().sum()
        return {"loss": surprise + self.recipe.penalty * size, "surprise": surprise}

    def validate(self) -> Scores:
        """On the examples that it was fitted on. `motivic evaluate form` scores others."""
        chosen = self.model.run(traits=self.pool["traits"], is_possible=self.pool["is_possible"])[
            "log_chances"
        ]
        return {"right": np.take_along_axis(self.pool["is_right"], chosen.argmax(1)[:, None], 1).mean()}
