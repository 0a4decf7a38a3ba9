"""The forms in which one passage comes round again and again: variations, a ground, verses, and AABA."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints
from motivic.layers.form.evidence import Evidence, unit
from motivic.layers.form.plans.plan import Part, Plan, at_bars, bars, framed, origins_of, times, unfolded

LONGEST_THEME, LONGEST_GROUND = 48, 16  # bars


class Round(NamedTuple):
    start: int
    stop: int
    likeness: float  # to its model, on average
    model: Ints  # the bar that each of its own follows


def _rounds(likeness: NDArray, models: Sequence[Ints], starts: Floats, least: float) -> list[Round]:
    """Where the bars of any model come again, after the first's. The likest go first, and none overlap."""
    count, earliest = len(likeness), int(models[0][-1])
    places = np.arange(count)
    means = np.array(
        [
            likeness[each[:, None], (places + np.arange(len(each))[:, None]).clip(max=count - 1)].mean(0)
            for each in models
        ]
    )
    stops = places + np.array([[len(each)] for each in models])
    fit = np.where((places >= earliest) & (stops <= count + 1), means + 0.15 * starts[:-1], 0)
    found = []
    while fit.flat[best := int(fit.argmax())] > least:
        model, start = divmod(best, count)
        stop = start + len(models[model])
        found.append(Round(start, min(stop, count), float(means[model, start]), models[model]))
        slack = len(models[0]) // 8  # the last bar may be the next one's first
        fit[(places < stop - slack) & (stops > start + slack)] = 0
    return sorted(found, key=lambda each: each.start)


def _along(likeness: NDArray, rounds: Sequence[Round]) -> list[float]:
    return [
        likeness[each.model[: each.stop - each.start], np.arange(each.start, each.stop)].mean()
        for each in rounds
    ]


def _harmonies(piece: Evidence) -> NDArray:
    """How alike each two bars of the outline are beneath their figuration."""
    views = (piece.in_steps(*each) for each in (("chords", 2), ("chords", 1), ("bass", 2), ("tune notes", 2)))
    rows = np.hstack([unit(each).reshape(piece.count, -1) for each in views])
    rows = unit(rows - rows.mean(0))
    return rows @ rows.T


def _surfaces(piece: Evidence, played: Ints | slice = slice(None)) -> NDArray:
    """How alike each two played bars are in their notes, and most of all in the tune."""
    rows = unit(
        np.hstack(
            [
                piece.bars.aspects[name][played] * weight
                for name, weight in (("tune notes", 1), ("all notes", 0.6))
            ]
        )
    )
    return rows @ rows.T


