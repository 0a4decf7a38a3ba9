"""The forms in which an opening part returns after other music: rondo, ternary, and minuet and trio."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from motivic.bars import Metre
from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.plan import Part, Plan, at_bars, bar, bars, framed, origins_of, unfolded
from motivic.layers.form.plans.sonata import INTERVALS, brought_home

SHORTEST = 4  # bars in a refrain or an episode
RECOGNISED = 0.7  # the least strength of a theme's head


class Back(NamedTuple):
    """A return of the opening part."""

    start: int
    stop: int
    head: float
    restated: int  # how many of that part's bars it has

    @property
    def span(self) -> range:
        return range(self.start, self.stop)


class Reading(NamedTuple):
    fit: float
    first: range  # the opening part
    backs: list[Back]


def _readings(piece: Evidence, wanted: int) -> list[Reading]:
    """The returns of the opening whose head best comes back `wanted` times, for each likely end of it."""
    _, opening, statements = max(_statements(piece, each, wanted) for each in piece.openings)
    if not statements:
        return []
    count, places = piece.count, np.arange(piece.count + 1)
    changes = np.append(
        0, np.append(np.array(piece.keys)[1:] != np.array(piece.keys)[:-1], [[0, 0]], 0).any(1)
    )
    closure = piece.starts + 0.4 * piece.closes[:, 0] + 0.5 * piece.contrasts + 0.2 * changes
    closure -= np.sum([(each.start < places) & (places < each.stop) for each in piece.repeats], axis=0) * 0.5
    ends = np.arange(opening + SHORTEST, max(statements) - SHORTEST + 1)
    ends = ends[np.argsort(-closure[ends] + (ends - opening) / count * (wanted - 1))[:14]]
    readings = []
    for end in ends.tolist():
        cells, gap = piece.restated[opening:end], SHORTEST + (end - opening) // 8
        covered = np.flatnonzero(cells.any(0))
        lasts = covered[np.diff(covered, append=2 * count + gap) > gap]
        backs: list[Back] = []
        for start, head in statements.items():
            if start < end + SHORTEST or (backs and start < backs[-1].stop):
                continue
            is_covered = cells[:, start : start + 3].any()
            stop = int(lasts[lasts.searchsorted(start)]) + 1 if is_covered else min(start + 3, count)
            if backs and start < backs[-1].stop + SHORTEST:
                start, _, head, _ = backs.pop()
            backs.append(Back(start, stop, head, max(int(cells[:, start:stop].any(1).sum()), 2)))
        at_home = piece.in_key(end - 2, end)
        readings.append(
            Reading(6 * closure[end] + 2 * at_home - 0.45 * (end - opening), range(opening, end), backs)
        )
    return [each for each in readings if each.backs]


def _statements(piece: Evidence, opening: int, wanted: int) -> tuple[float, int, dict[int, float]]:
    """How well an opening serves; it; and how strongly its head returns at each place."""
    heads = piece.heads(opening)[0] + 0.8 * (piece.starts[:-1] - 0.3)
    heads[: opening + SHORTEST] = 0
    rivals = np.lib.stride_tricks.sliding_window_view(np.pad(heads, 2), 5)
    places = np.flatnonzero((heads > max(RECOGNISED, heads.max() / 5)) & (rivals.argmax(1) == 2))
    # Those in the piece's later stretches count, one in each.
    stretches = np.array_split(heads[piece.count * (3 - wanted) // 5 + opening // 2 :], wanted)
    worth = np.mean([np.sqrt(each.max(initial=0).clip(max=4)) for each in stretches])
    worth += 0.4 * piece.starts[opening] - 0.45 * bool(opening) - opening / piece.count
    return worth, opening, dict(zip(places.tolist(), heads[places].tolist(), strict=True))


def _settled(piece: Evidence, first: range, back: Back, limit: int) -> Back:
    """With its end moved to the likeliest boundary nearby, or to where the part would end."""
    due = back.start + len(first)
    places = np.arange(
        max(back.stop - 2, back.start + 2), min(max(back.stop + 4, min(due, back.stop + 8)), limit) + 1
    )
    fit = (
        piece.starts[places]
        + 0.3 * piece.closes[places, 0]
        + 0.3 * (places == due)
        - 0.06 * abs(places - back.stop)
    )
    return back._replace(stop=int(places[fit.argmax()])) if len(places) else back


def _shared(piece: Evidence, early: range, late: range) -> float:
    """The share of the late bars that restate early ones."""
    return (
        float(piece.restated[early.start : early.stop, late.start : late.stop].any(0).mean()) if late else 0
    )


def _pairs(piece: Evidence, early: range, late: range) -> list[tuple[int, int]]:
    cells = piece.restated[early.start : early.stop, late.start : late.stop]
    # Of several bars that one restates, it is the one nearest to its own place.
    distances = abs(np.arange(len(early))[:, None] - np.arange(len(late)))
    firsts = np.where(cells, distances, piece.count).argmin(0)
    return [
        (early.start + firsts[place], late.start + place) for place in np.flatnonzero(cells.any(0)).tolist()
    ]


def rondo_plan(piece: Evidence) -> Plan | None:
    readings = [each for each in _readings(piece, 2) if len(each.backs) > 1]
    if not readings:
        return None
    _, first, backs = max(readings, key=lambda each: each.fit + sum(back.restated - 4 for back in each.backs))
    # A glance at the refrain belongs to an episode, or to the coda.
    least = min(sorted(back.restated for back in backs)[-2], max(SHORTEST, len(first) // 4))
    backs = [back for back in backs if back.restated >= least]
    limits = [*(back.start - 2 for back in backs[1:]), piece.count]
    backs = [_settled(piece, first, back, limit) for back, limit in zip(backs, limits, strict=True)]
    episodes = [
        range(before.stop, back.start) for before, back in pairwise([first, *(each.span for each in backs)])
    ]
    tail = range(backs[-1].stop, piece.count)
    # The refrain comes second where what opens the piece is an episode, and returns.
    lead = range(first.start)
    leads = len(lead) >= 8 and any(_shared(piece, lead, each) > 0.5 for each in episodes)

    away = range(first.stop + len(episodes[0]) // 4, episodes[0].stop)
    chain, homeward = brought_home(piece, away, range(episodes[1].start + len(episodes[1]) // 2, piece.count))
    comes_home = bool(homeward > 2.5 and chain[0].later >= backs[1].start - len(episodes[1]) // 2)
    if comes_home and chain[0].later > tail.start:
        episodes.append(range(tail.start, min(chain[-1].later + chain[-1].length, piece.count)))
        tail = range(episodes[-1].stop, piece.count)
    episodes = [lead] * leads + episodes
    kinds, pairs = list[str](), [pair for back in backs for pair in _pairs(piece, first, back.span)]
    for episode in episodes:
        like = [
            index for index, each in enumerate(episodes[: len(kinds)]) if _shared(piece, each, episode) > 0.5
        ]
        if (
            comes_home
            and episode.start <= chain[-1].later < episode.stop
            and chain[0].later >= backs[1].start
        ):
            like = [int(leads)]
        pairs += _pairs(piece, episodes[like[0]], episode) if like else []
        kinds.append(kinds[like[0]] if like else f"episode {len(kinds) + 1}")
    pairs += [
        (each.first + step, each.later + step) for each in chain * comes_home for step in range(each.length)
    ]
    parts = [Part(each.start, "refrain", "refrain") for each in (first, *(back.span for back in backs))]
    parts += [Part(each.start, f"episode {index + 1}", kinds[index]) for index, each in enumerate(episodes)]

    numbers = [
        bar(piece, back.start) for back in backs if bar(piece, back.start) > bar(piece, first.stop - 1)
    ]
    reason = f"The refrain of bars {bars(piece, first.start, first.stop)} returns "
    reason += (
        f"{at_bars(numbers)}, with episodes between."
        if len(set(numbers)) == len(backs)
        else "after each episode."
    )
    if comes_home:
        main = max(chain, key=lambda each: each.strength)
        reason += f" Bars {bars(piece, main.first, main.first + main.length)} of the first episode "
        reason += f"return {INTERVALS[main.steps]} at bar {bar(piece, main.later)}."
    second = sorted(backs, key=lambda back: back.restated)[-2]
    lengths = sorted(map(len, episodes))
    traits = {
        "second head": np.sqrt(sorted(back.head for back in backs)[-2]),
        "second return": np.log2(second.restated),
        "second return's share": second.restated / len(first),
        "first return's share": backs[0].restated / len(first),
        "returns": min(len(backs), 4),
        "refrain": np.log2(len(first)),
        "closes": max(piece.closes[first.stop, 0], piece.in_key(first.stop - 2, first.stop))
        + piece.starts[first.stop],
        "kinds of episode": min(len(set(kinds)), 3),
        "second episode": np.log2(lengths[-2] / len(first)),
        "first episode": np.log2(len(episodes[0])),
        "longest episode": lengths[-1] / piece.count,
        "episode repeats": max(_shared(piece, episodes[0], each) for each in episodes[1:]),
        "coda": len(tail) / piece.count,
        "introduction": first.start / piece.count * (not leads),
        "within a repeat": max(
            (len(each) / piece.count for each in piece.repeats if each.start < first.stop < each.stop),
            default=0,
        ),
        "homeward": np.log1p(homeward),
    }
    name = "sonata rondo" if comes_home else "rondo"
    return Plan(
        name, reason, traits, unfolded(piece, framed(piece, parts, tail.start)), (), origins_of(piece, pairs)
    )


def ternary_plans(piece: Evidence) -> tuple[Plan, Plan] | tuple[None, None]:
    """One reading, as ternary form and as a minuet and trio."""

    def with_reprise(reading: Reading) -> tuple[float, int, Reading]:
        index = int(
            np.argmax([back.restated + back.head - 3 * order for order, back in enumerate(reading.backs)])
        )
        strays = sum(back.restated + 2 for back in reading.backs[:index])
        return (
            reading.fit
            + reading.backs[index].restated
            - strays
            - 0.3 * (piece.count - reading.backs[index].stop),
            index,
            reading,
        )

    if not (readings := _readings(piece, 1)):
        return None, None
    _, index, (_, first, backs) = max(map(with_reprise, readings), key=lambda each: each[0])
    middle, reprises = range(first.stop, backs[index].start), [backs[index]]
    # The middle part and the reprise may come round again.
    for back in backs[index + 1 :]:
        if _shared(piece, middle, range(reprises[-1].stop, back.start)) > 0.6 and back.restated > SHORTEST:
            reprises.append(back)
    limits = [*(back.start - 2 for back in reprises[1:]), piece.count]
    reprises = [_settled(piece, first, back, limit) for back, limit in zip(reprises, limits, strict=True)]
    back, end = reprises[0], reprises[-1].stop
    pairs = [pair for each in reprises for pair in _pairs(piece, first, each.span)]
    pairs += [pair for a, b in pairwise(reprises) for pair in _pairs(piece, middle, range(a.stop, b.start))]

    is_literal = piece.gains[0][tuple(np.reshape(pairs, (-1, 2)).astype(int).T)] > 0.5
    inner = piece.heads(middle.start)[0][middle.start + max(6, len(middle) // 2) : middle.stop - 1]
    key, own_key = piece.main_key(middle.start, middle.stop), piece.main_key(first.start, first.stop)
    _, homeward = brought_home(
        piece, range(first.start, middle.start + len(middle) // 2), range(back.start, piece.count)
    )
    others = [each.restated for each in backs if each.start not in [own.start for own in reprises]]
    traits = {
        "head": np.sqrt(back.head),
        "restated": np.log2(back.restated),
        "restated share": back.restated / len(first),
        "literal": is_literal.sum() / len(first) / len(reprises),
        "first part": np.log2(len(first)),
        "middle": np.log2(len(middle) / len(first)),
        "middle is new": 1 - _shared(piece, first, middle),
        "closes": max(piece.closes[first.stop, 0], piece.in_key(first.stop - 2, first.stop))
        + piece.starts[first.stop],
        "other returns": max(others, default=0) / len(first),
        "outside": 1 - (end - first.start) / piece.count,
        "homeward": np.log1p(homeward),
        "first part repeats": piece.repeated(first.start, first.stop),
        "middle repeats": piece.repeated(middle.start, middle.stop),
        "middle is rounded": np.sqrt(inner.max(initial=0)),
        "reprise within a repeat": any(each.start < back.start < each.stop for each in piece.repeats),
        "in three": Metre.parse(piece.song.grid.metre).numerator == 3,
    }
    share = "" if back.restated > 0.75 * len(first) else " in part"
    is_own = key != own_key and piece.keys[middle.start : middle.stop].count(key) > len(middle) / 2
    is_da_capo = bar(piece, back.start) <= bar(piece, middle.start)
    verb = "are played again" if is_da_capo else f"return{share} at bar {bar(piece, back.start)}"

    def plan(name: str, outer: str, inner: str, again: str) -> Plan:
        parts = [Part(first.start, outer, "A"), *(Part(each.start, again, "A") for each in reprises)]
        parts += [Part(each.stop, inner, "B") for each in (first, *(own.span for own in reprises[:-1]))]
        reason = f"Bars {bars(piece, first.start, first.stop)} {verb}, after a {inner}{f' in {key}' * is_own}"
        reason += f" that starts at bar {bar(piece, middle.start)}."
        return Plan(
            name, reason, traits, unfolded(piece, framed(piece, parts, end)), (), origins_of(piece, pairs)
        )

    return plan("ternary", "first part", "middle part", "reprise"), plan(
        "minuet and trio", "minuet", "trio", "minuet"
    )
