"""The bars that a file states, by its barlines or by its time signatures."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from motivic.bars.grid import COMMON_TIME, EARLY, Barlines, Grid, Metre, Span
from motivic.music.piece import Piece, WrittenBars
from motivic.reading.limits import check_bar_count


class MetreChange(NamedTuple):
    start: float
    metre: Metre


def metre_changes(piece: Piece) -> list[MetreChange]:
    """The changes of metre. Of signatures at one time the last holds, and a restated one changes nothing."""
    stated = {s.start: Metre(s.numerator, s.denominator) for s in piece.time_signatures}
    changes: list[MetreChange] = []
    for start, metre in sorted(stated.items()):
        if metre.is_valid and (not changes or metre != changes[-1].metre):
            changes.append(MetreChange(start, metre))
    return changes


def prevailing_metre(changes: list[MetreChange], span: Span) -> Metre:
    starts = np.clip([-np.inf, *(change.start for change in changes[1:]), np.inf], span.start, span.end)
    lengths: Counter[Metre] = Counter()
    for change, length in zip(changes, np.diff(starts), strict=True):
        lengths[change.metre] += length
    return lengths.most_common(1)[0][0]


def signature_barlines(changes: list[MetreChange], span: Span) -> Barlines | None:
    """The barlines of the time signatures, or None where they say nothing."""
    changes = [change for change in changes if change.start <= span.end] or changes[:1]
    if not changes:
        return None
    changes = _with_opening(changes, span)
    metre = prevailing_metre(changes, span)
    if metre.numerator == 1 and metre.quarters < 2:  # what sequencers write when nobody has set the metre
        return None

    starts, lengths = np.array([(start, each.quarters) for start, each in changes]).T
    ends = np.append(starts[1:], span.end + lengths[-1] + EARLY)
    starts += lengths * np.maximum(np.floor((span.start - starts) / lengths) - 1, 0)
    counts = np.maximum(np.ceil((ends - starts - np.minimum(EARLY, lengths / 2)) / lengths), 0)
    check_bar_count(counts.sum() - 3)
    times = [start + length * np.arange(n) for start, length, n in zip(starts, lengths, counts, strict=True)]
    return Barlines(np.concatenate(times), metre)


def _with_opening(changes: list[MetreChange], span: Span) -> list[MetreChange]:
    """The changes, the first one starting on a barline before the music, and a marked pickup made whole."""
    silent = sum(change.start <= span.intended_start for change in changes[1:])
    first, *rest = changes[silent:]
    if rest and _is_pickup(first, rest, span):
        first, *rest = rest
    elif first.start > span.intended_start and first.start % 4 == 0 and first.start % first.metre.quarters:
        first, rest = MetreChange(0.0, COMMON_TIME), [first, *rest]  # MIDI's default, until a signature
    length = first.metre.quarters
    bars_back = max(np.ceil((first.start - span.intended_start) / length), 0)
    return [MetreChange(first.start - bars_back * length, first.metre), *rest]


def _is_pickup(first: MetreChange, rest: list[MetreChange], span: Span) -> bool:
    length, full = first.metre.quarters, rest[0].metre.quarters
    if rest[0].start - span.start > length + EARLY or length >= full:
        return False
    return length <= full / 2 or all(change.metre != first.metre for change in rest)


def written_grid(written: WrittenBars, changes: list[MetreChange], span: Span) -> Grid:
    """A score's own bars and numbers, with more bars only if notes lie outside them."""
    check_bar_count(len(written.edges) - 1)
    lengths = np.diff(written.edges).round(6)
    inner = lengths[1:-1] if len(lengths) > 2 else lengths.max(keepdims=True)
    usual = Counter(inner.tolist()).most_common(1)[0][0]
    metre = prevailing_metre(changes, span) if changes else Metre.lasting(usual)

    def full_length(time: float) -> float:
        in_force = [change.metre for change in changes if change.start <= time + EARLY]
        return (in_force[-1] if in_force else metre).quarters

    quarters = lengths.copy()
    quarters[-1] = max(lengths[-1], full_length(written.edges[-2]))
    pickup = 0.0
    if len(lengths) > 1:
        full = full_length(written.edges[0])
        if written.numbers is not None and written.numbers[0] == 0:
            full = max(full, full_length(written.edges[1]))
        if lengths[0] < full - 1e-3:
            pickup, quarters[0] = float(lengths[0]), full
    numbers = np.arange(len(lengths)) + (not pickup) if written.numbers is None else written.numbers

    before = int(max(np.ceil((written.edges[0] - span.intended_start) / metre.quarters), 0))
    after = int(max(np.floor((span.last_onset - written.edges[-1]) / metre.quarters) + 1, 0))
    check_bar_count(before + len(lengths) + after)
    earlier, later = np.arange(-before, 0), np.arange(after) + 1
    if before:
        pickup, quarters[0] = 0.0, lengths[0]
    first, last = written.edges[0] + metre.quarters * earlier, written.edges[-1] + metre.quarters * later
    numbers = np.concatenate([numbers[0] + earlier, numbers, numbers[-1] + later])
    quarters = np.pad(quarters, (before, after), constant_values=metre.quarters)
    edges = np.concatenate([first, written.edges, last])
    return Grid("notated", edges, numbers, quarters, str(metre), pickup, inner_numbers=written.inner_numbers)
