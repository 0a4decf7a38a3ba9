"""How likely two bars of a part are to carry one motif.

An accompaniment bends to each chord and keeps its texture, but a tune is its shape. So each has
a logistic regression over the ways in which two bars differ. Two more say whether a part is an accompaniment
at all, or rather a tune or noise. The four are the model `grouping`.

Pitch enters only as differences, and loudness not at all.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from motivic.arrays import Floats, Ints, squared_distances
from motivic.bars import Bars
from motivic.encoder.runtime import Vectors
from motivic.melody.top_line import top_line
from motivic.models.grouping.regressions import FEATURES
from motivic.models.runner import load_network
from motivic.music.notes import DURATION, ONSET, PITCH

STEPS = 16  # of a bar, whatever its metre
NEIGHBOUR_BARS = 3
NEIGHBOUR_REACH = 0.35  # a squared distance, in the part's own unit
HABIT_BARS = 300  # of a long part, the first so many show its habits
TOP_SEMITONES = 4  # a note this near a bar's highest counts as its top


@dataclass(frozen=True)
class Description:
    """What is compared of one part's bars. Bars with equal vectors share a row."""

    rows: Ints  # each bar's row
    views: dict[str, Vectors]  # (rows, any size): two rows differ by their distance in each
    habits: dict[str, float]  # of the whole part, which tell an accompaniment from a tune or noise

    def features(self, regression: str, rows: Ints, strictness: float = 1) -> Vectors:
        """(features, rows, rows): what a regression reads of each two rows. `strictness` scales distances."""
        features = np.empty((len(FEATURES[regression]), len(rows), len(rows)), np.float32)
        for feature, name in zip(features, FEATURES[regression], strict=True):
            if name in self.views:
                feature[:] = strictness * _distances(self.views[name][rows])
            elif name in self.habits:
                feature[:] = self.habits[name]
            # A likeness is less often chance between bars of many notes, or far from the rest.
            elif name == "log attacks":
                feature[:] = self.views["density"][rows] + self.views["density"][rows].T
            else:
                usual = features[0].sum(1) / max(len(rows) - 1, 1) / strictness
                feature[:] = usual[:, None] + usual
        return features

    def log_odds(self, rows: Ints, strictness: float = 1) -> Floats:
        """(rows, rows): that two of `rows` carry one motif."""
        kinds = _regress({name: self.features(name, rows[:1]) for name in ("is_tune", "is_noise")})
        name = "tune" if max(kinds.values()) > 0 else "accompaniment"
        return _regress({name: self.features(name, rows, strictness)})[name].astype(np.float64)


def _regress(features: Mapping[str, Vectors]) -> dict[str, Vectors]:
    inputs = {name: np.empty((len(names), 0)) for name, names in FEATURES.items()}
    odds = load_network("grouping")(
        **inputs | {name: each.reshape(len(each), -1) for name, each in features.items()}
    )
    return {name: odds[f"{name}_odds"].reshape(each.shape[1:]) for name, each in features.items()}


def describe_part(bars: Bars, vectors: Vectors, places: Ints) -> Description:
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

    So small differences count for more in an even piece, yet do not grow without bound in one of one motif.
    """
    return (vectors - vectors.mean(0)) / np.float32(max(spread(vectors), 0.01) ** 0.25)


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
    """For each lag from 1, how far each bar and the one that much later belong to one run of a motif."""
    return [
        np.exp(-np.square(own[lag:] - own[:-lag]).sum(1, keepdims=True) / NEIGHBOUR_REACH)
        * (places[lag:] - places[:-lag] <= NEIGHBOUR_BARS)[:, None]
        for lag in range(1, NEIGHBOUR_BARS + 1)
    ]


def _blend(values: np.ndarray, around: list[Vectors]) -> Floats:
    """Draw each bar towards like bars nearby. A run of one motif tightens, while a fill stays apart."""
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
        # To the next bar or the next but one, since a motif may be two bars long.
        change = min(distances.diagonal(min(lag, count - 1)).mean() for lag in (1, 2))
        nearest = np.sort(distances)[:, min(1, count - 1)]
        habits[f"change of {name}"], habits[f"nearest {name}"] = change, np.median(nearest) / usual
        # In noise, neighbours are no more alike than any two bars. The more bars, the surer a difference is.
        habits[f"runs of {name}"] = (1 - change / usual) * np.sqrt(count)
    habits["log bars"] = np.log(len(views["vector"]))
    return {name: float(value) for name, value in habits.items()}
