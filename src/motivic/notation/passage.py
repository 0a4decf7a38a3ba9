"""Makes a song of a few bars, so that a search hit can be engraved."""

from collections.abc import Iterator

import numpy as np

from motivic.arrays import Floats
from motivic.bars import Metre
from motivic.bars.grid import Grid, intended_onsets
from motivic.music.notes import ONSET, Notes
from motivic.music.piece import Clef, KeySignature, Part, Piece, TimeSignature, Track
from motivic.music.tonality import spell
from motivic.music.writing import (
    BEAT_TYPE,
    BEATS,
    CLEF,
    CLEFS,
    FIFTHS,
    NOT_STATED,
    SPELLING,
    STAFF,
    VOICE,
    Writing,
    no_writing,
)
from motivic.song import Song

_LONGEST_METRE = 7.5  # in quarters; a longer bar has a signature of its own
_MOST_STAVES = 4  # more are reduced to a keyboard's


def passage_song(notes: Notes, edges: Floats, writing: Writing | None = None) -> Song:
    """Some notes as a song of one part, whose bars count from 1.

    Args:
        notes: At least one, in order of onset and then pitch. They keep their rows.
        edges: Each bar's start, then the last bar's end, in the notes' quarter notes.
        writing: Their metre, key and staves. What it does not state is chosen to suit these notes alone.
    """
    writing = no_writing(len(notes)) if writing is None else writing
    barlines = edges[np.searchsorted(edges[1:-1], intended_onsets(notes), "right")]
    metres = tuple(TimeSignature(at, *own) for at, own in _changes(barlines, writing[:, [BEATS, BEAT_TYPE]]))
    keys = tuple(KeySignature(at, own) for at, (own,) in _changes(barlines, writing[:, [FIFTHS]]))
    lengths = np.diff(edges)
    usual = Metre.lasting(min(lengths.max(), _LONGEST_METRE))
    stated = (Metre(each.numerator, each.denominator) for each in metres)
    usual = next((each for each in stated if abs(each.quarters - lengths.max()) < 1e-3), usual)
    pickup = float(lengths[0]) if len(lengths) > 1 and lengths[0] < usual.quarters - 1e-3 else 0.0
    lengths[0] = usual.quarters if pickup else lengths[0]
    lengths[-1] = max(lengths[-1], usual.quarters)
    grid = Grid("given", edges, np.arange(len(lengths)) + 1, lengths, str(usual), pickup)
    tracks = tuple(_tracks(notes, writing.astype(np.int64), edges[0]))
    return Song(Piece("", "", tracks, time_signatures=metres, keys=keys), [Part("", notes, tracks)], grid)


def _tracks(notes: Notes, writing: np.ndarray, start: float) -> Iterator[Track]:
    if len(np.unique(writing[:, STAFF])) > _MOST_STAVES:
        writing[:, [STAFF, VOICE, CLEF]] = NOT_STATED
    is_stated = (writing != NOT_STATED).all(axis=0)
    spellings = writing[:, SPELLING] if is_stated[SPELLING] else None
    if spellings is None and is_stated[FIFTHS]:
        spellings = spell(notes, writing[0, FIFTHS])
    for number, staff in enumerate(np.unique(writing[:, STAFF]), 1):
        own = writing[:, STAFF] == staff
        times = np.append(start, notes[own, ONSET][1:])
        yield Track(
            number,
            "",
            notes[own],
            spellings=None if spellings is None else spellings[own],
            is_played=not is_stated[SPELLING],
            voices=writing[own, VOICE] if is_stated[VOICE] else None,
            clefs=tuple(Clef(at, *CLEFS[place]) for at, (place,) in _changes(times, writing[own][:, [CLEF]])),
        )


def _changes(times: Floats, values: np.ndarray) -> list[tuple[float, list[int]]]:
    """Each row of values that differs from the one before, with its time. None unless all are stated."""
    is_new = np.append(True, (values[1:] != values[:-1]).any(axis=1)) & (values != NOT_STATED).all()
    return list(zip(times[is_new].tolist(), values[is_new].tolist(), strict=True))
