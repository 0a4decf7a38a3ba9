"""The bars of a piece, and the cutting of notes at their barlines."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Floats, Ints
from motivic.errors import UsageError
from motivic.music.notes import DURATION, ONSET, Notes
from motivic.music.occurrence import passage_numbers
from motivic.music.piece import InnerNumber
from motivic.reading.limits import check_bar_count

GridSource = Literal["notated", "inferred", "tracked", "given"]

EARLY = 0.12  # in quarters: a note may be played this far ahead of its barline
_LONGEST_RING = 8.0  # in quarters after the last onset: a stuck note makes no more bars than this


class Metre(NamedTuple):
    numerator: int
    denominator: int

    def __str__(self) -> str:
        return f"{self.numerator}/{self.denominator}"

    @property
    def quarters(self) -> float:
        return 4 * self.numerator / self.denominator

    @property
    def is_valid(self) -> bool:
        return 1 <= self.numerator <= 255 and self.denominator in (1, 2, 4, 8, 16, 32, 64)

    @property
    def is_compound(self) -> bool:
        return self.numerator > 3 and self.numerator % 3 == 0

    @property
    def beats(self) -> int:
        """How many are counted in a bar: two in 6/8, and three in 3/8."""
        return self.numerator // 3 if self.is_compound else self.numerator

    @classmethod
    def parse(cls, text: str) -> "Metre":
        spelled = {"C": "4/4", "C|": "2/2"}.get(str(text).strip().upper(), str(text))
        match = re.fullmatch(r"\s*(\d{1,3})\s*/\s*(\d{1,2})\s*", spelled)
        if not match or not (metre := cls(int(match[1]), int(match[2]))).is_valid:
            raise UsageError(f"{text!r} is not a metre: write it as 3/4 or 6/8")
        return metre

    @classmethod
    def lasting(cls, quarters: float) -> "Metre":
        """The plainest metre with bars of this length."""
        denominator = next((d for d in (4, 8, 16) if abs((quarters * d / 4 + 0.5) % 1 - 0.5) < 0.01), 32)
        return cls(max(1, round(quarters * denominator / 4)), denominator)


COMMON_TIME = Metre(4, 4)


def intended_onsets(notes: Notes) -> Floats:
    """The latest time that each note may stand for. A very short note before a barline leads up to it."""
    return notes[:, ONSET] + np.clip(notes[:, DURATION] / 2, EARLY / 4, EARLY)


@dataclass(frozen=True)
class Beats:
    """Ties the file's quarter notes to musical ones, where the two differ."""

    times: Floats  # each beat, in the file's quarter notes
    quarters: Floats  # the same beats, in musical ones

    def to_music(self, times: ArrayLike) -> Floats:
        return _extrapolate(times, self.times, self.quarters)

    def to_file(self, quarters: ArrayLike) -> Floats:
        return _extrapolate(quarters, self.quarters, self.times)

    def straighten(self, notes: Notes) -> Notes:
        """The notes in musical quarters."""
        straight = notes.copy()
        straight[:, ONSET] = self.to_music(notes[:, ONSET])
        straight[:, DURATION] = self.to_music(notes[:, ONSET] + notes[:, DURATION]) - straight[:, ONSET]
        return straight


def _extrapolate(x: ArrayLike, xs: Floats, ys: Floats) -> Floats:
    x = np.asarray(x, dtype=np.float64)
    beyond = x - np.clip(x, xs[0], xs[-1])
    first, last = (ys[1] - ys[0]) / (xs[1] - xs[0]), (ys[-1] - ys[-2]) / (xs[-1] - xs[-2])
    return np.interp(x, xs, ys) + beyond * np.where(beyond < 0, first, last)


