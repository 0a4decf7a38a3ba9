"""Turns near runs and quotations into one list of distinct hits."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motivic.bars import Bars
from motivic.collection.hits import Hit, Place
from motivic.collection.nearest import Distances, Rows, run_distances
from motivic.collection.quotations import Quotation
from motivic.collection.rows import bars_of, column
from motivic.collection.snapshot import Snapshot
from motivic.encoder.runtime import Vectors
from motivic.music.notes import DURATION, ONSET, PITCH

# A quotation keeps this share of its gap if all its notes agree, so that it comes before mere likenesses.
QUOTATION_GAP = 0.01
# Vectors cannot judge a quotation with other barlines.
UNKNOWN_GAP = 0.5
# Gaps below this are rounding error. Where an encoder cannot tell two places apart, their notes then do.
SMALLEST_GAP = 1e-6
# Repeats are identical if their notes agree to this many steps a quarter, however loud they are.
REPEAT_STEPS = 24


@dataclass(frozen=True, order=True)
class Candidate:
    gap: float  # 1 less the score
    start: int
    length: int
    semitones: int | None = field(default=None, compare=False)


def near_candidates(starts: Rows, distances: Distances, vectors: Vectors) -> Iterator[Candidate]:
    for start, gap in zip(starts, _gaps(distances, vectors), strict=True):
        yield Candidate(float(gap), int(start), vectors.shape[1])


def quoted_candidates(
    snapshot: Snapshot, quotations: Iterable[Quotation], vectors: Vectors
) -> list[Candidate]:
    quotations = list(quotations)
    starts = np.array([quotation.start for quotation in quotations if quotation.same_bars], dtype=np.int64)
    gaps = iter(_gaps(run_distances(snapshot.vectors, starts, vectors), vectors).tolist())
    candidates = []
    for quotation in quotations:
        gap = next(gaps) if quotation.same_bars else UNKNOWN_GAP
        gap *= QUOTATION_GAP + (1 - quotation.share) ** 2
        candidates.append(Candidate(gap, quotation.start, quotation.length, quotation.semitones))
    return sorted(candidates)


def distinct_hits(
    snapshot: Snapshot, candidates: Iterable[Candidate], passage: Bars, per_piece: int | None
) -> Iterator[Hit]:
    """Each candidate in turn, unless it overlaps an earlier one or one of that one's repeats."""
    taken = np.zeros(snapshot.bar_count, dtype=bool)
    hit_counts: Counter[tuple[str, str]] = Counter()
    for candidate in candidates:
        start, length = candidate.start, candidate.length
        if taken[start : start + length].any():
            continue
        number = int(snapshot.part_of(start))
        part, file = snapshot.part(number)
        part_taken = taken[snapshot.part_edges[number] : snapshot.part_edges[number + 1]]
        piece = (file, part["source"][0].as_py())
        if hit_counts[piece] == per_piece:
            part_taken[:] = True
            continue
        hit_counts[piece] += 1
        bars, first = bars_of(part), int(start - snapshot.part_edges[number])
        part_taken[first : first + length] = True
        repeats = []
        for same in _same_runs(bars, first, length):
            if not part_taken[same : same + length].any():
                repeats.append(same)
                part_taken[same : same + length] = True
        semitones = candidate.semitones
        if semitones is None:
            pitches = bars.notes[bars.offsets[first] : bars.offsets[first + length], PITCH]
            semitones = round(pitches.mean() - passage.notes[:, PITCH].mean())
        yield Hit(
            **Place.fields_of(part[first : first + length]),
            score=round(1 - candidate.gap, 4),
            semitones=semitones,
            repeats=column(part, "bar")[repeats].tolist(),
            file=file,
        )


def _gaps(distances: Distances, vectors: Vectors) -> Distances:
    """1 less the mean cosine where vectors have unit length, and free of their scale elsewhere."""
    scale = 2 * np.square(vectors).sum() / len(vectors) or 1
    return np.maximum(distances / scale, SMALLEST_GAP)


def _same_runs(bars: Bars, first: int, length: int) -> list[int]:
    """Where the part plays the same notes as in `length` bars from `first`."""
    notes = np.rint(bars.notes[:, [ONSET, DURATION, PITCH]] * REPEAT_STEPS)
    counts, offsets = sliding_window_view(bars.note_counts, length), bars.offsets
    model = notes[offsets[first] : offsets[first + length]]
    alike = np.flatnonzero((counts == counts[first]).all(axis=1)).tolist()
    return [bar for bar in alike if np.array_equal(notes[offsets[bar] : offsets[bar + length]], model)]