def variations_plan(piece: Evidence) -> Plan | None:
    likeness, count, choices = _harmonies(piece), piece.count, []
    for opening in [each for each in piece.openings if not each or piece.starts[each] > 0.7][:2]:
        ends = np.arange(opening + 8, min(opening + LONGEST_THEME, opening + (count - opening) // 3) + 1)
        for end in ends[np.argsort(-piece.starts[ends])[: 3 if opening else 6]].tolist():
            # A variation may write out the theme's repeats.
            theme, played = np.arange(opening, end), piece.places[piece.firsts[opening] : piece.firsts[end]]
            rounds = _rounds(likeness, [theme, played][: 1 + (len(played) > len(theme))], piece.starts, 0.33)
            worth = sum(
                (each.likeness - 0.15) * (each.stop - each.start) + piece.starts[each.start]
                for each in rounds
            )
            choices.append((worth * (1 + len(theme) / count) * (0.7 if opening else 1), theme, rounds))
    if not choices:
        return None
    _, theme, rounds = max(choices, key=lambda each: each[0])
    if len(rounds) < 2:
        return None
    size, starts = len(theme), [each.start for each in rounds]
    # A variation that strays far from the theme still fills the room between two others.
    for stop, start in zip([theme[-1] + 1, *(each.stop for each in rounds)], starts.copy(), strict=False):
        if missed := int((start - stop) / size + 0.3):
            starts += np.linspace(stop, start, missed, endpoint=False).round().astype(int).tolist()
    starts.sort()
    if not 3 <= len(starts) <= 2 * len(rounds):
        return None
    parts = [
        Part(int(theme[0]), "theme", "A"),
        *(Part(start, f"variation {number}", "A") for number, start in enumerate(starts, 1)),
    ]
    pairs = [
        pair
        for each in rounds
        for pair in zip(each.model, range(each.start, each.stop), strict=False)
        if pair[0] < pair[1]
    ]
    numbers = (piece.number(piece.firsts[each.start]) for each in rounds)
    reason = f"The harmony of bars {bars(piece, theme[0], theme[-1] + 1)} comes round again "
    reason += f"with other figures {at_bars(numbers)}."
    is_earlier = np.arange(count)[:, None] <= np.arange(starts[0], count) - size + 2
    surfaces = _along(_surfaces(piece, piece.kept), rounds)
    traits = {
        "count": np.log2(len(rounds)),
        "covered": (size + sum(each.stop - each.start for each in rounds)) / count,
        "likeness": np.median([each.likeness for each in rounds]),
        "in a row": np.mean([abs(b.start - a.stop) <= 1 for a, b in pairwise(rounds)]),
        "first follows": abs(rounds[0].start - theme[-1] - 1) <= 1,
        "surface": np.median(surfaces),
        "literal": np.mean(piece.gains[0, :, starts[0] :].max(0, where=is_earlier, initial=0) > 0.5),
        "steady": np.mean(_along((likeness > 0.3).astype(float), rounds)),
        "theme": np.log2(size),
        # As when it is several rounds of a ground.
        "theme repeats itself": max(
            likeness[theme[:-lag], theme[lag:]].mean() for lag in range(2, size // 3 + 1)
        ),
        "boundaries": np.mean(piece.starts[starts]),
        "contrasts": np.mean(piece.contrasts[starts]),
        "repeats": piece.repeated(0, count),
    }
    return Plan(
        "variations",
        reason,
        traits,
        unfolded(piece, framed(piece, parts, rounds[-1].stop)),
        (),
        origins_of(piece, pairs),
    )


def ground_plan(piece: Evidence) -> Plan | None:
    count, aspects = len(piece.bars), piece.bars.aspects
    rows = np.hstack([aspects["bass"], 0.7 * aspects["chords"]])
    rows = unit(rows - rows.mean(0))
    sizes = range(2, min(LONGEST_GROUND, count // 5) + 1)
    if (
        not (means := [np.sum(rows[size:] * rows[:-size]) / (count - size) for size in sizes])
        or max(means) < 0.3
    ):
        return None
    size = next(size for size, mean in zip(sizes, means, strict=True) if mean >= 0.85 * max(means))
    again = np.convolve(np.sum(rows[size:] * rows[:-size], axis=1), np.ones(size) / size, "valid")
    opening, likeness = int(np.argmax(again >= 0.6 * max(means))), rows @ rows.T
    rounds = _rounds(likeness, [np.arange(opening, opening + size)], piece.played_starts, 0.4)
    if len(rounds) < 4:
        return None
    starts = [opening, *(each.start for each in rounds)]
    frame = (
        [Part(0, "introduction", "introduction")] * bool(opening),
        [Part(rounds[-1].stop, "coda", "coda")] * (count - rounds[-1].stop > 2),
    )
    sections = [Part(start, f"statement {number}") for number, start in enumerate(starts, 1)]
    traits = {
        "count": np.log2(len(rounds)),
        "covered": len(starts) * size / count,
        "likeness": np.median([each.likeness for each in rounds]),
        "surface": np.median(_along(_surfaces(piece), rounds)),
        "ground": np.log2(size),
        "repeats": piece.repeated(0, piece.count),
    }
    reason = f"The bass of bars {piece.number(opening)}-{piece.number(opening + size - 1)} "
    reason += f"comes {times(len(starts))}, under changing music."
    return Plan(
        "ground bass",
        reason,
        traits,
        [*frame[0], Part(opening, "ground", "A"), *frame[1]],
        [*frame[0], *sections, *frame[1]],
        is_whole=True,
    )


def _sung(piece: Evidence) -> tuple[NDArray[np.bool_], int]:
    """Which played bars have the tune, and the first of them that is more than an upbeat."""
    is_sung = ~np.isnan(piece.bars.tune_pitch)
    first = int(is_sung.argmax())
    return is_sung, first + int(first > 0 and piece.played_starts[first + 1] > piece.played_starts[first])


def _returning_openings(piece: Evidence, likeness: NDArray, sizes: range) -> list[tuple[Ints, list[Round]]]:
    """Some passages that open the tune and that soon come again, each with its rounds."""
    (is_sung, first), found = _sung(piece), []
    for opening in {
        first,
        *[
            int(piece.firsts[each])
            for each in piece.openings
            if 0 < each <= 8 and piece.starts[each] > 0.5 and not first
        ][:1],
    }:
        lags = [size for size in sizes if opening + size * 1.6 <= len(likeness)]
        means = [np.diagonal(likeness, size)[opening : opening + size].mean() for size in lags]
        for index in np.argsort(means)[:-4:-1]:
            model = np.arange(opening, opening + lags[index])
            if means[index] > 0.4 and is_sung[model].any():
                model = model[: np.flatnonzero(is_sung[model])[-1] + 1]
                found.append((model, _rounds(likeness, [model], piece.played_starts, 0.55)))
    return [(model, rounds) for model, rounds in found if rounds and len(model) >= 3]


def _restating(count: int, rounds: Sequence[Round]) -> Ints:
    origins = np.arange(count)
    for each in rounds:
        origins[each.start : each.stop] = each.model[: each.stop - each.start]
    return origins[origins]


def strophic_plan(piece: Evidence) -> Plan | None:
    likeness, (is_sung, _), count = _surfaces(piece), _sung(piece), len(piece.bars)
    if not (choices := _returning_openings(piece, likeness, range(6, 80))):
        return None
    verse, rounds = max(
        choices,
        key=lambda each: sum((own.likeness - 0.3) * len(each[0]) + 1 for own in each[1]) + 0.5 * len(each[0]),
    )
    origins, starts = _restating(count, rounds), [int(verse[0]), *(each.start for each in rounds)]
    parts = [Part(0, "introduction", "introduction")] * bool(verse[0])
    parts += [Part(start, f"verse {number}", "A") for number, start in enumerate(starts, 1)]
    parts += [Part(rounds[-1].stop, "coda", "coda")] * (count - rounds[-1].stop > 2)
    traits = {
        "count": min(len(rounds), 4),
        "covered": np.isin(origins[is_sung], verse).mean(),
        "likeness": np.mean([each.likeness for each in rounds]),
        "least likeness": min(each.likeness for each in rounds),
        "verse": np.log2(len(verse)),
        "repeats": piece.repeated(0, piece.count),
    }
    numbers = [piece.number(each.start) for each in rounds]
    where = (
        f"again {at_bars(numbers)}"
        if min(np.diff([piece.number(verse[0]), *numbers])) > 0
        else times(len(starts))
    )
    reason = f"The tune of bars {piece.number(verse[0])}-{max(map(piece.number, verse))} comes {where}."
    return Plan("strophic", reason, traits, parts, (), origins)


def aaba_plan(piece: Evidence) -> Plan | None:
    likeness, (is_sung, _), count = _surfaces(piece), _sung(piece), len(piece.bars)
    choices = [
        (strain, rounds)
        for strain, rounds in _returning_openings(piece, likeness, range(4, 19))
        if len(rounds) > 1
        and rounds[0].start - strain[-1] <= 3
        and len(strain) / 2 <= rounds[1].start - rounds[0].stop <= 2 * len(strain) + 2
    ]
    if not choices:
        return None
    strain, rounds = max(choices, key=lambda each: sum(own.likeness for own in each[1]) * len(each[0]))
    size, bridge = len(strain), np.arange(rounds[0].stop, rounds[1].start)
    bridges = [
        each
        for each in _rounds(likeness, [bridge], piece.played_starts, 0.55)
        if not any(own.start - len(bridge) + 1 < each.start < own.stop - 1 for own in rounds)
    ]
    spans = [(int(strain[0]), int(strain[-1]) + 1, "A"), (int(bridge[0]), int(bridge[-1]) + 1, "B")]
    spans = sorted([*spans, *((*each[:2], "A") for each in rounds), *((*each[:2], "B") for each in bridges)])
    # Outside a song, one round and a coda are ternary form.
    if not (piece.bars.is_song or bridges) and count - spans[-1][1] > 2:
        return None
    names = {"A": "verse" if piece.bars.is_song else None, "B": "bridge"}
    parts = [Part(0, "intro")] * bool(strain[0])
    for (start, stop, kind), following in zip(spans, [*(each[0] for each in spans[1:]), count], strict=True):
        parts.append(Part(start, names[kind], kind))
        if following - stop > 2:
            between = None if is_sung[stop:following].mean() > 0.5 else "interlude"
            parts.append(Part(stop, "outro" if following == count else between))
    origins = _restating(count, [*rounds, *bridges])
    traits = {
        "covered": np.isin(origins[is_sung], [*strain, *bridge]).mean(),
        "likeness": min(each.likeness for each in rounds[:2]),
        "bridge": np.log2(len(bridge) / size),
        "bridge is new": 1 - likeness[strain][:, bridge].max(0).mean(),
        "bridge is sung": is_sung[bridge].mean(),
        "strain": np.log2(size),
        "of eight bars": size in (7, 8),
        "ends with it": spans[-1][2] == "A",
        "bridges": (len(bridges) + 1) / (len(rounds) + 1),
        "repeats after the bridge": piece.repeated(piece.places[bridge[0]], piece.count),
    }
    first, last, contrast, back = (
        piece.number(each) for each in (strain[0], strain[-1], bridge[0], rounds[1].start)
    )
    reason = (
        f"Bars {first}-{last} come twice, and once more {f'at bar {back}' if back > contrast else 'later'}, "
    )
    reason += f"after a bridge that starts at bar {contrast}."
    return Plan("AABA", reason, traits, parts, parts, origins, is_whole=True)
