"""Gathers a staff's notes into chords, and divides each measure's chords among voices."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

import numpy as np

from motivic.arrays import expand_ranges
from motivic.notation.layout import PlacedMeasure
from motivic.notation.score import Staff
from motivic.reading.limits import check_note_count


class Head(NamedTuple):
    pitch: int
    rows: list[int]  # of the song's notes: several, where they are in unison
    is_tied_in: bool
    is_tied_out: bool


class Chord(NamedTuple):
    start: int
    end: int
    voice: int
    heads: list[Head]  # from the lowest

    @property
    def height(self) -> float:
        return (self.heads[0].pitch + self.heads[-1].pitch) / 2


def chords_by_measure(staff: Staff, measures: Sequence[PlacedMeasure]) -> dict[int, list[Chord]]:
    """The staff's chords, cut at the barlines, by the place of their measure."""
    starts, ends = np.array([(measure.start, measure.end) for measure in measures]).T
    firsts, stops = np.searchsorted(ends, staff.starts, "right"), np.searchsorted(starts, staff.ends)
    check_note_count(int((stops - firsts).clip(min=0).sum()) // 4)
    notes, places = expand_ranges(firsts, stops)
    own_starts, own_ends, rows = staff.starts[notes], staff.ends[notes], staff.rows[notes]
    table = np.column_stack(
        [
            places,
            np.maximum(own_starts, starts[places]),
            np.minimum(own_ends, ends[places]),
            np.zeros(len(notes), np.int64) if staff.voices is None else staff.voices[notes],
            staff.pitches[notes],
            own_starts < starts[places],
            own_ends > ends[places],
            rows,
        ]
    )
    chords: dict[int, list[Chord]] = defaultdict(list)
    for (place, *span), members in groupby(sorted(table.tolist()), lambda note: note[:4]):
        heads: list[Head] = []
        for *_, pitch, is_tied_in, is_tied_out, row in members:
            if heads and (heads[-1].pitch, *heads[-1][2:]) == (pitch, is_tied_in, is_tied_out):
                heads[-1].rows.append(row)
            else:
                heads.append(Head(pitch, [row], is_tied_in, is_tied_out))
        chords[place].append(Chord(span[0], span[1], span[2], heads))
    return chords


def written_voices(chords: list[Chord]) -> list[list[Chord]]:
    """A score's voices in one measure, in the order of their stems. One that overlaps itself is divided."""
    by_voice = groupby(sorted(chords, key=lambda chord: chord.voice), lambda chord: chord.voice)
    voices = _by_stem([line for _, own in by_voice for line in _lines(list(own))])
    # Voices that take turns, as when a line passes between the staves, are one.
    return voices if len(voices) < 2 or len(_lines(chords)) > 1 else [chords]


def heard_voices(chords: list[Chord]) -> list[list[Chord]]:
    """As few voices as hold the chords. Wherever they are down to one, that is the first."""
    knots: list[list[Chord]] = []  # of chords that overlap
    end = 0
    for chord in chords:
        if not knots or chord.start >= end:
            knots.append([])
        knots[-1].append(chord)
        end = max(end, chord.end)
    by_knot = (_by_stem(_lines(knot)) if len(knot) > 1 else [knot] for knot in knots)
    return [list(chain(*lines)) for lines in zip_longest(*by_knot, fillvalue=())]


def _lines(chords: list[Chord]) -> list[list[Chord]]:
    """Give each chord, in order of time, to the nearest line that is free."""
    lines: list[list[Chord]] = []
    for chord in chords:
        if free := [line for line in lines if line[-1].end <= chord.start]:
            min(free, key=lambda line: abs(line[-1].height - chord.height)).append(chord)
        else:
            lines.append([chord])
    return lines


def _by_stem(lines: list[list[Chord]]) -> list[list[Chord]]:
    """The highest, the lowest and then the inner ones: odd voices have their stems up."""
    if len(lines) < 2:
        return lines
    top, *inner, bottom = sorted(lines, key=lambda line: -sum(chord.height for chord in line) / len(line))
    return [top, bottom, *inner]


def with_rests(voice: list[Chord], measure: PlacedMeasure) -> tuple[list[Chord | None], tuple[int, ...]]:
    """The chords with None for each rest, and their edges in ticks from the barline."""
    events: list[Chord | None] = []
    edges = [measure.start]
    for chord in voice:
        if chord.start > edges[-1]:
            events.append(None)
            edges.append(chord.start)
        events.append(chord)
        edges.append(chord.end)
    if edges[-1] < measure.end:
        events.append(None)
        edges.append(measure.end)
    return events, tuple(edge - measure.barline_at for edge in edges)
