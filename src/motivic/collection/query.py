"""The passage that a search looks for."""

import re

import numpy as np
import pyarrow as pa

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
    """(keys, bars, size)"""
    keys = len(SEMITONES)
    notes = np.tile(bars.notes, (keys, 1))
    notes[:, PITCH] += np.repeat(SEMITONES, len(bars.notes))
    offsets = np.concatenate([[0], np.cumsum(np.tile(bars.note_counts, keys))])
    vectors = embed_distinct(Bars(notes, offsets, np.tile(bars.quarters, keys)), encoder)
    return vectors.reshape(keys, len(bars), -1)


def _span(song: Song, first: int, last: int) -> slice:
    # A score's numbers may come twice, as in a second movement: the first time counts.
    numbers = song.grid.numbers.tolist()
    try:
        start = numbers.index(first)
        return slice(start, numbers.index(last, start) + 1)
    except ValueError:
        missing = last if first in numbers else first
        raise UsageError(
            f"{song.piece.source} has no bar {missing}: its bars are {min(numbers)} to {max(numbers)}"
        ) from None
