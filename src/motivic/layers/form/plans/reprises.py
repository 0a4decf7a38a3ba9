"""The ways to read a piece as an opening part that returns after other music."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.plan import Part, Plan

SHORTEST = 4  # bars in a refrain or an episode
NEW = 0.75  # the least share of an episode's bars that do not restate the opening part
RECOGNISED = 0.7  # the least strength of a theme's head
ROUNDED = 1.1  # the least strength of the opening's return in a second strain
MOST_ENDS = 14


class Reprise(NamedTuple):
    start: int
    stop: int
    head: float  # how strongly it starts like the opening part
    restated: int  # how many of that part's bars it has

    @property
    def span(self) -> range:
        return range(self.start, self.stop)


class Reading(NamedTuple):
    fit: float  # in bars that return
    first: range  # the opening part
    reprises: list[Reprise]


def readings(piece: Evidence, wanted: int) -> list[Reading]:
    """One for each likely end of the openings whose heads best come back `wanted` times."""
    openings = sorted((_statements(piece, each, wanted) for each in piece.openings), reverse=True)[:wanted]
    found = []
    for worth, opening, statements in openings:
        ends = np.arange(opening + SHORTEST, max(statements, default=0) - SHORTEST + 1)
        lateness = (ends - opening) / piece.count * (wanted - 1)
        for end in ends[np.argsort(lateness - piece.closures[ends])[:MOST_ENDS]].tolist():
            fit = (
                8 * worth + 6 * piece.closures[end] + 2 * piece.in_key(end - 2, end) - 0.45 * (end - opening)
            )
            found.append(Reading(fit, range(opening, end), _reprises(piece, range(opening, end), statements)))
    return [each for each in found if len(each.reprises) >= wanted]


def _statements(piece: Evidence, opening: int, wanted: int) -> tuple[float, int, dict[int, float]]:
    """How well an opening serves; it; and how strongly its head returns at each place."""
    heads = piece.heads(opening)[0] + 0.8 * (piece.starts[:-1] - 0.3)
    heads[: opening + SHORTEST] = 0
    is_peak = sliding_window_view(np.pad(heads, 2), 5).argmax(1) == 2
    places = np.flatnonzero(is_peak & (heads > max(RECOGNISED, heads.max() / 5)))
    # Those in the piece's later stretches count, one in each.
    stretches = np.array_split(heads[piece.count * (3 - wanted) // 5 + opening // 2 :], wanted)
    worth = np.mean([np.sqrt(each.max(initial=0).clip(max=4)) for each in stretches])
    worth += 0.4 * piece.starts[opening] - 0.45 * bool(opening) - opening / piece.count
    return worth, opening, dict(zip(places.tolist(), heads[places].tolist(), strict=True))


def _reprises(piece: Evidence, first: range, statements: dict[int, float]) -> list[Reprise]:
    """Each lasts from a statement of the head for as long as the part is restated."""
    cells, gap = piece.restated[first.start : first.stop], SHORTEST + len(first) // 8
    is_covered = np.any(cells, axis=0)
    covered = np.flatnonzero(is_covered)
    lasts = covered[np.diff(covered, append=2 * piece.count + gap) > gap]
    found: list[Reprise] = []
    for start, head in statements.items():
        if start < first.stop + SHORTEST or (found and start < found[-1].stop):
            continue
        goes_on = is_covered[start : start + 3].any()
        stop = int(lasts[lasts.searchsorted(start)]) + 1 if goes_on else min(start + 3, piece.count)
        if found and start < found[-1].stop + SHORTEST:
            start, _, head, _ = found.pop()
        restated = min(int(cells[:, start:stop].any(1).sum()), stop - start)
        found.append(Reprise(start, stop, head, max(restated, 2)))
    return found


def settled(piece: Evidence, first: range, reprises: list[Reprise]) -> list[Reprise]:
    """Each with its end moved to the likeliest boundary nearby, or to where the part would end."""
    found = []
    for each, limit in zip(reprises, [*(own.start - 2 for own in reprises[1:]), piece.count], strict=True):
        due, stop = each.start + len(first), each.stop
        places = np.arange(max(stop - 2, each.start + 2), min(np.clip(due, stop + 4, stop + 8), limit) + 1)
        fit = (
            piece.starts[places]
            + 0.3 * (piece.closes[places, 0] + (places == due))
            - 0.06 * abs(places - stop)
        )
        found.append(each._replace(stop=int(places[fit.argmax()])) if len(places) else each)
    return found


def shared(piece: Evidence, early: range, late: range) -> float:
    """The share of the late bars that restate early ones."""
    return (
        float(piece.restated[early.start : early.stop, late.start : late.stop].any(0).mean()) if late else 0
    )


def restating(piece: Evidence, early: range, late: range) -> list[tuple[int, int]]:
    """Pairs of an early bar and a late one that restates it. Of several, that nearest to its own place."""
    cells = piece.restated[early.start : early.stop, late.start : late.stop]
    distances = abs(np.arange(len(early))[:, None] - np.arange(len(late)))
    firsts = np.where(cells, distances, piece.count).argmin(0)
    return [(early[firsts[place]], late[place]) for place in np.flatnonzero(cells.any(0)).tolist()]


def roundness(piece: Evidence, part: range) -> float:
    """How strongly a part's own opening returns in its second half."""
    heads = piece.heads(part.start)[0][part.start + max(6, len(part) // 2) : part.stop - 1]
    return float(np.sqrt(heads.max(initial=0)))


def rounding(piece: Evidence, first: range, second: range) -> tuple[int | None, float]:
    """Where the first of two strains starts again in the second, if it does, and how strongly."""
    places = np.arange(second.start + max(2, len(second) // 5), second.stop - 2)
    heads = np.append(piece.heads(first.start)[0][places] + 0.5 * piece.starts[places], 0)
    return int(places[heads.argmax()]) if heads.max() > ROUNDED else None, float(heads.max())


def with_rounded_strains(piece: Evidence, plan: Plan) -> Plan:
    """Where a division is |: a :|: b a :|, the second a is a section, here and wherever it is restated."""
    if plan.sections or piece.is_lone_tune:
        return plan
    origins = piece.firsts[piece.places] if plan.origins is None else plan.origins
    edges, parts = {piece.places[part.start] for part in plan.divisions}, {0: Part(0, None)}
    for first, second in pairwise(piece.repeats):
        is_pair = first.stop == second.start and second.start not in edges
        if is_pair and (back := rounding(piece, first, second)[0]) and second.stop - back > len(first) / 2:
            theme, middle, again = origins[piece.firsts[[first.start, second.start, back]]]
            for start in np.flatnonzero(np.isin(origins, [theme, middle, again])).tolist():
                parts[start] = Part(
                    start, None, f"middle {theme}" if origins[start] == middle else f"theme {theme}"
                )
    return plan._replace(sections=sorted(parts.values())) if len(parts) > 1 else plan
