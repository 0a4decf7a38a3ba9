"""How likely two bars of a part are to carry one motif.

An accompaniment bends to each chord and stays the same figure, but a tune is its shape. So each has
a logistic regression over the ways in which two bars differ. Two more say whether a part is an accompaniment
at all, or rather a tune or noise. `training/fit_grouping.py` fits the four.

Pitch enters only as differences, and loudness not at all.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from motivic.arrays import Floats, Ints, squared_distances
from motivic.bars import Bars
from motivic.encoder.runtime import Vectors
from motivic.melody.top_line import top_line
from motivic.music.notes import DURATION, ONSET, PITCH

WEIGHTS = Path(__file__).with_name("weights.json")
STEPS = 16  # of a bar, whatever its metre
NEIGHBOUR_BARS = 3
NEIGHBOUR_REACH = 0.35  # a squared distance, in the part's own unit
HABIT_BARS = 300  # of a long part, the first so many show its habits
TOP_SEMITONES = 4  # a note this near a bar's highest counts as its top

# For each regression, the weight of each feature, by their names.
Weights = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Description:
    """What is compared of one part's bars. Bars with equal vectors share a row."""

    rows: Ints  # each bar's row
    views: dict[str, Vectors]  # (rows, any size): two rows differ by their distance in each
    habits: dict[str, float]  # of the whole part, which tell an accompaniment from a tune or noise

    def pair_features(self, rows: Ints, strictness: float = 1) -> dict[str, Any]:
        """For each two of `rows`: (rows, rows) arrays, or one number. `strictness` scales distances."""
        features = {name: strictness * _distances(view[rows]) for name, view in self.views.items()}
        # A likeness is less often chance between bars of many notes, or far from the rest.
        attacks = self.views["density"][rows]
        usual = features["vector"].sum(1) / max(len(rows) - 1, 1) / strictness
        return {**self.habits, **features} | {
            "log attacks": attacks + attacks.T,
            "distance to the rest": usual[:, None] + usual,
        }

    def log_odds(self, rows: Ints, weights: Weights, strictness: float = 1) -> Floats:
        """(rows, rows): that two of `rows` carry one motif."""
        by_shape = any(_weigh(self.habits, weights[name]) > 0 for name in ("part is a tune", "part is noise"))
        return _weigh(self.pair_features(rows, strictness), weights["tune" if by_shape else "accompaniment"])


@cache
def bundled_weights() -> Weights:
    return json.loads(WEIGHTS.read_text())


def describe_bars(bars: Bars, vectors: Vectors, places: Ints) -> Description:
    """Describe the bars of one part.

    Args:
        bars: Those that have notes.
        vectors: Theirs, scaled so that unrelated bars lie about 1 apart.
        places: Where each stands in the piece, counted in bars.
    """
    views, own = _read_notes(bars), in_own_unit(vectors)
    around = _neighbour_weights(own, places)
    centred = np.pad(vectors - vectors.mean(0), ((1, 1), (0, 0)))
    views["vector"], views["before and after"] = centred[1:-1], np.hstack([centred[:-2], centred[2:]])
    views["vector of the run"] = _blend(own, around)
    for name in ("rhythm", "density", "chord size", "register"):
        views[f"{name} of the run"] = _blend(views[name], around)

    # Rounded, since a bar's vector varies in its last digits with the batch that it is in.
    keys = np.round(vectors, 3) + 0.0  # adding zero turns -0.0 into 0.0
    seen: dict[bytes, int] = {}
    rows = np.array([seen.setdefault(key.tobytes(), len(seen)) for key in keys])
    order, counts = np.argsort(rows, kind="stable"), np.bincount(rows)
    sums = {name: np.add.reduceat(view[order], np.cumsum(counts) - counts) for name, view in views.items()}
    means = {name: (each / counts[:, None]).astype(np.float32) for name, each in sums.items()}
    return Description(rows, means, _habits(views))


def spread(vectors: Vectors) -> float:
    """The mean squared distance between two rows."""
    return 2 * float(vectors.var(0).sum())


def in_own_unit(vectors: Vectors) -> Vectors:
    """Rescale vectors from the distance of unrelated bars to a unit midway between that and the part's own.

    So small differences count for more in an even piece, yet do not grow without bound in one of one figure.
    """
    return (vectors - vectors.mean(0)) / np.float32(max(spread(vectors), 0.01) ** 0.25)


