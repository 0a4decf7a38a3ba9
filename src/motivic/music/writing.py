"""How each note is written, in a few bytes, so that a passage can be drawn without its file."""

import numpy as np
from numpy.typing import NDArray

# A row for each note. Its staff counts from 1, its spelling is in fifths above C, its clef is a place
# in CLEFS, and its key signature is in sharps, or minus the flats.
Writing = NDArray[np.int8]
WRITING_COLUMNS = STAFF, VOICE, SPELLING, CLEF, FIFTHS, BEATS, BEAT_TYPE = range(7)
NOT_STATED = -128

# Each one's sign, line and octave. Indexes store their places, so the order must stay.
CLEFS = [(sign, line, octave) for sign in "GFC" for line in range(1, 6) for octave in range(-2, 3)]


def no_writing(count: int) -> Writing:
    return np.full((count, len(WRITING_COLUMNS)), NOT_STATED, np.int8)
