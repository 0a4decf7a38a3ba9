"""A small dilated convolutional network that hears downbeats and metre, run in numpy.

`training/fit_bar_finder.py` fits its weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic.bars.accents import Rows, describe, nearest_sixteenth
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


def forward(weights: Mapping[str, Rows], features: Rows, periodicity: Rows) -> Rows:
    """For each eighth, the logit of a downbeat and then those of the metres."""
    hidden = weights["input"] @ features + (weights["periodicity"] @ periodicity)[:, None]
    for layer, reach in enumerate(DILATIONS):
        taps = weights[f"taps{layer}"] @ np.maximum(hidden, 0)
        before, here, after = taps.reshape(3, len(hidden), -1)
        here[:, reach:] += before[:, :-reach]
        here[:, :-reach] += after[:, reach:]
        hidden += here
        hidden += weights[f"bias{layer}"]
    return weights["output"] @ np.maximum(hidden, 0) + weights["output_bias"]


def network_input(pitched: Notes, drums: Notes, phase: float) -> tuple[float, Rows, Rows]:
    """The time of the first eighth that has a note, and the features from there on."""
    onsets = np.concatenate([pitched[:1, ONSET], pitched[-1:, ONSET], drums[:1, ONSET], drums[-1:, ONSET]])
    eighths = nearest_sixteenth(onsets - phase) // 2
    start = phase + eighths.min() / 2
    shift = np.array([start, 0, 0, 0])
    return start, *describe(pitched - shift, drums - shift, int(np.ptp(eighths)) + 2)


def listen(pitched: Notes, drums: Notes, phase: float) -> Hearing:
    """Run the network over notes that have an eighth note at `phase`."""
    start, features, periodicity = network_input(pitched, drums, phase)
    logits = forward(_weights(), features, periodicity)
    odds = np.exp(logits[1:] - logits[1:].max(axis=0))
    return Hearing(start, logits[0].astype(np.float64), (odds / odds.sum(axis=0)).mean(axis=1, dtype=float))


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