def _weigh(features: Mapping[str, Any], weights: Mapping[str, float]) -> Any:
    return sum(weight * features[name] for name, weight in weights.items())


def _distances(view: Vectors) -> Vectors:
    return np.sqrt(squared_distances(view, view))


def _read_notes(bars: Bars) -> dict[str, np.ndarray]:
    """The views that need no encoder."""
    counts, starts = bars.note_counts, bars.offsets[:-1]
    bar = np.repeat(np.arange(len(bars)), counts)
    onsets, lengths = (bars.notes[:, column] / bars.quarters[bar] for column in (ONSET, DURATION))
    cells = bar * STEPS + np.rint(onsets * STEPS).clip(0, STEPS - 1).astype(np.int64)
    pitches = bars.notes[:, PITCH] - bars.notes[:, PITCH].min()
    is_top = pitches >= np.maximum.reduceat(pitches, starts)[bar] - TOP_SEMITONES
    struck, on_top = (
        np.bincount(cells, each, len(bars) * STEPS).reshape(-1, STEPS) for each in (None, is_top)
    )
    attacks = np.count_nonzero(struck, axis=1)
    highest, tops = np.zeros(struck.size), top_line(cells, pitches.astype(np.int64))
    highest[cells[tops]] = pitches[tops]
    # The highest note of each attack lasts until the next, so an ornament changes little of the line.
    latest = np.where(struck, np.arange(STEPS), (struck > 0).argmax(1)[:, None])
    line = np.take_along_axis(highest.reshape(-1, STEPS), np.maximum.accumulate(latest, axis=1), axis=1)
    leaps = (np.abs(np.diff(line)) > 2).sum(1)
    line -= line.mean(1, keepdims=True)
    numbers = {
        "density": np.log(attacks),
        "chord size": np.log(counts / attacks),
        "steps": (attacks - 1 - leaps) / attacks,
        "register": np.add.reduceat(pitches, starts) / counts / 12,
        "legato": np.log(np.add.reduceat(lengths.clip(0.02, 1), starts) / counts),
    }
    return {
        "rhythm": np.sqrt(struck / counts[:, None]),
        "rhythm of chords": np.sign(struck // 2),
        "rhythm of the top": np.sign(on_top),
        "line": line / (line.std(1, keepdims=True) + 12),  # nearly in octaves, unless it is very wide
        "shape": line / (np.linalg.norm(line, axis=1, keepdims=True) + 2),  # whatever its width
    } | {name: values[:, None] for name, values in numbers.items()}


def _neighbour_weights(own: Vectors, places: Ints) -> list[Vectors]:
    """For each lag from 1, how far each bar and the one that much later belong to one run of a figure."""
    return [
        np.exp(-np.square(own[lag:] - own[:-lag]).sum(1, keepdims=True) / NEIGHBOUR_REACH)
        * (places[lag:] - places[:-lag] <= NEIGHBOUR_BARS)[:, None]
        for lag in range(1, NEIGHBOUR_BARS + 1)
    ]


def _blend(values: np.ndarray, around: list[Vectors]) -> Floats:
    """Draw each bar towards like bars nearby. A run of one figure tightens, while a fill stays apart."""
    sums, totals = values.copy(), np.ones((len(values), 1), np.float32)
    for lag, weights in enumerate(around, 1):
        for here, there in ((np.s_[lag:], np.s_[:-lag]), (np.s_[:-lag], np.s_[lag:])):
            sums[here] += weights * values[there]
            totals[here] += weights
    return sums / totals


def _habits(views: Mapping[str, np.ndarray]) -> dict[str, float]:
    habits = {f"mean {name}": views[name].mean() for name in ("density", "chord size", "steps")}
    for name in ("vector", "shape"):
        distances = _distances(views[name][:HABIT_BARS])
        count = len(distances)
        usual = distances.sum() / max(count * (count - 1), 1) + 0.01
        # To the next bar or the next but one, since a figure may be two bars long.
        change = min(distances.diagonal(min(lag, count - 1)).mean() for lag in (1, 2))
        nearest = np.sort(distances)[:, min(1, count - 1)]
        habits[f"change of {name}"], habits[f"nearest {name}"] = change, np.median(nearest) / usual
        # In noise, neighbours are no more alike than any two bars. The more bars, the surer a difference is.
        habits[f"runs of {name}"] = (1 - change / usual) * np.sqrt(count)
    habits |= {"log bars": np.log(len(views["vector"])), "bias": 1}
    return {name: float(value) for name, value in habits.items()}
