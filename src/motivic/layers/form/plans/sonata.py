"""Sonata form: what the exposition has in another key comes home, after the opening has returned."""

import numpy as np

from motivic.arrays import Floats
from motivic.layers.form.evidence import Evidence, Return
from motivic.layers.form.plans.plan import Part, Plan, bar, bars, framed, origins_of, unfolded

# In steps up the scale: from the dominant, the third and the sixth.
HOMEWARD = (3, 5, 2)
INTERVALS = (
    "",
    "a step higher",
    "a third higher",
    "a fifth lower",
    "a fifth higher",
    "a third lower",
    "a step lower",
)
SHORTEST_EXPOSITION = 12  # bars


def sonata_plan(piece: Evidence) -> Plan | None:
    count = piece.count
    repeats = (
        each
        for each in piece.repeats
        if each.start < 0.3 * count and max(SHORTEST_EXPOSITION, 0.15 * count) <= len(each) < 0.6 * count
    )
    repeat = next(repeats, None)
    early = repeat or range(int(0.55 * count))
    chain, strength = brought_home(piece, early, range(early.stop if repeat else int(0.45 * count), count))
    if not chain:
        return None
    left, home = chain[-1].first + chain[-1].length, chain[0].later
    end = repeat.stop if repeat else _exposition_end(piece, left, home)
    openings = [0] * (repeat.start <= 4) + [repeat.start] if repeat else piece.openings
    choices = [
        _recapitulation(piece, each, end, chain[0]) for each in openings if each + SHORTEST_EXPOSITION <= end
    ]
    if not choices or end > home:
        return None
    _, opening, back, head, steps = max(choices)
    end = back if back - end < 3 and not repeat else end
    finish = _recapitulation_end(piece, chain[-1], end, back)

    pairs = [
        (each.first + step, each.later + step)
        for each in [*reversed(_first_theme_returns(piece, opening, back, steps, chain[0])), *chain]
        for step in range(each.length)
        if each.first + step < end and back <= each.later + step < finish
    ]
    source = {later: first for first, later in pairs}
    themes = _themes(piece, opening, end, chain)
    divisions = [
        Part(opening, "exposition", "A"),
        Part(end, "development", "B"),
        Part(back, "recapitulation", "A"),
    ]
    divisions = framed(piece, divisions, finish)
    sections = [*divisions, *themes, *_restated_themes(piece, themes, source, back, finish)]

    main = max(chain, key=lambda each: each.strength)
    moved = [each for each in chain if each.steps == main.steps]
    key = f" in {piece.main_key(back, back + 4)}" * bool(steps)
    reason = (
        f"Bar {bar(piece, back)} restates bar {bar(piece, opening)}{key}"
        if head > 0.8
        else f"The recapitulation seems to start at bar {bar(piece, back)}"
    )
    whole = (
        ""
        if sum(each.length for each in moved) > 0.8 * (moved[-1].first + moved[-1].length - moved[0].first)
        else "parts of "
    )
    reason += f", and {whole}bars {bars(piece, moved[0].first, moved[-1].first + moved[-1].length)} "
    reason += f"return {INTERVALS[main.steps]} from bar {bar(piece, moved[0].later)}."
    length, heads = end - opening, piece.heads(opening)[0]
    traits = {
        "homeward": np.log1p(strength),
        "homeward share": strength / length,
        "head": np.sqrt(max(head, 0)),
        "repeated": bool(repeat),
        "ends away": 1 - piece.in_key(end - length // 3, end),
        "starts at home": piece.in_key(opening, opening + length // 4),
        "recapitulation at home": piece.in_key(back, finish),
        # As in a rondo.
        "opening between": np.sqrt(heads[opening + length * 2 // 3 : max(back - 6, end)].max(initial=0)),
        "opening after": np.sqrt(heads[finish - 4 :].max(initial=0)),
        "exposition": np.log2(length),
        "development": (back - end) / length,
        "coda": (count - finish) / count,
        "short repeats": piece.repeated(0, count) * (not repeat),
    }
    return Plan(
        "sonata form",
        reason,
        traits,
        unfolded(piece, divisions),
        unfolded(piece, sections),
        origins_of(piece, ((b, a) for a, b in source.items())),
    )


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
            found.append(Return(first, later, kept, steps, worth))
    best: list[tuple[float, list[Return]]] = []
    for each in sorted(sorted(found, key=lambda each: -each.strength)[:40], key=lambda each: each.later):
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


def _exposition_end(piece: Evidence, left: int, home: int) -> int:
    """The likeliest boundary near the last bar that comes home."""
    places = np.arange(max(left - 4, 1), max(min(left + 16, home), left - 3, 2))
    fit = piece.starts[places] + 0.5 * piece.closes[places, 1:].max(1) - 0.04 * abs(places - left)
    return int(places[np.argmax(fit + 0.2 * piece.heads(0).max(0)[places].clip(0, 2))])


def _recapitulation(
    piece: Evidence, opening: int, end: int, first: Return
) -> tuple[float, int, int, float, int]:
    """How well an opening returns before the bars that come home; it; where, how well and how far moved."""
    places, lead = (
        np.arange(end, max(first.later, end) + 1).clip(max=piece.count - 1),
        max(first.first - opening, 0),
    )
    heads = piece.heads(opening)[:, places].clip(0)
    weighted = np.sqrt(heads) * [[1], *[[0.6]] * 6]
    fit = (
        weighted.max(0)
        + 0.7 * piece.starts[places]
        + 0.4 * (piece.degrees[np.minimum(places + 1, piece.count - 1)] == 0)
    )
    fit -= abs(places - first.later + lead) / (lead + 12)
    best = int(fit.argmax())
    steps = int(weighted[:, best].argmax())
    return (
        fit[best] + 0.5 * piece.starts[opening] - 0.6 * bool(opening),
        opening,
        int(places[best]),
        heads[steps, best],
        steps,
    )


def _recapitulation_end(piece: Evidence, last: Return, end: int, back: int) -> int:
    """At a second repeat sign, or where the exposition's end comes again."""
    for repeat in piece.repeats:
        if repeat.start <= back < last.later < repeat.stop:
            return repeat.stop
    due = min(end + last.later - last.first, piece.count)
    places = np.arange(max(min(last.later + last.length, due) - 2, back + 1), min(due + 6, piece.count) + 1)
    finish = (
        int(places[np.argmax(piece.starts[places] - 0.1 * abs(places - due))]) if len(places) else piece.count
    )
    return finish if piece.count - finish > max(4, piece.count / 30) else piece.count


def _first_theme_returns(piece: Evidence, opening: int, back: int, steps: int, home: Return) -> list[Return]:
    return [
        each
        for each in piece.returns
        if each.steps in (0, steps)
        and each.strength > 0.8
        and back - 4 <= each.later < home.later
        and opening - 4 <= each.first < home.first + 8
    ]


def _window_means(values: Floats, before: int, after: int) -> Floats:
    """For each barline, the mean over so many bars before and after it."""
    sums = np.pad(values.astype(float), (before + 1, after)).cumsum()
    return (sums[before + after :] - sums[: -before - after]) / (before + after)


def second_theme_cues(piece: Evidence, opening: int, end: int, chain: list[Return]) -> dict[str, Floats]:
    """For each barline, what speaks for the second theme's starting there, each from 0 to about 1."""
    length, places = end - opening, np.arange(piece.count + 1)
    away = np.bincount(piece.degrees[end - length // 2 : end], minlength=12)[1:]
    degree = int(away.argmax()) + 1 if away.any() else 7
    is_home = np.zeros(piece.count)
    for each in chain:
        is_home[each.first : each.first + each.length] = 1
    in_key, dominant = piece.degrees == degree, piece.roots[:, (degree + 7) % 12]
    attacks = np.bincount(piece.song.note_bars, minlength=len(piece.song.grid))[
        piece.bars.indexes[piece.kept]
    ]
    thin = 1 - attacks / (np.quantile(attacks[opening:end], 0.75) + 1)
    closed = np.maximum.accumulate(
        piece.closes[:, degree] * (places > opening + length // 5) * (piece.closes[:, degree] > 0.9)
    )
    return {
        "boundary": piece.starts,
        "new key": _window_means(in_key, 0, 6),
        "old key": 1 - _window_means(in_key, 16, 0),
        "left home": 1 - _window_means(piece.degrees == 0, 0, 4),
        "dominant before": _window_means(dominant, 4, 0),
        "half close": _window_means(np.maximum(dominant, piece.roots[:, 7] * (piece.degrees == 0)), 1, 0),
        "tonic": _window_means(piece.roots[:, degree], 0, 2),
        "rest before": _window_means(thin.clip(0), 1, 0),
        "thin": _window_means(thin.clip(0), 0, 4),
        "contrast": piece.contrasts,
        "comes home": _window_means(is_home, 0, 6),
        "not yet closed": 1 - np.append([0] * 4, closed[:-4]),
        "place": -np.square(((places - opening) / length - 0.42) / 0.25),
    }


SECOND_THEME = {
    "boundary": 2,
    "new key": 1,
    "old key": 1,
    "left home": 1,
    "dominant before": 1,
    "half close": 0.5,
    "tonic": 0.5,
    "rest before": 1,
    "contrast": 1,
    "comes home": 1,
    "not yet closed": 0.5,
    "place": 1,
}


def _themes(piece: Evidence, opening: int, end: int, chain: list[Return]) -> list[Part]:
    """The sections of the exposition."""
    cues = second_theme_cues(piece, opening, end, chain)
    second = _best(
        np.sum([weight * cues[name] for name, weight in SECOND_THEME.items()], 0), opening + 4, end - 3
    )
    themes = [Part(opening, "first theme", "first theme"), Part(second, "second theme")]
    if second - opening >= 12:
        # The first theme closes at home, and the transition often starts as if to repeat it.
        again = np.append(piece.heads(opening)[0].clip(0, 1), 0)
        middle = abs(np.arange(piece.count + 1) - (opening + second) / 2) / (second - opening)
        fit = (
            piece.starts
            + 0.7 * piece.closes[:, 0]
            + 0.2 * again
            + 0.5 * _window_means(piece.degrees == 0, 6, 0)
            - middle
        )
        themes.append(Part(_best(fit, opening + 6, second - 3), "transition"))
    if end - second >= 14:
        late = abs(np.arange(piece.count + 1) - (second + 3 * end) / 4) / (end - second)
        themes.append(
            Part(_best(piece.starts + piece.closes[:, 1:].max(1) - late, second + 8, end - 3), "closing")
        )
    return sorted(themes)


def _best(fit: Floats, start: int, stop: int) -> int:
    return start + int(np.argmax(fit[start:stop]))


def _restated_themes(
    piece: Evidence, themes: list[Part], source: dict[int, int], back: int, finish: int
) -> list[Part]:
    """Each section of the exposition where the recapitulation comes nearest to its start."""
    restated, limit = [], finish
    for theme in reversed(themes[1:]):
        near = [
            (abs(first - theme.start - 0.4) // 3, -piece.starts[place], place)
            for later, first in source.items()
            if back + 4 <= (place := later + theme.start - first) <= limit - 3
        ]
        if near and (min(near)[0] < 3 or theme.name == "second theme"):
            limit = min(near)[2]
            restated.append(theme._replace(start=limit))
    return [themes[0]._replace(start=back), *restated]
