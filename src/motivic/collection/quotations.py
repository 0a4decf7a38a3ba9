"""Finds the places that quote a passage: its onsets and intervals, or nearly all of them.

Vectors alone miss many. The encoder hears loudness and articulation, which a typed figure lacks, and it sees
other bars altogether where a file's barlines fall on another beat. So the passage is also barred in every
likely way, its bars' shapes are looked up, and the places where most agree are compared note by note.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.collection.rows import bars_of, joined_bars
from motivic.collection.shapes import ROUNDING, STEPS_PER_QUARTER, ShapeTable, bar_shapes
from motivic.collection.snapshot import Snapshot
from motivic.music.notes import ONSET, PITCH, Notes

LEAST_SHARE = 0.75
COMMON_BAR_QUARTERS = (2, 3, 4)
# Two notes of one pitch agree if their onsets are within this many quarters.
TOLERANCE = 0.14
# A shape that more bars have than this says too little about where a passage is.
COMMONEST_SHAPE = 2000
PLACES_PER_PART = 8
# Places pack into one integer, as (row, barring, semitones).
MOST_BARRINGS = SEMITONE_RANGE = 256


@dataclass(frozen=True)
class Quotation:
    start: int  # the rows that it touches
    length: int
    same_bars: bool  # its barlines fall as the passage's do
    semitones: int
    share: float  # of the notes on both sides, those that have a partner


@dataclass(frozen=True)
class Barring:
    bars: Bars
    lead: float  # from the first barline to the passage's start, in quarters


def find_quotations(snapshot: Snapshot, passage: Bars, part_count: int) -> Iterator[Quotation]:
    """Those in the `part_count` likeliest parts."""
    barrings = list(_barrings(passage))
    wanted, wanted_edges = joined_bars(passage)
    rows, choices, shifts = _likely_places(snapshot.shapes, barrings, snapshot.bar_count)
    parts = snapshot.part_of(rows)
    for part in list(dict.fromkeys(parts.tolist()))[:part_count]:
        notes, edges = joined_bars(bars_of(snapshot.part(part)[0]))
        first_row = int(snapshot.part_edges[part])
        for place in np.flatnonzero(parts == part)[:PLACES_PER_PART]:
            start = edges[rows[place] - first_row] + barrings[choices[place]].lead
            onsets = notes[:, ONSET] - start + TOLERANCE
            found = notes[(onsets >= 0) & (onsets < wanted_edges[-1])] - (start, 0, shifts[place], 0)
            share = (_partnered(wanted, found) + _partnered(found, wanted)) / (len(wanted) + len(found))
            if share >= LEAST_SHARE:
                stop = min(np.searchsorted(edges, start + wanted_edges[-1] - TOLERANCE), len(edges) - 1)
                length = int(first_row + stop - rows[place])
                same_bars = choices[place] == 0 and length == len(passage)
                yield Quotation(int(rows[place]), length, same_bars, int(shifts[place]), share)


def _barrings(passage: Bars) -> Iterator[Barring]:
    """The passage as it is, and then starting on each eighth of its own metre and of the common ones."""
    yield Barring(passage, 0)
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
                yield Barring(Bars(local, offsets, np.full(count, quarters)), lead)


def _likely_places(table: ShapeTable, barrings: list[Barring], bar_count: int) -> tuple[NDArray, ...]:
    """First rows, barrings and semitones, with those first where bars of the same shape hold most notes."""
    places, weights = [np.empty(0, dtype=np.int64)], [np.empty(0)]
    sizes = (bar_count + 1, MOST_BARRINGS, SEMITONE_RANGE)
    for choice, barring in enumerate(barrings):
        counts, (shapes, lowest) = barring.bars.note_counts, bar_shapes(barring.bars)
        firsts, stops = table.shapes.searchsorted(shapes), table.shapes.searchsorted(shapes, side="right")
        for bar, pitch, first, stop in zip(np.flatnonzero(counts), lowest, firsts, stops, strict=True):
            if 0 < stop - first <= COMMONEST_SHAPE:
                rows = table.rows[first:stop] - bar
                shifts = table.lowest_pitches[first:stop].astype(np.int64) - pitch + SEMITONE_RANGE // 2
                places.append(np.ravel_multi_index((rows, choice, shifts), sizes, mode="clip")[rows >= 0])
                weights.append(np.full(len(places[-1]), counts[bar]))
    distinct, inverse = np.unique(np.concatenate(places), return_inverse=True)
    order = np.argsort(-np.bincount(inverse, np.concatenate(weights)), kind="stable")
    rows, choices, shifts = np.unravel_index(distinct[order], sizes)
    return rows, choices, shifts - SEMITONE_RANGE // 2


def _partnered(notes: Notes, others: Notes) -> int:
    """How many of `notes` have one of `others` at the same pitch and time."""
    # On this line, different pitches lie far apart.
    mine, theirs = (each[:, PITCH] * 1e5 + each[:, ONSET] for each in (notes, others))
    theirs.sort()
    return int((theirs.searchsorted(mine - TOLERANCE) < theirs.searchsorted(mine + TOLERANCE)).sum())
