"""The patterns of an analysis file, in the music as it is now."""

import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from motivic.arrays import Flags, Floats, Ints
from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment
from motivic.labels.label_file import Entry, unused_letter
from motivic.labels.outline import ON_TIME, Points, points_of
from motivic.layers.findings import Findings
from motivic.layers.patterns import Pattern, Statement
from motivic.melody import Figure, Relation, Voices, find_statements
from motivic.melody.figure import MOST_NOTES
from motivic.melody.relating import relate
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.occurrence import bar_ranges
from motivic.song import Song
from motivic.text import counted


def stored_patterns(
    entry: Entry, alignment: Alignment, found: Findings, is_as_found: bool
) -> tuple[list[Pattern], list[str]]:
    """The patterns of an analysis that has them, and a sentence on each kind of change.

    Statements in parts that the song leaves out are dropped. Those in music that the file does not cover are
    sought. How a statement differs is worked out again, unless the file and its music are `is_as_found`.
    """
    song, notes = found.song, _Notes(found.song)
    is_new = alignment.is_new(song.notes[:, ONSET]) & alignment.has_changed
    if (is_labelled := np.isin(notes.parts, [part["name"] for part in entry["parts"]])).any():
        is_new |= ~is_labelled
    patterns, lost, changed = [], Counter[str](), list[int]()
    for stored in entry["patterns"]:
        label, placed = str(stored["label"]), dict[int, Statement]()
        if len(stored["occurrences"]) != len(stored["statements"]):
            raise MotivicError(
                f"pattern {label} must list the same places in `occurrences` and in `statements`"
            )
        for index, (points, place) in enumerate(
            zip(stored["occurrences"], stored["statements"], strict=True)
        ):
            if "tracks" in song.options and not set(place["parts"]) & {part.name for part in song.parts}:
                continue
            moved = alignment.moved(old := np.array(points, float).reshape(-1, 2))
            if not (statement := notes.statement(moved, place, offsets := moved[:, 0] - old[:, 0])):
                lost[label] += 1
                continue
            placed[index] = statement
            if (
                song.notes[statement.line, PITCH].tolist() != moved[:, 1].tolist()
                or np.ptp(offsets) > ON_TIME
            ):
                changed += statement.bar_numbers[:1]
        if not placed:
            continue
        if is_as_found and len(placed) == len(stored["statements"]) and not changed and not is_new.any():
            statements = [_as_stored(placed[index], stored["statements"][index]) for index in placed]
        else:
            figure = _figure(stored, placed)
            kept = list(placed.values())
            statements = notes.related(
                figure, [*kept, *notes.further(figure, kept, is_new)] if is_new.any() else kept
            )
        patterns.append(Pattern(label, statements, [points_of(song.notes[each.line]) for each in statements]))
    if is_new.any():
        patterns += _new_patterns(found, patterns, is_new)
    losses = ", ".join(f"{counted(count, 'statement')} of {label}" for label, count in lost.items())
    remarks = [f"Not in the music, and left out: {losses}."] if lost else []
    if changed:
        remarks.append(f"Statements that start in bar {bar_ranges(sorted(changed))} have changed.")
    return patterns, remarks


def _as_stored(statement: Statement, stored: Entry) -> Statement:
    relation = Relation(**{name: value for name, value in stored["relation"].items() if name != "words"})
    return replace(statement, relation=relation, score=stored["score"])


def _figure(stored: Entry, placed: dict[int, Statement]) -> Statement:
    """The one that the file names while that is still exact, or else the first of the usual length."""
    if (index := stored.get("figure")) in placed:
        is_exact = stored["statements"][index].get("relation", {}).get("words") == str(Relation())
        if is_exact and len(placed[index].line) == len(stored["occurrences"][index]):
            return placed[index]
    usual = statistics.mode(len(each.line) for each in placed.values())
    return next(each for each in placed.values() if len(each.line) == usual)


def _new_patterns(found: Findings, patterns: list[Pattern], is_new: Flags) -> Iterator[Pattern]:
    """Those that are found mainly in new music, where none of the user's is stated."""
    is_free, labels = is_new.copy(), [pattern.label for pattern in patterns]
    for statement in (each for pattern in patterns for each in pattern.statements):
        is_free[statement.notes] = False
    for pattern in found.patterns or ():
        if np.mean([is_free[each.line].mean() for each in pattern.statements]) > 0.5:
            labels.append(unused_letter(labels))
            yield replace(pattern, label=labels[-1])


