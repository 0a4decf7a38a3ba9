"""Ternary form, and the minuet and trio, whose parts are small forms of their own."""

from itertools import pairwise

import numpy as np

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.homecoming import brought_home
from motivic.layers.form.plans.plan import Part, Plan, bar, bars, framed, origins_of, unfolded
from motivic.layers.form.plans.reprises import (
    NEW,
    SHORTEST,
    Reading,
    readings,
    restating,
    roundness,
    settled,
    shared,
)

SHORTEST_MINUET = 16  # bars
LARGEST_FRAME = 0.35  # the share of the piece that an introduction and a coda may take


def ternary_plans(piece: Evidence) -> tuple[Plan | None, Plan | None]:
    """One reading, as ternary form and as a minuet and trio."""
    choices = [(each, index) for each in readings(piece, 1) for index in range(len(each.reprises))]
    if not choices:
        return None, None
    (_, first, found), index = max(choices, key=lambda each: _fit(piece, *each))
    middle, reprises = range(first.stop, found[index].start), [found[index]]
    # The middle part and the reprise may come round again.
    for each in found[index + 1 :]:
        if shared(piece, middle, range(reprises[-1].stop, each.start)) > 0.6 and each.restated > SHORTEST:
            reprises.append(each)
    strays = [each.restated for each in found if each not in reprises]
    reprises = settled(piece, first, reprises)
    back, end = reprises[0], reprises[-1].stop
    outside = piece.outside(first.start, end)
    # A mere glance at the opening is no reprise, and what shares much with the first part is no middle.
    if back.restated < SHORTEST or 1 - shared(piece, first, middle) < NEW or outside > LARGEST_FRAME:
        return None, None
    pairs = [pair for each in reprises for pair in restating(piece, first, each.span)]
    literal = sum(piece.gains[0, early, late] > 0.5 for early, late in pairs) / len(first) / len(reprises)
    pairs += [
        pair for a, b in pairwise(reprises) for pair in restating(piece, middle, range(a.stop, b.start))
    ]

    is_da_capo = bar(piece, back.start) <= bar(piece, middle.start)
    _, homeward = brought_home(
        piece, range(first.start, middle[len(middle) // 2]), range(back.start, piece.count)
    )
    traits = _two_parts(piece, first, middle) | {
        "head": np.sqrt(back.head),
        "restated": np.log2(back.restated),
        "restated share": back.restated / len(first),
        "in one stretch": np.log1p(piece.strongest_return(first, back.span)),
        "only the refrain": roundness(piece, first) * (back.restated < 0.7 * len(first)),
        "literal": literal,
        "da capo": is_da_capo,
        "other returns": max(strays, default=0) / len(first),
        "outside": outside,
        "ends with the middle": piece.restated[middle.start : middle.stop, end:].any(1).mean(),
        "homeward": np.log1p(homeward),
        "reprise within a repeat": any(each.start < back.start < each.stop for each in piece.repeats),
    }
    verb = f"return{' in part' * (back.restated < 0.7 * len(first))} at bar {bar(piece, back.start)}"
    verb = "are played again" if is_da_capo else verb

    def plan(name: str, outer: str, inner: str, again: str) -> Plan:
        parts = [Part(first.start, outer, "A"), *(Part(each.start, again, "A") for each in reprises)]
        parts += [Part(start, inner, "B") for start in (first.stop, *(each.stop for each in reprises[:-1]))]
        reason = f"Bars {bars(piece, first.start, first.stop)} {verb}, after a {inner}"
        reason += f"{_own_key(piece, first, middle)} that starts at bar {bar(piece, middle.start)}."
        return Plan(
            name, reason, traits, unfolded(piece, framed(piece, parts, end)), (), origins_of(piece, pairs)
        )

    ternary = plan("ternary", "first part", "middle part", "reprise")
    is_dance = len(first) >= SHORTEST_MINUET - 2 and (piece.is_in_three or literal > 0.7)
    return ternary, plan("minuet and trio", "minuet", "trio", "minuet") if is_dance else None


def open_minuet_plan(piece: Evidence) -> Plan | None:
    """A minuet and trio whose da capo is left to the player."""
    count = piece.count
    ends = np.arange(max(SHORTEST_MINUET, count // 3), min(count - SHORTEST_MINUET, count * 4 // 5) + 1)
    if not (piece.is_in_three and len(ends)):
        return None
    parts = [(range(end), range(end, count)) for end in ends[np.argsort(-piece.closures[ends])[:6]].tolist()]
    first, trio = max(
        parts,
        key=lambda two: (
            2 * piece.closures[two[0].stop]
            + sum(roundness(piece, each) for each in two) / 2
            - 3 * shared(piece, *two)
            + piece.in_key(two[0].stop - 2, two[0].stop)
        ),
    )
    again = np.sqrt(piece.heads(0)[0][trio].max(initial=0))
    # Without its da capo, only the repeats show what it is.
    if again > 1.2 or _strains(piece, first) + _strains(piece, trio) < 3:
        return None
    if not piece.in_key(first.stop - 4, first.stop):
        return None  # as the first part of a binary form, which ends in another key
    reason = f"It is in triple time, and bars {bars(piece, 0, first.stop)} are followed by a trio"
    reason += f"{_own_key(piece, first, trio)} at bar {bar(piece, trio.start)}. No da capo is played."
    traits = _two_parts(piece, first, trio) | {"opening returns": again}
    divisions = unfolded(piece, [Part(0, "minuet", "A"), Part(trio.start, "trio", "B")])
    return Plan("minuet and trio", reason, traits, divisions)


def _fit(piece: Evidence, reading: Reading, index: int) -> float:
    """With that one of its reprises. The middle part is seldom more than twice as long as the first."""
    fit, first, reprises = reading
    back, strays = reprises[index], sum(each.restated + 2 for each in reprises[:index])
    excess = max(back.start - first.stop - 2 * len(first), 0)
    return fit + back.restated + back.head - strays - 0.3 * (piece.count - back.stop) - 0.25 * excess


def _two_parts(piece: Evidence, first: range, middle: range) -> dict[str, float]:
    return {
        "first part": np.log2(len(first)),
        "middle": np.log2(len(middle) / len(first)),
        "middle is new": 1 - shared(piece, first, middle),
        "closes": piece.closures[first.stop] + piece.in_key(first.stop - 2, first.stop),
        "first part repeats": piece.repeated(first.start, first.stop),
        "middle repeats": piece.repeated(middle.start, middle.stop),
        "repeated strains": sum(_strains(piece, each) for each in (first, middle)),
        "first part is rounded": roundness(piece, first),
        "middle is rounded": roundness(piece, middle),
        "middle keeps its key": piece.degrees[middle.start + 1] == piece.degrees[middle.stop - 2],
    }


def _strains(piece: Evidence, part: range) -> int:
    """How many of its usual two are repeated."""
    return min(sum(each[len(each) // 2] in part for each in piece.repeats), 2)


def _own_key(piece: Evidence, first: range, middle: range) -> str:
    key = piece.main_key(middle.start, middle.stop)
    is_clear = piece.keys[middle.start : middle.stop].count(key) > len(middle) / 2
    return f" in {key}" * (is_clear and key != piece.main_key(first.start, first.stop))
