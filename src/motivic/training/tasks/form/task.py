"""The batches and the loss of the form."""

from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.functional import nll_loss

from motivic.arrays import NONE
from motivic.evaluation.form_data import SONATAS
from motivic.layers.form.boundaries import CERTAIN, span_probabilities
from motivic.models.form.modeling_form import FormModel
from motivic.training.tasks.form.corpora import CorporaRecipe, CorporaTask
from motivic.training.tasks.form.examples import example, heard, medley


class FormTask(CorporaTask):
    """Maximises the likelihood of the annotators' divisions and of their upbeats."""

    model_class, recipe_class = FormModel, CorporaRecipe

    def prepare(self) -> None:
        random, shares = np.random.default_rng(self.recipe.seed), []
        self.pieces = []
        for corpus, config, pieces in self.read_corpora():
            own = []
            for piece, copy in product(pieces, range(1 + corpus.arrangements)):
                whole = heard(piece, random, arrange=copy > 0)
                medleys = [medley(whole, random) for _ in range(int(corpus.medleys + random.random()))]
                own += [example(each, random, config == SONATAS) for each in (whole, *medleys)]
            self.pieces += own
            shares += [corpus.share / len(own)] * len(own)
        self.shares = np.divide(shares, sum(shares))
        self.spread = np.vstack([piece["barlines"] for piece in self.pieces[::10]]).std(0, dtype=np.float32)

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        """Pieces end to end."""
        pieces = [self.pieces[index] for index in random.choice(len(self.pieces), count, p=self.shares)]
        batch = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        sizes = np.array([len(piece["bounds"]) for piece in pieces])
        firsts = np.repeat(sizes.cumsum() - sizes, sizes)[:, None]
        noise = self.recipe.noise * self.spread * random.standard_normal(batch["barlines"].shape, np.float32)
        rows = {name: batch[name] + firsts for name in ("partners", "bounds")}
        return batch | rows | {"barlines": batch["barlines"] + noise}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        chosen, is_open, places, is_sonata = map(batch.pop, ("chosen", "is_open", "places", "is_sonata"))
        found, firsts = self.predict(**batch), batch["bounds"][:, 0].unique()[1:].tolist()

        def spans_term(scores: Tensor, is_used: Tensor) -> Tensor:
            """It has the gradient of the divisions' log loss."""
            pieces = (np.split(each.numpy(force=True), firsts) for each in (scores, chosen, is_open, is_used))
            return (scores * torch.from_numpy(np.concatenate([*map(_excess, *pieces)])).to(scores)).sum()

        evenly = 0.1 + is_sonata / 2  # so that the few sonatas weigh as much as the rest
        terms = {
            "spans": spans_term(found["span_scores"], torch.ones_like(is_sonata)),
            "sonata spans": spans_term(found["sonata_scores"], is_sonata),
            "sonata": log_loss(found["sonata_odds"], is_sonata, evenly, reduction="sum"),
            "places": nll_loss(found["place_log_chances"], places, ignore_index=NONE, reduction="sum"),
        }
        terms["loss"] = torch.stack([*terms.values()]).sum()
        return {name: term / len(chosen) for name, term in terms.items()}


def _excess(scores: NDArray, chosen: NDArray, is_open: NDArray, is_used: NDArray) -> NDArray:
    """Each span's chance, less its chance among the divisions that agree with the annotators."""
    if not is_used[0]:
        return np.zeros_like(scores)
    if is_open.any():
        hints = np.where(is_open, 0, CERTAIN * (2 * chosen.sum(1) - 1))
        chosen = span_probabilities(scores + hints[:, None])
    return span_probabilities(scores) - chosen
