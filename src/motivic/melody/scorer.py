"""The small fitted models that turn named traits into one number."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Floats, logistic

Traits = Mapping[str, ArrayLike]  # each with one value for each thing that is judged
BATCH = 1024  # things that are judged at once, so that the hidden layer stays in the processor's cache


@dataclass(frozen=True)
class Scorer:
    """A logistic regression on the traits, or on one hidden layer of rectified units."""

    traits: list[str]
    layers: list[Floats]  # each (inputs + 1, outputs), with the biases last

    def __call__(self, traits: Traits) -> Floats:
        """A value between 0 and 1 for each thing."""
        inputs = np.array([traits[name] for name in self.traits], np.float32).T
        *hidden, output = (layer.astype(np.float32) for layer in self.layers)
        log_odds = np.empty(len(inputs))
        for start in range(0, len(inputs), BATCH):
            values = inputs[start : start + BATCH]
            for layer in hidden:
                values = values @ layer[:-1]
                values += layer[-1]
                np.maximum(values, np.zeros_like(layer[-1]), out=values)
            log_odds[start : start + BATCH] = values @ output[:-1, 0] + output[-1, 0]
        return logistic(log_odds)


class Scorers(NamedTuple):
    """Everything that is fitted. It lies in one file, since the last is fitted on what the others find."""

    statements: Scorer  # whether an alignment is a statement of its figure
    runs: Scorer  # whether a recurring run of notes is a motif's
    patterns: Scorer  # whether a figure, with all its statements, is a motif

    def to_json(self) -> bytes:
        """A line for each trait, with its weight in each unit, and one for the output of any hidden layer."""
        tables = {}
        for name, scorer in self._asdict().items():
            rows = dict(zip([*scorer.traits, "bias"], scorer.layers[0], strict=True))
            rows |= {"output": scorer.layers[1][:, 0]} if len(scorer.layers) > 1 else {}
            tables[name] = {trait: row.round(4).tolist() for trait, row in rows.items()}
        return re.sub(r"\s+(?=[-\d\]])", "", json.dumps(tables, indent=1)).encode() + b"\n"


@cache
def bundled_scorers() -> Scorers:
    """Those that were fitted on Beethoven's sonatas."""
    scorers = {}
    for name, rows in json.loads(Path(__file__).with_name("weights.json").read_bytes()).items():
        output = [np.array(rows.pop("output"))[:, None]] if "output" in rows else []
        scorers[name] = Scorer(list(rows)[:-1], [np.array(list(rows.values())), *output])
    return Scorers(**scorers)
