"""Ternary form, and the minuet and trio, whose parts are small forms of their own."""

from itertools import pairwise

import numpy as np

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.homecoming import brought_home
from motivic.layers.form.plans.plan import Part, Plan, bar, bars, framed, origins_of, unfolded
from motivic.layers.form.plans.reprises import (
    SHORTEST,
    Reading,
    readings,
    restating,
    roundness,
    settled,
    shared,
)

SHORTEST_MINUET = 16  # bars


def ternary_plans(piece: Evidence) -> tuple[Plan, Plan] | tuple[None, None]:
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
    pairs = [pair for each in reprises for pair in restating(piece, first, each.span)]
    literal = sum(piece.gains[0, early, late] > 0.5 for early, late in pairs) / len(first) / len(reprises)
    pairs += [
        pair for a, b in pairwise(reprises) for pair in restating(piece, middle, range(a.stop, b.start))
    ]

    _, homeward = brought_home(
        piece, range(first.start, middle[len(middle) // 2]), range(back.start, piece.count)
    )
    traits = _two_parts(piece, first, middle) | {
        "head": np.sqrt(back.head),
        "restated": np.log2(back.restated),
        "restated share": back.restated / len(first),
        "literal": literal,
        "other returns": max(strays, default=0) / len(first),
        "outside": 1 - (end - first.start) / piece.count,
        "homeward": np.log1p(homeward),
        "reprise within a repeat": any(each.start < back.start < each.stop for each in piece.repeats),
    }
    verb = f"return{' in part' * (back.restated < 0.7 * len(first))} at bar {bar(piece, back.start)}"
    verb = "are played again" if bar(piece, back.start) <= bar(piece, middle.start) else verb

    def plan(name: str, outer: str, inner: str, again: str) -> Plan:
        parts = [Part(first.start, outer, "A"), *(Part(each.start, again, "A") for each in reprises)]
        parts += [Part(start, inner, "B") for start in (first.stop, *(each.stop for each in reprises[:-1]))]
        reason = f"Bars {bars(piece, first.start, first.stop)} {verb}, after a {inner}"
        reason += f"{_own_key(piece, first, middle)} that starts at bar {bar(piece, middle.start)}."
        return Plan(
            name, reason, traits, unfolded(piece, framed(piece, parts, end)), (), origins_of(piece, pairs)
        )

    return plan("ternary", "first part", "middle part", "reprise"), plan(
        "minuet and trio", "minuet", "trio", "minuet"
    )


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
    if (again := np.sqrt(piece.heads(0)[0][trio].max(initial=0))) > 1.2:
        return None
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
        "first part is rounded": roundness(piece, first),
        "middle is rounded": roundness(piece, middle),
        "middle keeps its key": piece.degrees[middle.start + 1] == piece.degrees[middle.stop - 2],
    }


def _own_key(piece: Evidence, first: range, middle: range) -> str:
    key = piece.main_key(middle.start, middle.stop)
    is_clear = piece.keys[middle.start : middle.stop].count(key) > len(middle) / 2
    return f" in {key}" * (is_clear and key != piece.main_key(first.start, first.stop))
