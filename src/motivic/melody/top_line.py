"""The top line of some notes: what is left when those under a higher one are taken away."""

import numpy as np

from motivic.arrays import Ints, expand_ranges
from motivic.music.notes import STRIDE

MOST_COVERED = 64  # notes looked at under each held note, which bounds the time in thick music
THIRD = 4  # semitones


def top_line(starts: Ints, pitches: Ints, ends: Ints | None = None) -> Ints:
    """The highest note of each attack, unless a higher one is held over it.

    Args:
        starts: Each note's onset, in any order and any whole unit. Notes that are struck together are equal.
        pitches: Its MIDI number.
        ends: Its release. Without these no note is held, so every attack gives a note.

    Returns:
        Indexes of the notes, in order of time. Of a unison, the last is taken.
    """
    order = np.argsort(starts * STRIDE + pitches, kind="stable")
    starts, pitches = starts[order], pitches[order]
    is_top = np.diff(starts, append=starts[-1:] + 1) != 0
    if ends is not None:
        ends, later = ends[order], starts.searchsorted(starts, "right")
        held, struck = expand_ranges(later, np.minimum(starts.searchsorted(ends), later + MOST_COVERED))
        # In legato playing a melody's next note is struck a little early, but it is near, or it lasts longer.
        depths = pitches[held] - pitches[struck]
        is_early = (starts[struck] >= (ends - (ends - starts) // 4)[held]) & (
            (depths <= THIRD) | (ends[struck] > ends[held])
        )
        is_top[struck[(depths > 0) & ~is_early]] = False
    return order[is_top]
