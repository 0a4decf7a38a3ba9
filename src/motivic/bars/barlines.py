"""Chooses barlines for music whose quarter notes are known.

Each likely barring gets one score from a fitted model, which weighs the downbeat network's odds against what
files are usually like. The time signatures' own barring stands unless the notes clearly contradict it.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats
from motivic.bars.downbeats import METRES, DownbeatOdds, estimate_downbeats, nearest_sixteenth
from motivic.bars.ensemble import Ensemble, eighth_phase, sits_on
from motivic.bars.grid import COMMON_TIME, EARLY, Barlines, Metre, Span
from motivic.models.runner import load_network
from motivic.music.notes import DURATION, PITCH

_ODD_BAR_COST = 16.0  # in log odds; a bar that splits a beat costs half as much again
_SURE = 0.78  # the expected F1 from which barlines are called sure


class Traits(NamedTuple):
    """What speaks for or against a barring."""

    support: float  # the mean evidence at its barlines, times the log of their number
    opening: float  # the mean evidence at the first three
    metre: float  # the log probability of its metre
    rare_metre: float  # five, seven or nine to a bar, which the network has met unduly often
    odd_bars: float  # the log of their number
    loop_kinds: float  # the log of its excess of kinds of bar, times how looped the music is
    no_pickup: float  # it starts on the first note
    stated: float  # these are the signatures' own barlines
    stated_rests: float  # and somebody put rests before the first note
    chosen_metre: float  # it has a stated metre other than the default 4/4
    half_bar: float  # it is the stated bars moved by half, as gavottes and chorales invite


class Barring(NamedTuple):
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
    barrings, traits = likely_barrings(music, stated, metre, beat)
    scores = load_network("barring")(traits=traits)["scores"]
    best, chances = int(np.argmax(scores)), np.exp(scores - scores.max())
    chosen = barrings[best].barlines
    if chosen is stated:
        return chosen
    edges = [set(nearest_sixteenth(each.edges - chosen.times[0]).tolist()) for each in barrings]
    f1 = [2 * len(other & edges[best]) / (len(edges[best]) + len(other)) for other in edges]
    return chosen._replace(sure=bool(chances @ f1 >= _SURE * chances.sum() and traits[best].support > 0))


def likely_barrings(
    music: Ensemble, stated: Barlines | None, metre: Metre | None = None, beat: float = 0
) -> tuple[list[Barring], list[Traits]]:
    """The barrings that are worth considering, and the traits of each."""
    barrings = list(_candidates(music, stated, metre, beat))
    kinds, looped = np.transpose([*_loops(music, barrings)])
    metres = np.array([each.barlines.metre for each in barrings])
    fewest = np.where((metres[:, None] == metres).all(axis=2), kinds, np.inf).min(axis=1)
    excesses = zip(barrings, looped.max() * np.log(kinds / fewest), strict=True)
    return barrings, [_traits(each, music.span, stated, excess) for each, excess in excesses]


def _candidates(
    music: Ensemble, stated: Barlines | None, metre: Metre | None, beat: float
) -> Iterator[Barring]:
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
                likely = _in_metre(odds.start, evidence(each), each, beat, not metre and each == likeliest[0])
                found += [bars for bars in likely if not (own and _is_moved(bars, own, 0, 0.01))]
        yield from (Barring(bars, bars.covering(span), odds, evidence(bars.metre)) for bars in found)


def _in_metre(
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


def _is_moved(barlines: Barlines, stated: Barlines, bars: float, within: float) -> bool:
    """Whether `barlines` are even bars that lie so many `bars` after the stated ones."""
    shift = (barlines.times[0] - stated.times[-1]) / stated.metre.quarters - bars
    return barlines.metre == stated.metre and len(barlines.times) == 1 and abs(shift - round(shift)) < within


def _loops(music: Ensemble, barrings: list[Barring]) -> Iterator[tuple[int, float]]:
    """For each barring: how many kinds of bar it has, and how often a bar repeats one of the two before it.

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
    for barring in barrings:
        bars = np.searchsorted(barring.edges[1:], latest)
        opens[1:] = bars[1:] != bars[:-1]
        places = nearest_sixteenth(onsets - barring.edges[bars])
        codes = 200 * places + np.where(opens, opening_sounds, sounds)
        kinds = np.bincount(bars, np.sin(codes, dtype=np.float32))  # equal only for bars that hold the same
        kinds = kinds[kinds != 0]
        echoes = np.count_nonzero((kinds[2:] == kinds[1:-1]) | (kinds[2:] == kinds[:-2]))
        yield len(set(kinds.tolist())), (echoes / (len(kinds) - 2)) ** 2 if len(kinds) > 3 else 0.0


def _traits(barring: Barring, span: Span, stated: Barlines | None, loop_kinds: float) -> Traits:
    barlines, edges, odds, evidence = barring
    metre, is_stated = barlines.metre, barlines is stated
    eighths = np.rint(2 * (edges[:-1] - odds.start)).astype(np.int64)
    gains = evidence[eighths[(eighths >= 0) & (eighths < len(evidence))]]
    bars, rest = int(np.count_nonzero(gains)) + 1, span.start - edges[0]
    odd_bars = np.count_nonzero(abs(edges[1:] - edges[:-1] - metre.quarters) > EARLY)
    return Traits(
        support=gains.sum() / bars * np.log1p(min(bars, 100) / 2),
        opening=gains[:3].sum() / 3,
        metre=np.log((odds.metres[METRES.index(metre)] if metre in METRES else 0.1) + 0.01),
        rare_metre=metre.numerator in (5, 7, 9),
        odd_bars=0 if is_stated else np.log1p(odd_bars),
        loop_kinds=loop_kinds,
        no_pickup=rest <= EARLY,
        stated=is_stated,
        stated_rests=is_stated and rest > EARLY and abs((rest + 0.04) % 0.25 - 0.04) < 0.04,
        chosen_metre=stated is not None and metre == stated.metre != COMMON_TIME,
        half_bar=stated is not None and _is_moved(barlines, stated, 0.5, 0.11),
    )
