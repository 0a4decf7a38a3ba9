"""The patterns of an analysis file, in the music as it is now."""

import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from motivic.arrays import Flags, Ints
from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment
from motivic.labels.label_file import Entry, unused_label
from motivic.labels.outline import ON_TIME, SAME_TIME, Points, points_of
from motivic.layers.findings import Findings
from motivic.layers.patterns import Pattern, Statement
from motivic.melody import Figure, Relation, Voices, find_statements
from motivic.melody.figure import MOST_NOTES
from motivic.melody.statements import relate
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.occurrence import bar_ranges
from motivic.song import Song
from motivic.text import counted, pattern_label


def stored_patterns(entry: Entry, alignment: Alignment, found: Findings) -> tuple[list[Pattern], list[str]]:
    """The patterns of an analysis that has them, and a sentence on each kind of change.

    Statements in parts that the song leaves out are dropped. Those in music that the file does not cover are
    sought. A pattern's statements are described anew if its figure or the music is not what it was.
    """
    song, names = found.song, [part.name for part in found.song.parts]
    is_new = alignment.is_new(song.notes[:, ONSET]) & alignment.has_changed
    if (is_labelled := np.isin(names, [part["name"] for part in entry["parts"]])).any():
        is_new |= ~is_labelled[song.note_parts]
    voices = played_voices(song)
    patterns, lost, changed = [], Counter[str](), list[int]()
    for stored in entry["patterns"]:
        label, lines, places = str(stored["label"]), stored["occurrences"], stored["statements"]
        if len(lines) != len(places):
            raise MotivicError(
                f"pattern {label} must list the same places in `occurrences` and in `statements`"
            )
        kept = {}
        for index, (line, place) in enumerate(zip(lines, places, strict=True)):
            if "tracks" in song.options and not set(place["parts"]) & set(names):
                continue
            statement, is_intact = _looked_up(song, np.array(line, float).reshape(-1, 2), place, alignment)
            if statement:
                kept[index] = statement
                changed += statement.bar_numbers[:1] * (not is_intact)
            else:
                lost[label] += 1
        if not kept:
            continue
        statements, figure = list(kept.values()), _stored_figure(stored, kept)
        is_described = all("score" in places[i] and places[i].get("start") == kept[i].start for i in kept)
        if figure and is_described and not (alignment.has_changed or is_new.any()):
            statements = [_as_stored(kept[index], places[index]) for index in kept]
        else:
            usual = statistics.mode(len(each.line) for each in statements)
            figure = figure or next(each for each in statements if len(each.line) == usual)
            statements = described(song, voices, figure, statements, is_new)
        patterns.append(Pattern(label, statements, [points_of(song.notes[each.line]) for each in statements]))
    if is_new.any():
        patterns += _new_patterns(found, patterns, is_new)
    losses = ", ".join(f"{counted(count, 'statement')} of {label}" for label, count in lost.items())
    remarks = [f"Not in the music, and left out: {losses}."] if lost else []
    if changed:
        remarks.append(f"Statements that start in bar {bar_ranges(sorted(changed))} have changed.")
    return patterns, remarks


def played_voices(song: Song) -> Voices:
    """All the notes as they are played, since a repeat sign may lie within a statement."""
    return Voices(song.ticks[:, 0], np.diff(song.ticks)[:, 0], song.notes[:, PITCH].round(), song.note_parts)


