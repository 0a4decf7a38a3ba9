"""Any layer of an analysis file that tiles the piece with spans, each with a `start` and an `end`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from motivic.arrays import Floats, middles
from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment, Move
from motivic.labels.label_file import Entry
from motivic.labels.outline import SAME_TIME

Timed = TypeVar("Timed", bound=Any)  # a named tuple that opens with a `start` and an `end`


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


def within(spans: Iterable[Timed], start: float, end: float) -> Iterator[Timed]:
    """All of them that lies between two times."""
    for span in spans:
        if start - SAME_TIME < span.start < end - SAME_TIME and span.end < end + SAME_TIME:
            yield span
        elif min(span.end, end) - max(span.start, start) > SAME_TIME:
            yield span._replace(start=max(span.start, start), end=min(span.end, end))


def end_to_end(spans: Sequence[Timed], start: float, end: float) -> list[Timed]:
    """Between two times, each goes on until the next starts, so that a few new bars join the span before."""
    times = pairwise([start, *(span.start for span in spans[1:]), end])
    return [span._replace(start=first, end=last) for span, (first, last) in zip(spans, times, strict=True)]


def uncovered(stretches: Iterable[Sequence[Any]], edges: Floats) -> list[Move]:
    """What some stretches, which are in order, leave of the bars."""
    ends = [float(edges[0]), *(time for each in stretches for time in each[:2]), float(edges[-1])]
    return [
        Move(start, end) for start, end in zip(ends[::2], ends[1::2], strict=True) if end - start > SAME_TIME
    ]


def gaps_between(spans: list[Span], edges: Floats) -> list[Move]:
    """The stretches of a bar or more that none of them covers."""
    return [gap for gap in uncovered(spans, edges) if _holds_a_bar(gap.start, gap.end, edges)]


def moved_spans(spans: list[Span], alignment: Alignment, edges: Floats) -> list[Span]:
    """What is left of each in the music as it is now, whose barlines are `edges`."""
    return [
        Span(piece.start + move.offset, piece.end + move.offset, piece.entry)
        for move in alignment.moves(alignment.kept)
        for piece in _without_scraps(spans, move.start, move.end, edges - move.offset)
    ]


def tiled(spans: list[Span], start: float, end: float, edges: Floats) -> list[Span]:
    """Those between two times, end to end. Pieces of one span that meet are joined."""
    kept = sorted(_without_scraps(spans, start, end, edges), key=lambda span: span.start)
    firsts = [next(pieces) for _, pieces in groupby(kept, lambda span: id(span.entry))]
    return end_to_end(firsts or [*within(spans, start, end), *spans][:1], start, end)


def _without_scraps(spans: list[Span], start: float, end: float, edges: Floats) -> Iterator[Span]:
    """As `within`, but without an upbeat that the cut parts from the rest of its span."""
    for span in spans:
        for piece in within([span], start, end):
            if piece is span or _holds_a_bar(piece.start, piece.end, edges):
                yield piece


def _holds_a_bar(start: float, end: float, edges: Floats) -> bool:
    first, stop = np.searchsorted(middles(edges), [start, end])
    return bool(first < stop)
