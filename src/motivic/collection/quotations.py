"""Finds the places that quote a passage: its onsets and intervals, or nearly all of them.

Vectors alone miss many. The encoder weighs loudness and articulation, which a typed passage lacks, and it
sees other bars altogether where a file's barlines fall on another beat. So the passage is also barred in
every likely way, its bars' shapes are looked up, and the places where most agree are compared note by note.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.collection.parts import Rows, joined_bars, ranges
from motivic.collection.tables import ROUNDING, STEPS_PER_QUARTER, Tables, bar_shapes
from motivic.music.notes import ONSET, PITCH

Floats = NDArray[np.float64]

LEAST_SHARE = 0.75
COMMON_BAR_QUARTERS = (2, 3, 4)
# Two notes of one pitch agree if their onsets are within this many quarters.
TOLERANCE = 0.14
# A shape that more bars have than this says too little about where a passage is.
COMMONEST_SHAPE = 2000
MOST_COMPARED_NOTES = 100_000
# Places pack into one integer, as (row, barring, semitones).
MOST_BARRINGS = SEMITONE_RANGE = 256


class Quotations(NamedTuple):
    starts: Rows  # the first of the rows that each touches
    lengths: Rows
    same_bars: NDArray[np.bool_]  # its barlines fall as the passage's do
    semitones: Rows
    shares: Floats  # of the notes on both sides, those that have a partner


def find_quotations(tables: Tables, passage: Bars) -> Quotations:
    barrings, leads = zip(*_barrings(passage), strict=True)
    wanted, edges = joined_bars(passage)
    rows, choices, shifts = _likely_places(tables, barrings)
    times = tables.bar_times[rows] + np.array(leads)[choices]
    part_stops = tables.part_edges[tables.part_of(rows) + 1]
    stops = np.minimum(tables.bar_times.searchsorted(times + edges[-1] - TOLERANCE), part_stops)
    counts = tables.note_edges[stops] - tables.note_edges[rows]
    compared = np.flatnonzero(counts >= len(wanted) * LEAST_SHARE / (2 - LEAST_SHARE))
    compared = compared[np.cumsum(counts[compared]) - counts[compared] < MOST_COMPARED_NOTES]
    rows, stops, choices, shifts, times = (each[compared] for each in (rows, stops, choices, shifts, times))

    # The notes of all these places, as if each stood where the passage does.
    bars, bar_places = ranges(rows, stops), np.repeat(np.arange(len(rows)), stops - rows)
    firsts, note_stops = tables.note_edges[bars], tables.note_edges[bars + 1]
    notes, places = tables.notes[ranges(firsts, note_stops)], np.repeat(bar_places, note_stops - firsts)
    onsets = notes[:, ONSET] + np.repeat(tables.bar_times[bars], note_stops - firsts) - times[places]
    inside = (onsets >= -TOLERANCE) & (onsets < edges[-1] - TOLERANCE)
    # On this line, different pitches lie far apart.
    theirs, places = ((notes[:, PITCH] - shifts[places]) * 1e5 + onsets)[inside], places[inside]
    ours = np.sort(wanted[:, PITCH] * 1e5 + wanted[:, ONSET])
    low, high = ours.searchsorted(theirs - TOLERANCE), ours.searchsorted(theirs + TOLERANCE)
    partnered = np.zeros((len(rows), len(ours)), dtype=bool)
    partnered[np.repeat(places, high - low), ranges(low, high)] = True
    agreeing = partnered.sum(axis=1) + np.bincount(places[low < high], minlength=len(rows))
    shares = agreeing / (len(ours) + np.bincount(places, minlength=len(rows)))
    found = (rows, stops - rows, (choices == 0) & (stops - rows == len(passage)), shifts, shares)
    return Quotations(*(each[shares >= LEAST_SHARE] for each in found))


def _barrings(passage: Bars) -> Iterator[tuple[Bars, float]]:
    """The passage as it is, and then starting on each eighth of its own metre and of the common ones.

    With each comes the time from its first barline to the passage's start, in quarters.
    """
    yield passage, 0
    notes, edges = joined_bars(passage)
    notes = notes[np.argsort(notes[:, ONSET], kind="stable")]
    early = ROUNDING / STEPS_PER_QUARTER
    for quarters in sorted({*COMMON_BAR_QUARTERS, min(float(np.median(passage.quarters)), 12)}):
        for lead in np.arange(0, quarters, 0.5):
            if lead or (passage.quarters != quarters).any():
                numbers = (notes[:, ONSET] + lead + early).clip(0) // quarters
                count = int((edges[-1] + lead) // quarters) + 1
                local = notes.copy()
                local[:, ONSET] += lead - numbers * quarters
                offsets = np.append(np.searchsorted(numbers, np.arange(count)), len(notes))
                yield Bars(local, offsets, np.full(count, quarters)), lead


def _likely_places(tables: Tables, barrings: tuple[Bars, ...]) -> tuple[Rows, ...]:
    """First rows, barrings and semitones, with those first where bars of the same shape hold most notes."""
    places, weights = [np.empty(0, dtype=np.int64)], [np.empty(0)]
    sizes = (len(tables.bars) + 1, MOST_BARRINGS, SEMITONE_RANGE)
    for choice, bars in enumerate(barrings):
        counts, (shapes, lowest) = bars.note_counts, bar_shapes(bars)
        firsts, stops = tables.shapes.searchsorted(shapes), tables.shapes.searchsorted(shapes, side="right")
        for bar, pitch, first, stop in zip(np.flatnonzero(counts), lowest, firsts, stops, strict=True):
            if 0 < stop - first <= COMMONEST_SHAPE:
                rows = tables.shape_rows[first:stop] - bar
                shifts = tables.lowest_pitches[first:stop].astype(np.int64) - pitch + SEMITONE_RANGE // 2
                places.append(np.ravel_multi_index((rows, choice, shifts), sizes, mode="clip")[rows >= 0])
                weights.append(np.full(len(places[-1]), counts[bar]))
    distinct, inverse = np.unique(np.concatenate(places), return_inverse=True)
    order = np.argsort(-np.bincount(inverse, np.concatenate(weights)), kind="stable")
    rows, choices, shifts = np.unravel_index(distinct[order], sizes)
    return rows, choices, shifts - SEMITONE_RANGE // 2
