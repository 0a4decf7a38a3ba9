"""A reading of a piece as one form, and the words for its reason."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.layers.form.boundaries import Level
from motivic.layers.form.evidence import Evidence

SHORTEST_CODA = 3  # bars


class Part(NamedTuple):
    """A division or a section, which lasts until the next."""

    start: int
    name: str | None
    kind: str | None = None  # equal for those that are the same music. None leaves that to the lower levels


class Plan(NamedTuple):
    """Its bars are played ones."""

    name: str | None
    reason: str | None
    traits: dict[str, float]  # by which the model judges it; always the same ones, in the same order
    divisions: list[Part]
    sections: Sequence[Part] = ()  # those that have a name, and the starts of what has none
    origins: Ints | None = None  # for each bar, the earlier one that it restates, or else itself
    is_whole: bool = False  # whether its sections may not be divided further
    phrases: Sequence[int] = ()  # bars at which one must start
    divided: tuple[Level, Level, Floats] | None = None  # what `Phrasing.divide` gave, if it was built on that


def unfolded(piece: Evidence, parts: Iterable[Part]) -> list[Part]:
    """Parts of the outline as they are played. One that is repeated as a whole comes twice."""
    own = sorted({part.start: part for part in parts if part.start < piece.count}.values())
    starts, places = np.array([part.start for part in own]), piece.places
    numbers = starts[1:].searchsorted(places, "right")
    is_start = np.diff(numbers, prepend=-1) != 0
    # A repeat that ends with its part, and goes back to its first few bars.
    stops, before = np.append(starts[1:], piece.count)[numbers], np.roll(places, 1)
    is_start |= (
        (places < before) & (places - starts[numbers] <= (before - places) // 8) & (before >= stops - 3)
    )
    return [own[numbers[bar]]._replace(start=bar) for bar in np.flatnonzero(is_start).tolist()]


def origins_of(piece: Evidence, pairs: Iterable[tuple[int, int]]) -> Ints:
    """`Plan.origins`, from pairs of a bar of the outline and a later one that restates it."""
    origins = np.arange(piece.count)
    for first, later in sorted(pairs, key=lambda pair: (pair[1], -pair[0])):
        origins[later] = origins[first]
    return piece.firsts[origins][piece.places]


def framed(piece: Evidence, parts: list[Part], end: int) -> list[Part]:
    """With an introduction before the parts and a coda from `end`, where the outline has room for them."""
    has_coda = piece.count - end >= SHORTEST_CODA
    return [Part(0, "introduction", "introduction"), *parts, *[Part(end, "coda", "coda")] * has_coda]


def bar(piece: Evidence, place: int) -> int:
    """The score's number for a bar of the outline."""
    return piece.number(piece.firsts[place])


def bars(piece: Evidence, start: int, stop: int) -> str:
    """Such as "1-8", for the first playing of some bars of the outline, with both of its endings."""
    parts = unfolded(piece, [Part(0, None), Part(stop, None), Part(start, "own")])
    spans = [
        [piece.number(played) for played in range(part.start, following.start)]
        for part, following in pairwise([*parts, Part(len(piece.places), None)])
        if part.name
    ]
    first, *_, last = [min(spans[0]), *sorted(max(each) for each in spans[:2] if each[0] <= max(spans[0]))]
    return f"{first}-{last}" if first < last else str(first)


def listed(items: Iterable[object], most: int = 5) -> str:
    """Such as "9, 17 and 25"."""
    *others, last = map(str, items)
    if len(others) >= most:
        return ", ".join(others[: most - 1]) + " and so on"
    return f"{', '.join(others)} and {last}" if others else last


def at_bars(numbers: Iterable[int]) -> str:
    distinct = list(dict.fromkeys(numbers))
    return f"at bar{'s' * (len(distinct) > 1)} {listed(distinct)}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
