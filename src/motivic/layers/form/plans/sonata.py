"""Sonata form: what the exposition has in another key comes home, after the opening has returned."""

from typing import NamedTuple

import numpy as np

from motivic.layers.form.evidence import Evidence, Return
from motivic.layers.form.plans.homecoming import brought_home, homecoming_words
from motivic.layers.form.plans.plan import Part, Plan, bar, framed, origins_of, unfolded
from motivic.layers.form.plans.themes import exposition_themes, restated_themes, retransition

SHORTEST_EXPOSITION = 12  # bars
SHORTEST_INTRODUCTION = 7  # bars. Fewer are a motto or a vamp, and belong to the first theme
RESTATES = 0.8  # the least strength of a head that is said to return
# How much the opening's return counts, by its steps up the scale. In the dominant it opens a development.
RETURN_KEYS = np.array([1, 0.4, 0.4, 0.7, 0, 0.4, 0.4])


class Recapitulation(NamedTuple):
    fit: float
    opening: int
    start: int
    head: float  # how strongly it restates the opening
    steps: int  # how far up the scale


def sonata_plan(piece: Evidence) -> Plan | None:
    count = piece.count
    shortest = max(SHORTEST_EXPOSITION, 0.15 * count)
    repeats = (each for each in piece.repeats if each.start < 0.3 * count)
    repeat = max((each for each in repeats if shortest <= len(each) < 0.6 * count), key=len, default=None)
    late = range(repeat.stop if repeat else int(0.45 * count), count)
    chain, strength = brought_home(piece, repeat or range(int(0.55 * count)), late)
    if not (chain or repeat):
        return None
    end = repeat.stop if repeat else _exposition_end(piece, chain)
    # A second theme may be written anew. The two halves are then taken to end alike.
    links = chain or [Return(end - 4, count - 4, 4, 3, 0)]
    openings = [0] * (repeat.start < SHORTEST_INTRODUCTION) + [repeat.start] if repeat else piece.openings
    openings = [each for each in openings if each + SHORTEST_EXPOSITION <= end]
    if not openings or end > links[0].later:
        return None
    _, theme, again, head, steps = max(_recapitulation(piece, each, end, links[0]) for each in openings)
    opening, back = theme, again
    if theme < SHORTEST_INTRODUCTION and (not repeat or repeat.start < 3):
        opening = 0
        lead = np.diagonal(piece.gains[steps, :theme, again - theme : again])
        back -= theme * bool(theme and lead.mean() > -0.15 and again - theme >= end)
    end = back if back - end < 3 and not repeat else end
    finish = _recapitulation_end(piece, links[-1], end, back)

    restatements = _first_theme_returns(piece, opening, back, steps, links[0])
    source = {
        each.later + step: each.first + step
        for each in [*reversed(restatements), *links]
        for step in range(each.length)
        if each.first + step < end and back <= each.later + step < finish
    }
    themes = exposition_themes(piece, range(opening, end), chain)
    parts = [
        Part(opening, "exposition", "A"),
        Part(end, "development", "B"),
        Part(back, "recapitulation", "A"),
    ]
    divisions = framed(piece, parts, finish)
    sections = [*divisions, *themes, *restated_themes(piece, themes, source, range(back, finish))]
    sections += retransition(piece, range(end, back))

    facts = []
    if head > RESTATES:
        key = f" in {piece.main_key(again, again + 4)}" * bool(steps)
        facts.append(f"bar {bar(piece, again)} restates bar {bar(piece, theme)}{key}")
    elif restatements:
        first, later, *_ = restatements[0]
        facts.append(f"bar {bar(piece, later)} restates bar {bar(piece, first)}")
    # Two repeated halves are binary form, unless there is a development.
    if not (facts or chain) or (back - end < 3 and repeat and piece.repeated(end, count) > 0.8):
        return None
    if not (facts and chain):
        facts.insert(0, f"the exposition ends at bar {bar(piece, end - 1)} in {piece.main_key(end - 6, end)}")
    reason = ", and ".join([*facts, homecoming_words(piece, chain)] if chain else facts) + "."
    length, heads = end - opening, piece.heads(theme)[0]
    traits = {
        "homeward": np.log1p(strength),
        "homeward share": strength / length,
        "head": np.sqrt(head) * RETURN_KEYS[steps],
        "repeated": bool(repeat),
        "ends away": 1 - piece.in_key(end - length // 3, end),
        "ends clearly": piece.starts[end],
        "starts at home": piece.in_key(opening, opening + length // 4),
        "recapitulation at home": piece.in_key(back, finish),
        # As in a rondo.
        "opening between": np.sqrt(heads[opening + length * 2 // 3 : max(back - 6, end)].max(initial=0)),
        "opening after": np.sqrt(heads[finish - 4 :].max(initial=0)),
        "exposition": np.log2(length),
        "development": min((back - end) / length, 2),
        "has a development": back - end > 3,
        "recapitulation": abs(np.log2((finish - back) / length)),
        "coda": (count - finish) / count,
        "short repeats": piece.repeated(0, count) * (not repeat),
    }
    reason = reason[0].upper() + reason[1:]
    origins = origins_of(piece, ((first, later) for later, first in source.items()))
    return Plan("sonata form", reason, traits, unfolded(piece, divisions), unfolded(piece, sections), origins)


def _exposition_end(piece: Evidence, chain: list[Return]) -> int:
    """The likeliest boundary near the last bar that comes home."""
    left = chain[-1].first + chain[-1].length
    places = np.arange(max(left - 4, 1), max(min(left + 16, chain[0].later), left - 3, 2))
    fit = piece.starts[places] + 0.5 * piece.closes[places, 1:].max(1) - 0.04 * abs(places - left)
    return int(places[np.argmax(fit + 0.2 * piece.heads(0).max(0)[places].clip(0, 2))])


def _recapitulation(piece: Evidence, opening: int, end: int, first: Return) -> Recapitulation:
    """The best return of an opening before the first bars that come home."""
    places = np.arange(end, first.later + 1).clip(max=piece.count - 1)
    heads, lead = piece.heads(opening)[:, places].clip(0), max(first.first - opening, 0)
    weighted = np.sqrt(heads) * RETURN_KEYS[:, None]
    is_home = piece.degrees[np.minimum(places + 1, piece.count - 1)] == 0
    fit = weighted.max(0) + 0.7 * piece.starts[places] + 0.4 * is_home
    fit -= abs(places - first.later + lead) / (lead + 12)
    steps = int(weighted[:, best := int(fit.argmax())].argmax())
    worth = fit[best] + 0.5 * piece.starts[opening] - 0.6 * bool(opening)
    return Recapitulation(worth, opening, int(places[best]), heads[steps, best], steps)


def _recapitulation_end(piece: Evidence, last: Return, end: int, back: int) -> int:
    """At a second repeat sign, or where the exposition's end comes again."""
    for repeat in piece.repeats:
        if repeat.start <= back < last.later < repeat.stop:
            return repeat.stop
    due, count = min(end + last.later - last.first, piece.count), piece.count
    places = np.arange(max(min(last.later + last.length, due) - 2, back + 1), min(due + 6, count) + 1)
    finish = int(places[np.argmax(piece.starts[places] - 0.1 * abs(places - due))]) if len(places) else count
    return finish if count - finish > max(4, count / 30) else count


def _first_theme_returns(piece: Evidence, opening: int, back: int, steps: int, home: Return) -> list[Return]:
    return [
        each
        for each in piece.returns
        if each.steps in (0, steps)
        and each.strength > RESTATES
        and back - 4 <= each.later < home.later
        and opening - 4 <= each.first < home.first + 8
    ]
