"""The two small networks behind the form, and the semi-Markov model that turns span scores into boundaries.

The networks are written once for numpy and torch: `xp` is either module. Analysis runs them in numpy, and
`training/fit_form.py` fits their weights in torch.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints, logistic
from motivic.layers.form.bar_features import Rows
from motivic.layers.form.similarity import LONGEST, Array, BoundaryInputs

WEIGHTS = Path(__file__).with_name("weights.npz")
LEVELS = ("phrases", "sections")
# In each round a barline looks this many bars to either side, and then consults its partners.
ROUNDS = ((1, 2), (4, 1), (8, 2))
LENGTHS = np.arange(1, LONGEST + 1)
_LENGTH_SHAPES = np.column_stack(
    [
        np.log(LENGTHS),
        np.log(LENGTHS) ** 2 / 3,
        LENGTHS[:, None] == [1, 2, 4, 8],
        LENGTHS[:, None] % [2, 4] == 0,
    ]
).astype(np.float32)

Weights = Mapping[str, Array]


@cache
def bundled_weights() -> Weights:
    return load_weights(WEIGHTS)


def load_weights(path: str | Path) -> Weights:
    """The matrices by name, and under "without" the kinds of evidence that they were fitted without."""
    with np.load(path) as stored:
        return {
            name: array if name == "without" else array.astype(np.float32) for name, array in stored.items()
        }


def network_scores(
    weights: Weights,
    inputs: BoundaryInputs,
    shifted: Callable[[int | Ints], Array],
    xp: Any = np,
    dropout: Callable[[Array], Array] = lambda values: values,
) -> Array:
    """Score every span of bars as a phrase and as a section.

    Args:
        weights: The network's matrices, by name.
        inputs: The features of one piece or, in training, of several end to end.
        shifted: Gives the row that lies so many bars after each row, stopping at the ends of its piece.
        xp: numpy or torch.
        dropout: Applied to hidden layers, in training.

    Returns:
        An array of (barlines, LONGEST, LEVELS), for the 1, 2, 3... bars from each barline.
    """

    def layer(name: str, values: Array) -> Array:
        return _linear(weights, name, values)

    def relu(values: Array) -> Array:
        return values.clip(min=0)

    pairs = relu(layer("pairs", inputs.pairs))
    hidden = layer("local", inputs.local) + layer("best pair", xp.amax(pairs, 1))
    for turn, reaches in enumerate(ROUNDS):
        for reach in reaches:
            active = dropout(relu(hidden))
            context = xp.concatenate([active[shifted(-reach)], active, active[shifted(reach)]], 1)
            hidden = hidden + layer(f"context {turn} {reach}", context)
        # Repeats of a passage share their evidence, so that they are divided alike.
        active = dropout(relu(hidden))
        told = relu(layer(f"pair {turn}", pairs) + layer(f"partner {turn}", active)[inputs.partners])
        trust = xp.exp(layer(f"trust {turn}", pairs).clip(max=10))
        heard = (trust * told).sum(1) / (1 + trust.sum(1))
        hidden = hidden + layer(f"heard {turn}", heard)
    active = dropout(relu(hidden))
    ends = layer("end", active)[shifted(LENGTHS)]
    spans = relu(layer("start", active)[:, None] + ends + layer("spans", inputs.spans) + weights["length"])
    return layer("span score", spans) + layer("start score", active)[:, None] + weights["length score"]


def sonata_scores(weights: Weights, inputs: BoundaryInputs, xp: Any = np) -> Array:
    """Span scores that are linear in the features: all that a few labelled sonatas can teach."""
    starts = _linear(weights, "sonata start", inputs.local - weights["local mean"])
    return (
        starts[:, None]
        + _linear(weights, "sonata span", inputs.spans)
        + xp.asarray(_LENGTH_SHAPES) @ weights["sonata length"]
    )


def sonata_logit(weights: Weights, whole_piece: Array) -> Array:
    """The log odds that a piece is more like a sonata than like a song or a tune."""
    return _linear(weights, "style", whole_piece)[..., 0]


def same_letter_logits(weights: Weights, passages: Array) -> Array:
    """The log odds, as (pairs, LEVELS), that two passages are the same music."""
    hidden = _linear(weights, "passages", passages).clip(min=0)
    return _linear(weights, "letter", _linear(weights, "passages hidden", hidden).clip(min=0))


def sonata_likeness(weights: Weights, whole_piece: Rows) -> float:
    """`sonata_logit` as a probability."""
    return float(logistic(sonata_logit(weights, whole_piece)))


def same_letter_chances(weights: Weights, passages: Rows) -> Floats:
    """`same_letter_logits` as probabilities."""
    return logistic(same_letter_logits(weights, passages))


def _linear(weights: Weights, name: str, values: Array) -> Array:
    rows = values.reshape(-1, values.shape[-1]) @ weights[name] + weights[f"{name} bias"]
    return rows.reshape(*values.shape[:-1], -1)


def span_probabilities(scores: NDArray) -> Floats:
    """The chance of each span, over all ways to tile the piece, by the forward-backward algorithm.

    Args:
        scores: (barlines, LONGEST, LEVELS), for one piece. A tiling scores the sum of its spans.

    Returns:
        An array of the same shape.
    """
    count, lengths = len(scores) - 1, np.arange(LONGEST)
    scores = scores.astype(np.float64)
    # Both directions run in one loop: the forward pass is the backward pass of the mirrored piece.
    mirrored = scores[(count - np.arange(count + 1)[:, None] - lengths - 1).clip(0), lengths]
    both = np.concatenate([scores, mirrored], axis=2)
    onward = np.full((count + 1 + LONGEST, both.shape[2]), -np.inf)
    onward[count] = 0
    for start in range(count - 1, -1, -1):
        onward[start] = np.logaddexp.reduce(both[start] + onward[start + 1 : start + 1 + LONGEST])
    after, before = onward[:, : len(LEVELS)], onward[count::-1, len(LEVELS) :]
    return np.exp(before[:, None] + scores + after[np.arange(count + 1)[:, None] + lengths + 1] - after[0])
