"""Patterns that the user asks for: from chosen or typed notes, with a further statement, or with other ends.

Notes are rows of the song's `notes`.
"""

from collections.abc import Sequence

import numpy as np

from motivic.arrays import Ints
from motivic.collection.figures import typed_figure
from motivic.errors import MotivicError
from motivic.labels.outline import points_of
from motivic.labels.stored_patterns import described, played_voices, undescribed
from motivic.layers.patterns import Pattern, Statement
from motivic.melody import find_statements
from motivic.melody.figure import MOST_NOTES
from motivic.melody.top_line import top_line
from motivic.music.notes import PITCH
from motivic.song import Song

FEWEST_NOTES = 3


def follow_notes(song: Song, notes: Ints) -> Pattern:
    """Every statement of the line through some notes."""
    figure = _statement(song, _line_through(song, notes))
    return _pattern(song, figure, [figure], is_sought=True)


def follow_typed(song: Song, text: str) -> Pattern:
    """Every statement of note names or ABC. The one that is most like them is the pattern's figure."""
    query = typed_figure(text)
    if not (matches := find_statements(played_voices(song), query.figure)):
        raise MotivicError(f"The piece has no statement of {query}.")
    best = min(matches, key=lambda each: (-each.score, abs(each.relation.transposition)))
    found = [
        undescribed(song, np.concatenate([each.notes, *each.doublings]), len(each.notes)) for each in matches
    ]
    return _pattern(song, _statement(song, best.notes), found, is_sought=False)


def with_statement(song: Song, figure: Statement, statements: Sequence[Statement], notes: Ints) -> Pattern:
    """The pattern with the line through some notes, each time that it is played, as a further statement."""
    line = song.first_heard[_line_through(song, notes, fewest=2)]
    added = [undescribed(song, rows, len(rows)) for rows in song.each_time_played(line)]
    if _overlap(figure, added):
        raise MotivicError("Those notes are the pattern's figure. To change it, move its ends.")
    return _pattern(
        song, figure, [*(each for each in statements if not _overlap(each, added)), *added], False
    )


def with_ends_moved(
    song: Song,
    figure: Statement,
    kept: Sequence[Statement],
    struck: Sequence[Statement],
    steps: Sequence[int],
) -> Pattern:
    """The pattern whose figure starts and ends so many `steps` later, each of which is -1, 0 or 1 notes.

    Its statements are sought again. Those that the user `struck` out stay out. So do others of the old figure
    that were not `kept`, and kept ones stay in if that figure does not find them: a stored pattern has no
    other record of what was struck out or added.
    """
    earlier = _pattern(song, figure, [figure], is_sought=True).statements
    added = [each for each in kept if not _overlap(each, earlier)]
    struck = [each for each in (*struck, *earlier) if not _overlap(each, kept)]
    line, (start, end) = figure.line.tolist(), steps
    line = [_neighbour(song, line[0], -1), *line] if start < 0 else line[start:]
    line = [*line, _neighbour(song, line[-1], 1)] if end > 0 else line[: len(line) + end]
    figure = _statement(song, _checked(np.array(line), FEWEST_NOTES))
    found = _pattern(song, figure, [figure], is_sought=True).statements
    found = [each for each in found if _overlap(each, [figure]) or not _overlap(each, struck)]
    return _pattern(song, figure, [*found, *(each for each in added if not _overlap(each, found))], False)


def _statement(song: Song, line: Ints) -> Statement:
    return undescribed(song, line, len(line))


def _pattern(song: Song, figure: Statement, statements: list[Statement], is_sought: bool) -> Pattern:
    statements = described(song, played_voices(song), figure, statements, np.full(len(song.notes), is_sought))
    return Pattern("", statements, [points_of(song.notes[each.line]) for each in statements])


def _overlap(statement: Statement, others: Sequence[Statement]) -> bool:
    """Whether one of the others has most of its notes, or it has most of theirs."""
    own = set(statement.notes.tolist())
    return any(
        2 * len(own.intersection(each.line.tolist())) > min(len(statement.line), len(each.line))
        for each in others
    )


def _line_through(song: Song, notes: Ints, fewest: int = FEWEST_NOTES) -> Ints:
    """Of notes that sound together, the tune or the top line. Two stand for all from one to the other."""
    starts = song.ticks[notes, 0]
    if len(np.unique(starts)) < len(notes):
        tune = notes[np.isin(notes, song.tune)]
        tune = tune[song.note_parts[tune] == np.bincount(song.note_parts[tune], minlength=1).argmax()]
        has_tune = len(np.unique(song.ticks[tune, 0])) >= fewest
        notes = tune if has_tune else notes
        ends = None if has_tune else song.ticks[notes, 1]
        line = notes[top_line(song.ticks[notes, 0], song.notes[notes, PITCH].round().astype(int), ends)]
    else:
        line = notes[starts.argsort()]
    if len(notes) == len(line) == 2:
        between, end = [line[0]], song.ticks[line[1], 0]
        while len(between) <= MOST_NOTES and song.ticks[after := _neighbour(song, between[-1], 1), 0] < end:
            between.append(after)
        line = np.array([*between, line[1]])
    return _checked(line, fewest)


def _checked(line: Ints, fewest: int) -> Ints:
    if not fewest <= len(line) <= MOST_NOTES:
        raise MotivicError(f"A figure has from {fewest} to {MOST_NOTES} notes, one after another.")
    return line


def _neighbour(song: Song, note: int, way: int) -> int:
    """The next note, or with a `way` of -1 the one before, in its voice or else in its part."""
    gaps, pitches = way * (song.ticks[:, 0] - song.ticks[note, 0]), song.notes[:, PITCH]
    is_tune = np.bincount(song.tune, minlength=len(gaps)) > 0
    in_part, in_voice = song.note_parts == song.note_parts[note], song.voices == song.voices[note]
    for group in (in_voice, in_part):
        if len(rows := np.flatnonzero(group & (gaps > 0))):
            rows = rows[gaps[rows] == gaps[rows].min()]
            return int(
                rows[np.lexsort((abs(pitches[rows] - pitches[note]), is_tune[rows] != is_tune[note]))[0]]
            )
    raise MotivicError(f"There is no {'later' if way > 0 else 'earlier'} note in that part.")
