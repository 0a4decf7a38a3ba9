"""What is compared of a melody: its main notes, once through, at no particular speed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.compiled import compiled
from motivic.music.notes import DURATION, ONSET, PITCH, Notes

GRACE_NOTE, TRILL_NOTE = 0.2, 0.4  # the longest that each can be, in running notes
LONGEST_NOTE = 16  # in running notes, with the rest that follows
SWUNG_SHARE = 0.75  # of the notes, from which dotted pairs are only a way of writing running notes
SHORTEST_REPEAT = 24  # in notes; shorter ones are how tunes are composed, and not how they are written down
SAME_BEFORE_ENDING = 0.75  # first and second endings may take the rest of a strain


@dataclass(frozen=True)
class Outline:
    rows: Ints  # where each note stands in the melody
    pitches: Ints
    lengths: Floats  # from each note to the next, so that articulation plays no part

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def onsets(self) -> Floats:
        return np.cumsum(self.lengths) - self.lengths

    def pitches_at(self, times: Floats) -> Ints:
        """What sounds at `times`. The first and last notes go on for ever."""
        return self.pitches[np.searchsorted(self.onsets[1:], times + 1e-3)]


def outline_of(melody: Notes, keep_repeats: bool = False) -> Outline:
    """Lengths are in units of the tune's own running note, so its note values do not matter."""
    melody = _without_swing(melody)
    rows = _main_notes(melody)
    pitches, lengths = np.rint(melody[rows, PITCH]).astype(np.int64).clip(0, 127), _lengths(melody[rows])
    once = np.arange(len(rows)) if keep_repeats else _without_repeats(pitches)
    return Outline(rows[once], pitches[once], lengths[once] / _running_note(lengths[once]))


def _without_swing(melody: Notes) -> Notes:
    """A hornpipe is dotted throughout in one book and even in the next, so such pairs are made even."""
    gaps = np.diff(melody[:, ONSET])
    spans = gaps[:-1] + gaps[1:]
    dotted = np.flatnonzero(np.abs(gaps[:-1] - 0.75 * spans) < 0.02 * spans)
    if 2 * len(dotted) < SWUNG_SHARE * len(melody):
        return melody
    dotted = dotted[spans[dotted] < 1.1 * np.median(spans[dotted])]
    even = melody.copy()
    even[dotted + 1, ONSET] = melody[dotted, ONSET] + spans[dotted] / 2
    return even


def _main_notes(melody: Notes) -> Ints:
    """All but grace notes, and the quick steps away and back that make trills, mordents and rolls."""
    pitches, lengths = melody[:, PITCH], _lengths(melody)
    quick = lengths <= TRILL_NOTE
    away_and_back = (pitches[:-2] == pitches[2:]) & np.isin(np.abs(np.diff(pitches[1:])), (1, 2))
    trilled = np.flatnonzero(away_and_back & quick[1:-1] & (quick[:-2] | quick[2:])) + 1
    ornament = lengths < GRACE_NOTE
    ornament[trilled] = ornament[trilled + 1] = True
    ornament[-1] = False
    return np.flatnonzero(~ornament)


def _lengths(melody: Notes) -> Floats:
    gaps = np.diff(melody[:, ONSET])
    running = _running_note(gaps) if len(gaps) else 1.0
    return np.minimum(np.append(gaps, max(melody[-1, DURATION], running)) / running, LONGEST_NOTE)


def _running_note(lengths: Floats) -> float:
    """The length of the quick notes that carry the tune. Ornaments may be more, but they take little time."""
    ordered = np.sort(lengths)
    time = np.cumsum(np.minimum(ordered, ordered[int(0.9 * len(ordered))]))
    return float(ordered[np.searchsorted(time, 0.3 * time[-1])])


@compiled
def _without_repeats(pitches: Ints) -> Ints:
    """The notes left when each strain that is at once played again is dropped, longest first."""
    kept = np.arange(len(pitches))
    period = len(kept)
    while period >= SHORTEST_REPEAT:
        start = _repeated_strain(pitches, kept, period)
        if start < 0:
            period -= 1
        else:
            kept = np.concatenate((kept[:start], kept[start + period :]))
            period = len(kept)
    return kept


@compiled
def _repeated_strain(pitches: Ints, kept: Ints, period: int) -> int:
    """Where the first strain of `period` notes starts that is played twice running, or -1."""
    run = 0
    for note in range(len(kept) - period):
        run = run + 1 if pitches[kept[note]] == pitches[kept[note + period]] else 0
        if run >= SAME_BEFORE_ENDING * period:
            return note + 1 - run
    return -1
