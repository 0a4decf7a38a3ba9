"""From bars as they are written to the piece as it is played. ABC, kern and MusicXML share this."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from motivic.music.piece import Piece, TimeSignature, Track, WrittenBars
from motivic.reading.limits import check_length, check_note_count
from motivic.reading.tracks import SCORE_VELOCITY, checked_notes, clean_name, tempo_map

EPSILON = 1e-6
SEMITONES = {"c": 0, "d": 2, "e": 4, "f": 5, "g": 7, "a": 9, "b": 11}


class WrittenNote(NamedTuple):
    staff: Hashable
    offset: float  # from the start of its bar
    duration: float
    pitch: int
    tied: bool  # to the next note


@dataclass
class Staff:
    name: str = ""
    program: int = 0
    is_drum: bool = False
    instrument: int | None = None


@dataclass
class Measure:
    """A bar as it is written, or one of the halves into which a repeat sign cuts it."""

    length: float = 0.0
    number: int | None = None
    metre: tuple[int, int] | None = None  # the one in force
    notes: list[WrittenNote] = field(default_factory=list)
    tempos: list[tuple[float, float]] = field(default_factory=list)  # offset, quarters per minute
    opens_repeat: bool = False
    times: int = 1  # how often the passage that it closes is played
    endings: frozenset[int] = frozenset()  # the passes on which it is played, under a bracket
    section: str | None = None
    signs: set[str] = field(default_factory=set)  # MusicXML's: segno, coda, tocoda, fine, dacapo, dalsegno

    @property
    def full_length(self) -> float:
        return 4 * self.metre[0] / self.metre[1] if self.metre else self.length


def play_score(
    source: str, title: str, staves: Mapping[Any, Staff], voices: Sequence[Sequence[Measure]]
) -> Piece:
    """The piece in which `voices`, each a list of measures in playing order, sound together."""
    check_note_count(sum(len(measure.notes) for voice in voices for measure in voice))
    rows: dict[Hashable, list[list[float]]] = defaultdict(list)
    tempos = []
    for voice in voices:
        starts = _starts(voice)
        check_length(starts[-1])
        _sound_notes(voice, starts, rows)
        tempos += [(at + offset, rate) for at, bar in zip(starts, voice) for offset, rate in bar.tempos]  # noqa: B905
    sounding = [(staff, rows[key]) for key, staff in staves.items() if rows[key]]
    tracks = tuple(
        Track(n, clean_name(staff.name), checked_notes(notes), staff.program, staff.is_drum, staff.instrument)
        for n, (staff, notes) in enumerate(sounding, 1)
    )
    longest = [bar for bar in max(voices, key=lambda voice: _starts(voice)[-1], default=[]) if bar.length]
    return Piece(source, clean_name(title), tracks, tempo_map(tempos), _signatures(longest), _bars(longest))


def _starts(measures: Sequence[Measure]) -> list[float]:
    # Rounding keeps the error of summed triplets out of the barlines.
    return [round(start, 8) for start in accumulate((bar.length for bar in measures), initial=0.0)]


def _sound_notes(
    measures: Sequence[Measure], starts: list[float], rows: dict[Hashable, list[list[float]]]
) -> None:
    """Add each note to its staff's rows, with tied notes joined."""
    ties: dict[tuple[Hashable, int, float], list[list[float]]] = defaultdict(list)
    for start, measure in zip(starts, measures, strict=False):
        for staff, offset, duration, pitch, tied in sorted(measure.notes, key=lambda note: note.offset):
            onset = round(start + offset, 8)
            if waiting := ties.get((staff, pitch, round(onset, 4))):
                row = waiting.pop()
                row[1] += duration
            else:
                row = [onset, duration, pitch, SCORE_VELOCITY]
                rows[staff].append(row)
            if tied:
                ties[staff, pitch, round(onset + duration, 4)].append(row)


def _signatures(measures: Sequence[Measure]) -> tuple[TimeSignature, ...]:
    signatures, metre = [], None
    for start, measure in zip(_starts(measures), measures, strict=False):
        if measure.metre and measure.metre != metre:
            metre = measure.metre
            signatures.append(TimeSignature(start, *metre))
    return tuple(signatures)


def _bars(measures: Sequence[Measure]) -> WrittenBars | None:
    """The barlines, less those that only cut a bar in two. None for music without any."""
    if not measures or (len(measures) == 1 and (not measures[0].metre or _is_overfull(measures[0]))):
        return None
    starts = _starts(measures)
    edges, numbers = [0.0], [measures[0].number]
    for index, measure in enumerate(measures[1:], 1):
        joined = starts[index + 1] - edges[-1]
        if len(edges) > 1 and measure.metre and abs(joined - measure.full_length) < EPSILON:
            continue
        edges.append(starts[index])
        numbers.append(numbers[-1] if measure.number is None else measure.number)
    if numbers[0] is None and len(numbers) > 1 and numbers[1] is not None:
        numbers[0] = numbers[1] - 1
    numbered = None not in numbers and (len(set(numbers)) > 1 or len(numbers) == 1)
    return WrittenBars(
        np.array([*edges, starts[-1]]), np.array(numbers, dtype=np.int64) if numbered else None
    )


def _is_overfull(measure: Measure) -> bool:
    return measure.length > measure.full_length + EPSILON
