"""A model's layers, each of parts that are made of two parts of the layer below, and their settings."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from motivic.arrays import NONE, Ints
from motivic.errors import UsageError

_WHOLE_NUMBER_LIMITS = {
    "layers": 32,
    "window": 8,
    "max_parts": 100_000,
    "min_count": 1_000_000,
    "min_gain": 1_000_000,
    "redundancy": 1_000,
}


@dataclass(frozen=True)
class SymCHMConfig:
    """The paper gives no values, so these are ours."""

    layers: int = 7
    window: int = 1  # the second subpart starts at most this many onsets after the first
    rhythm: bool = False  # parts hold their rhythm, and not only the order of their notes
    max_parts: int = 750  # on each layer
    min_count: int = 2  # a candidate occurs at least this often
    min_gain: int = 2  # a new part covers at least this many events that still need cover
    redundancy: int = 4  # an event needs cover until this many parts of the layer hold it
    hallucination: float = 0.8  # the weakest magnitude that still activates; 1 is exact inference
    inhibition: float = 0.7  # remove an activation when stronger ones hold more than this share of it

    def __post_init__(self) -> None:
        for name, most in _WHOLE_NUMBER_LIMITS.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 1 <= int(value) <= most:
                raise UsageError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
        for name, least in (("hallucination", 0.6), ("inhibition", 0.0)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not least <= float(value) <= 1:
                raise UsageError(f"{name} must be a number from {least:g} to 1, not {value!r}")


@dataclass(frozen=True)
class Layer:
    firsts: Ints  # each part's first subpart, by its index in the layer below
    seconds: Ints
    offsets: Ints  # the key of the second subpart's start, less the first's
    shapes: Ints  # (parts, most events): the keys of a part's events, less its first one's; NONE pads

    def __len__(self) -> int:
        return len(self.firsts)

    def compose(self, firsts: Ints, seconds: Ints, offsets: Ints) -> "Layer":
        """The layer above this one that has these parts."""
        padding = np.iinfo(np.int64).max
        first, second = self.shapes[firsts], self.shapes[seconds]
        shapes = np.hstack([first, second + offsets[:, None]])
        shapes[np.hstack([first, second]) == NONE] = padding
        shapes.sort(axis=1)
        # Subparts may overlap, and an event that both hold counts once.
        shapes[:, 1:][shapes[:, 1:] == shapes[:, :-1]] = padding
        shapes.sort(axis=1)
        shapes = shapes[:, : (shapes != padding).sum(axis=1).max(initial=1)]
        return Layer(firsts, seconds, offsets, np.where(shapes == padding, NONE, shapes))


# Layer 0 has one part, which every event activates.
GROUND = Layer(np.array([NONE]), np.array([NONE]), np.array([0]), np.array([[0]]))
