"""What every reader does to the notes and tempos that it finds."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, as_notes
from motivic.music.piece import TempoMap
from motivic.reading.limits import check_length, check_note_count

SCORE_VELOCITY = 80  # for formats that have none
ZERO_LENGTH_QUARTERS = 0.125  # what a note of no length is given, so that it sounds
# For the letters from C to B.
LETTER_SEMITONES = (0, 2, 4, 5, 7, 9, 11)
LETTER_FIFTHS = (0, 2, 4, -1, 1, 3, 5)


def note_order(notes: Notes) -> NDArray[np.intp]:
    """The order that `checked_notes` puts rows in, for what must stay parallel to them."""
    return np.lexsort((notes[:, PITCH], notes[:, ONSET]))


def checked_notes(rows: ArrayLike) -> Notes:
    """The rows as notes, within the limits and each with a length."""
    notes = np.asarray(rows, dtype=np.float64).reshape(-1, 4)
    check_note_count(len(notes))
    if len(notes):
        check_length((np.abs(notes[:, ONSET]) + notes[:, DURATION]).max())
        if notes[:, PITCH].min() < 0 or notes[:, PITCH].max() > 127:
            raise MotivicError("has a pitch outside MIDI's range, 0 to 127")
    notes = as_notes(notes)
    notes[notes[:, DURATION] <= 0, DURATION] = ZERO_LENGTH_QUARTERS
    return notes


def tempo_map(changes: Iterable[tuple[float, float]]) -> TempoMap:
    """From (start, quarters per minute) pairs. Of several at one time, the last holds."""
    tempos = {0.0: 120.0} | {max(start, 0.0): rate for start, rate in changes if 0 < rate < np.inf}
    starts = sorted(tempos)
    return TempoMap(np.array(starts), np.array([tempos[start] for start in starts]))


def clean_name(text: str) -> str:
    """A name on one line, without the control characters that would drive a terminal."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
