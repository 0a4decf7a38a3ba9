"""Turns notes as they were played into the starts and ends that a musician would have written."""

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.notation.values import EIGHTH, QUARTER

# The steps into which a beat may be divided, and how unlikely each is, as minus a log probability.
_STEPS = QUARTER // np.array([2, 4, 3, 4, 6, 8, 12, 16])
_COSTS = np.array([0.0, 1.0, 3.5, 4.5, 6.0, 5.0, 11.0, 11.0])
# How late every other step is played. Swung sixteenths are written straight.
_SWINGS = QUARTER * np.array([0, 0, 0, 0.07, 0, 0, 0, 0])
_USUAL_BEATS = 12  # a part's own habits outweigh those costs after this many beats
_MERGING_COST = 4.0  # of writing two attacks as one chord
_NEEDLESS_COST = 12.0
_LEAST_ERROR, _MOST_ERROR = 0.02 * QUARTER, 0.07 * QUARTER  # the spread of a player's timing

_TOGETHER_SECONDS = 0.035
_ROLL_SECONDS, _ROLL_QUARTERS = 0.09, 0.14  # between the notes of a spread chord
_LONGEST_ROLL = 0.45 * QUARTER


def quantise_starts(starts: Floats, ends: Floats, seconds: Floats, beats: Ints) -> Ints:
    """Divide each beat in the plainest way that suits one part's attacks in it.

    Args:
        starts, ends: Of the part's notes, in ticks and in order of start.
        seconds: When each starts.
        beats: Each beat's start, then the last one's end.

    Returns:
        Each note's written start.
    """
    chords = _chords(starts, ends, seconds)
    firsts = np.flatnonzero(np.diff(chords, prepend=-1))
    # A spread chord may start on its beat or end there, so the note nearest to an eighth speaks for it.
    misses = np.abs((starts + EIGHTH / 2) % EIGHTH - EIGHTH / 2)
    attacks = starts[np.lexsort((misses, chords))[firsts]]
    attacks = attacks - _lateness(attacks, beats)
    held = (np.searchsorted(beats, attacks, "right") - 1).clip(0, len(beats) - 2)
    used, beat = np.unique(held, return_inverse=True)
    lengths, offsets = np.diff(beats), attacks - beats[held]
    places = np.rint((offsets - _SWINGS[:, None] / 2) / _STEPS[:, None])
    rounded = (places * _STEPS[:, None]).clip(0, lengths[held])
    errors = np.abs(rounded + places % 2 * _SWINGS[:, None] - offsets)
    spread = np.clip(2 * np.median(errors[1:3].min(axis=0)), _LEAST_ERROR, _MOST_ERROR)
    misfits = 2.5 * np.log1p((errors / spread) ** 2 / 4)  # Student's t, since players have lapses
    misfits[:, 1:] += _MERGING_COST * (np.diff(rounded + beats[held]) == 0)
    totals = np.stack([np.bincount(beat, row) for row in misfits], axis=1)
    totals[(lengths[used, None] % _STEPS != 0) & (_STEPS[-1] != _STEPS)] = np.inf
    # A step finer than a sixteenth is for quick notes, and never for a note that is merely late.
    gaps = np.diff(attacks, prepend=-np.inf, append=np.inf)
    closest = np.minimum.reduceat(np.minimum(gaps[1:], gaps[:-1]), np.flatnonzero(np.diff(beat, prepend=-1)))
    totals[(_STEPS < QUARTER / 4) & (closest[:, None] > 1.25 * _STEPS)] += _NEEDLESS_COST
    counts = np.bincount((totals + _COSTS).argmin(axis=1), minlength=len(_STEPS))
    choices = (totals - np.log(counts + _USUAL_BEATS * np.exp(-_COSTS))).argmin(axis=1)
    written = beats[held] + rounded[choices[beat], np.arange(len(attacks))].astype(np.int64)
    return np.where(written < beats[-1], written, beats[-1] - QUARTER // 4).clip(min=0)[chords]


def _chords(starts: Floats, ends: Floats, seconds: Floats) -> Ints:
    """A number for each note, which is equal among those that are struck together or spread."""
    gaps, ticks = np.diff(seconds), np.diff(starts)
    is_held = ends[:-1] - starts[1:] > 2 * ticks
    is_close = (gaps < _ROLL_SECONDS) & (ticks < _ROLL_QUARTERS * QUARTER)
    joins = ((gaps < _TOGETHER_SECONDS) & (ticks < QUARTER / 9)) | (is_held & is_close)
    # A sequencer's quick notes are where they were meant to be.
    is_exact = np.abs(starts - np.rint(starts * 24 / QUARTER) * QUARTER / 24) < 0.001 * QUARTER
    joins &= ~(is_exact[:-1] & is_exact[1:] & (ticks > QUARTER / 10))
    chords, first = [0], starts[0]
    for start, is_joined in zip(starts[1:].tolist(), joins.tolist(), strict=True):
        is_new = not is_joined or start - first > _LONGEST_ROLL
        first = start if is_new else first
        chords.append(chords[-1] + is_new)
    return np.array(chords)


def _lateness(attacks: Floats, beats: Ints) -> Floats:
    """How far the player lags behind the beat around each attack, in ticks."""
    after = np.searchsorted(beats, attacks).clip(1, len(beats) - 1)
    early, late = attacks - beats[after], attacks - beats[after - 1]
    misses = np.where(-early < late, early, late)
    near = np.flatnonzero(np.abs(misses) < 0.12 * QUARTER)
    if len(near) < max(4, len(attacks) / 8):
        return np.zeros(len(attacks))
    return np.interp(attacks, attacks[near], running_median(misses[near], 9))


def running_median(values: Floats, count: int) -> Floats:
    """The median of the odd `count` of values around each."""
    padded = np.pad(values, count // 2, "reflect")
    return np.median(np.lib.stride_tricks.sliding_window_view(padded, count), axis=1)


def tidy_ends(starts: Ints, released: Floats, damped: Floats, pitches: Ints, beats: Ints) -> Ints:
    """The written ends of one staff's notes, in two voices at most.

    Args:
        starts: Written, in ticks.
        released: When each key was let go.
        damped: When each fell silent, which is later under the pedal.
        pitches: The notes'.
        beats: As for `quantise_starts`.
    """
    attacks, chord = np.unique(starts, return_inverse=True)
    following = np.append(attacks[1:], beats[-1])
    is_under_pedal = damped > released
    is_bridged = is_under_pedal & (np.minimum(damped, following[chord]) - released < 2 * QUARTER)
    released = np.where(is_bridged, np.maximum(released, np.minimum(damped, following[chord])), released)
    ends = _rounded_ends(starts, np.maximum(released, starts + 1), attacks, beats)
    longest = np.zeros(len(attacks), np.int64)
    np.maximum.at(longest, chord, ends)
    result = np.minimum(longest, following)[chord]

    # A note that outlasts the next attack is cut short there, unless it is a voice of its own.
    sounding = np.arange(1, len(attacks) + 1) - np.searchsorted(np.sort(longest), attacks, "right")
    tops = np.zeros(len(attacks), np.int64)
    np.maximum.at(tops, chord, pitches)
    stops = np.searchsorted(attacks, ends)
    overlaps = np.minimum(ends, released) - following[chord]
    candidates = np.flatnonzero(overlaps >= np.clip(following[chord] - starts, 0.3 * QUARTER, 0.45 * QUARTER))
    free_from, held_chord = -1, -1
    for note in candidates[np.lexsort((-pitches[candidates], starts[candidates]))].tolist():
        first, stop = chord[note] + 1, stops[note]
        if chord[note] == held_chord:
            result[note] = free_from if abs(ends[note] - free_from) <= EIGHTH else result[note]
        elif starts[note] >= free_from and first < stop and ends[note] - starts[note] >= EIGHTH:
            is_pedalled = is_under_pedal[note] or sounding[first:stop].max() > 2
            is_melody = pitches[note] > tops[first:stop].max() + 2 and ends[note] - starts[note] >= QUARTER
            # Two notes that are let go together are a broken chord.
            is_broken_chord = stop - first == 1 and abs(longest[first] - ends[note]) < EIGHTH
            if (is_melody and stop - first > 1) if is_pedalled else not is_broken_chord:
                result[note], free_from, held_chord = ends[note], ends[note], chord[note]
    return result


def _rounded_ends(starts: Ints, released: Floats, attacks: Ints, beats: Ints) -> Ints:
    """A note lasts until an attack near its release, or else to the end of an eighth or a beat."""
    lengths = released - starts
    attacks = np.append(attacks, beats[-1])
    after = np.searchsorted(attacks, released).clip(max=len(attacks) - 1)
    earlier, later = attacks[after - 1], attacks[after]
    # Players let go early far more than late.
    aim = np.maximum(released - np.minimum(0.25 * lengths, 0.2 * QUARTER), starts + 1)
    beat = (np.searchsorted(beats, aim) - 1).clip(0, len(beats) - 2)
    attack_beats = np.searchsorted(beats, attacks, "right") - 1
    in_triplets = attack_beats[np.isin(attacks - beats[attack_beats], (QUARTER // 3, 2 * QUARTER // 3))]
    step = np.where(np.isin(beat, in_triplets), QUARTER // 3, EIGHTH)
    step = np.where((lengths > 1.7 * QUARTER) & (np.diff(beats)[beat] <= QUARTER), QUARTER, step)
    ends = np.minimum(beats[beat] + np.ceil((aim - beats[beat]) / step) * step, beats[beat + 1])
    gaps, room = later - released, later - starts
    reaches = (room <= 0.75 * QUARTER) | (gaps <= np.minimum(0.4 * room, 0.6 * QUARTER))
    ends = np.where(reaches | (later - ends < QUARTER / 3), later, ends)
    over = released - earlier
    is_slight = (earlier > starts) & (over < np.minimum(0.4 * lengths, 0.4 * QUARTER)) & (over < gaps)
    return np.where(is_slight | ((earlier > starts) & (ends < earlier)), earlier, ends).astype(np.int64)
