"""Describes statements that are given, as a user's are, and need not be sought."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from motivic.arrays import Ints
from motivic.melody.alignment import Alignments, Figures
from motivic.melody.comparison import Comparison
from motivic.melody.figure import Figure, Relation
from motivic.melody.matching import TRANSFORMATIONS, compare_figure
from motivic.melody.voices import Voices


def relate(voices: Voices, figure: Figure, lines: Sequence[Ints]) -> list[tuple[Relation, float]]:
    """How each line of two or more notes of `voices` differs from a figure, and its score."""
    sought = compare_figure(voices, figure).found
    groups = [sought]
    # A line that the matcher would not find is held against the figure note for note, from either end.
    for line, (sign, stretch) in product(lines, TRANSFORMATIONS):
        size = min(len(line), len(figure))
        notes, models = np.append(line[:size], line[-size:]), np.r_[:size, len(figure) - size : len(figure)]
        figures, signs, stretches, sizes = (np.full(2, each) for each in (0, sign, stretch, size))
        groups.append(Alignments(figures, signs, stretches, sizes, notes, models))
    compared = Comparison(voices, Figures([figure]), found := Alignments.joined(groups))
    rows = []
    for line in lines:
        is_within = found.total(np.isin(found.notes, line)) == found.counts
        rows.append(np.lexsort((-compared.scores, -found.counts * is_within))[0])
    compared = compared.take(np.array(rows))
    return list(zip(compared.relations(), compared.scores.round(4).tolist(), strict=True))
