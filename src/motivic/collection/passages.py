"""Searches for a passage of whole bars: near runs and quotations become one list of distinct hits."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from heapq import merge

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motivic.bars import Bars
from motivic.collection.hits import Hit, Place
from motivic.collection.nearest import nearest_runs, run_distances
from motivic.collection.parts import MOST_PASSAGE_BARS, BarredPart, barred_parts, embed_parts
from motivic.collection.quotations import Quotations
from motivic.collection.tables import Tables
from motivic.encoder.runtime import Encoder, Vectors
from motivic.errors import MotivicError, UsageError
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.song import Song

BarRange = str | int | tuple[int, int] | range | None

# An encoder may weigh key and register, so the passage is tried in every key, an octave up and down.
SEMITONES = range(-12, 13)
# One that gives the same vectors in these keys does not, and is spared the others.
TRIAL_SEMITONES = (0, 7)
ROUNDING_ERROR = 1e-4
# A hit's *gap* is 1 less its score. A quotation keeps this share of its gap if all its notes agree, so that
# it comes before mere likenesses.
QUOTATION_GAP = 0.01
# Vectors cannot judge a quotation with other barlines.
UNKNOWN_GAP = 0.5
# Gaps below this are rounding error. Where an encoder cannot tell two places apart, their notes then do.
SMALLEST_GAP = 1e-6
# Repeats are identical if their notes agree to this many steps a quarter, however loud they are.
REPEAT_STEPS = 24


@dataclass(frozen=True, order=True)
class Candidate:
    gap: float
    start: int
    length: int
    semitones: int | None = field(default=None, compare=False)


def parse_bars(bars: BarRange) -> tuple[int, int] | None:
    """The first and last bar's numbers."""
    if bars is None:
        return None
    if isinstance(bars, range):
        bars = (bars.start, bars.stop - 1)
    text = "-".join(map(str, bars)) if isinstance(bars, tuple | list) else str(bars)
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–—]\s*(\d{1,9})\s*)?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise UsageError(f"--bars {text}: give one bar, or the first and the last, such as 9 or 9-12")
    return int(match[1]), int(match[2] or match[1])


def choose_passage(song: Song, bars: tuple[int, int] | None) -> BarredPart:
    """Those bars of the part that has most notes there. Without `bars`, all that it plays."""
    rows = np.arange(*_span(song, *bars)) if bars else np.arange(len(song.grid))
    part = max(
        barred_parts(song), key=lambda part: np.diff(part.note_bars.searchsorted([rows[0], rows[-1] + 1]))
    )
    passage = part.select(rows if bars else np.arange(part.note_bars[0], part.note_bars[-1] + 1))
    if not len(passage.notes):
        raise MotivicError(f"{song.piece.source}: no note starts in those bars")
    if len(passage.bars) > MOST_PASSAGE_BARS:
        raise UsageError(
            f"a passage has at most {MOST_PASSAGE_BARS} bars, not {len(passage.bars)}: "
            "choose some by --bars 9-12"
        )
    return passage


def embed_in_every_key(passage: BarredPart, encoder: Encoder) -> Vectors:
    """(keys, bars, size), of the keys that the encoder tells apart."""
    for shifts in (TRIAL_SEMITONES, SEMITONES):
        keys = [replace(passage, notes=passage.notes + np.array([0, 0, shift, 0])) for shift in shifts]
        distinct: list[Vectors] = []
        for key in embed_parts(keys, encoder):
            vectors = key.vectors[key.vector_rows].astype(np.float32)
            if all(
                np.abs(vectors - other).max() > ROUNDING_ERROR * np.abs(other).max() for other in distinct
            ):
                distinct.append(vectors)
        if len(distinct) == 1:
            break
    return np.stack(distinct)


def passage_hits(
    tables: Tables, passage: Bars, vectors: Vectors, quoted: Quotations, per_piece: int | None, exact: bool
) -> Iterator[Hit]:
    """Every hit, best first. Each is worked out only when it is asked for."""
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
    return _distinct_hits(tables, merge(map(Candidate, *columns), near), passage, per_piece)


def _distinct_hits(
    tables: Tables, candidates: Iterable[Candidate], passage: Bars, per_piece: int | None
) -> Iterator[Hit]:
    """Each candidate in turn, unless it shares a written bar with an earlier one or with its repeats."""
    taken = np.zeros(len(tables.bars), dtype=bool)
    hit_counts: Counter[tuple[str, str]] = Counter()
    for candidate in candidates:
        start, length = candidate.start, candidate.length
        if taken[start : start + length].any():
            continue
        number = int(tables.part_of(start))
        part, file = tables.part(number), tables.names[number][-1]
        part_taken = taken[tables.part_edges[number] : tables.part_edges[number + 1]]
        if hit_counts[file, part.source] == per_piece:
            part_taken[:] = True
            continue
        hit_counts[file, part.source] += 1
        first, written, places = int(start - tables.part_edges[number]), part.written_bars(), []
        for same in (first, *_same_runs(part.cut(), first, length)):
            if not part_taken[same : same + length].any():
                places.append(same)
                part_taken[written[same : same + length]] = True
                part_taken[:] = part_taken[written]
        excerpt = part.select(np.arange(first, first + length))
        semitones = candidate.semitones
        if semitones is None:
            semitones = round(excerpt.notes[:, PITCH].mean() - passage.notes[:, PITCH].mean())
        yield Hit(
            **Place.fields_of(excerpt),
            score=round(1 - candidate.gap, 4),
            semitones=semitones,
            repeats=part.bars["bar"][places[1:]].tolist(),
            file=file,
        )


def _same_runs(bars: Bars, first: int, length: int) -> list[int]:
    """Where the part plays the same notes as in `length` bars from `first`."""
    notes = np.rint(bars.notes[:, [ONSET, DURATION, PITCH]] * REPEAT_STEPS)
    counts, offsets = sliding_window_view(bars.note_counts, length), bars.offsets
    model = notes[offsets[first] : offsets[first + length]]
    alike = np.flatnonzero((counts == counts[first]).all(axis=1)).tolist()
    return [bar for bar in alike if np.array_equal(notes[offsets[bar] : offsets[bar + length]], model)]


def _span(song: Song, first: int, last: int) -> tuple[int, int]:
    """A score is read as played, so its numbers may recur: the first of the shortest ways counts."""
    numbers = song.grid.numbers
    if missing := [number for number in (first, last) if number not in numbers]:
        raise UsageError(
            f"{song.piece.source} has no bar {missing[0]}: its bars are {numbers.min()} to {numbers.max()}"
        )
    starts, ends = np.flatnonzero(numbers == first), np.flatnonzero(numbers == last)
    spans = [(start, ends[ends >= start][0] + 1) for start in starts[starts <= ends[-1]]]
    if not spans:
        raise UsageError(f"{song.piece.source} never plays bar {last} after bar {first}")
    return min(spans, key=lambda span: span[1] - span[0])
