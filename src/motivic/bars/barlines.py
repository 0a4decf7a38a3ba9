"""Chooses barlines for music whose quarter notes are known.

Each way of barring the piece gets one score, from the network's odds and from what files are usually like.
The time signatures' own barlines are one of these ways, with a head start, so in doubt they stand.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats
from motivic.bars.downbeats import METRES, DownbeatOdds, estimate_downbeats, nearest_sixteenth
from motivic.bars.ensemble import Ensemble, eighth_phase, sits_on
from motivic.bars.grid import COMMON_TIME, EARLY, Barlines, Metre, Span
from motivic.music.notes import DURATION, PITCH

_ODD_BAR_COST = 16.0  # in log odds; a bar that splits a beat costs half as much again
_SURE = 0.85  # the expected F1 from which barlines are called sure


class Traits(NamedTuple):
    """What speaks for or against a way of barring a piece. The defaults are their weights, in log odds."""

    support: float = 0.13  # the mean evidence at its barlines, times the log of their number
    opening: float = 0.6  # the mean evidence at the first three
    metre: float = 1.1  # the log probability of its metre
    common_time: float = -1.5  # 4/4, which the support favours over 2/4
    rare_metre: float = -1.0  # five, seven or nine to a bar, which the network has met unduly often
    odd_bars: float = -0.4  # the log of their number
    loop_kinds: float = -6.0  # the log of its excess of kinds of bar, times how looped the music is
    no_pickup: float = 0.2  # it starts on the first note
    loop_start: float = 2.3  # the same, times how looped the music is, where there is no signature
    long_pickup: float = -1.1  # the first note comes early in a bar, but not at its start
    stated: float = 3.5  # these are the signatures' own barlines
    stated_rests: float = 2.3  # and somebody put rests before the first note
    chosen_metre: float = 4.6  # it has a stated metre other than the default 4/4
    halved: float = -2.2  # it has 2/4 under a stated 4/4
    half_bar: float = -1.1  # it is the stated bars moved by half, as gavottes and chorales invite
    pushed: float = -4.0  # it is the stated bars moved an eighth earlier, as anticipated chords invite


def choose_barlines(
    music: Ensemble, stated: Barlines | None = None, metre: Metre | None = None, beat: float = 0
) -> Barlines:
    """The likeliest barlines, and whether they are sure.

    Args:
        music: The notes.
        stated: The barlines of the file's time signatures. If they are chosen, this very object is returned.
        metre: The only metre to consider, in bars all of one length.
        beat: The beat in quarters, if beats are known to lie at its multiples.
    """
    ways, traits = zip(*_weigh_barlines(music, stated, metre, beat), strict=True)
    scores = np.array(traits) @ Traits()
    best, chances = int(np.argmax(scores)), np.exp(scores - scores.max())
    edges = [nearest_sixteenth(way.covering(music.span) - ways[best].times[0]) for way in ways]
    f1 = [2 * np.isin(other, edges[best]).sum() / (len(edges[best]) + len(other)) for other in edges]
    if ways[best] is stated or (np.average(f1, weights=chances) >= _SURE and traits[best].support > 0):
        return ways[best]
    return ways[best]._replace(sure=False)


def _weigh_barlines(
    music: Ensemble, stated: Barlines | None, metre: Metre | None, beat: float
) -> list[tuple[Barlines, Traits]]:
    """Every way of barring the music that is worth considering, with its traits."""
    span = music.span
    anchor = stated.covering(span)[1] if stated else 0.0 if beat else span.start
    fits = beat or (stated and sits_on(music, stated.covering(span)))
    phases = [anchor if fits else eighth_phase(music)]
    if abs((anchor - phases[0]) % 0.5 - 0.25) < 0.02:  # a riff may stress the sixteenths between its eighths
        phases.append(anchor)

    ways: list[tuple[Barlines, DownbeatOdds]] = []
    for phase in phases:
        odds = estimate_downbeats(music, phase)
        own = stated if phase == anchor and stated and metre in (None, stated.metre) else None
        ways += [(own, odds)] if own else []
        if own and np.ptp(np.append(np.diff(own.times), own.metre.quarters)) > EARLY:
            ways += [(way, odds) for way in _counted_back(own, span)]  # written changes of metre are meant
            continue
        likeliest = [METRES[i] for i in np.argsort(-odds.metres) if METRES[i].quarters % (beat or 0.5) == 0]
        for each in dict.fromkeys([metre] if metre else likeliest[:3] + ([stated.metre] if stated else [])):
            found = _ways(odds, each, beat, with_odd_bars=not metre and each == likeliest[0])
            ways += [(way, odds) for way in found if not (own and _is_moved(way, own, 0, 0.01))]
    kinds, echoes = zip(*(_loops(music, way.covering(span)) for way, _ in ways), strict=True)
    metres = np.array([str(way.metre) for way, _ in ways])
    excess = np.divide(kinds, [np.compress(metres == each, kinds).min() for each in metres])
    return [(way[0], _traits(*way, span, stated, max(echoes), excess[i])) for i, way in enumerate(ways)]


def _ways(odds: DownbeatOdds, metre: Metre, beat: float, with_odd_bars: bool) -> Iterator[Barlines]:
    """Even bars from the first note and from the three best places, and the best uneven ones."""
    eighths = np.arange(len(odds.downbeats))
    is_beat = (odds.start + eighths / 2) % beat == 0 if beat >= 0.5 else eighths >= 0
    gains = np.where(is_beat, odds.evidence(metre), -2 * _ODD_BAR_COST)
    support = np.bincount(eighths % (2 * metre.quarters).as_integer_ratio()[0], gains)
    for first in dict.fromkeys([*np.argsort(-support)[:3], np.argmax(is_beat)]):
        yield Barlines(np.array([odds.start + first / 2]), metre)
    if with_odd_bars and (np.diff(path := _best_path(gains.tolist(), metre)) != metre.quarters).any():
        yield Barlines(odds.start + path, metre)


def _best_path(gains: list[float], metre: Metre) -> Floats:
    """Barlines in quarters, with a longer or shorter bar wherever the eighths' `gains` pay for one."""
    bar, beat = round(2 * metre.quarters), 3 if metre.denominator == 8 and metre.is_compound else 2
    odd = [
        (n, _ODD_BAR_COST * (1 + 0.5 * (n % beat > 0))) for n in range(max(beat, bar // 3), bar + beat + 1)
    ]
    # best[t] scores the best barlines that end with one on eighth t, and previous[t] is the one before it.
    best, previous = gains[:], list(range(-bar, len(gains) - bar))
    for at, gain in enumerate(gains):
        score = best[at - bar] if at >= bar else 0.0
        for length, cost in odd if gain > 1.0 else ():
            if length <= at and best[at - length] - cost > score:
                score, previous[at] = best[at - length] - cost, at - length
        best[at] += score
    path = [max(range(max(len(best) - bar, 0), len(best)), key=best.__getitem__)]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return np.array(path[::-1]) / 2


def _counted_back(stated: Barlines, span: Span) -> Iterator[Barlines]:
    """A first change of metre in mid-bar may betray an unmarked pickup: count back from it instead."""
    lengths = np.diff(edges := stated.covering(span))
    odd = int(np.argmax(np.abs(lengths - lengths[0]) > EARLY))
    if odd and lengths[odd] < lengths[0] and span.start - edges[0] <= EARLY:
        moved = edges[: odd + 1] + lengths[odd]
        yield Barlines(np.concatenate([moved[:1] - lengths[0], moved, edges[odd + 2 :]]), stated.metre)


def _is_moved(way: Barlines, stated: Barlines, bars: float, within: float) -> bool:
    """Whether `way` is even bars that lie so many `bars` after the stated ones."""
    shift = (way.times[0] - stated.times[-1]) / stated.metre.quarters - bars
    return way.metre == stated.metre and len(way.times) == 1 and abs(shift - round(shift)) < within


def _loops(music: Ensemble, edges: Floats) -> tuple[float, float]:
    """How many kinds of bar there are, and the share of bars that repeat one of the two before them.

    A looped figure that stresses a weak beat misleads the network in every bar alike. But the seams show the
    bars: cut anywhere else, the same music falls into more kinds of bar.
    """
    bars = np.maximum(np.searchsorted(edges, music.onsets + EARLY) - 1, 0)
    is_inner = np.diff(bars[: len(music.pitched)], prepend=-1) == 0
    steps = np.sign(np.diff(music.pitched[:, PITCH], prepend=0)) * is_inner
    sounds = np.append(3 * nearest_sixteenth(music.pitched[:, DURATION]) + steps, music.drums[:, PITCH])
    codes = 200 * nearest_sixteenth(music.onsets - edges[bars]) + sounds.clip(0, 127).astype(np.int64) + 101
    kinds = np.bincount(bars, codes**3 % 1_000_003)[np.bincount(bars) > 0]
    echoes = (kinds[2:] == kinds[1:-1]) | (kinds[2:] == kinds[:-2])
    return len(set(kinds)), echoes.mean() ** 2 if len(echoes) > 1 else 0.0


def _traits(
    way: Barlines, odds: DownbeatOdds, span: Span, stated: Barlines | None, looped: float, kinds: float
) -> Traits:
    edges, metre = way.covering(span), way.metre
    eighths = np.rint(2 * (edges[:-1] - odds.start)).astype(np.int64)
    gains = odds.evidence(metre)[eighths[(eighths >= 0) & (eighths < len(odds.downbeats))]]
    bars, rest = int(np.count_nonzero(gains)) + 1, span.start - edges[0]
    return Traits(
        support=gains.sum() / bars * np.log1p(min(bars, 100) / 2),
        opening=gains[:3].sum() / 3,
        metre=np.log((odds.metres[METRES.index(metre)] if metre in METRES else 0.1) + 0.01),
        common_time=metre == COMMON_TIME,
        rare_metre=metre.numerator in (5, 7, 9),
        odd_bars=0 if way is stated else np.log1p(np.sum(np.abs(np.diff(edges) - metre.quarters) > EARLY)),
        loop_kinds=looped * np.log(kinds),
        no_pickup=rest <= EARLY,
        loop_start=looped * (rest <= EARLY) * (stated is None),
        long_pickup=way is not stated and EARLY < rest < 0.45 * (edges[1] - edges[0]),
        stated=way is stated,
        stated_rests=way is stated and rest > EARLY and abs((rest + 0.04) % 0.25 - 0.04) < 0.04,
        chosen_metre=stated is not None and metre == stated.metre != COMMON_TIME,
        halved=stated is not None and stated.metre == COMMON_TIME and metre.quarters == 2,
        half_bar=stated is not None and _is_moved(way, stated, 0.5, 0.11),
        pushed=stated is not None and rest > EARLY and _is_moved(way, stated, -0.5 / metre.quarters, 0.01),
    )