def _looked_up(song: Song, line: Points, place: Entry, alignment: Alignment) -> tuple[Statement | None, bool]:
    """A stored statement, if most of its notes are there, and whether all are.

    A changed note gives way to the nearest that is struck then.
    """
    points = alignment.moved(line)
    if np.isnan(offsets := points[:, 0] - line[:, 0]).all():
        return None, False
    start = place.get("start", -np.inf) + np.nanmin(offsets) - SAME_TIME
    end = place.get("end", np.inf) + np.nanmax(offsets) + SAME_TIME
    parts = [index for index, part in enumerate(song.parts) if part.name in place["parts"]]
    times, slack = song.notes[:, ONSET], 2 * ON_TIME
    rows = np.flatnonzero(
        (np.nanmin(points[:, 0]) - slack < times) & (times < np.nanmax(points[:, 0]) + slack)
    )
    rows = rows[np.isin(song.note_parts[rows], parts) | (not parts)]
    if not len(rows):
        return None, False
    onsets, lengths, pitches = song.notes[rows][:, [ONSET, DURATION, PITCH]].T
    is_within = (start <= onsets) & (onsets + lengths <= end)
    distances = np.abs(pitches - points[:, 1:]) + np.abs(onsets - points[:, :1]) + SAME_TIME * ~is_within
    distances[~(np.abs(onsets - points[:, :1]) < slack)] = np.inf
    own = rows[distances.argmin(axis=1)[np.isfinite(distances).any(axis=1)]]
    exact = np.sum(distances.min(axis=1) < 0.5)
    if 2 * exact <= len(points) or len(set(song.ticks[own, 0].tolist())) < 2:
        return None, False
    # Other parts may double it, in any octave.
    sounds, own_sounds = (song.ticks[each, 0] * 12 + song.notes[each, PITCH] % 12 for each in (rows, own))
    doublings = rows[np.isin(sounds, own_sounds) & is_within & (len(parts) > 1)]
    notes = np.array(list(dict.fromkeys([*own, *doublings])))
    return undescribed(song, notes, len(set(own))), exact == len(points) and bool(np.ptp(offsets) <= ON_TIME)


def undescribed(song: Song, notes: Ints, size: int) -> Statement:
    """A statement of some notes, of which the first `size` are its line."""
    return Statement(**vars(song.occurrence_of_notes(notes)), line=notes[:size], relation=Relation(), score=1)


def _as_stored(statement: Statement, stored: Entry) -> Statement:
    relation = Relation(**{name: value for name, value in stored["relation"].items() if name != "words"})
    return replace(statement, relation=relation, score=stored["score"])


def _stored_figure(stored: Entry, kept: dict[int, Statement]) -> Statement | None:
    """The statement that the file names, unless the figure was struck out or has lost notes."""
    if (index := stored.get("figure")) not in kept:
        return None
    is_exact = stored["statements"][index].get("relation", {}).get("words") == str(Relation())
    return kept[index] if is_exact and len(kept[index].line) == len(stored["occurrences"][index]) else None


def described(
    song: Song, voices: Voices, model: Statement, kept: list[Statement], is_new: Flags
) -> list[Statement]:
    """Some statements and those that start in new music, in playing order, against the notes of `model`."""

    def in_voices(line: Ints) -> Ints:
        return voices.nearest(
            song.ticks[line, 0], song.notes[line, PITCH].round().astype(int), song.note_parts[line]
        )

    line = in_voices(model.line[np.unique(song.ticks[model.line, 0], return_index=True)[1]][:MOST_NOTES])
    figure = Figure(voices.pitches[line], voices.ticks[line], voices.lengths[line])
    further = _further(song, voices, figure, kept, is_new) if is_new.any() else ()
    statements = sorted([*kept, *further], key=lambda each: song.notes[each.line[0], ONSET])
    relations = relate(voices, figure, [in_voices(each.line) for each in statements])
    return [
        replace(each, relation=relation, score=score)
        for each, (relation, score) in zip(statements, relations, strict=True)
    ]


def _further(
    song: Song, voices: Voices, figure: Figure, kept: list[Statement], is_new: Flags
) -> Iterator[Statement]:
    """The statements that start in new music. A new repeat brings back only those that the user kept."""
    taken = {row for each in kept for row in each.line[:-1].tolist()}
    candidates = [(song.first_heard[each.notes], len(each.line)) for each in kept]
    for match in find_statements(voices, figure):
        if is_new[song.first_heard[match.notes[0]]]:
            candidates.append((np.concatenate([match.notes, *match.doublings]), len(match.notes)))
    for notes, size in candidates:
        for rows in song.each_time_played(notes):
            if is_new[rows[0]] and taken.isdisjoint(rows[: size - 1].tolist()):
                taken.update(rows[: size - 1].tolist())
                yield undescribed(song, rows, size)


def _new_patterns(found: Findings, patterns: list[Pattern], is_new: Flags) -> Iterator[Pattern]:
    """Those that are found mainly in new music, where none of the user's is stated."""
    is_free, labels = is_new.copy(), [pattern.label for pattern in patterns]
    for statement in (each for pattern in patterns for each in pattern.statements):
        is_free[statement.notes] = False
    for pattern in found.patterns or ():
        if np.mean([is_free[each.line].mean() for each in pattern.statements]) > 0.5:
            labels.append(unused_label(labels, pattern_label))
            yield replace(pattern, label=labels[-1])
