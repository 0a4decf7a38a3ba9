"""Fits the three levels to a plan, and makes their letters agree."""

from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.layers.form.boundaries import CERTAIN, PHRASES, SECTIONS, Level
from motivic.layers.form.phrasing import Phrasing
from motivic.layers.form.plans.plan import Part, Plan

Names = list[str | None]


def find_levels(phrasing: Phrasing, plan: Plan | None) -> tuple[list[tuple[Level, Names]], Floats]:
    """The divisions, sections and phrases with their names, and the time of each barline's passage."""
    divided = (plan.divided or phrasing.divide(*_guidance(phrasing, plan))) if plan else phrasing.divide()
    phrases, sections, times = divided
    starts = sections.edges[:-1]
    parts = (
        _parts_at(plan.sections, starts) if plan and plan.sections else [Part(each, None) for each in starts]
    )
    kinds = [part.kind if part.start == start else None for part, start in zip(parts, starts, strict=True)]
    sections = sections._replace(
        letters=_agreeing(sections.letters, kinds, _contents(sections.edges, phrases))
    )

    large = plan.divisions if plan and plan.divisions else _gathered(sections, parts)
    edges = np.array([*(part.start for part in large), sections.edges[-1]])
    letters = _agreeing([part.kind for part in large], _contents(edges, sections), _contents(edges, phrases))
    levels: list[tuple[Level, Names]] = [
        (Level(edges, letters), [part.name for part in large]),
        (sections, [part.name for part in parts]),
        (phrases, [None] * len(phrases.letters)),
    ]
    return levels, times


def _guidance(phrasing: Phrasing, plan: Plan) -> tuple[Floats, Ints | None]:
    """The arguments of `Phrasing.divide`: the score's hints with the plan's, and what restates what."""
    hints = phrasing.signs.hints.copy()
    starts = np.array([part.start for part in (*plan.divisions, *plan.sections)], dtype=int)
    is_named = np.array(
        [part.name is not None for part in _parts_at(plan.sections, range(len(hints)))] or False
    )
    # What has a name is one section, and none starts just beside it.
    hints[is_named | plan.is_whole, SECTIONS] = -CERTAIN
    hints[(starts[:, None] + [-2, -1, 1, 2]).clip(0, len(hints) - 1), SECTIONS] = -CERTAIN
    hints[list(plan.phrases), PHRASES] = CERTAIN
    hints[[*starts, -1]] = CERTAIN
    return hints, plan.origins


def _parts_at(parts: Sequence[Part], bars: Ints | range) -> list[Part]:
    indexes = np.searchsorted([part.start for part in parts[1:]], bars, "right")
    return [parts[index] for index in indexes] if parts else []


def _contents(edges: Ints, lower: Level) -> list[tuple[int, ...]]:
    """The letters of the level below in each passage, without immediate repeats."""
    places = np.searchsorted(lower.edges, edges).tolist()
    return [tuple(letter for letter, _ in groupby(lower.letters[a:b].tolist())) for a, b in pairwise(places)]


def _agreeing(*opinions: Sequence[Hashable] | Ints) -> Ints:
    """Letters that join the passages which any opinion takes for the same. None is no opinion."""
    letters = np.arange(len(opinions[0]))
    for opinion in opinions:
        firsts: dict[Hashable, int] = {}
        for index, kind in enumerate(opinion):
            if kind is not None:
                letters[letters == letters[index]] = letters[firsts.setdefault(kind, index)]
    return letters


def _gathered(sections: Level, parts: Sequence[Part]) -> list[Part]:
    """Divisions where no form gives any: a section joins its repeat, and one that always follows it."""
    runs = [
        next(own) for _, own in groupby(range(len(parts)), lambda at: (sections.letters[at], parts[at].name))
    ]
    letters = [-1, *sections.letters[runs].tolist(), -1]
    steps = list(pairwise(letters))
    return [
        Part(int(sections.edges[run]), parts[run].name)
        for run, before, (first, second) in zip(runs, [0, *runs], steps, strict=False)
        if not 1 < steps.count((first, second)) == letters.count(first) == letters.count(second)
        or parts[run].name != parts[before].name
    ]
