"""Any layer of an analysis file that is a list of spans, each with a `start`, an `end` and a `label`.

To read one back, call `read_spans` and `moved_spans`. If it tiles the piece, also `check_tiling`,
`found_in_gaps` and `tiled`.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats
from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment
from motivic.labels.barlines import middles
from motivic.labels.label_file import Entry

_SAME_TIME = 1e-3  # in quarter notes


class Span(NamedTuple):
    start: float
    end: float
    entry: Entry  # the stored object, of which this may be a piece


def read_spans(kind: str, entries: Sequence[Entry]) -> list[Span]:
    """`kind` is what messages call one, such as "section"."""
    spans = [Span(float(entry["start"]), float(entry["end"]), entry) for entry in entries]
    for start, end, _ in spans:
        if not start < end:
            raise MotivicError(f"a {kind} starts at {start:g} and ends at {end:g}; make it end later")
    return spans


def check_tiling(kind: str, spans: list[Span], edges: Floats) -> None:
    """Refuse spans that overlap, or leave out any of the file's bars, whose barlines are `edges`."""
    for one, other in pairwise(spans):
        if abs(one.end - other.start) > _SAME_TIME:
            raise MotivicError(
                f"a {kind} ends at {one.end:g}, but the next starts at {other.start:g}; make them agree"
            )
    if spans and (gaps := _gaps(spans, edges)):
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


def found_in_gaps(placed: list[Span], edges: Floats, find: Callable[[], list[Span]]) -> Iterator[Span]:
    """Of the spans that Motivic finds, those of which half or more lies in bars that `placed` leaves out."""
    if gaps := _gaps(placed, edges):
        for span in find():
            for start, end in ((max(span.start, start), min(span.end, end)) for start, end in gaps):
                if 2 * (end - start) >= span.end - span.start:
                    yield Span(start, end, span.entry)


def tiled(spans: list[Span], start: float, end: float, edges: Floats) -> list[Span]:
    """Between two times, each goes on until the next starts, so that a few new bars join the span before."""
    inside = [span for span in spans if span.start < end - _SAME_TIME and start + _SAME_TIME < span.end]
    kept = [span for span in inside if _is_no_scrap(span, max(span.start, start), min(span.end, end), edges)]
    kept = sorted(kept or inside[:1] or spans[:1], key=lambda span: span.start)
    firsts = [next(pieces) for _, pieces in groupby(kept, lambda span: id(span.entry))]
    times = [start, *(span.start for span in firsts[1:]), end]
    return [Span(*ends, span.entry) for ends, span in zip(pairwise(times), firsts, strict=True)]


def _gaps(spans: list[Span], edges: Floats) -> list[tuple[float, float]]:
    ends = [edges[0], *(time for span in spans for time in span[:2]), edges[-1]]
    return [gap for gap in zip(ends[::2], ends[1::2], strict=True) if _holds_a_bar(*gap, edges)]


def _is_no_scrap(span: Span, start: float, end: float, edges: Floats) -> bool:
    """Whether a piece of a span is all of it, or more than an upbeat that a cut has parted from the rest."""
    return end - start > span.end - span.start - _SAME_TIME or _holds_a_bar(start, end, edges)


def _holds_a_bar(start: float, end: float, edges: Floats) -> bool:
    first, stop = np.searchsorted(middles(edges), [start, end])
    return bool(first < stop)
