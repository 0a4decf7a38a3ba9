"""The motif level: ranks the figures, and chooses a diverse few."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.layers.patterns.figures import Figures
from motivic.layers.patterns.traits import traits
from motivic.layers.patterns.variants import with_variants
from motivic.melody.texture import Texture

SHORTLIST, MOST_MOTIFS = 1000, 12
MOST_SHARED = 0.25  # of a figure's onsets, with those of better figures

Occurrences = list[Ints]  # one pattern: each occurrence's notes, as indexes into the texture


@dataclass(frozen=True)
class Weights:
    """Of each trait. Finding variants is the costly step, so exact occurrences decide a shortlist first."""

    shortlist: Mapping[str, float]
    final: Mapping[str, float]


@cache
def bundled_weights() -> Weights:
    return Weights(**json.loads(Path(__file__).with_name("weights.json").read_bytes()))


def scores(texture: Texture, groups: Sequence[Figures], weights: Mapping[str, float]) -> list[Floats]:
    weighed = ([weights[name] * value for name, value in traits(texture, group).items()] for group in groups)
    return [np.sum(terms, axis=0) for terms in weighed]


def shortlist(texture: Texture, groups: Sequence[Figures], merits: Sequence[Floats]) -> list[Figures]:
    """The figures of most merit, now with their variants."""
    best = list(_best_first(merits))[:SHORTLIST]
    chosen = ([figure for index, figure in best if index == group] for group in range(len(groups)))
    return [
        with_variants(texture, group.prototypes[figures])
        for group, figures in zip(groups, chosen, strict=True)
        if figures
    ]


def choose(
    texture: Texture, groups: Sequence[Figures], merits: Sequence[Floats], most: int
) -> list[Occurrences]:
    """Best first. A figure that mostly coincides with better ones, or accompanies them, adds nothing."""
    is_taken, chosen = np.zeros(len(texture), bool), list[Occurrences]()
    for group, figure in _best_first(merits):
        if len(chosen) == most:
            break
        rows = groups[group].rows(figure)
        if len(rows) >= 2 and is_taken[texture.steps[rows]].mean() <= MOST_SHARED:
            is_taken[texture.steps[rows]] = True
            chosen.append([np.unique(row) for row in rows])
    return chosen


def find_motifs(texture: Texture, exact: Sequence[Figures], weights: Weights) -> list[Occurrences]:
    varied = shortlist(texture, exact, scores(texture, exact, weights.shortlist))
    return choose(texture, varied, scores(texture, varied, weights.final), MOST_MOTIFS)


def _best_first(merits: Sequence[Floats]) -> Iterator[tuple[int, int]]:
    """(group, figure)"""
    places = [(group, figure) for group, values in enumerate(merits) for figure in range(len(values))]
    return (places[i] for i in np.argsort(-np.concatenate([[], *merits]).round(9), kind="stable").tolist())
