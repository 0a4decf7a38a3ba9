"""Where each tune belongs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from motivic.tunes.passages import Comparison, compare_tunes
from motivic.tunes.tune import Tune, TuneNames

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
        """What `motivic families --json` prints."""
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


@dataclass(frozen=True)
class Families:
    placements: list[Placement] = field(repr=False)
    method: str
    unmatched_labels: list[str]
    failures: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.placements)

    def __iter__(self) -> Iterator[Placement]:
        return iter(self.placements)

    def __getitem__(self, name: str | int) -> Placement:
        """A tune's placement, by its name or its position."""
        if isinstance(name, str):
            return self.placements[self._names.one(name)]
        return self.placements[name]

    @cached_property
    def _names(self) -> TuneNames:
        return TuneNames([placement.tune for placement in self])

    @property
    def confusion(self) -> Counter[tuple[str, str]]:
        """How many labelled tunes have each (given, predicted) family.

        A family's only labelled tune is left out, since no method could place it.
        """
        sizes = Counter(placement.label for placement in self)
        return Counter(
            (each.label, each.family) for each in self if each.label and each.family and sizes[each.label] > 1
        )

    @property
    def accuracy(self) -> float | None:
        """The leave-one-out accuracy, or None where no family has two labelled tunes."""
        confusion = self.confusion
        right = sum(count for (given, predicted), count in confusion.items() if given == predicted)
        return right / confusion.total() if confusion else None

    def compare(self, first: str, second: str) -> Comparison:
        """The passages that two of the tunes share."""
        return compare_tunes(self[first].tune, self[second].tune)
