"""A piece as its file states it. Every reader yields this, so nothing downstream knows the format."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.music.notes import Notes, merge_notes

DEFAULT_TEMPO = 120.0  # in quarters per minute, where a file states none


class Clef(NamedTuple):
    start: float
    sign: str  # "G", "F", "C", "percussion" or "TAB"
    line: int  # from the lowest, which is 1
    octave: int = 0  # -1 for the tenor's treble clef


class KeySignature(NamedTuple):
    start: float
    fifths: int  # sharps, or minus the flats, at concert pitch
    mode: str | None = None  # "major", "minor", "dorian" and so on, where the file says


class Mark(NamedTuple):
    """A sign that divides the music. A fermata has the time at which its note ends."""

    time: float
    kind: Literal["repeat", "double barline", "fermata", "rehearsal mark", "movement"]


class Replay(NamedTuple):
    """A stretch of the score that is played again because of a repeat sign or a jump."""

    start: float
    end: float
    first_start: float  # when it was first played


@dataclass(frozen=True)
class Track:
    """A staff of a score, or a channel of a MIDI track."""

    number: int  # from 1, in the file's order
    name: str
    notes: Notes
    program: int = 0  # General MIDI, from 0
    is_drum: bool = False
    instrument: int | None = None  # shared by the staves of one instrument, where the format says so
    # What a score wrote, for each row of `notes`.
    spellings: NDArray[np.int64] | None = None  # fifths above C, as sounding: F is -1, G♯ is 8, A♭ is -4
    voices: NDArray[np.int64] | None = None  # equal within one voice of this staff
    clefs: tuple[Clef, ...] = ()
    is_played: bool = False  # though it is spelled, its lengths are a player's
    syllables: int = 0  # how many of its notes have lyrics, in MusicXML or MIDI


@dataclass(frozen=True)
class Part:
    """The notes that are analysed together: one instrument, or the tracks that the user merged."""

    name: str
    notes: Notes
    tracks: tuple[Track, ...] = ()


@dataclass(frozen=True)
class TimeSignature:
    start: float
    numerator: int
    denominator: int


class InnerNumber(NamedTuple):
    """A bar number that starts within a bar, as where a score counts both halves around a repeat sign."""

    start: float
    number: int


@dataclass(frozen=True)
class WrittenBars:
    """The barlines of a format that spells them out."""

    edges: NDArray[np.float64]  # each bar's start, then the last bar's end
    numbers: NDArray[np.int64] | None = None  # the score's own, where it has them
    inner_numbers: tuple[InnerNumber, ...] = ()  # in order of time; no bar starts with any of them


@dataclass(frozen=True)
class TempoMap:
    """Converts between quarter notes and seconds. The first tempo starts at 0 and also holds before it."""

    starts: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))
    quarters_per_minute: NDArray[np.float64] = field(default_factory=lambda: np.full(1, DEFAULT_TEMPO))

    def seconds(self, quarters: ArrayLike) -> NDArray[np.float64]:
        return _piecewise_linear(quarters, self.starts, self._start_seconds(), 60 / self.quarters_per_minute)

    def quarters(self, seconds: ArrayLike) -> NDArray[np.float64]:
        return _piecewise_linear(seconds, self._start_seconds(), self.starts, self.quarters_per_minute / 60)

    def _start_seconds(self) -> NDArray[np.float64]:
        return np.concatenate([[0.0], np.cumsum(np.diff(self.starts) * 60 / self.quarters_per_minute[:-1])])


def _piecewise_linear(
    x: ArrayLike, knots_x: NDArray[np.float64], knots_y: NDArray[np.float64], slopes: NDArray[np.float64]
) -> NDArray[np.float64]:
    x = np.asarray(x, dtype=np.float64)
    knot = np.maximum(np.searchsorted(knots_x, x, side="right") - 1, 0)
    return knots_y[knot] + (x - knots_x[knot]) * slopes[knot]


@dataclass(frozen=True)
class Piece:
    """All times are in quarter notes, as the piece is played, with its repeats taken."""

    source: str  # the path as given, with "#2" and so on where one file holds several pieces
    title: str
    tracks: tuple[Track, ...]
    tempo: TempoMap = field(default_factory=TempoMap)
    time_signatures: tuple[TimeSignature, ...] = ()
    written_bars: WrittenBars | None = None
    clock_time: bool = False  # the file counts seconds, so its quarter notes mean nothing musically
    ticks_per_quarter: int = 960  # a MIDI resolution that holds its times
    label_tracks: tuple[Track, ...] = ()  # motif labels, never music; each has the name of its part
    keys: tuple[KeySignature, ...] = ()
    names_key: bool = False  # the mode of the first of `keys` is the writer's, and not a program's default
    marks: tuple[Mark, ...] = ()
    replays: tuple[Replay, ...] = ()  # in order of time; none overlaps another, or is another's original
    pedal: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)))  # rows of (down, up)
    doubts: tuple[str, ...] = ()  # a sentence for each guess that the reader had to make
    is_title_given: bool = False  # by the user, in place of the file's
    musicxml: str = field(default="", repr=False)  # the text of a piece that was read from that format
    kern: str = field(default="", repr=False)  # likewise, but only its own lines
    abc: str = field(default="", repr=False)
    movement_measures: dict[str, range] | None = None  # its own, by part id, if the MusicXML has others

    @cached_property
    def pitched_notes(self) -> Notes:
        """Those of every track but the drums."""
        return merge_notes(track.notes for track in self.tracks if not track.is_drum)
