"""The twelve-bar blues: choruses whose bass and chords follow its scheme."""

import numpy as np

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.plan import Part, Plan, at_bars
from motivic.layers.form.profiles import Profiles

# The roots that each bar of a chorus may have, in semitones above the tonic.
BLUES_ROOTS = ([0], [0, 5], [0], [0], [5], [5], [0], [0, 9, 4], [7, 2], [5, 7], [0], [0, 7])


def blues_plan(piece: Evidence) -> Plan | None:
    count = len(piece.bars)
    # Its bars may be written as pairs.
    length, starts = max(
        ((12 * size, _blues_choruses(piece.bars, size)) for size in (1, 2)),
        key=lambda each: each[0] * len(each[1]),
    )
    if not starts:
        return None
    sections = {0: Part(0, "intro", "intro")}
    for start in starts:
        if start + length < count - 1:
            sections[start + length] = Part(start + length, "outro" if start == starts[-1] else "interlude")
    sections |= {start: Part(start, "chorus", "A") for start in starts}
    parts = sorted(sections.values())
    divisions = [
        part._replace(name=f"chorus {starts.index(part.start) + 1}") if part.kind == "A" else part
        for part in parts
    ]
    reason = "The chords follow the twelve-bar scheme of tonic, subdominant and dominant, "
    reason += f"in choruses that start {at_bars(map(piece.number, starts))}."
    lines = [start + bar for start in starts for bar in range(0, length, length // 3)]
    return Plan(
        "twelve-bar blues",
        reason,
        {"covered": length * len(starts) / count},
        divisions,
        parts,
        is_whole=True,
        phrases=lines,
    )


def _blues_choruses(bars: Profiles, size: int) -> list[int]:
    length = 12 * size
    if len(bars) < length:
        return []
    chroma = bars.chroma / (bars.chroma.sum(1, keepdims=True) + 1e-6)
    chord = chroma + 0.6 * (np.roll(chroma, -4, 1) + np.roll(chroma, -7, 1)) + 0.3 * np.roll(chroma, -3, 1)
    roots = chord + 0.12 * bars.bass + 0.1 * bars.aspects["bass"][:, :12]
    roots = np.mean([np.roll(roots, -bar, 0) for bar in range(size)], axis=0)
    # fits[bar, tonic]: whether each degree is the best of the likely roots in that bar.
    degrees = {degree: np.roll(roots, -degree, 1) for degree in (0, 2, 4, 5, 7, 9)}
    primary = np.max([degrees[0], degrees[5], degrees[7], roots.max(1, keepdims=True) * np.full(12, 0.75)], 0)
    places = len(bars) - length + 1
    fits = np.array(
        [
            (np.max([degrees[root] for root in allowed], axis=0) >= primary)[bar * size :][:places]
            for bar, allowed in enumerate(BLUES_ROOTS)
        ]
    ) & (bars.chroma.sum(1)[:places, None] > 0)
    scores = (fits.sum(0) * fits[[0, 4, 6, 8]].all(0)).max(1)
    starts: list[int] = []
    for start in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= 9 + size)].tolist():
        if all(abs(start - other) >= length for other in starts):
            starts.append(start)
    starts.sort()
    # A solo may stray from the scheme, and still fill the room between two choruses.
    starts = sorted({*starts, *(start + length for start in starts if start + 2 * length in starts)})
    # One chorus could be chance, and so could several that lie sixteen bars apart.
    is_chained = length in np.diff(starts) or (scores.max() == 12 and len(bars) <= length + 1)
    return starts if is_chained else []
