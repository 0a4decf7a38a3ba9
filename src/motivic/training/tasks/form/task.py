"""The batches and the loss of the form."""

from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.functional import nll_loss

from motivic.arrays import NONE
from motivic.encoder.runtime import load_encoder
from motivic.evaluation.form import BARS_GIVEN, score_piece
from motivic.evaluation.form_data import SONATAS, config_of, read_annotated
from motivic.layers.form.boundaries import span_probabilities
from motivic.models.form.modeling_form import FormModel
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task
from motivic.training.tasks.form.examples import example, labelled, medley


class Corpus(BaseModel, extra="forbid"):
    share: PositiveFloat  # of the pieces in a batch, beside the other corpora's
    arrangements: NonNegativeInt  # of each piece, beside the piece itself
    medleys: NonNegativeFloat  # of each piece and each arrangement, on average
    held_out: NonNegativeInt = 0  # pieces of the train split to validate on


class FormRecipe(Recipe):
    corpora: dict[str, Corpus]  # by the name of the data set
    noise: NonNegativeFloat  # on each barline's features, in standard deviations


class FormTask(Task):
    """Maximises the likelihood of the annotators' divisions, of their upbeats and of their letters."""

    model_class, recipe_class = FormModel, FormRecipe

    def prepare(self) -> None:
        random, shares = np.random.default_rng(self.recipe.seed), []
        self.pieces, self.held_out = [], {}
        for name, corpus in self.recipe.corpora.items():
            config = config_of(data := self.dataset(name))
            pieces, own = read_annotated(data, config, "train"), []
            for piece, copy in product(pieces[corpus.held_out :], range(1 + corpus.arrangements)):
                whole = labelled(piece, random, arrange=copy > 0)
                medleys = [medley(whole, random) for _ in range(int(corpus.medleys + random.random()))]
                own += [example(each, random, config == SONATAS) for each in (whole, *medleys)]
            self.pieces += own
            self.held_out[config] = pieces[: corpus.held_out]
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
        chosen, places, is_sonata = map(batch.pop, ("chosen", "places", "is_sonata"))
        levels, same, weights = batch.pop("letters").T
        found = self.predict(**batch)
        odds = found["letter_odds"].gather(1, levels.long()[:, None])[:, 0]
        scores = torch.cat([found["span_scores"], found["sonata_scores"] * is_sonata[:, None, None]], 2)
        pieces = np.split(scores.numpy(force=True), batch["bounds"][:, 0].unique()[1:].tolist())
        chances = torch.from_numpy(np.concatenate(list(map(span_probabilities, pieces)))).to(scores)
        evenly = 0.1 + is_sonata / 2  # so that the few sonatas weigh as much as the rest
        terms = {
            # It has the gradient of the divisions' log loss: each span's chance, less whether it was chosen.
            "spans": (scores * (chances - chosen.repeat(1, 1, 2))).sum(),
            "sonata": log_loss(found["sonata_odds"], is_sonata, evenly, reduction="sum"),
            "places": nll_loss(found["place_log_chances"], places, ignore_index=NONE, reduction="sum"),
            "letters": 10 * log_loss(odds, same, weights, reduction="sum"),
        }
        terms["loss"] = torch.stack([*terms.values()]).sum()
        return {name: term / len(scores) for name, term in terms.items()}

    def validate(self) -> Scores:
        scores: Scores = {}
        for config, pieces in self.held_out.items():
            rows = [score_piece(piece, config, BARS_GIVEN, load_encoder()) for piece in pieces]
            for name in rows[0] if rows else ():
                scores[f"{config} {name}"] = float(np.nanmean([row[name] for row in rows]))
        return scores
