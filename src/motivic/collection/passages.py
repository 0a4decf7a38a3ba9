"""Searches for a passage of whole bars. Likenesses and quotations become one list of distinct hits.

A *likeness* is a run of bars with near vectors. Those alone miss many *quotations*, which have nearly all the
passage's onsets and intervals: the encoder weighs loudness and articulation, which a typed passage lacks, and
it sees other bars where a file's barlines fall on another beat. So the passage is also barred in every likely
way, its bars' shapes are looked up, and the places where most agree are compared note by note.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import merge
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motivic.arrays import Flags, Floats, Ints, expand_ranges
from motivic.bars import Bars
from motivic.collection.barred_parts import BarredPart, add_vectors, bar_numbers, joined_bars
from motivic.collection.hits import Hit
from motivic.collection.nearest import nearest_runs, run_distances
from motivic.collection.tables import ROUNDING, STEPS_PER_QUARTER, Tables, bar_shapes
from motivic.encoder.runtime import Encoder, Vectors
from motivic.melody.lines import OCTAVE
from motivic.music.notes import DURATION, ONSET, PITCH, STRIDE

# A hit's *gap* is 1 less its score. A quotation keeps this share of its gap if all its notes agree, so that
# it comes before mere likenesses.
QUOTATION_GAP = 0.01
# Vectors cannot judge a quotation with other barlines.
UNKNOWN_GAP = 0.5
# Gaps below this are rounding error. Where an encoder cannot tell two places apart, their notes then do.
SMALLEST_GAP = 1e-6
# Repeats are identical if their notes agree to this many steps a quarter, however loud they are.
REPEAT_STEPS = 24

LEAST_SHARE = 0.75
COMMON_BAR_QUARTERS = (2, 3, 4)
# Two notes of one pitch agree if their onsets are within this many quarters.
TOLERANCE = 0.14
# A shape that more bars have than this says too little about where a passage is.
COMMONEST_SHAPE = 2000
MOST_COMPARED_NOTES = 100_000


class Quotations(NamedTuple):
    starts: Ints  # the first of the rows that each touches
    lengths: Ints
    same_bars: Flags  # its barlines fall as the passage's do
    semitones: Ints
    shares: Floats  # of the notes on both sides, those that have a partner


class Candidate(NamedTuple):
    """Some rows of one part, which may become a hit."""

    gap: float
    start: int
    length: int
    semitones: int | None = None
    agreement: float = 0  # of its notes with the passage's
    span: tuple[float, ...] = ()  # where a variant lies, in units from the first row's start


def embed_in_every_key(passage: BarredPart, encoder: Encoder) -> Vectors:
    """(keys, bars, size), from an octave down to an octave up. One will do if a fifth changes nothing."""

    def embedded(*shifts: int) -> Vectors:
        keys = [replace(passage, notes=passage.notes + np.array([0, 0, shift, 0])) for shift in shifts]
        return np.stack([key.vectors[key.vector_rows] for key in add_vectors(keys, encoder)])

    own, fifth = trial = embedded(0, 7)
    is_same = np.square(own - fifth).sum() <= SMALLEST_GAP * np.square(own).sum()
    return trial[:1] if is_same else embedded(*range(-OCTAVE, OCTAVE + 1))


def texture_hits(
    tables: Tables, passage: Bars, vectors: Vectors, quoted: Quotations, per_piece: int | None, exact: bool
) -> Iterator[Hit]:
    """Every quotation and likeness, best first. Each is worked out only when it is asked for."""
    # A gap is 1 less the mean cosine where vectors have unit length, and free of their scale elsewhere.
    scale = float(2 * np.square(vectors).sum() / len(vectors)) or 1
    gaps = np.full(len(quoted.starts), UNKNOWN_GAP)
    gaps[quoted.same_bars] = run_distances(tables, quoted.starts[quoted.same_bars], vectors) / scale
    gaps = np.maximum(gaps, SMALLEST_GAP) * (QUOTATION_GAP + (1 - quoted.shares) ** 2)
    order = np.lexsort((quoted.lengths, quoted.starts, gaps))
    columns = (each[order].tolist() for each in (gaps, quoted.starts, quoted.lengths, quoted.semitones))
    near = (
        Candidate(max(distance / scale, SMALLEST_GAP), start, len(passage))
        for distance, start in nearest_runs(tables, vectors, int(passage.note_counts.argmax()), exact)
    )
    candidates = merge(map(Candidate, *columns), near, key=lambda each: each[:3])
    return (hit for _, hit in distinct_hits(tables, candidates, per_piece))


def distinct_hits(
    tables: Tables, candidates: Iterable[Candidate], per_piece: int | None
) -> Iterator[tuple[Candidate, Hit]]:
    """Each candidate in turn, unless it shares a written bar with an earlier one or with its repeats.

    A variant must not even sound together with them.
    """
    taken, beside = np.zeros((2, len(tables.bars)), dtype=bool)
    hit_counts: Counter[int] = Counter()
    for candidate in candidates:
        gap, start, length, semitones, _, span = candidate
        if (taken[start : start + length] | (bool(span) & beside[start : start + length])).any():
            continue
        number = int(tables.part_of(start))
        part, piece = tables.part(number), int(tables.piece_of(number))
        part_taken = taken[tables.part_edges[number] : tables.part_edges[number + 1]]
        if hit_counts[piece] == per_piece:
            part_taken[:] = True
            continue
        hit_counts[piece] += 1
        first, written, places = int(start - tables.part_edges[number]), part.written_bars(), []
        for same in (first, *_same_runs(part.cut(), first, length)):
            if not part_taken[same : same + length].any():
                places.append(same)
                part_taken[written[same : same + length]] = True
                part_taken[:] = part_taken[written]
        rows = slice(*tables.part_edges[tables.piece_edges[piece : piece + 2]])
        beside[rows] |= np.isin(tables.bars["start"][rows], part.bars["start"][part_taken])
        fields = {"score": round(1 - gap, 4), "semitones": semitones, "title": part.title}
        repeats, file = bar_numbers(part.bars[places[1:]]), tables.names[number][-1]
        yield (
            candidate,
            Hit.of_bars(part.excerpt(first, first + length), repeats=repeats, file=file, **fields),
        )


def _same_runs(bars: Bars, first: int, length: int) -> list[int]:
    """Where the part plays the same notes as in `length` bars from `first`."""
    notes = np.rint(bars.notes[:, [ONSET, DURATION, PITCH]] * REPEAT_STEPS)
    counts, offsets = sliding_window_view(bars.note_counts, length), bars.offsets
    model = notes[offsets[first] : offsets[first + length]]
    alike = np.flatnonzero((counts == counts[first]).all(axis=1)).tolist()
    return [bar for bar in alike if np.array_equal(notes[offsets[bar] : offsets[bar + length]], model)]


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
    bar_places, bars = expand_ranges(rows, stops)
    note_bars, ids = expand_ranges(tables.note_edges[bars], tables.note_edges[bars + 1])
    notes, places = tables.notes[ids], bar_places[note_bars]
    onsets = notes[:, ONSET] + tables.bar_times[bars][note_bars] - times[places]
    inside = (onsets >= -TOLERANCE) & (onsets < edges[-1] - TOLERANCE)
    # On this line, different pitches lie far apart.
    theirs, places = ((notes[:, PITCH] - shifts[places]) * 1e5 + onsets)[inside], places[inside]
    ours = np.sort(wanted[:, PITCH] * 1e5 + wanted[:, ONSET])
    low, high = ours.searchsorted(theirs - TOLERANCE), ours.searchsorted(theirs + TOLERANCE)
    partnered = np.zeros((len(rows), len(ours)), dtype=bool)
    found_notes, our_notes = expand_ranges(low, high)
    partnered[places[found_notes], our_notes] = True
    agreeing = partnered.sum(axis=1) + np.bincount(places[low < high], minlength=len(rows))
    shares = agreeing / (len(ours) + np.bincount(places, minlength=len(rows)))
    found = (rows, stops - rows, (choices == 0) & (stops - rows == len(passage)), shifts, shares)
    return Quotations(*(each[shares >= LEAST_SHARE] for each in found))


def _barrings(passage: Bars) -> Iterator[tuple[Bars, float]]:
    """The passage as it is, and then starting on each sixteenth of its own metre and the common ones.

    With each comes the time from its first barline to the passage's start, in quarters.
    """
    yield passage, 0
    notes, edges = joined_bars(passage)
    notes = notes[np.argsort(notes[:, ONSET], kind="stable")]
    early = ROUNDING / STEPS_PER_QUARTER
    for quarters in sorted({*COMMON_BAR_QUARTERS, min(float(np.median(passage.quarters)), 12)}):
        for lead in np.arange(0, quarters, 1 / STEPS_PER_QUARTER):
            if lead or (passage.quarters != quarters).any():
                numbers = (notes[:, ONSET] + lead + early).clip(0) // quarters
                count = int((edges[-1] + lead) // quarters) + 1
                local = notes.copy()
                local[:, ONSET] += lead - numbers * quarters
                offsets = np.append(np.searchsorted(numbers, np.arange(count)), len(notes))
                yield Bars(local, offsets, np.full(count, quarters)), lead


def _likely_places(tables: Tables, barrings: tuple[Bars, ...]) -> tuple[Ints, ...]:
    """First rows, barrings and semitones, with those first where bars of the same shape hold most notes."""
    places, weights = [np.empty(0, dtype=np.int64)], [np.empty(0)]
    sizes = (len(tables.bars) + 1, len(barrings), 2 * STRIDE)  # so that a place packs into one integer
    for choice, bars in enumerate(barrings):
        counts, (shapes, lowest) = bars.note_counts, bar_shapes(bars)
        firsts, stops = tables.shapes.searchsorted(shapes), tables.shapes.searchsorted(shapes, side="right")
        for bar, pitch, first, stop in zip(np.flatnonzero(counts), lowest, firsts, stops, strict=True):
            if 0 < stop - first <= COMMONEST_SHAPE:
                rows = tables.shape_rows[first:stop] - bar
                shifts = tables.lowest_pitches[first:stop].astype(np.int64) - pitch + STRIDE
                places.append(np.ravel_multi_index((rows, choice, shifts), sizes, mode="clip")[rows >= 0])
                weights.append(np.full(len(places[-1]), counts[bar]))
    distinct, inverse = np.unique(np.concatenate(places), return_inverse=True)
    order = np.argsort(-np.bincount(inverse, np.concatenate(weights)), kind="stable")
    rows, choices, shifts = np.unravel_index(distinct[order], sizes)
    return rows, choices, shifts - STRIDE
