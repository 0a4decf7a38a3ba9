"""Gives each tune its neighbours and its likely family."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from motivic.tunes.neighbours import method_named
from motivic.tunes.tune import Tune

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Neighbour:
    id: str
    score: float
    label: str | None


@dataclass(frozen=True)
class Placement:
    tune: Tune = field(repr=False)
    id: str
    label: str | None  # the family that the user gave
    family: str | None  # the predicted one, for which the tune's own label is never used
    nearest_labelled: Neighbour | None
    neighbours: list[Neighbour]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "id": self.id,
            "source": self.tune.source,
            "title": self.tune.title,
            "label": self.label,
            "family": self.family,
            "nearest_labelled": self.nearest_labelled and vars(self.nearest_labelled),
            "neighbours": [vars(neighbour) for neighbour in self.neighbours],
        }


def place_tunes(
    tunes: Sequence[Tune], labels: Sequence[str | None], top: int, method: str
) -> list[Placement]:
    """A tune takes the family of the nearest other labelled tune; an unlabelled one only if that is close."""
    ranker = method_named(method)
    labelled = np.array([label is not None for label in labels])
    rankings = ranker.rank([tune.melody for tune in tunes], top, np.flatnonzero(labelled))

    def neighbour(other: int, score: float) -> Neighbour:
        return Neighbour(tunes[other].id, round(float(score), 5), labels[other])

    placements = []
    for tune, label, (others, scores) in zip(tunes, labels, rankings, strict=True):
        nearest = next(map(neighbour, others[labelled[others]], scores[labelled[others]]), None)
        family = nearest.label if nearest and (label or nearest.score >= ranker.close) else None
        neighbours = list(map(neighbour, others[:top], scores[:top]))
        placements.append(Placement(tune, tune.id, label, family, nearest, neighbours))
    return placements


def confusion(placements: Sequence[Placement]) -> Counter[tuple[str, str]]:
    """How many labelled tunes have each (given, predicted) family, less each that is alone in its family."""
    sizes = Counter(each.label for each in placements)
    return Counter((p.label, p.family) for p in placements if p.label and p.family and sizes[p.label] > 1)


def accuracy(placements: Sequence[Placement]) -> float | None:
    """The leave-one-out accuracy, or None where no family has two labelled tunes."""
    pairs = confusion(placements)
    right = sum(count for (given, predicted), count in pairs.items() if given == predicted)
    return right / pairs.total() if pairs else None
