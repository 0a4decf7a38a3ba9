"""Writes a voice's rhythm as note values, ties, tuplets and beams that show the beat."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from motivic.bars import Metre

QUARTER = 20160  # ticks, which hold 256th notes and tuplets of 3, 5, 7 and 9
EIGHTH = QUARTER // 2

_NAMES = ("256th", "128th", "64th", "32nd", "16th", "eighth", "quarter", "half", "whole", "breve")
_SHORTEST = QUARTER // 64
_LARGEST_TUPLET = 15
# The name, dots and beams of each length that one note can have.
_SHAPES = {
    (_SHORTEST << size) * (2 + dots) // 2: (name, dots, max(6 - size, 0))
    for size, name in enumerate(_NAMES)
    for dots in ((0, 1) if size else (0,))
}


@dataclass(frozen=True)
class Value:
    """One note, chord or rest as it is written. Times are ticks from the barline."""

    event: int  # the note or rest of which it is a piece
    start: int
    end: int
    name: str
    dots: int
    flags: int  # 1 for an eighth, 2 for a sixteenth
    tuplet: tuple[int, int] | None = None  # (3, 2) for three in the time of two
    opens_tuplet: bool = False
    closes_tuplet: bool = False
    beams: tuple[str, ...] = ()  # MusicXML's word for each


class _Span(NamedTuple):
    """A bar, or a division of it at any depth: some `units` of `unit` ticks."""

    start: int
    units: int
    unit: int

    @property
    def length(self) -> int:
        return self.units * self.unit

    @property
    def end(self) -> int:
        return self.start + self.length

    def divided(self) -> list["_Span"]:
        sizes, unit = ([1, 1], self.unit // 2) if self.units == 1 else (_groups(self.units), self.unit)
        return [_Span(self.start + sum(sizes[:index]) * unit, size, unit) for index, size in enumerate(sizes)]


def _groups(count: int) -> list[int]:
    if count <= 3:
        return [1] * count
    if count % 3 == 0:
        return [3 * size for size in _groups(count // 3)]
    if count == 5:
        return [3, 2]
    first = 1 << (count - 1).bit_length() - 1
    first //= 2 if count - first == 1 else 1
    return [first, count - first]


def _bar(metre: Metre, length: int) -> _Span:
    """An overfull bar, such as a cadenza, has more beats of the same kind."""
    unit = 4 * QUARTER // metre.denominator
    return _Span(0, max(metre.numerator, -(-length // unit)), unit)


@lru_cache(maxsize=256)
def beat_starts(metre: Metre, length: int) -> tuple[int, ...]:
    """Where the beats of a bar start: quarters, or the groups of eighths in 6/8 or 7/8."""

    def beats(span: _Span) -> Iterator[int]:
        if span.length <= QUARTER or (span.units == 3 and span.unit < QUARTER):
            yield span.start
        else:
            for division in span.divided():
                yield from beats(division)

    return tuple(beats(_bar(metre, length)))


@lru_cache(maxsize=4096)
def write_rhythm(edges: tuple[int, ...], rests: tuple[bool, ...], metre: Metre) -> tuple[Value, ...]:
    """The values of one voice in one bar.

    Args:
        edges: Where each note or rest starts, and then where the last ends, in ticks from the barline.
        rests: Which of them are rests.
        metre: The bar's.
    """
    bar = _bar(metre, edges[-1])
    tuplets = list(_tuplets(bar, edges))
    cuts = sorted({edge for span, _ in tuplets for edge in (span.start, span.end)})
    values = []
    for event, (first, last) in enumerate(pairwise(edges)):
        for start, end in pairwise([first, *(cut for cut in cuts if first < cut < last), last]):
            span, count = next((each for each in tuplets if each[0].start <= start < each[0].end), (bar, 1))
            normal = 1 << count.bit_length() - 1
            # Within a tuplet, time is stretched so that the values come out as they are written.
            inner = _Span(0, count, span.length // normal) if count > 1 else bar
            written = [(time - span.start) * count // normal for time in (start, end)]
            pieces = list(_pieces(written[0], written[1], inner, rests[event]))
            times = [start, *(span.start + at * normal // count for at, _ in pieces[1:]), end]
            for (at, to), (low, high) in zip(pieces, pairwise(times), strict=True):
                value = Value(event, low, high, *_SHAPES.get(to - at, _SHAPES[_SHORTEST]))
                if count > 1:
                    opens, closes = low in (span.start, edges[0]), high in (span.end, edges[-1])
                    value = replace(value, tuplet=(count, normal), opens_tuplet=opens, closes_tuplet=closes)
                values.append(value)
    return tuple(_beamed(values, rests, bar, beat_starts(metre, edges[-1])))


def _tuplets(span: _Span, edges: tuple[int, ...]) -> Iterator[tuple[_Span, int]]:
    """The spans that are divided into an odd number, each with that number."""
    inner = [edge - span.start for edge in edges if span.start < edge < span.end]
    if all(edge % _SHORTEST == 0 for edge in inner):
        return
    count = span.length // math.gcd(span.length, *inner)
    is_plain = span.units & (span.units - 1) == 0
    if span.length > QUARTER:  # only an even tuplet may hide a beat
        is_tuplet = count % 2 == 1 and len(inner) == count - 1
    else:
        is_tuplet = span.length // 2 not in inner and (count % 4 != 0 or span.length <= QUARTER // 4)
    odd = count // (count & -count)
    if is_plain and is_tuplet and 1 < odd <= _LARGEST_TUPLET:
        yield span, odd
    elif span.length > 4 * _SHORTEST:
        for division in span.divided():
            yield from _tuplets(division, edges)


def _pieces(start: int, end: int, span: _Span, is_rest: bool) -> Iterator[tuple[int, int]]:
    """The tied notes, or the rests, that fill a stretch of `span`."""
    if span.length < 2 * _SHORTEST or end > span.end:  # finer than can be written
        yield start, end
        return
    divisions = span.divided()
    holder = next((each for each in divisions if each.start <= start and end <= each.end), None)
    if holder:
        yield from _pieces(start, end, holder, is_rest)
    elif end - start in _SHAPES and _shows_beat(start, end, span, divisions, is_rest):
        yield start, end
    else:
        inner = [each.start for each in divisions if start < each.start < end]
        cut = inner[-1] if start == span.start else inner[0]
        yield from _pieces(start, cut, span, is_rest)
        yield from _pieces(cut, end, span, is_rest)


def _shows_beat(start: int, end: int, span: _Span, divisions: list[_Span], is_rest: bool) -> bool:
    """Whether one value may stand for a stretch that crosses a division of `span`."""
    before, after = start - span.start, span.end - end
    if not before and not after:
        return True
    if is_rest:
        return not before and span.length < 2 * QUARTER
    # In 6/8 or 5/8, a note that crosses a beat fills whole beats.
    if any(each.units % 3 == 0 for each in divisions):
        is_even = len(divisions) == 2 and span.units % 12 == 0
        step = span.length // 4 if is_even else divisions[0].length
        return before % step == 0 and after % step == 0
    if len(divisions) == 3:
        if 4 * (end - start) == span.length and before % (end - start) == 0:
            return span.unit < QUARTER  # four in a dotted beat
        return not before or (not after and (before % span.unit == 0 or span.unit < QUARTER))
    return not before or not after or (before == after == span.length // 4)


def _beamed(values: list[Value], rests: tuple[bool, ...], bar: _Span, beats: tuple[int, ...]) -> list[Value]:
    """Beams join the notes of a beat or a tuplet, and four plain eighths in half a bar or six in 3/4."""
    keys: list[object] = []
    tuplet = 0
    for index, value in enumerate(values):
        tuplet += value.opens_tuplet
        beat = sum(start <= value.start for start in beats)
        is_long_tuplet = value.tuplet and value.flags == 1 and value.tuplet[0] > 3
        is_alone = rests[value.event] or not value.flags
        keys.append(index if is_alone else ("tuplet", tuplet) if is_long_tuplet else ("beat", beat))
    if bar.unit >= QUARTER and (bar.length == 3 * QUARTER or bar.length % (2 * QUARTER) == 0):
        run = 3 * QUARTER if bar.units % 3 == 0 and bar.unit == QUARTER else 2 * QUARTER
        for place, group in groupby(range(len(values)), lambda index: values[index].start // run):
            own = list(group)
            eighths = [i for i in own if values[i].end - values[i].start == EIGHTH and keys[i] != i]
            if len(eighths) == run // EIGHTH:
                keys[own[0] : own[-1] + 1] = [("run", place)] * len(own)
    result = []
    for _, pairs in groupby(zip(keys, values, strict=True), lambda pair: pair[0]):
        joined = [value for _, value in pairs]
        flags = [0, *(value.flags for value in joined), 0]
        for value, before, after in zip(joined, flags, flags[2:], strict=False):
            levels = range(1, value.flags + 1) if len(joined) > 1 else ()
            result.append(replace(value, beams=tuple(_beam(level, before, after) for level in levels)))
    return result


def _beam(level: int, before: int, after: int) -> str:
    """A note's beam at one level, given how many its neighbours have."""
    if before >= level:
        return "continue" if after >= level else "end"
    return "begin" if after >= level else "backward hook" if before else "forward hook"
