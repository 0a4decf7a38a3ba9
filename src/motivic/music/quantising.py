"""Puts notes on whole ticks, so that two statements of a rhythm are equal however they were played."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints
from motivic.music.notes import DURATION, ONSET, TICKS_PER_QUARTER, Notes
from motivic.music.piece import TempoMap

DIVISIONS = (4, 3, 6, 8)  # of the quarter, to which played notes are rounded
NEIGHBOURS = 49  # attacks that decide where the grid lies around each one
STEADY = 0.4  # how well attacks must keep to a grid, from 0 (by chance) to 1
CHORD_SECONDS = 0.05  # played notes this close are struck together
CLEAN_SHARE, CLEAN_ERROR = 0.95, 0.2  # so many gaps, this near their note values in log ratio, need no beats


def quantise(
    notes: Notes,
    tempo: TempoMap,
    in_beats: Callable[[Floats], Floats | None] = lambda _: None,
    beats_first: bool = False,
) -> Ints:
    """Round notes to ticks. Written times are kept, and played ones go to a grid that follows the player.

    Args:
        notes: In any order.
        tempo: That of their file.
        in_beats: Converts the file's quarter notes to those of the piece's beats, or to None without any.
            It may be slow, so it is called only for notes that do not keep to the file's own quarters.
        beats_first: The beats are certain. Use them even for notes that do, or whose gaps round cleanly.

    Returns:
        (notes, 2): each note's start and end, in ticks from the first onset.
    """
    order = np.argsort(notes[:, ONSET], kind="stable")
    times = np.stack([notes[:, ONSET], notes[:, ONSET] + notes[:, DURATION]])[:, order]
    seconds = tempo.seconds(times)
    chords = np.cumsum(np.diff(seconds[0], prepend=seconds[0, 0]) > CHORD_SECONDS)

    def rounded(quarters: Floats | None) -> Ints | None:
        if quarters is None:
            return None
        quarters = quarters - quarters[0, 0]
        return ticks if (ticks := _as_written(quarters)) is not None else _on_grid(quarters, chords)

    ticks = None if beats_first else rounded(times)
    if ticks is None:
        ticks, (by_gaps, is_clean) = rounded(in_beats(times)), _by_gaps(seconds, chords)
        if ticks is None:
            ticks = by_gaps
        elif is_clean and not beats_first:
            # A tracker may bend the tempo around a syncopation, so its beats give only the note values' size.
            doublings = np.rint(np.log2((np.ptp(ticks[0]) + 1) / (np.ptp(by_gaps[0]) + 1)))
            ticks = np.rint(by_gaps * 2**doublings).astype(np.int64)
    starts, ends = ticks - ticks[0].min()
    return np.column_stack([starts, _legato(starts, np.maximum(ends, starts + 1))])[np.argsort(order)]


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


def _by_gaps(seconds: Floats, chords: Ints) -> tuple[Ints, bool]:
    """Rounds each gap between attacks by itself, the usual one to an eighth. Says whether they fit well."""
    attacks = np.bincount(chords, seconds[0]) / np.bincount(chords)
    gaps = np.diff(attacks)
    eighth = np.median(gaps) if len(gaps) else 0.25
    eighths = np.where(gaps < 0.7 * eighth, 0.5, np.rint(gaps / eighth))
    ticks = np.cumsum([0, *eighths]) * TICKS_PER_QUARTER // 2
    ends = np.interp(
        seconds[1], [*attacks, attacks[-1] + 8 * eighth], [*ticks, ticks[-1] + 4 * TICKS_PER_QUARTER]
    )
    is_clean = np.sum(np.abs(np.log(gaps / eighth / eighths)) < CLEAN_ERROR) >= CLEAN_SHARE * len(gaps)
    return np.stack([ticks[chords], np.rint(ends)]).astype(np.int64), bool(is_clean)


def _legato(starts: Ints, ends: Ints) -> Ints:
    """Notation programs and players release notes a little early, which is not a rest."""
    onsets = np.unique(starts)
    following = onsets[np.minimum(np.searchsorted(onsets, ends), len(onsets) - 1)]
    gaps = following - ends
    is_slight = (gaps > 0) & (gaps <= np.minimum(0.27 * (ends - starts), 0.45 * TICKS_PER_QUARTER))
    return np.where(is_slight, following, ends)
