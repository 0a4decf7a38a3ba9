"""Pairs of phrases from real pieces, whose returns are varied by program."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from motivic.arrays import NONE, Floats, Ints
from motivic.encoder.runtime import load_encoder
from motivic.layers.form.boundaries import PHRASES, SECTIONS
from motivic.layers.form.lettering import OPENING, openings_in_any_key, pair_inputs
from motivic.layers.form.profiles import Profiles, profile_bars
from motivic.layers.form.similarity import Similarity
from motivic.layers.motifs import embed_parts
from motivic.models.letters.modeling_letters import LettersModel
from motivic.training.tasks.form.corpora import CorporaRecipe, CorporaTask
from motivic.training.tasks.form.examples import Labelled, labelled
from motivic.training.tasks.letters.varying import with_variations

MOST_PHRASES = 40  # of one piece, that are compared
PLAINLY_ALIKE = 0.75  # the least likeness of two openings that are the same music, where nobody has said


class LettersRecipe(CorporaRecipe):
    chances: dict[str, float]  # of each variation, in the order in which they are tried
    scrambled: NonNegativeFloat  # the share of the copies in which nothing returns


class LettersTask(CorporaTask):
    """Maximises the likelihood that two phrases share a letter, or do not."""

    model_class, recipe_class = LettersModel, LettersRecipe

    def prepare(self) -> None:
        random, corpora = np.random.default_rng(self.recipe.seed), []
        for corpus, _, pieces in self.read_corpora():
            own = []
            for piece in pieces:
                song = piece.song(bars_given=True)
                plain = labelled(piece, song, profile_bars(song, embed_parts(song, load_encoder())))
                own.append(_pairs(plain.bars, plain, random))
                for _ in range(corpus.arrangements):
                    times = song.grid.edges[plain.bars.indexes[plain.is_start[:, 0, PHRASES]]]
                    is_scrambled = random.random() < self.recipe.scrambled
                    chances = {"scrambled": 1.0} if is_scrambled else self.recipe.chances
                    varied = with_variations(song, times[1:], chances, 1 if is_scrambled else 0.5, random)
                    bars = profile_bars(varied, embed_parts(varied, load_encoder()))
                    bars = bars[bars.indexes.searchsorted(plain.bars.indexes).clip(max=len(bars) - 1)]
                    own.append(_pairs(bars, plain, random))
                    own[-1][:, -2] *= not is_scrambled
            corpora.append(rows := np.vstack(own))
            rows[:, -1] *= corpus.share / rows[:, -1].sum()
        rows = np.vstack(corpora)
        self.pairs, self.same, self.shares = rows[:, :-2], rows[:, -2], rows[:, -1].cumsum(dtype=float)
        self.spread = self.pairs.std(0)

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        rows = self.shares.searchsorted(random.random(count) * self.shares[-1])
        noise = (
            self.recipe.noise * self.spread * random.standard_normal((count, len(self.spread)), np.float32)
        )
        return {"pairs": self.pairs[rows] + noise, "same": self.same[rows]}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"loss": log_loss(self.predict(pairs=batch["pairs"])["log_odds"], batch["same"])}


def _pairs(bars: Profiles, plain: Labelled, random: Generator) -> NDArray:
    """Rows of the network's inputs, how far the two phrases were the same music, and the pair's weight."""
    is_start = plain.is_start[:, random.integers(plain.is_start.shape[1]), PHRASES]
    edges = np.flatnonzero(np.append(is_start, True))
    # Letters are learnt on boundaries that are partly wrong, as found ones are.
    is_kept, is_halved = random.random((2, len(edges) - 1)) < [[0.92], [0.08]]
    edges = np.unique([0, *edges[:-1][is_kept], *((edges[1:] + edges[:-1]) // 2)[is_halved], edges[-1]])
    chosen = np.sort(random.permutation(len(edges) - 1)[:MOST_PHRASES])
    first, second = chosen[np.array(np.triu_indices(len(chosen), 1))]
    weights = np.sqrt(np.diff(edges)[first] * np.diff(edges)[second])
    inputs = pair_inputs(Similarity(bars), edges, chosen)
    same = _same_music(plain, edges)[first, second]
    return np.column_stack([inputs, same, weights / max(weights.sum(), 1)]).astype(np.float32)


def _same_music(piece: Labelled, edges: Ints) -> Floats:
    """For each two phrases, from 0 to 1: by the annotators' letters or, without any, by how they open."""
    if piece.letters[0, 0, PHRASES] != NONE:
        return np.mean([_same_letter(own, edges) for own in piece.letters[..., PHRASES].T], axis=0)
    starts, lengths = edges[:-1], np.diff(edges)
    openings = (openings_in_any_key(piece.bars, starts, lengths.clip(max=n)) for n in (2, OPENING))
    likeness = np.max([each[..., :3].mean(2) for each in openings], axis=0)
    # Two sections of one letter open with the same phrase, however the composer has varied it.
    letters = np.where(piece.is_start[starts, 0, SECTIONS], piece.letters[starts, 0, SECTIONS], NONE)
    return np.asarray((likeness > PLAINLY_ALIKE) | ((letters == letters[:, None]) & (letters != NONE)), float)


def _same_letter(letters: Ints, edges: Ints) -> Floats:
    shares = np.add.reduceat(letters[:, None] == np.unique(letters), edges[:-1], dtype=float)
    shares /= np.linalg.norm(shares, axis=1, keepdims=True)
    return shares @ shares.T
