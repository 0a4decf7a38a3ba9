"""A part cut into bars, with their vectors: what `embed` writes and an index holds.

A silent bar has no notes and no vector of its own, so that cost follows the notes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints
from motivic.bars import Bars, Metre
from motivic.encoder.runtime import Encoder
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.music.occurrence import passage_numbers
from motivic.music.piece import Clef, InnerNumber, KeySignature, TimeSignature
from motivic.music.writing import CLEFS, NOT_STATED, Writing, no_writing
from motivic.song import Song

# The first six fields are columns of `embed`. `time` counts musical quarters from the start of the piece.
BAR_COLUMNS = ("bar", "start", "end", "start_seconds", "end_seconds", "bar_quarters")
BAR = np.dtype([("bar", "<i8"), *((name, "<f8") for name in (*BAR_COLUMNS[1:], "time"))])
MOST_PASSAGE_BARS = 64
# Music in which no bars can be found is ruled in bars that count up from here, and no number is shown.
UNNUMBERED = -(2**62)


@dataclass(eq=False)
class BarredPart:
    """A part, or some of its bars."""

    source: str
    title: str
    name: str
    bars: NDArray[np.void]  # of type BAR, in playing order
    notes: NDArray[np.float32]  # bar by bar, in musical quarters from their own bar's start
    note_edges: NDArray[np.integer]  # the number of each bar's first note, from any origin, and of the next
    vectors: Any = None  # one for each set of identical bars
    vector_rows: Any = None  # each bar's row of `vectors`
    inner_numbers: Sequence[InnerNumber] = ()  # those of its piece
    writing: Writing = field(
        default_factory=lambda: no_writing(0)
    )  # of its notes; earlier releases kept none

    def __post_init__(self) -> None:
        if not len(self.writing):
            self.writing = no_writing(len(self.notes))

    def cut(self) -> Bars:
        """The notes as the encoder takes them."""
        offsets = (self.note_edges - self.note_edges[0]).astype(np.int64)
        return Bars(self.notes.astype(np.float64), offsets, self.bars["bar_quarters"])

    def excerpt(self, first: int, stop: int) -> "BarredPart":
        edges, origin = self.note_edges[first : stop + 1], self.note_edges[0]
        own = slice(edges[0] - origin, edges[-1] - origin)
        part = replace(self, bars=self.bars[first:stop], notes=self.notes[own], writing=self.writing[own])
        return replace(part, note_edges=edges, vectors=None, vector_rows=None)

    def numbers_between(self, start: float, end: float) -> tuple[int, ...]:
        """The score's numbers for a passage that has these bars."""
        edges = [*self.bars["start"].tolist(), self.bars["end"][-1]]
        return passage_numbers(bar_numbers(self.bars), edges, self.inner_numbers, start, end)

    def with_vectors(self, vector_of_each_bar: NDArray[np.floating]) -> "BarredPart":
        firsts, rows = self.cut().distinct()
        return replace(self, vectors=vector_of_each_bar[firsts], vector_rows=rows)

    def without_long_rests(self) -> "BarredPart":
        """Leaves out the bars that no passage can hold, as they lie too far from any note."""
        rows, edges, reach = np.arange(len(self.bars)), self.note_edges, MOST_PASSAGE_BARS
        near = edges.take(rows - reach + 1, mode="clip") < edges.take(rows + reach, mode="clip")
        edges = edges[np.append(near, True)]
        return replace(self, bars=self.bars[near], note_edges=edges, vector_rows=self.vector_rows[near])

    def written_bars(self) -> Ints:
        """For each bar, the row at which it is first played.

        A bar that a repeat sign brings back has the number and the notes that it had before.
        """
        numbers = self.bars["bar"]
        if (numbers[1:] > numbers[:-1]).all():
            return np.arange(len(numbers))
        bars, seen = self.cut(), dict[tuple[int, bytes], int]()
        heard = (bars[row][:, [ONSET, PITCH]].round(2).tobytes() for row in range(len(bars)))
        return np.array(
            [seen.setdefault(key, row) for row, key in enumerate(zip(numbers, heard, strict=True))]
        )


def barred_parts(song: Song) -> list[BarredPart]:
    """The song's parts, as yet without vectors."""
    grid = song.grid
    seconds = song.piece.tempo.seconds(grid.edges)
    bars = bar_table(grid.numbers, grid.edges[:-1], grid.edges[1:], seconds[:-1], seconds[1:], grid.quarters)
    parts, first_note, writing = [], 0, _writing(song)
    for part, cut in zip(song.parts, song.part_bars, strict=True):
        notes, edges = cut.notes.astype(np.float32), (first_note + cut.offsets).astype(np.int32)
        names = song.piece.source, song.piece.title, part.name
        own = writing[first_note : first_note + len(notes)]
        parts.append(BarredPart(*names, bars, notes, edges, inner_numbers=grid.inner_numbers, writing=own))
        first_note += len(notes)
    return parts


