"""Barlines in musical time, and how they become a numbered grid."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from motivic.bars.grid import EARLY, MAX_BARS, Beats, Grid, GridSource, intended_onsets
from motivic.bars.metre import Metre
from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, Notes

_LONGEST_RING = 8.0  # in quarters after the last onset: a stuck note makes no more bars than this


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
        last = intended.max()
        end = max(last, min(held, last + _LONGEST_RING))
        return cls(notes[:, ONSET].min(), intended.min(), notes[:, ONSET].max(), end)


@dataclass(frozen=True)
class Barlines:
    times: NDArray[np.float64]  # at least one; bars of `metre` go on before the first and after the last
    metre: Metre  # the prevailing one

    def covering(self, span: Span) -> NDArray[np.float64]:
        """From the last barline before the music to the first one after it."""
        length = self.metre.quarters
        first, last = self.times[0], self.times[-1]
        before = np.arange(np.floor((span.intended_start - first) / length), 0)
        after = np.arange(np.floor((span.end - last) / length) + 1) + 1
        times = np.concatenate([first + length * before, self.times, last + length * after])
        opening, closing = np.searchsorted(times, [span.intended_start, span.end], side="right")
        return times[opening - 1 : closing + 1]


def regular_barlines(metre: Metre, downbeat: float, span: Span) -> Barlines:
    check_bar_count((span.end - span.start) / metre.quarters)
    return Barlines(np.array([span.start + (downbeat - span.start) % metre.quarters]), metre)


def check_bar_count(bars: float) -> None:
    if not bars <= MAX_BARS:
        raise MotivicError(f"the music spans about {bars:,.0f} bars, and the limit is {MAX_BARS:,}")


def make_grid(
    source: GridSource,
    barlines: Barlines,
    span: Span,
    beats: Beats | None = None,
    first_downbeat: float | None = None,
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
    if beats:
        edges = beats.to_file(edges)
    first_onset = float(beats.to_file(span.start)) if beats else span.start
    if edges[0] < 0 <= first_onset + 1e-9 and (len(quarters) > 1 or edges[0] > -EARLY):
        edges[0] = 0.0
    numbers = np.arange(len(quarters)) + 1 - bars_before
    return Grid(source, edges.round(9) + 0.0, numbers, quarters, str(barlines.metre), pickup, beats)
