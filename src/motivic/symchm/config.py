"""The model's settings. The paper gives no values, so these are ours."""

from dataclasses import dataclass
from numbers import Integral, Real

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
