"""What is first heard in another key, and later in the home key."""

import numpy as np

from motivic.layers.form.evidence import Evidence, Return
from motivic.layers.form.plans.plan import bar, bars

HOMEWARD = (3, 5, 2)  # in steps up the scale: from the dominant, the third and the sixth
INTERVALS = (None, "a step", "a third", "a fourth", "a fifth", "a sixth", "a seventh")
MOST_LINKS = 40


def brought_home(piece: Evidence, early: range, late: range) -> tuple[list[Return], float]:
    """The best chain of transposed returns of early bars among late ones, and its strength."""
    found = []
    for first, later, length, steps, strength in piece.returns:
        skipped = max(early.start - first, late.start - later, 0)
        kept = min(length, early.stop - first, late.stop - later, later - first) - skipped
        if steps and kept > 2 and strength > 0.5:
            first, later = first + skipped, later + skipped
            keys = 1 - piece.in_key(first, first + kept) + piece.in_key(later, later + kept)
            worth = strength * kept / length * max(keys - 0.5, 0) / 1.5 * (1 if steps in HOMEWARD else 0.5)
            found += [Return(first, later, kept, steps, worth)] if worth else []
    strongest = sorted(found, key=lambda each: -each.strength)[:MOST_LINKS]
    best: list[tuple[float, list[Return]]] = []
    for each in sorted(strongest, key=lambda each: each.later):
        options = [(each.strength, [each])]
        for total, chain in best:
            last = chain[-1]
            gaps = each.first - last.first - last.length, each.later - last.later - last.length
            if (new := each.length + min(*gaps, 0)) > 1 and each.first > last.first:
                cost = 0.05 * abs(gaps[0] - gaps[1]) + 0.03 * max(min(gaps), 0) + 0.3
                options.append((total + each.strength * new / each.length - cost, [*chain, each]))
        best.append(max(options))
    strength, chain = max(best, default=(0, []))
    return chain, strength


def homecoming_words(piece: Evidence, chain: list[Return]) -> str:
    """Such as "bars 41-93 return a fifth lower from bar 170", for the strongest stretch without long gaps."""
    main = max(chain, key=lambda each: each.strength)
    stretches = [[chain[0]]]
    for each in chain[1:]:
        last = stretches[-1][-1]
        gaps = each.first - last.first - last.length, each.later - last.later - last.length
        stretches += [[]] * (each.steps != last.steps or max(gaps) > 4)
        stretches[-1].append(each)
    first, *_, last = next(each for each in stretches if main in each) * 2
    heights = piece.bars.tune_pitch[piece.kept]
    rise = np.nansum(heights[main.later :][: main.length] - heights[main.first :][: main.length])
    interval = f"{INTERVALS[main.steps]} higher" if rise > 0 else f"{INTERVALS[7 - main.steps]} lower"
    early = bars(piece, first.first, last.first + last.length)
    return f"bars {early} return {interval} from bar {bar(piece, first.later)}"
