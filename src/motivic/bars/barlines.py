"""Chooses barlines for music whose quarter notes are known.

Each way of barring the piece gets one score, from the network's odds and from what files are usually like.
The time signatures' own barlines are one of these ways, with a head start, so in doubt they stand.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats
from motivic.bars.downbeats import METRES, DownbeatOdds, estimate_downbeats, nearest_sixteenth
from motivic.bars.ensemble import Ensemble, eighth_phase, sits_on
from motivic.bars.grid import COMMON_TIME, EARLY, Barlines, Metre, Span
from motivic.music.notes import DURATION, PITCH

_ODD_BAR_COST = 16.0  # in log odds; a bar that splits a beat costs half as much again
_SURE = 0.85  # the expected F1 from which barlines are called sure
# A number for each sound and place, such that two bars have the same sum only if they hold the same.
_SCRAMBLED = (np.arange(2**13) + 101.0) ** 3 % 1_000_003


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


class _Way(NamedTuple):
    """A way of barring a piece."""

    barlines: Barlines
    edges: Floats  # of the bars that hold the music
    odds: DownbeatOdds
    evidence: Floats  # for each of the odds' eighths, in this metre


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
    ways = list(_likely_ways(music, stated, metre, beat))
    kinds, echoes = zip(*_loops(music, ways), strict=True)
    fewest: dict[Metre, int] = {}
    for way, count in zip(ways, kinds, strict=True):
        fewest[way.barlines.metre] = min(count, fewest.get(way.barlines.metre, count))
    traits = [
        _traits(way, music.span, stated, max(echoes), count / fewest[way.barlines.metre])
        for way, count in zip(ways, kinds, strict=True)
    ]
    scores = np.array(traits) @ Traits()
    best, chances = int(np.argmax(scores)), np.exp(scores - scores.max())
    chosen = ways[best].barlines
    edges = [set(nearest_sixteenth(way.edges - chosen.times[0]).tolist()) for way in ways]
    f1 = [2 * len(other & edges[best]) / (len(edges[best]) + len(other)) for other in edges]
    if chosen is stated or (chances @ f1 >= _SURE * chances.sum() and traits[best].support > 0):
        return chosen
    return chosen._replace(sure=False)


def _likely_ways(
    music: Ensemble, stated: Barlines | None, metre: Metre | None, beat: float
) -> Iterator[_Way]:
    """Every way of barring the music that is worth considering."""
    span = music.span
    anchor = stated.covering(span)[1] if stated else 0.0 if beat else span.start
    fits = beat or (stated and sits_on(music, stated.covering(span)))
    phases = [anchor if fits else eighth_phase(music)]
    if abs((anchor - phases[0]) % 0.5 - 0.25) < 0.02:  # a riff may stress the sixteenths between its eighths
        phases.append(anchor)

    for phase in phases:
        odds = estimate_downbeats(music, phase)
        evidence = cache(odds.evidence)
        own = stated if phase == anchor and stated and metre in (None, stated.metre) else None
        found = [own] if own else []
        if own and np.ptp(np.append(np.diff(own.times), own.metre.quarters)) > EARLY:
            found += _counted_back(own, span)  # written changes of metre are meant
        else:
            likeliest = [
                METRES[i] for i in np.argsort(-odds.metres) if METRES[i].quarters % (beat or 0.5) == 0
            ]
            for each in dict.fromkeys(
                [metre] if metre else likeliest[:3] + ([stated.metre] if stated else [])
            ):
                ways = _ways(odds.start, evidence(each), each, beat, not metre and each == likeliest[0])
                found += [way for way in ways if not (own and _is_moved(way, own, 0, 0.01))]
        yield from (_Way(way, way.covering(span), odds, evidence(way.metre)) for way in found)


def _ways(
    start: float, evidence: Floats, metre: Metre, beat: float, with_odd_bars: bool
) -> Iterator[Barlines]:
    """Even bars from the first note and from the three best places, and the best uneven ones."""
    eighths = np.arange(len(evidence))
    is_beat = (start + eighths / 2) % beat == 0 if beat >= 0.5 else eighths >= 0
    gains = np.where(is_beat, evidence, -2 * _ODD_BAR_COST)
    support = np.bincount(eighths % (2 * metre.quarters).as_integer_ratio()[0], gains)
    for first in dict.fromkeys([*np.argsort(-support)[:3], np.argmax(is_beat)]):
        yield Barlines(np.array([start + first / 2]), metre)
    if with_odd_bars and (np.diff(path := _best_path(gains.tolist(), metre)) != metre.quarters).any():
        yield Barlines(start + path, metre)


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


def _loops(music: Ensemble, ways: list[_Way]) -> Iterator[tuple[int, float]]:
    """For each way: how many kinds of bar it has, and how often a bar repeats one of the two before it.

    A looped figure that stresses a weak beat misleads the network in every bar alike. But the seams show the
    bars: cut anywhere else, the same music falls into more kinds of bar.
    """
    pitched, drums, onsets = music.pitched, music.drums, music.onsets
    lengths = 3 * nearest_sixteenth(pitched[:, DURATION])
    steps = np.sign(np.diff(pitched[:, PITCH], prepend=0))
    # The step that leads to a bar's first note is no part of that bar.
    sounds, opening_sounds = (
        np.append(lengths + each, drums[:, PITCH]).clip(0, 127).astype(np.int64) for each in (steps, 0)
    )
    latest, opens = onsets + EARLY, np.ones(len(onsets), bool)
    for way in ways:
        bars = np.searchsorted(way.edges[1:], latest)
        opens[1:] = bars[1:] != bars[:-1]
        places = nearest_sixteenth(onsets - way.edges[bars])
        codes = 200 * places + np.where(opens, opening_sounds, sounds)
        kinds = np.bincount(bars, _SCRAMBLED[codes % len(_SCRAMBLED)])
        kinds = kinds[kinds > 0]
        echoes = np.count_nonzero((kinds[2:] == kinds[1:-1]) | (kinds[2:] == kinds[:-2]))
        yield len(set(kinds.tolist())), (echoes / (len(kinds) - 2)) ** 2 if len(kinds) > 3 else 0.0


def _traits(way: _Way, span: Span, stated: Barlines | None, looped: float, kinds: float) -> Traits:
    barlines, edges, odds, evidence = way
    metre, is_stated = barlines.metre, barlines is stated
    eighths = np.rint(2 * (edges[:-1] - odds.start)).astype(np.int64)
    gains = evidence[eighths[(eighths >= 0) & (eighths < len(evidence))]]
    bars, rest = int(np.count_nonzero(gains)) + 1, span.start - edges[0]
    odd_bars = np.count_nonzero(abs(edges[1:] - edges[:-1] - metre.quarters) > EARLY)
    return Traits(
        support=gains.sum() / bars * np.log1p(min(bars, 100) / 2),
        opening=gains[:3].sum() / 3,
        metre=np.log((odds.metres[METRES.index(metre)] if metre in METRES else 0.1) + 0.01),
        common_time=metre == COMMON_TIME,
        rare_metre=metre.numerator in (5, 7, 9),
        odd_bars=0 if is_stated else np.log1p(odd_bars),
        loop_kinds=looped * np.log(kinds),
        no_pickup=rest <= EARLY,
        loop_start=looped * (rest <= EARLY) * (stated is None),
        long_pickup=not is_stated and EARLY < rest < 0.45 * (edges[1] - edges[0]),
        stated=is_stated,
        stated_rests=is_stated and rest > EARLY and abs((rest + 0.04) % 0.25 - 0.04) < 0.04,
        chosen_metre=stated is not None and metre == stated.metre != COMMON_TIME,
        halved=stated is not None and stated.metre == COMMON_TIME and metre.quarters == 2,
        half_bar=stated is not None and _is_moved(barlines, stated, 0.5, 0.11),
        pushed=stated is not None
        and rest > EARLY
        and _is_moved(barlines, stated, -0.5 / metre.quarters, 0.01),
    )
