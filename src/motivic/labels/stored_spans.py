"""Any layer of an analysis file that tiles the piece with spans, each with a `start` and an `end`."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats
from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment
from motivic.labels.barlines import middles
from motivic.labels.label_file import Entry
from motivic.labels.outline import SAME_TIME


class Span(NamedTuple):
    start: float
    end: float
    entry: Entry  # the stored object, of which this may be a piece


def check_tiling(kind: str, spans: list[Span], edges: Floats) -> None:
    """Refuse spans that overlap, or leave out any of the file's bars. `kind` is such as "section"."""
    for start, end, _ in spans:
        if not start < end:
            raise MotivicError(f"a {kind} starts at {start:g} and ends at {end:g}; make it end later")
    for one, other in pairwise(spans):
        if abs(one.end - other.start) > SAME_TIME:
            raise MotivicError(
                f"a {kind} ends at {one.end:g}, but the next starts at {other.start:g}; make them agree"
            )
    if spans and (gaps := gaps_between(spans, edges)):
        raise MotivicError(
            f"no {kind} lies between {gaps[0][0]:g} and {gaps[0][1]:g}; add one, or extend one"
        )


def moved_spans(spans: list[Span], alignment: Alignment, edges: Floats) -> list[Span]:
    """What is left of each in the music as it is now, whose barlines are `edges`."""
    return [
        Span(start, end, span.entry)
        for span in spans
        for start, end in alignment.stretches(span.start, span.end)
        if _is_no_scrap(span, start, end, edges)
    ]


def tiled(spans: list[Span], start: float, end: float, edges: Floats) -> list[Span]:
    """Between two times, each goes on until the next starts, so that a few new bars join the span before."""
    inside = [span for span in spans if span.start < end - SAME_TIME and start + SAME_TIME < span.end]
    kept = [span for span in inside if _is_no_scrap(span, max(span.start, start), min(span.end, end), edges)]
    kept = sorted(kept or inside[:1] or spans[:1], key=lambda span: span.start)
    firsts = [next(pieces) for _, pieces in groupby(kept, lambda span: id(span.entry))]
    times = [start, *(span.start for span in firsts[1:]), end]
    return [Span(*ends, span.entry) for ends, span in zip(pairwise(times), firsts, strict=True)]


def gaps_between(spans: list[Span], edges: Floats) -> list[tuple[float, float]]:
    """The stretches of a bar or more that none of them covers."""
    ends = [edges[0], *(time for span in spans for time in span[:2]), edges[-1]]
    return [gap for gap in zip(ends[::2], ends[1::2], strict=True) if _holds_a_bar(*gap, edges)]


def _is_no_scrap(span: Span, start: float, end: float, edges: Floats) -> bool:
    """Whether a piece of a span is all of it, or more than an upbeat that a cut has parted from the rest."""
    return end - start > span.end - span.start - SAME_TIME or _holds_a_bar(start, end, edges)


def _holds_a_bar(start: float, end: float, edges: Floats) -> bool:
    first, stop = np.searchsorted(middles(edges), [start, end])
    return bool(first < stop)
