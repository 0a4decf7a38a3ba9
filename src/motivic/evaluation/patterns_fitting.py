"""Fits the weights that rank figures, on pieces whose motifs are known."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import PoissonRegressor

from motivic.arrays import Floats
from motivic.evaluation.patterns_data import AnnotatedPiece
from motivic.layers.patterns.figures import Figures
from motivic.layers.patterns.overlap import coincidence
from motivic.layers.patterns.ranking import Weights, scores, shortlist
from motivic.layers.patterns.traits import traits
from motivic.layers.patterns.variants import with_variants

SAMPLE = 2000  # figures of each piece that the shortlist's weights are fitted on
SHRINKAGE = 1e-3

Examples = tuple[dict[str, Floats], Floats]  # traits, and how well each figure matches an annotated motif


def fit_weights(pieces: Sequence[AnnotatedPiece]) -> Weights:
    first = _fit([examples for piece in pieces for examples in _sample(piece)])
    shortlisted = [
        (traits(piece.texture, group), _matches(piece, group))
        for piece in pieces
        for group in shortlist(piece.texture, piece.exact, scores(piece.texture, piece.exact, first))
    ]
    return Weights(first, _fit(shortlisted))


def _sample(piece: AnnotatedPiece) -> list[Examples]:
    """Figures spread over all there are, with the traits that they show before variants are sought."""
    every = max(sum(map(len, piece.exact)) // SAMPLE, 1)
    return [
        (
            {name: values[::every] for name, values in traits(piece.texture, group).items()},
            _matches(piece, with_variants(piece.texture, group.prototypes[::every])),
        )
        for group in piece.exact
    ]


def _matches(piece: AnnotatedPiece, figures: Figures) -> Floats:
    found = [list(figures.rows(figure)) for figure in range(len(figures))]
    return coincidence(found, piece.annotated).max(axis=1)


def _fit(examples: Sequence[Examples]) -> dict[str, float]:
    """A log-linear model of the squared match, since only the best matches matter."""
    inputs = np.vstack([np.column_stack(list(values.values())) for values, _ in examples])
    targets = np.concatenate([matches for _, matches in examples]) ** 2
    scales = np.maximum(inputs.std(axis=0), 1e-6)
    model = PoissonRegressor(alpha=SHRINKAGE, solver="newton-cholesky")
    model.fit((inputs - inputs.mean(axis=0)) / scales, targets)
    return dict(zip(examples[0][0], (model.coef_ / scales).round(3).tolist(), strict=True))