class _Notes:
    """Looks statements up among a song's notes."""

    def __init__(self, song: Song) -> None:
        self.song = song
        self.parts = [song.parts[part].name for part in song.note_parts.tolist()]
        self.order = np.argsort(song.notes[:, ONSET], kind="stable")
        self.sorted_onsets = song.notes[self.order, ONSET]
        self.onsets, self.pitches = points_of(song.notes).T.tolist()
        self.ends = (song.notes[:, ONSET] + song.notes[:, DURATION]).tolist()

    def statement(self, points: Points, stored: Entry, offsets: Floats) -> Statement | None:
        """A changed note gives way to the nearest that is struck then. Most must be there as they were."""
        if np.isnan(offsets).all():
            return None
        start = stored.get("start", -np.inf) + np.nanmin(offsets) - 1e-3
        end = stored.get("end", np.inf) + np.nanmax(offsets) + 1e-3
        parts = set(stored["parts"]) & {part.name for part in self.song.parts}
        line, doublings, exact = [], [], 0
        spans = self.sorted_onsets.searchsorted(points[:, :1] + (-2 * ON_TIME, 2 * ON_TIME)).tolist()
        for (onset, pitch), (first, stop) in zip(points.tolist(), spans, strict=True):
            rows = [row for row in self.order[first:stop].tolist() if self.parts[row] in parts or not parts]
            if not (rows := [row for row in rows if row not in line]):
                continue
            own = min(rows, key=partial(self._distance, onset, pitch, end))
            line.append(own)
            exact += self.pitches[own] == pitch
            # A doubling that sounds before the statement's start or beyond its end was no part of it.
            doublings += [
                row
                for row in rows * (len(parts) > 1)
                if (self.pitches[row] - self.pitches[own]) % 12 == 0
                and self.song.ticks[row, 0] == self.song.ticks[own, 0]
                and start <= self.onsets[row]
                and self.ends[row] <= end
            ]
        if 2 * exact <= len(points) or len(set(self.song.ticks[line, 0].tolist())) < 2:
            return None
        return self._undescribed(np.array(list(dict.fromkeys(line + doublings))), len(line))

    def _distance(self, onset: float, pitch: float, end: float, row: int) -> tuple[float, ...]:
        return (
            abs(self.pitches[row] - pitch),
            round(abs(self.onsets[row] - onset), 3),
            self.ends[row] > end,
            row,
        )

    def further(self, figure: Statement, kept: list[Statement], is_new: Flags) -> Iterator[Statement]:
        """The statements that start in new music. A new repeat brings back only those that the user kept."""
        song, taken = self.song, {row for each in kept for row in each.line[:-1].tolist()}
        candidates = [(song.first_heard[each.notes], len(each.line)) for each in kept]
        for match in find_statements(self._voices, self._figure(figure)):
            if is_new[song.first_heard[match.notes[0]]]:
                candidates.append((np.concatenate([match.notes, *match.doublings]), len(match.notes)))
        for notes, size in candidates:
            for rows in song.each_time_played(notes):
                if is_new[rows[0]] and taken.isdisjoint(rows[: size - 1].tolist()):
                    taken.update(rows[: size - 1].tolist())
                    yield self._undescribed(rows, size)

    def related(self, figure: Statement, statements: list[Statement]) -> list[Statement]:
        """In playing order, and described against the figure."""
        statements = sorted(statements, key=lambda each: self.onsets[each.line[0]])
        relations = relate(self._voices, self._figure(figure), list(map(self._in_voices, statements)))
        return [
            replace(each, relation=relation, score=score)
            for each, (relation, score) in zip(statements, relations, strict=True)
        ]

    def _undescribed(self, notes: Ints, size: int) -> Statement:
        place = self.song.occurrence_of_notes(notes)
        return Statement(**vars(place), line=notes[:size], relation=Relation(), score=1)

    @cached_property
    def _voices(self) -> Voices:
        """As they are played, since a repeat sign may lie within a statement."""
        starts, ends = self.song.ticks.T
        return Voices(starts, ends - starts, np.rint(self.pitches), self.song.note_parts)

    def _in_voices(self, statement: Statement) -> Ints:
        song, line = self.song, statement.line
        return self._voices.nearest(
            song.ticks[line, 0], song.notes[line, PITCH].round().astype(int), song.note_parts[line]
        )

    def _figure(self, statement: Statement) -> Figure:
        voices, line = self._voices, self._in_voices(statement)
        line = line[np.unique(voices.ticks[line], return_index=True)[1]][:MOST_NOTES]
        return Figure(voices.pitches[line], voices.ticks[line], voices.lengths[line])
