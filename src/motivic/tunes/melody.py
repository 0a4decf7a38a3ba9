"""Takes the tune out of a piece: one note at a time."""

import re
from collections.abc import Sequence

import numpy as np

from motivic.music.notes import ONSET, PITCH, Notes
from motivic.music.piece import Part

CHORD_SPREAD_QUARTERS = 0.05  # played chords are never quite together
_MELODY_NAME = re.compile(r"melod|vocal|voice|\bvox\b|\blead\b(?! guitar)|sopran|\btune\b", re.IGNORECASE)


def find_melody(parts: Sequence[Part]) -> Notes:
    """The top line of the part that is named as the melody or, failing that, sounds most like one."""
    named = [part for part in parts if _MELODY_NAME.search(part.name)]
    lines = [(top_line(part.notes), len(part.notes)) for part in named or parts]
    most = max(len(line) for line, _ in lines)

    def likeness(line: Notes, note_count: int) -> float:
        """In semitones: a melody is high, has no chords and no huge range, and is more than a few notes."""
        excess_range = max(np.ptp(np.percentile(line[:, PITCH], [5, 95])) - 18, 0)
        halvings = max(np.log2(most / len(line)) - 1, 0)
        return line[:, PITCH].mean() + 24 * len(line) / note_count - excess_range - 16 * halvings

    return max(lines, key=lambda entry: likeness(*entry))[0]


def top_line(notes: Notes) -> Notes:
    """The highest note of each chord, less the accompaniment that moves under a held note or in a rest."""
    chords = np.cumsum(np.diff(notes[:, ONSET], prepend=-np.inf) > CHORD_SPREAD_QUARTERS)
    highest = notes[np.lexsort((notes[:, PITCH], chords))][np.diff(chords, append=np.inf) > 0]
    kept, held_pitch, held_end = [], 0.0, -np.inf
    for index, (onset, duration, pitch, _) in enumerate(highest.tolist()):
        # A legato player's notes overlap too, but only a little.
        if pitch >= held_pitch - 2 or held_end <= onset + min(0.6 * duration, 0.5):
            kept.append(index)
            held_pitch, held_end = pitch, onset + duration
    line = highest[kept]
    if len(line) < 0.8 * len(notes):
        return line[line[:, PITCH] >= np.median(line[:, PITCH]) - 12]
    return line