def _writing(song: Song) -> Writing:
    piece, onsets, unstated = song.piece, song.notes[:, ONSET], np.full(len(song.notes), NOT_STATED)
    tracks = [track for part in song.parts for track in part.tracks]

    def in_force(changes: Sequence[Any], values: list, times: Floats = onsets) -> Ints:
        return np.array(values)[np.searchsorted([each.start - 1e-3 for each in changes[1:]], times)]

    clefs = unstated.copy()
    for track in (track for track in tracks if track.clefs):
        own = song.staves == track.number
        # Until a score states a clef, it is in the treble.
        changes = [Clef(0, "G", 2), *track.clefs]
        places = [CLEFS.index(each[1:]) if each[1:] in CLEFS else NOT_STATED for each in changes]
        clefs[own] = in_force(changes, places, onsets[own])
    has_voices = bool(tracks) and all(track.voices is not None for track in tracks)
    is_spelled = bool(tracks) and all(track.spellings is not None for track in tracks)
    keys = piece.keys if is_spelled and piece.keys else [KeySignature(0, song.signature)]
    signatures = [each for each in piece.time_signatures if song.grid.source == "notated"]
    signatures = signatures or [TimeSignature(0, *Metre.parse(song.grid.metre))]
    metres = [Metre(each.numerator, each.denominator) for each in signatures]
    columns = [
        song.staves,
        song.voices if has_voices else unstated,
        song.spellings if is_spelled else unstated,
        clefs,
        in_force(keys, [key.fifths for key in keys]),
        in_force(signatures, [each if each.is_valid else (NOT_STATED, NOT_STATED) for each in metres]),
    ]
    return np.column_stack(columns).clip(NOT_STATED, 127).astype(np.int8)


def searchable_parts(song: Song) -> list[BarredPart]:
    """As `barred_parts`, but also where no bars can be found."""
    parts = barred_parts(song.ruled())
    if not song.has_bars:
        parts[0].bars["bar"] += UNNUMBERED  # the parts share their bars
    return parts


def together(parts: Sequence[BarredPart], lead: BarredPart) -> BarredPart:
    """All that the parts of a piece play in the bars of `lead`."""
    starts = np.concatenate([part.bars["start"].repeat(np.diff(part.note_edges)) for part in parts])
    inside = np.flatnonzero(np.isin(starts, lead.bars["start"]))
    inside = inside[starts[inside].argsort(stable=True)]
    edges = starts[inside].searchsorted(np.append(lead.bars["start"], np.inf))
    notes = np.concatenate([part.notes for part in parts])[inside]
    writing = np.concatenate([part.writing for part in parts])[inside]
    return replace(lead, notes=notes, note_edges=edges, writing=writing)


def bar_numbers(bars: NDArray[np.void]) -> list[int]:
    return [number for number in bars["bar"].tolist() if number > UNNUMBERED // 2]


def bar_table(*columns: NDArray) -> NDArray[np.void]:
    """Bars of type BAR from the values of BAR_COLUMNS."""
    bars = np.empty(len(columns[0]), dtype=BAR)
    for name, values in zip(BAR_COLUMNS, columns, strict=True):
        bars[name] = values
    bars["time"] = np.cumsum(bars["bar_quarters"]) - bars["bar_quarters"]
    return bars


def add_vectors(parts: Sequence[BarredPart], encoder: Encoder) -> list[BarredPart]:
    """The parts with their vectors. They go through the network together, so that short ones fill a batch."""
    if not parts:
        return []
    distinct, vector_rows = [], []
    for bars in map(BarredPart.cut, parts):
        firsts, rows = bars.distinct()
        distinct.append(bars.take(firsts))
        vector_rows.append(rows)
    vectors, edges = encoder.embed(Bars.join(distinct)), pairwise(np.cumsum([0, *map(len, distinct)]))
    return [
        replace(part, vectors=vectors[first:stop], vector_rows=rows)
        for part, (first, stop), rows in zip(parts, edges, vector_rows, strict=True)
    ]


def embedding_size(encoder: Encoder) -> int:
    return encoder.embed(Bars(np.empty((0, 4)), np.zeros(2, dtype=np.int64), np.full(1, 4.0))).shape[1]


def joined_bars(bars: Bars) -> tuple[Notes, Floats]:
    """The notes and the barlines, in quarters from the first bar's start."""
    edges = np.concatenate([[0], np.cumsum(bars.quarters)])
    notes = bars.notes.copy()
    notes[:, ONSET] += np.repeat(edges[:-1], bars.note_counts)
    return notes, edges
