"""The passage that a search looks for."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.collection.rows import bars_of, embed_distinct, part_rows
from motivic.encoder.runtime import Encoder, Vectors
from motivic.errors import MotivicError, UsageError
from motivic.music.notes import PITCH
from motivic.song import Song

BarRange = str | int | tuple[int, int] | range | None

MOST_BARS = 64
# An encoder may weigh key and register, so the passage is tried in every key, an octave up and down.
SEMITONES = np.arange(-12, 13)
# One that gives the same vectors in these keys does not, and is spared the others.
TRIAL_SEMITONES = np.array([0, 7])
ROUNDING_ERROR = 1e-4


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


def choose_passage(song: Song, bars: tuple[int, int] | None) -> pa.Table:
    """The rows of those bars in the part that has most notes there. Without `bars`, all that it plays."""
    span = _span(song, *bars) if bars else slice(None)
    rows = max(
        (part_rows(song, part)[span] for part in song.parts), key=lambda rows: len(bars_of(rows).notes)
    )
    sounding = np.flatnonzero(bars_of(rows).note_counts)
    if not len(sounding):
        raise MotivicError(f"{song.piece.source}: no note starts in those bars")
    if not bars:
        rows = rows[sounding[0] : sounding[-1] + 1]
    if len(rows) > MOST_BARS:
        raise UsageError(
            f"a passage has at most {MOST_BARS} bars, not {len(rows)}: choose some by --bars 9-12"
        )
    return rows


def embed_in_every_key(bars: Bars, encoder: Encoder) -> Vectors:
    """(keys, bars, size), of the keys that the encoder tells apart."""
    if len(vectors := _embed_in_keys(bars, encoder, TRIAL_SEMITONES)) == 1:
        return vectors
    return _embed_in_keys(bars, encoder, SEMITONES)


def _embed_in_keys(bars: Bars, encoder: Encoder, semitones: NDArray[np.int64]) -> Vectors:
    keys = len(semitones)
    notes = np.tile(bars.notes, (keys, 1))
    notes[:, PITCH] += np.repeat(semitones, len(bars.notes))
    offsets = np.concatenate([[0], np.cumsum(np.tile(bars.note_counts, keys))])
    vectors = embed_distinct(Bars(notes, offsets, np.tile(bars.quarters, keys)), encoder)
    distinct, tolerance = list[Vectors](), ROUNDING_ERROR * np.abs(vectors).max()
    for key in vectors.reshape(keys, len(bars), -1):
        if all(np.abs(key - other).max() > tolerance for other in distinct):
            distinct.append(key)
    return np.stack(distinct)


def _span(song: Song, first: int, last: int) -> slice:
    """A score is read as played, so its numbers may recur: the first of the shortest ways counts."""
    numbers = song.grid.numbers
    if missing := [number for number in (first, last) if number not in numbers]:
        raise UsageError(
            f"{song.piece.source} has no bar {missing[0]}: its bars are {numbers.min()} to {numbers.max()}"
        )
    starts, ends = np.flatnonzero(numbers == first), np.flatnonzero(numbers == last)
    spans = [slice(start, ends[ends >= start][0] + 1) for start in starts[starts <= ends[-1]]]
    if not spans:
        raise UsageError(f"{song.piece.source} never plays bar {last} after bar {first}")
    return min(spans, key=lambda span: span.stop - span.start)