@dataclass(frozen=True)
class Grid:
    """The bars of a piece.

    Attributes:
        source: Where the barlines came from.
        edges: Each bar's start, then the last bar's end, in the file's quarter notes.
        numbers: As in a score: from 1, and a pickup is 0.
        quarters: Each bar's musical length. A pickup has that of a full bar.
        metre: The prevailing one, such as "3/4".
        pickup: Its musical length in quarters, or 0 without one.
        beats: Only where beats were tracked or given.
        sure: False where the notes leave the barlines in doubt.
        inner_numbers: The score's numbers that start within a bar.
    """

    source: GridSource
    edges: Floats
    numbers: Ints
    quarters: Floats
    metre: str
    pickup: float = 0.0
    beats: Beats | None = None
    sure: bool = True
    inner_numbers: tuple[InnerNumber, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def numbers_of(
        self, first: int, stop: int, start: float | None = None, end: float = np.inf
    ) -> tuple[int, ...]:
        """The numbers in the bars from the index `first` up to `stop`, or in a passage over them."""
        numbers, edges = self.numbers[first:stop].tolist(), self.edges[first : stop + 1].tolist()
        return passage_numbers(numbers, edges, self.inner_numbers, edges[0] if start is None else start, end)

    @cached_property
    def numbered(self) -> tuple[Floats, Ints]:
        """Each time at which a number starts, then the last bar's end; and all those numbers."""
        edges = np.sort([*self.edges, *(each.start for each in self.inner_numbers)])
        return edges, np.array(self.numbers_of(0, len(self)))

    def bars_at(self, times: ArrayLike) -> Ints:
        """The index of the bar that holds each time."""
        return np.asarray(np.searchsorted(self.edges[1:-1], times, "right"))


@dataclass(frozen=True)
class Span:
    """Where the music is."""

    start: float  # the first onset
    intended_start: float
    last_onset: float
    end: float  # a time in the last bar

    @classmethod
    def of(cls, notes: Notes) -> "Span":
        intended = intended_onsets(notes)
        # A final note makes a bar of its own only if it is held well into it.
        held = (notes[:, ONSET] + notes[:, DURATION]).max() - 0.75
        end = np.clip(held, intended.max(), intended.max() + _LONGEST_RING)
        return cls(notes[:, ONSET].min(), intended.min(), notes[:, ONSET].max(), end)


class Barlines(NamedTuple):
    """Barlines in musical quarter notes, before they are numbered."""

    times: Floats  # at least one; bars of `metre` go on before the first and after the last
    metre: Metre  # the prevailing one
    beats: Beats | None = None  # where musical time is not the file's
    sure: bool = True

    def covering(self, span: Span) -> Floats:
        """From the last barline before the music to the first one after it."""
        length, first, last = self.metre.quarters, self.times[0], self.times[-1]
        before = np.arange(np.floor((span.intended_start - first) / length), 0)
        after = np.arange(np.floor((span.end - last) / length) + 1) + 1
        times = np.concatenate([first + length * before, self.times, last + length * after])
        opening, closing = np.searchsorted(times, [span.intended_start, span.end], side="right")
        return times[opening - 1 : closing + 1]


def regular_barlines(metre: Metre, downbeat: float, span: Span) -> Barlines:
    check_bar_count((span.end - span.start) / metre.quarters)
    return Barlines(np.array([span.start + (downbeat - span.start) % metre.quarters]), metre)


def make_grid(
    source: GridSource, barlines: Barlines, span: Span, first_downbeat: float | None = None
) -> Grid:
    """Number the bars that hold the music. `barlines` and `span` are in musical time."""
    if first_downbeat is not None and first_downbeat < span.intended_start:
        check_bar_count((span.end - first_downbeat) / barlines.metre.quarters)
        span = replace(span, start=first_downbeat, intended_start=first_downbeat + 0.02)
    edges = barlines.covering(span)
    quarters = np.diff(edges).round(6)
    check_bar_count(len(quarters))
    # A first bar that opens with a short rest is bar 1, as in Beethoven's Fifth.
    rest = span.start - edges[0]
    is_pickup = rest > min(0.5, quarters[0] / 4) + EARLY and len(quarters) > 1
    bars_before = int(is_pickup)
    if first_downbeat is not None:  # the user's bar 1, whatever comes before it
        bars_before = int(np.searchsorted(edges, first_downbeat - 0.02))
        is_pickup = bars_before > 0 and rest > EARLY
    if is_pickup:
        edges[0] = span.start
    pickup = round(float(edges[1] - edges[0]), 6) if is_pickup else 0.0
    if beats := barlines.beats:
        edges = beats.to_file(edges)
    first_onset = float(beats.to_file(span.start)) if beats else span.start
    if edges[0] < 0 <= first_onset + 1e-9 and (len(quarters) > 1 or edges[0] > -EARLY):
        edges[0] = 0.0
    numbers = np.arange(len(quarters)) + 1 - bars_before
    return Grid(
        source, edges.round(9) + 0.0, numbers, quarters, str(barlines.metre), pickup, beats, barlines.sure
    )
