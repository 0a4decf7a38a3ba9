"""Decides whether the notes contradict the time signatures. In doubt, the signatures stand."""

import numpy as np

from motivic.bars.barlines import Barlines, Span
from motivic.bars.downbeats import evidence_at, free_barlines, likely_metre, steady_barlines
from motivic.bars.metre import COMMON_TIME
from motivic.bars.network import Hearing


def correct_notation(stated: Barlines, hearing: Hearing, span: Span, is_aligned: bool) -> Barlines | None:
    """Better barlines than the stated ones, if there clearly are any."""
    metre = likely_metre(hearing) if stated.metre == COMMON_TIME else stated.metre
    heard = free_barlines(hearing, metre)
    if not is_aligned:
        return heard
    own = evidence_at(hearing, stated.metre, stated.covering(span)).mean()
    other = evidence_at(hearing, metre, heard.times).mean()
    return heard if own < -1 and other > 1 else None
