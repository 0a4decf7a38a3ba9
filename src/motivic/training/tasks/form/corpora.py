"""The data sets of annotated form, which both the form and its letters learn from."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from motivic.encoder.runtime import load_encoder
from motivic.evaluation.form import BARS_GIVEN, score_piece
from motivic.evaluation.form_data import AnnotatedPiece, config_of, read_annotated
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task


class Corpus(BaseModel, extra="forbid"):
    share: PositiveFloat  # of a batch, beside the other corpora's
    arrangements: NonNegativeInt  # of each piece, beside the piece itself
    medleys: NonNegativeFloat = 0  # of each piece and each arrangement, on average
    held_out: NonNegativeInt = 0  # pieces of the train split to validate on
    most: PositiveInt | None = None  # pieces to read, those included


class CorporaRecipe(Recipe):
    corpora: dict[str, Corpus]  # by the name of the data set
    noise: NonNegativeFloat  # on the features, in standard deviations


class CorporaTask(Task):
    """Validates by finding the whole form of the pieces that are held out."""

    def read_corpora(self) -> Iterator[tuple[Corpus, str, list[AnnotatedPiece]]]:
        """Each corpus's settings, its config and its pieces to train on."""
        self.held_out = {}
        for name, corpus in self.recipe.corpora.items():
            config = config_of(data := self.dataset(name))
            pieces = read_annotated(data, config, "train")
            self.held_out[config] = pieces[: corpus.held_out]
            yield corpus, config, pieces[corpus.held_out : corpus.most]

    def validate(self) -> Scores:
        scores: Scores = {}
        for config, pieces in self.held_out.items():
            rows = [score_piece(piece, config, BARS_GIVEN, load_encoder()) for piece in pieces]
            for name in rows[0] if rows else ():
                scores[f"{config} {name}"] = float(np.nanmean([row[name] for row in rows]))
        return scores
