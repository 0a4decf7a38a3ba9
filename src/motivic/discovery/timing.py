"""Puts notes on whole ticks, so that two statements of a rhythm are equal however they were played."""

import numpy as np
from numpy.typing import NDArray

from motivic.bars import find_grid
from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, Notes
from motivic.music.piece import Piece
from motivic.symchm.events import TICKS_PER_QUARTER, Ints

Floats = NDArray[np.float64]

DIVISIONS = (4, 3, 6, 8)  # of the quarter, to which played notes are rounded
NEIGHBOURS = 49  # attacks that decide where the grid lies around each one
STEADY = 0.4  # how well attacks must keep to a grid, from 0 (by chance) to 1
CHORD_SECONDS = 0.05


def note_ticks(piece: Piece, notes: Notes) -> tuple[Ints, Ints]:
    """The start and the end of each of the piece's `notes`, which are in order of onset."""
    times = np.stack([notes[:, ONSET], notes[:, ONSET] + notes[:, DURATION]]) - notes[0, ONSET]
    ticks = _as_written(times)
    if ticks is None:
        seconds = piece.tempo.seconds(times + notes[0, ONSET])
        chords = np.cumsum(np.diff(seconds[0], prepend=seconds[0, 0]) > CHORD_SECONDS)
        ticks = _on_grid(times, chords)
        if ticks is None and (straight := _in_tracked_beats(piece, times + notes[0, ONSET])) is not None:
            ticks = _on_grid(straight, chords)
        if ticks is None:
            ticks = _by_gaps(seconds, chords)
    starts, ends = ticks - ticks[0].min()
    return starts, _legato(starts, np.maximum(ends, starts + 1))


def _as_written(times: Floats) -> Ints | None:
    """For a score or a quantised file, in which most onsets lie exactly on a fine grid."""
    onsets = np.unique(times[0])
    # The first note may be an ornament, so the commonest place in the sixteenth sets the grid.
    places = np.rint(onsets * 960).astype(np.int64) % 240
    origin = np.bincount(places).argmax() / 960
    misses = [np.abs((onsets - origin + step / 2) % step - step / 2) for step in (1 / 8, 1 / 12)]
    if (np.minimum(*misses) < 0.006).mean() < 0.6:
        return None
    # A quantised file may still have a track that was played in, a hair off the sixteenths.
    times = times - origin
    sixteenths = np.rint(times * 4) / 4
    times = np.where(np.abs(times - sixteenths) < 0.04, sixteenths, times)
    # The nudge sends a note that lies midway between two ticks the same way every time.
    return np.rint(times * TICKS_PER_QUARTER + 0.01).astype(np.int64)


def _on_grid(times: Floats, chords: Ints) -> Ints | None:
    """For playing that keeps to these quarters, though it may start anywhere and drift."""
    attacks = np.bincount(chords, times[0]) / np.bincount(chords)
    window = np.hanning(NEIGHBOURS)

    def around(values: NDArray[np.complex128]) -> NDArray[np.complex128]:
        return np.convolve(values, window)[NEIGHBOURS // 2 : NEIGHBOURS // 2 + len(values)]

    phasors = {n: around(np.exp(2j * np.pi * n * attacks)) / around(attacks * 0j + 1) for n in DIVISIONS}
    division = max(phasors, key=lambda n: np.abs(phasors[n]).mean())
    if np.abs(phasors[division]).mean() < STEADY:
        return None
    lateness = (np.unwrap(np.angle(phasors[division])) / (2 * np.pi))[chords]
    starts, ends = np.rint([attacks[chords] * division - lateness, times[1] * division - lateness])
    return np.stack([starts, np.maximum(ends, starts + 1)]).astype(np.int64) * (TICKS_PER_QUARTER // division)


def _in_tracked_beats(piece: Piece, times: Floats) -> Floats | None:
    try:
        beats = find_grid(piece).beats
    except MotivicError:
        return None
    return None if beats is None else beats.to_music(times)


def _by_gaps(seconds: Floats, chords: Ints) -> Ints:
    """Without any pulse, the usual gap between attacks is an eighth, and each gap is rounded by itself."""
    attacks = np.bincount(chords, seconds[0]) / np.bincount(chords)
    gaps = np.diff(attacks)
    eighth = np.median(gaps) if len(gaps) else 0.25
    eighths = np.where(gaps < 0.7 * eighth, 0.5, np.rint(gaps / eighth))
    ticks = np.cumsum([0, *eighths]) * TICKS_PER_QUARTER // 2
    ends = np.interp(
        seconds[1], [*attacks, attacks[-1] + 8 * eighth], [*ticks, ticks[-1] + 4 * TICKS_PER_QUARTER]
    )
    return np.stack([ticks[chords], np.rint(ends)]).astype(np.int64)


def _legato(starts: Ints, ends: Ints) -> Ints:
    """Notation programs and players release notes a little early, which is not a rest."""
    onsets = np.unique(starts)
    following = onsets[np.minimum(np.searchsorted(onsets, ends), len(onsets) - 1)]
    gaps = following - ends
    is_slight = (gaps > 0) & (gaps <= np.minimum(0.27 * (ends - starts), 0.45 * TICKS_PER_QUARTER))
    return np.where(is_slight, following, ends)
