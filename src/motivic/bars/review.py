"""Decides whether the notes contradict the time signatures. In doubt, the signatures stand.

Support is the mean log odds of a downbeat at a set of barlines: from -4 to 4, and about 0 by chance.
"""

import numpy as np
from numpy.typing import NDArray

from motivic.bars.barlines import Barlines, Span
from motivic.bars.downbeats import evidence_at, free_barlines, likely_metre, steady_barlines
from motivic.bars.grid import EARLY
from motivic.bars.metre import COMMON_TIME, Metre
from motivic.bars.network import METRES, Hearing

_FITTING = 0.3  # stated bars with this much support always stand

# How much more support other barlines need, by the fault that they would put right.
_UNMARKED_PICKUP = 1.8  # the first note sits on a barline, as it would in any careless file
_LONG_PICKUP = 3.0  # the same, but the pickup would fill most of a bar
_LEADING_SILENCE = 4.5  # the first note would come to sit on one
_HALF_BAR = 4.5  # gavottes and chorales often stress the middle of the bar
_OTHER_SHIFT = 6.2  # somebody put rests before the first note, and probably meant them
_OTHER_METRE = 2.0
_ODD_BARS = 3.5
_FEW_BARS = 3.0  # divided by the number of bars, and added to a shift's

_TWO_FOUR = Metre(2, 4)


def is_fitting(stated: Barlines, hearing: Hearing, span: Span) -> bool:
    return _support(hearing, stated.metre, stated.covering(span)[:-1]) >= _FITTING


def heard_barlines(stated: Metre | None, hearing: Hearing, span: Span) -> Barlines:
    """The bars of music whose stated barlines are wrong or missing. A metre that somebody chose is kept."""
    if stated is None:
        return free_barlines(hearing, likely_metre(hearing))
    if stated == COMMON_TIME:
        return free_barlines(hearing, _instead_of_common_time(hearing))
    if stated == _TWO_FOUR and _chance(hearing, COMMON_TIME) > 0.98:
        return free_barlines(hearing, COMMON_TIME)
    return steady_barlines(hearing, stated, span, span.start, 0.0)


def correct_barlines(stated: Barlines, hearing: Hearing, span: Span, is_plain: bool) -> Barlines | None:
    """Better barlines than the stated ones, if there clearly are any. A plain file has only one signature."""
    if not is_plain:
        return _with_opening_moved(stated, hearing, span)
    metre, starts = stated.metre, stated.covering(span)[:-1]
    own = _support(hearing, metre, starts)
    heard = heard_barlines(metre, hearing, span)
    gain = _support(hearing, heard.metre, heard.covering(span)[:-1]) - own
    if metre == COMMON_TIME != heard.metre:
        return heard if gain > _OTHER_METRE else None

    # Short bars that merely halve the heard ones are no fault.
    off_barline = np.abs((heard.times[1:-1] - starts[0] + EARLY) % metre.quarters - EARLY)
    if heard.metre != metre and (off_barline < EARLY).all():
        return None

    shifted = steady_barlines(hearing, metre, span, starts[0], 0.0).covering(span)[:-1]
    doubt = _doubt(starts[0], shifted[0], metre, span) + _FEW_BARS / len(starts)
    if _support(hearing, metre, shifted) - own > doubt:
        return heard
    # An odd bar that the signature leaves out puts the later barlines wrong, but not the opening ones.
    opens_alike = np.isclose(heard.times[1:3, None], starts, rtol=0, atol=EARLY).any()
    return heard if opens_alike and gain > _ODD_BARS else None


def _instead_of_common_time(hearing: Hearing) -> Metre:
    duple = _chance(hearing, COMMON_TIME) + _chance(hearing, _TWO_FOUR)
    metre = likely_metre(hearing)
    return COMMON_TIME if duple > 0.1 or metre == _TWO_FOUR else metre


def _chance(hearing: Hearing, metre: Metre) -> float:
    return float(hearing.metres[METRES.index(metre)])


def _support(hearing: Hearing, metre: Metre, times: NDArray[np.float64]) -> float:
    return float(evidence_at(hearing, metre, times).mean())


def _doubt(stated: float, other: float, metre: Metre, span: Span) -> float:
    """The gain in support that it takes to move the first bar from `stated` to `other`."""
    shift = (other - stated) % metre.quarters
    if shift > max(metre.quarters - 0.75, 2):  # what players push ahead of the bar sounds like a downbeat
        return _OTHER_SHIFT
    if span.start - stated < EARLY:
        doubt = _UNMARKED_PICKUP if shift < metre.quarters / 2 else _LONG_PICKUP
    else:
        doubt = _LEADING_SILENCE if span.start - other < EARLY else _OTHER_SHIFT
    return max(doubt, _HALF_BAR) if _is_half_bar(shift, metre) else doubt


def _is_half_bar(shift: float, metre: Metre) -> bool:
    """Five beats halve as 3 + 2 or as 2 + 3, and seven likewise. Three and nine do not halve."""
    beats = shift * metre.denominator / 4
    halves = metre.numerator % 2 == 0 or metre.numerator % 3 != 0
    return halves and abs(beats - metre.numerator / 2) < 0.5 * (metre.numerator % 2) + EARLY


def _with_opening_moved(stated: Barlines, hearing: Hearing, span: Span) -> Barlines | None:
    """A first change of metre in mid-bar may betray an unmarked pickup: count back from it instead."""
    edges = stated.covering(span)
    lengths = np.diff(edges)
    odd = int(np.argmax(np.abs(lengths - lengths[0]) > EARLY))
    if not odd or lengths[odd] > lengths[0] or span.start - edges[0] > EARLY:
        return None
    metre, moved = Metre.lasting(lengths[0]), edges[: odd + 1] + lengths[odd]
    if _support(hearing, metre, moved[:-1]) - _support(hearing, metre, edges[: odd + 1]) <= _UNMARKED_PICKUP:
        return None
    return Barlines(np.concatenate([moved[:1] - lengths[0], moved, edges[odd + 2 :]]), stated.metre)
