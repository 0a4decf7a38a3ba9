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
from motivic.layers.form.evidence import Evidence
from motivic.layers.form.names import FORMS, SHORTEST, chosen_form, weigh_plans
from motivic.layers.form.phrasing import STRETCH, Phrasing
from motivic.layers.motifs import embed_parts
from motivic.models.identity import bundled_folder
from motivic.models.naming.modeling_naming import NamingModel
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task
from motivic.training.tasks.naming.examples import named_pieces

Example = dict[str, NDArray]


class NamingRecipe(Recipe):
    real: dict[str, int]  # how many pieces of each data set, beside all of OpenScore's
    assembled: dict[str, int]  # how many of each form
    held_out: int  # examples
    penalty: float  # on the squares of the weights
    noise: float  # on the traits, in their spreads


def example(traits: NDArray, is_possible: NDArray, forms: Iterable[str]) -> Example:
    """A piece whose form has no plan is best left without a name."""
    is_right = np.isin(FORMS, list(forms)) & is_possible
    is_right[-1] |= not is_right.any()
    return {"traits": traits, "is_possible": is_possible, "is_right": is_right}


class NamingTask(Task):
    model_class, recipe_class = NamingModel, NamingRecipe

    def prepare(self) -> None:
        if bundled_folder("harmony").name != "open":
            raise UsageError("the default harmony is not for commercial use: train with MOTIVIC_HARMONY=open")
        random, examples = np.random.default_rng(self.recipe.seed), []
        for _, song, forms, _ in named_pieces(self.dataset, self.recipe.real, self.recipe.assembled, random):
            phrasing = Phrasing(song, embed_parts(song, load_encoder()))
            if SHORTEST <= len(phrasing.bars) <= STRETCH:
                examples.append(example(*weigh_plans(Evidence(song, phrasing))[1:], forms))
        self.keep(examples)

    def keep(self, examples: list[Example]) -> None:
        """Take these as the examples, and standardise the model's inputs on them."""
        order = np.random.default_rng(self.recipe.seed).permutation(len(examples))
        self.held_out, self.pool = (
            {name: np.array([each[name] for each in examples])[rows] for name in examples[0]}
            for rows in np.split(order, [self.recipe.held_out])
        )
        traits = np.ma.masked_invalid(
            np.where(self.pool["is_possible"][..., None], self.pool["traits"], np.nan)
        )
        self.spreads = traits.std(0).filled(1).clip(0.05)
        self.model.means.copy_(torch.tensor(traits.mean(0).filled(0)))
        self.model.spreads.copy_(torch.tensor(self.spreads))

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        rows = random.integers(len(self.pool["traits"]), size=count)
        batch = {name: each[rows] for name, each in self.pool.items()}
        noise = self.recipe.noise * self.spreads * random.standard_normal(batch["traits"].shape)
        return batch | {"traits": (batch["traits"] + noise).astype(np.float32)}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        found = self.predict(traits=batch["traits"], is_possible=batch["is_possible"])["member_chances"]
        # A few labels are wrong, and a few plans miss the form. Neither may outweigh the rest.
        surprise = -(found * batch["is_right"][:, None]).sum(2).add(0.005).log().mean()
        size = (self.model.weights.square().sum() + self.model.faults.square().sum()) / found.shape[1]
        return {"loss": surprise + self.recipe.penalty * size, "surprise": surprise}

    def validate(self) -> Scores:
        """The held-out examples may share a source with the others. `motivic evaluate names` is stricter."""
        traits, is_possible, is_right = self.held_out.values()
        chances = self.model.run(traits=traits, is_possible=is_possible)["chances"]
        return {"right": float(is_right[np.arange(len(chances)), list(map(chosen_form, chances))].mean())}
