"""A small dilated convolutional network that hears downbeats and metre, run in numpy.

`training/fit_bar_finder.py` fits its weights through this same `forward`, on torch tensors.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.bars.accents import describe, nearest_sixteenth
from motivic.bars.metre import Metre
from motivic.music.notes import ONSET, Notes

WEIGHTS = Path(__file__).with_name("downbeats.npz")
DILATIONS = (1, 2, 4, 3, 8, 6, 16, 12, 24, 2)  # in eighths: the lengths of common beats and bars
METRES = tuple(map(Metre.parse, ("4/4", "3/4", "2/4", "6/8", "3/8", "9/8", "12/8", "6/4", "5/4", "7/8")))


@dataclass(frozen=True)
class Hearing:
    start: float  # the time of the first eighth
    downbeats: NDArray[np.float64]  # log odds that each eighth starts a bar
    metres: NDArray[np.float64]  # the probability of each of METRES


def forward(weights: Mapping[str, Any], features: Any, context: Any, inside: Any = None) -> Any:
    """Logits (1 + metres, eighths). `inside` is 0 in the gaps between pieces laid end to end."""
    hidden = weights["input"] @ features + context
    width = len(hidden)
    for layer, reach in enumerate(DILATIONS):
        active = (hidden + weights[f"bias{layer}"]).clip(min=0)
        taps = weights[f"taps{layer}"] @ (active if inside is None else active * inside)
        hidden = hidden + taps[:width]
        hidden[:, reach:] += taps[width : 2 * width, :-reach]
        hidden[:, :-reach] += taps[2 * width :, reach:]
    return weights["output"] @ hidden.clip(min=0) + weights["output_bias"]


def network_input(pitched: Notes, drums: Notes, phase: float) -> tuple[float, Any, Any]:
    """The time of the first eighth that has a note, and the features from there on."""
    onsets = np.concatenate([pitched[:1, ONSET], pitched[-1:, ONSET], drums[:1, ONSET], drums[-1:, ONSET]])
    eighths = nearest_sixteenth(onsets - phase) // 2
    start = phase + eighths.min() / 2
    shift = np.array([start, 0, 0, 0])
    return start, *describe(pitched - shift, drums - shift, int(np.ptp(eighths)) + 2)


def listen(pitched: Notes, drums: Notes, phase: float) -> Hearing:
    """Run the network over notes that have an eighth note at `phase`."""
    weights = _weights()
    start, features, periodicity = network_input(pitched, drums, phase)
    logits = forward(weights, features, (weights["periodicity"] @ periodicity)[:, None])
    odds = np.exp(logits[1:] - logits[1:].max(axis=0))
    return Hearing(start, logits[0].astype(np.float64), (odds / odds.sum(axis=0)).mean(axis=1, dtype=float))


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
