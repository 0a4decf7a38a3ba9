"""From measures as they are written to the piece as it is played. ABC, kern and MusicXML share this."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from motivic.music.notes import DURATION
from motivic.music.piece import DEFAULT_TEMPO, Clef, KeySignature, Mark, Piece, Track
from motivic.reading.limits import check_bar_count, check_length, check_note_count
from motivic.reading.measures import Measure, WrittenNote, played_bars, starts_of
from motivic.reading.playing_order import cut_at_signs, follow_repeats
from motivic.reading.tracks import (
    SCORE_VELOCITY,
    checked_notes,
    clean_name,
    joined_replays,
    note_order,
    tempo_map,
)

_LONGEST_TIE_GAP = 4.0  # in quarters: the tied notes of a spread chord need not touch
_MOST_VOICES = 16  # on a staff, that ties tell apart
_LastNotes = dict[Hashable, tuple[WrittenNote, list[float]]]  # on one key: each voice's, with its row


@dataclass
class Staff:
    name: str = ""
    program: int = 0
    is_drum: bool = False
    instrument: int | None = None
    syllables: int = 0


@dataclass(frozen=True)
class System:
    """Staves that share their barlines. A score is one system, unless ABC voices are barred differently."""

    measures: Sequence[Measure]  # numbered, as written
    order: Sequence[int]  # the index of each measure as it is played

    @classmethod
    def by_signs(cls, measures: Sequence[Measure], doubts: list[str]) -> "System":
        """Numbered measures, in the order that their repeats and jumps give."""
        measures = cut_at_signs(measures)
        return cls(measures, follow_repeats(measures, doubts))

    @cached_property
    def timed(self) -> list[tuple[float, int, Measure]]:
        """Each measure as it is played, after its start and its index."""
        played, counts = [self.measures[index] for index in self.order], Counter[int]()
        passes = attrgetter("passes")
        varying = {index for index, bar in enumerate(self.measures) if any(map(passes, bar.notes))}
        for place, index in enumerate(self.order if varying else ()):
            counts[index] += 1
            played[place] = _on_pass(played[place], counts[index]) if index in varying else played[place]
        return list(zip(starts_of(played), self.order, played, strict=False))

    def length(self) -> float:
        return sum(self.measures[index].length for index in self.order)


def _on_pass(measure: Measure, count: int) -> Measure:
    """With the notes of one time through. The last time that the score names stands for any later one."""
    count = min(count, max(2, *(max(note.passes, default=0) for note in measure.notes)))
    return replace(measure, notes=[note for note in measure.notes if count in (note.passes or {count})])


def play_score(
    source: str,
    title: str,
    staves: Mapping[Any, Staff],
    systems: Sequence[System],
    doubts: Iterable[str],
    names_key: bool = False,
) -> Piece:
    """The piece that a score describes.

    Args:
        source: The file's name.
        title: The piece's title.
        staves: By the keys that the notes use, from the top. Those without notes make no track.
        systems: What sounds together. The longest gives the bars, keys and marks.
        doubts: A sentence for each guess that was made.
        names_key: Whether the writer named the opening key, and did not only give its signature.

    Returns:
        The piece, with tied notes joined.
    """
    longest = max(systems, key=System.length)
    check_bar_count(len(longest.order))
    check_length(longest.length())
    check_note_count(sum(len(system.measures[index].notes) for system in systems for index in system.order))
    rows: dict[Hashable, list[list[float]]] = defaultdict(list)
    clefs: dict[Hashable, list[Clef]] = defaultdict(list)
    for system in systems:
        _sound_notes(system, staves, rows)
        for start, staff, clef in _changes(system, [measure.clefs for measure in system.measures]):
            clefs[staff].append(Clef(start, *clef))
    sounding = [key for key in staves if rows[key]]
    keys = [{(offset, None): key for offset, key in measure.keys.items()} for measure in longest.measures]
    bars, signatures = played_bars([longest.measures[index] for index in longest.order])
    return Piece(
        source,
        clean_name(title),
        tuple(_track(number, staves[key], rows[key], clefs[key]) for number, key in enumerate(sounding, 1)),
        tempo_map(change for system in systems for change in _tempos(system)),
        signatures,
        bars,
        keys=tuple(KeySignature(start, *key) for start, _, key in _changes(longest, keys)),
        names_key=names_key,
        marks=tuple(sorted(set(_marks(longest)))),
        replays=joined_replays(_replayed_measures(longest)),
        doubts=tuple(dict.fromkeys(map(clean_name, doubts))),
    )


def _track(number: int, staff: Staff, rows: list[list[float]], clefs: list[Clef]) -> Track:
    table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(rows), -1)
    table = table[note_order(table)]
    spellings, voices = table[:, -2:].T.astype(np.int64)
    has_name = (spellings >= -15) & (spellings <= 19)  # from F double flat to B double sharp
    return Track(
        number,
        clean_name(staff.name),
        checked_notes(table[:, :-2]),
        staff.program,
        staff.is_drum,
        staff.instrument,
        spellings=np.where(has_name, spellings, spellings % 12),
        voices=voices,
        clefs=tuple(clefs),
        syllables=staff.syllables,
    )


def _sound_notes(
    system: System, staves: Mapping[Any, Staff], rows: dict[Hashable, list[list[float]]]
) -> None:
    """Add each note to its staff's rows, or lengthen the note that it is tied to.

    A row is one of `Notes`, followed by the spelling and the voice.
    """
    # A tie may cross to another voice or staff of its instrument.
    players = {key: (staff.instrument, staff.instrument or key) for key, staff in staves.items()}
    latest: dict[Hashable, _LastNotes] = defaultdict(dict)
    # Most notes are on keys that have no tie in their measure or beside it, and need no looking after.
    ties = [
        {note.pitch for note in own.notes if note.starts_tie or note.ends_tie} for *_, own in system.timed
    ]
    previous, went_back = -1, -1.0
    for place, (start, index, measure) in enumerate(system.timed):
        went_back, previous = start if index <= previous else went_back, index
        tied_pitches = set[int]().union(*ties[max(place - 1, 0) : place + 2])
        notes = measure.notes
        if tied_pitches:
            notes = sorted(notes, key=lambda note: (note.offset, not note.ends_tie))
        for note in notes:
            onset = round(start + note.offset, 8)
            row = [onset, note.duration, note.pitch, SCORE_VELOCITY, note.spelling, note.voice]
            if note.pitch not in tied_pitches:
                rows[note.staff].append(row)
                continue
            voice = note.staff, note.voice % _MOST_VOICES
            if note.ends_tie and note.is_bare:
                note = _with_tied_accidental(note, onset, latest, players[note.staff])
            earlier = latest[players[note.staff], note.pitch]  # the last note on this key in each voice
            if (tied := _tied_voice(note, onset, earlier, went_back)) is not None:
                _, row = earlier.pop(tied)
                row[DURATION] = round(onset + note.duration - row[0], 8)
            else:
                rows[note.staff].append(row)
            if note.starts_tie or voice not in earlier or not _is_waiting(*earlier[voice], onset):
                earlier[voice] = note, row


def _with_tied_accidental(
    note: WrittenNote, onset: float, latest: Mapping[Hashable, _LastNotes], player: Hashable
) -> WrittenNote:
    """A tie carries its accidental over the barline, but some files do not give it again."""
    for sharps in (0, 1, -1, 2, -2):
        for other, row in latest.get((player, note.pitch + sharps), {}).values():
            is_same_letter = not sharps or other.spelling == note.spelling + 7 * sharps
            if other.starts_tie and is_same_letter and abs(onset - row[0] - row[DURATION]) < 1e-3:
                return note._replace(pitch=other.pitch, spelling=other.spelling)
    return note


def _is_waiting(note: WrittenNote, row: list[float], time: float) -> bool:
    return note.starts_tie and row[0] + row[DURATION] > time + 1e-3


def _tied_voice(
    note: WrittenNote,
    onset: float,
    earlier: _LastNotes,
    went_back: float,
) -> Hashable | None:
    """The voice whose last note `note` continues. Either end of a tie may be missing."""
    best, best_rank = None, None
    for voice, (other, row) in earlier.items():
        if not (other.starts_tie or note.ends_tie):
            continue
        gap = onset - row[0] - row[DURATION]
        touches, is_same_staff = abs(gap) < 1e-3, other.staff == note.staff
        if other.starts_tie and note.ends_tie:
            fits = touches or (0 < gap <= _LONGEST_TIE_GAP and row[0] >= went_back)
        else:
            fits = touches and is_same_staff and (other.starts_tie or onset > went_back)
        rank = (touches, other.starts_tie, is_same_staff, other.voice == note.voice)
        if fits and (best_rank is None or rank > best_rank):
            best, best_rank = voice, rank
    return best


def _changes(
    system: System, stated: Sequence[Mapping[tuple[float, Any], Any]]
) -> list[tuple[float, Any, Any]]:
    """When a clef or key changes as the music is played, for which staff, and to what.

    `stated` has each measure's changes, by offset and staff. After a jump, what was written before holds.
    """
    in_force: list[dict[Any, Any]] = [{}]
    for changes in stated:
        in_force.append(in_force[-1])
        for offset, staff in sorted(changes, key=itemgetter(0)):
            in_force[-1] = in_force[-1] | {staff: changes[offset, staff]}
    values: dict[tuple[float, Any], Any] = {}
    previous = -1
    for start, index, _ in system.timed:
        if index != previous + 1:
            values |= {(start, staff): value for staff, value in in_force[index].items()}
        for (offset, staff), new in stated[index].items():
            values[round(start + offset, 8), staff] = new
        previous = index
    current: dict[Any, Any] = {}
    result = []
    for (time, staff), value in sorted(values.items(), key=lambda change: change[0][0]):
        if current.get(staff) != value:
            current[staff] = value
            result.append((time, staff, value))
    return result


def _tempos(system: System) -> Iterator[tuple[float, float]]:
    """The changes of tempo. A measure that is played again has the tempo that it had before."""
    if not any(measure.tempos for measure in system.measures):
        return
    current, first_tempos = DEFAULT_TEMPO, dict[int, float]()
    for start, index, measure in system.timed:
        if first_tempos.setdefault(index, current) != current:
            yield start, (current := first_tempos[index])
        for offset, current in sorted(measure.tempos.items()):
            yield start + offset, current


def _marks(system: System) -> Iterator[Mark]:
    for start, _, measure in system.timed:
        end = round(start + measure.length, 8)
        yield from (Mark(round(start + offset, 8), kind) for offset, kind in measure.marks)
        if measure.opens_movement:
            yield Mark(start, "movement")
        if measure.opens_repeat:
            yield Mark(start, "repeat")
        if measure.times > 1:
            yield Mark(end, "repeat")
        elif measure.barline != "plain":
            yield Mark(end, "double barline")


def _replayed_measures(system: System) -> Iterator[tuple[float, float, float]]:
    first_starts: dict[Hashable, float] = {}
    for start, index, measure in system.timed:
        original = index if measure.restates is None else measure.restates
        version = () if measure is system.measures[index] else tuple(measure.notes)
        first = first_starts.setdefault((original, version), start)
        if first != start:
            yield start, round(start + measure.length, 8), first
