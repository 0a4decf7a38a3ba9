"""From what the network hears to barlines."""

import numpy as np
from numpy.typing import NDArray

from motivic.bars.barlines import Barlines, Span
from motivic.bars.metre import COMMON_TIME, Metre
from motivic.bars.network import METRES, Hearing

_ODD_BAR_COST = 10.0  # in log odds; a bar that splits a beat costs half as much again
_SURE = 4.0  # no single eighth counts for more than these log odds
_OPENING_WEIGHT = 2.5  # a piece shows its bars at the start, whereas later evidence repeats itself
_COMMON_TIME_BIAS = 6.0  # in eighths: so much evidence is needed to hear another metre
# The network was shown these metres more often than music uses them.
_RARITY = np.array([0.3 if str(metre) in ("9/8", "5/4", "7/8") else 1.0 for metre in METRES])


def likely_metre(hearing: Hearing, beat: float = 0.5) -> Metre:
    """The likeliest metre whose bars hold a whole number of beats."""
    votes = hearing.metres * _RARITY * len(hearing.downbeats)
    votes[METRES.index(COMMON_TIME)] += _COMMON_TIME_BIAS
    return METRES[int(np.argmax(votes * [metre.quarters % beat == 0 for metre in METRES]))]


def evidence(hearing: Hearing, metre: Metre) -> NDArray[np.float64]:
    """The log odds of a downbeat on each eighth, against those of an eighth picked blindly."""
    return np.clip(hearing.downbeats + np.log(max(2 * metre.quarters - 1, 1)), -_SURE, _SURE)


def evidence_at(hearing: Hearing, metre: Metre, times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The evidence for barlines at `times`: none outside the music."""
    eighths = np.rint(2 * (times - hearing.start))
    return np.interp(eighths, np.arange(len(hearing.downbeats)), evidence(hearing, metre), left=0, right=0)


def steady_barlines(hearing: Hearing, metre: Metre, span: Span, expected: float, loyalty: float) -> Barlines:
    """Bars all of one length. A barline at `expected` gets `loyalty` log odds for each bar."""
    length = metre.quarters
    anchor = hearing.start + round(2 * (expected - hearing.start)) / 2
    firsts = hearing.start + (anchor - hearing.start + np.arange(0, length, 0.5)) % length
    bars = np.arange(0, span.end - hearing.start, length)
    scores = evidence_at(hearing, metre, firsts[:, None] + bars).sum(axis=1)
    scores[0] += loyalty * len(bars)
    return Barlines(firsts[[np.argmax(scores)]], metre)


def free_barlines(hearing: Hearing, metre: Metre) -> Barlines:
    """The best barlines in `metre`, with a longer or shorter bar wherever the evidence pays for one."""
    bar = round(2 * metre.quarters)
    beat = 3 if metre.denominator == 8 and metre.is_compound else 2
    odd = [
        (n, _ODD_BAR_COST * (1 + 0.5 * (n % beat > 0)))
        for n in range(max(beat, bar // 3), 2 * bar)
        if n != bar
    ]
    odds = evidence(hearing, metre)
    odds[:8] *= _OPENING_WEIGHT
    gains = odds.tolist()

    # best[t] scores the best barlines that end with one on eighth t, and previous[t] is the one before it.
    best, previous = gains[:], list(range(-bar, len(gains) - bar))
    for at, gain in enumerate(gains):
        score = best[at - bar] if at >= bar else 0.0
        if gain > 1.0:
            for length, cost in odd:
                if length <= at and best[at - length] - cost > score:
                    score, previous[at] = best[at - length] - cost, at - length
        best[at] += score

    path = [max(range(max(len(best) - bar, 0), len(best)), key=best.__getitem__)]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return Barlines(hearing.start + np.array(path[::-1]) / 2, metre)
