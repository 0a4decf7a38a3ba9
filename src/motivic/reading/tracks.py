"""What every reader does to the notes, names, tempos and repeats that it finds."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, as_notes, merge_notes
from motivic.music.piece import DEFAULT_TEMPO, Replay, TempoMap, Track, WrittenBars
from motivic.reading.limits import check_length, check_note_count

SCORE_VELOCITY = 80  # for formats that have none
ZERO_LENGTH_QUARTERS = 0.125  # what a note of no length is given, so that it sounds
# For each letter: its semitones and its fifths above C.
NATURALS = {"c": (0, 0), "d": (2, 2), "e": (4, 4), "f": (5, -1), "g": (7, 1), "a": (9, 3), "b": (11, 5)}


def plainest_spelling(semitones: int) -> int:
    """The fifths in the usual name of an interval, or of the note that far above C: from D♭ to F♯."""
    return (7 * semitones + 5) % 12 - 5


def transposed_key(fifths: int, shift: int) -> int:
    """A signature moved by some fifths, and respelt if it would have more than seven sharps or flats."""
    return fifths + shift if abs(fifths + shift) <= 7 else (fifths + shift + 6) % 12 - 6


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
    tempos = {0.0: DEFAULT_TEMPO} | {max(start, 0.0): rate for start, rate in changes if 1 <= rate <= 6e7}
    starts = sorted(tempos)
    return TempoMap(np.array(starts), np.array([tempos[start] for start in starts]))


def joined_replays(stretches: Iterable[tuple[float, float, float]]) -> tuple[Replay, ...]:
    """From (start, end, first start) in order of time, joining neighbours whose originals adjoin too."""
    replays: list[Replay] = []
    for start, end, first_start in stretches:
        last = replays[-1] if replays else None
        if (
            last
            and max(abs(start - last.end), abs(start - first_start - last.start + last.first_start)) < 1e-6
        ):
            replays[-1] = last._replace(end=end)
        else:
            replays.append(Replay(start, end, first_start))
    return tuple(replays)


def replays_by_number(bars: WrittenBars | None, tracks: Iterable[Track]) -> tuple[Replay, ...]:
    """For formats that write repeats out: the bars that have the number and the notes of an earlier one."""
    if bars is None or bars.numbers is None or len(set(bars.numbers.tolist())) == len(bars.numbers):
        return ()
    notes = merge_notes(track.notes for track in tracks)
    bounds = np.searchsorted(notes[:, ONSET], bars.edges - 1e-3)
    first_starts: dict[tuple[int, float, bytes], float] = {}
    stretches = []
    for bar, (start, end) in enumerate(pairwise(bars.edges.tolist())):
        own = notes[bounds[bar] : bounds[bar + 1], [ONSET, PITCH]] - (start, 0)
        likeness = int(bars.numbers[bar]), round(end - start, 3), np.rint(48 * own).astype(int).tobytes()
        if (first_start := first_starts.setdefault(likeness, start)) != start:
            stretches.append((start, end, first_start))
    return joined_replays(stretches)


def clean_name(text: str) -> str:
    """A name on one line, without the control characters that would drive a terminal."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
