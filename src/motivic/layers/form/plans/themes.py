"""The sections of a sonata's exposition, and where the recapitulation has them."""

import numpy as np

from motivic.arrays import Floats
from motivic.layers.form.evidence import Evidence, Return
from motivic.layers.form.plans.plan import Part


def exposition_themes(piece: Evidence, exposition: range, chain: list[Return]) -> list[Part]:
    """The first and second themes, and a transition and a closing where there is room for them."""
    opening, end, places = exposition.start, exposition.stop, np.arange(piece.count + 1)
    second = _best(np.sum(second_theme_cues(piece, exposition, chain), 0), opening + 4, end - 3)
    themes = [Part(opening, "first theme", "first theme"), Part(second, "second theme", "second theme")]
    if second - opening >= 12:
        # The first theme closes at home, and the transition often starts as if to repeat it.
        again = np.append(piece.heads(opening)[0].clip(0, 1), 0)
        fit = piece.starts + 0.7 * piece.closes[:, 0] + 0.2 * again + 0.5 * _means(piece.degrees == 0, 6, 0)
        fit -= abs(places - (opening + second) / 2) / (second - opening)
        themes.append(Part(_best(fit, opening + 4, second - 3), "transition", "transition"))
    if end - second >= 14:
        fit = (
            piece.starts + piece.closes[:, 1:].max(1) - abs(places - (second + 3 * end) / 4) / (end - second)
        )
        themes.append(Part(_best(fit, second + 8, end - 3), "closing", "closing"))
    return sorted(themes)


def second_theme_cues(piece: Evidence, exposition: range, chain: list[Return]) -> list[Floats]:
    """For each barline, what speaks for the second theme's starting there (Hepokoski and Darcy 2006)."""
    opening, end, length = exposition.start, exposition.stop, len(exposition)
    places, comes_home = np.arange(piece.count + 1), np.zeros(piece.count)
    for each in chain:
        comes_home[each.first : each.first + each.length] = 1
    away = np.bincount(piece.degrees[end - length // 2 : end], minlength=12)[1:]
    degree = int(away.argmax()) + 1 if away.any() else 7
    in_key, dominant = piece.degrees == degree, piece.roots[:, (degree + 7) % 12]
    attacks = np.bincount(piece.song.note_bars, minlength=len(piece.song.grid))[
        piece.bars.indexes[piece.kept]
    ]
    thinness = (1 - attacks / (np.quantile(attacks[opening:end], 0.75) + 1)).clip(0)
    has_closed = np.maximum.accumulate((places > opening + length // 5) & (piece.closes[:, degree] > 0.9))
    return [
        2 * piece.starts,
        piece.contrasts,
        # The new key is reached, and has not yet had its full close.
        _means(in_key, 0, 6),
        -_means(in_key, 16, 0),
        -_means(piece.degrees == 0, 0, 4),
        -0.5 * np.append([0] * 4, has_closed[:-4]),
        # A half close and a rest lead to its tonic.
        _means(dominant, 4, 0),
        0.5 * _means(np.maximum(dominant, piece.roots[:, 7] * (piece.degrees == 0)), 1, 0),
        _means(thinness, 1, 0),
        0.5 * _means(piece.roots[:, degree], 0, 2),
        _means(comes_home, 0, 6),
        -np.square(((places - opening) / length - 0.42) / 0.25),
    ]


def retransition(piece: Evidence, development: range) -> list[Part]:
    """From where the development stays on the home dominant, if it does."""
    places = np.arange(
        max(development.start + len(development) // 2, development.stop - 24), development.stop - 3
    )
    if not len(places):
        return []
    dominant = piece.roots[:, 7]
    onward = np.array([dominant[place : development.stop].mean() for place in places])
    best = np.argmax(
        piece.starts[places] + onward + (_means(dominant, 0, 2) - _means(dominant, 4, 0))[places] / 2
    )
    return [Part(int(places[best]), "retransition")] * bool(onward[best] > 0.5)


def restated_themes(piece: Evidence, themes: list[Part], source: dict[int, int], within: range) -> list[Part]:
    """Each section where the recapitulation comes nearest to its start. `source` gives each bar's origin."""
    restated, limit = [], within.stop
    for theme in reversed(themes[1:]):
        near = [
            (abs(first - theme.start - 0.4) // 3, -piece.starts[place], place)
            for later, first in source.items()
            if within.start + 4 <= (place := later + theme.start - first) <= limit - 3
        ]
        if near and (min(near)[0] < 3 or theme.name == "second theme"):
            limit = min(near)[2]
            restated.append(theme._replace(start=limit))
    return [themes[0]._replace(start=within.start), *restated]


def _means(values: Floats, before: int, after: int) -> Floats:
    """For each barline, the mean over so many bars before and after it."""
    sums = np.pad(values.astype(float), (before + 1, after)).cumsum()
    return (sums[before + after :] - sums[: -before - after]) / (before + after)


def _best(fit: Floats, start: int, stop: int) -> int:
    return start + int(np.argmax(fit[start:stop]))
