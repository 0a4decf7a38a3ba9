"""Keys, and the spelling of notes.

A spelling is a place on the line of fifths: F is -1, C is 0, G is 1, G♯ is 8 and A♭ is -4.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats, Ints, cheapest_path
from motivic.music.notes import CHORD_QUARTERS, DURATION, ONSET, PITCH, Notes

# How many fifths each mode's tonic lies above that of the major key with the same signature.
MODES = {"major": 0, "minor": 3, "dorian": 2, "phrygian": 4, "lydian": -1, "mixolydian": 1, "locrian": 5}
MODE_OF_FIFTHS = {fifths: mode for mode, fifths in MODES.items()}

# How often each spelling sounds, in thousandths, from six fifths below the tonic to ten above.
_FLATTEST = -6
_MAJOR = (0.2, 0.8, 4, 3, 9, 100, 200, 200, 120, 90, 150, 80, 18, 7, 6, 3, 0.8)
_MINOR = (2, 12, 80, 140, 35, 100, 200, 200, 110, 15, 12, 60, 15, 2, 0.3, 0.1, 0.05)
_SPELLING_ODDS = np.log([_MAJOR, _MINOR])

_NOTES_IN_ONE_KEY = 32  # even restless tonal music keeps near one key for this long

_NOTES_PER_STEP = 6  # the key may change this often
_MODULATION_COST, _COST_PER_FIFTH, _ENHARMONIC_COST = 3.0, 0.6, 9.0
_RESOLUTION_NOTES, _RESOLUTION_BONUS = 10, 2.0
_CHORD_FIFTHS, _CHORD_BONUS = 4.5, 2.0  # each note of a triad lies this near to the mean of the others


class Key(NamedTuple):
    tonic: int  # its spelling
    mode: str

    def __str__(self) -> str:
        return f"{letter_name(self.tonic)} {self.mode}"

    @property
    def signature(self) -> int:
        """Sharps, or minus the flats."""
        return self.tonic - MODES[self.mode]


_KEYS = [Key(fifths + MODES[mode], mode) for mode in ("major", "minor") for fifths in range(-8, 9)]
_TONICS = np.array([key.tonic for key in _KEYS])
_SIGNATURES = np.array([key.signature for key in _KEYS])
_IS_MINOR = np.array([key.mode == "minor" for key in _KEYS], dtype=np.int64)
_MAJOR_KEYS = [_KEYS.index(Key((7 * tonic + 5) % 12 - 5, "major")) for tonic in range(12)]  # C, D♭, D ...
_DEGREES = (np.arange(12) - 7 * _TONICS[:, None]) % 12  # semitones from each tonic up to each pitch class


def letter_name(spelling: int) -> str:
    """Such as "G♯"."""
    sharps, letter = divmod(spelling + 1, 7)
    return "FCGDAEB"[letter] + "♯" * sharps + "♭" * -sharps


def note_name(pitch: int, spelling: int) -> str:
    """Such as "G♯4". The octave is the letter's, so C♭5 sounds as B4."""
    return f"{letter_name(spelling)}{(pitch - (spelling + 1) // 7) // 12 - 1}"


def find_signature(notes: Notes, stated: int, spellings: Ints | None) -> int:
    """The sharps, or minus the flats, of the scale that fits some notes best.

    Args:
        notes: Pitched notes.
        stated: The file's signature, which wins if it is a neighbour. MIDI files say 0 by default.
        spellings: Those of the notes, if known. They choose between scales such as F♯ and G♭.
    """
    fifths = 7 * int(find_scale(np.bincount(_pitch_classes(notes), minlength=12).astype(float)))
    near = stated - 0.1 if spellings is None else spellings.mean() - 2  # flats win a tie
    fifths += 12 * round((near - fifths) / 12)
    return stated if stated and abs(fifths - stated) <= 1 else fifths


def find_scale(chroma: Floats) -> Ints:
    """The tonic of the major scale that fits best, which a minor key shares with its relative.

    `chroma` weighs the twelve pitch classes along its last axis, and each of its rows gets a scale.
    """
    return np.argmax(chroma @ _class_odds()[_MAJOR_KEYS].T, axis=-1)


def is_atonal(notes: Notes) -> bool:
    """Whether even a changing key explains some notes, in order of onset, no better than chance does."""
    fits = _class_counts(notes, _NOTES_IN_ONE_KEY) @ _class_odds().T
    return len(fits) > 1 and bool(fits.max(axis=1).sum() < len(notes) * np.log(1 / 12))


def spell(notes: Notes, signature: int) -> Ints:
    """Estimate each note's spelling from the pitches.

    The key is followed through its modulations by Viterbi's algorithm, and each note takes the spelling that
    is usual there. In doubt, a note that moves on by a semitone changes its letter: G♯ to A, and A♭ to G.
    It also suits its chord, and notes of one pitch class that sound together get one spelling.

    Args:
        notes: Pitched notes, in order of onset.
        signature: That of the whole piece.
    """
    classes, steps = _pitch_classes(notes), np.arange(len(notes)) // _NOTES_PER_STEP
    keys = _follow_key(np.sqrt(_class_counts(notes, _NOTES_PER_STEP)) @ _class_odds().T, signature)[steps]
    # The flatter and the sharper spelling of each note, counted from its key's tonic.
    choices = ((7 * classes - _TONICS[keys] - _FLATTEST) % 12 + _FLATTEST)[:, None] + (0, 12)
    odds = np.pad(_SPELLING_ODDS, ((0, 0), (0, 12)), constant_values=-np.inf)
    merits, choices = odds[_IS_MINOR[keys, None], choices - _FLATTEST], choices + _TONICS[keys, None]
    rows = np.arange(len(notes))
    usual, pitches = choices[rows, merits.argmax(axis=1)], np.rint(notes[:, PITCH])
    later = np.minimum(rows[:, None] + np.arange(1, _RESOLUTION_NOTES + 1), len(notes) - 1)
    is_semitone = np.abs(pitches[later] - pitches[:, None]) == 1
    resolutions = usual[later[rows, is_semitone.argmax(axis=1)]]
    merits += _RESOLUTION_BONUS * (is_semitone.any(axis=1) & (np.abs(choices.T - resolutions) == 5)).T
    starts = notes[:, ONSET] + CHORD_QUARTERS
    ends = np.maximum(notes[:, ONSET] + notes[:, DURATION], starts + 1e-6)
    merits += _CHORD_BONUS * (np.abs(choices.T - _chord_centres(starts, ends, usual)) <= _CHORD_FIFTHS).T
    surest = _surest_doubling(starts, ends, classes, np.ptp(merits, axis=1))
    return choices[rows, merits.argmax(axis=1)][surest]


def _chord_centres(starts: Floats, ends: Floats, spellings: Ints) -> Floats:
    """The mean spelling of the other notes that sound as each starts, or infinity with fewer than two."""
    by_end = np.argsort(ends)
    begun, ended = np.searchsorted(starts, starts + CHORD_QUARTERS), np.searchsorted(ends[by_end], starts)
    totals = np.append(0, spellings.cumsum())[begun] - spellings
    totals -= np.append(0, spellings[by_end].cumsum())[ended]
    others = begun - ended - 1
    return np.where(others >= 2, totals / others.clip(min=1), np.inf)


def _surest_doubling(starts: Floats, ends: Floats, classes: Ints, margins: Floats) -> Ints:
    """For each note, the row with the widest margin among those of its pitch class that sound with it."""
    surest = np.arange(len(starts))
    for own in (np.flatnonzero(classes == each) for each in np.unique(classes)):
        is_apart = starts[own] > np.append(-np.inf, np.maximum.accumulate(ends[own])[:-1])
        groups = np.cumsum(is_apart) - 1
        surest[own] = own[np.lexsort((-margins[own], groups))][is_apart][groups]
    return surest


def _pitch_classes(notes: Notes) -> Ints:
    return np.rint(notes[:, PITCH]).astype(np.int64) % 12


def _class_counts(notes: Notes, size: int) -> Ints:
    """(runs, 12): how often each pitch class sounds in each run of so many notes."""
    runs = np.arange(len(notes)) // size
    return np.bincount(12 * runs + _pitch_classes(notes), minlength=12 * -(-len(notes) // size)).reshape(
        -1, 12
    )


@cache
def _class_odds() -> Floats:
    """(keys, 12): the log odds of each pitch class."""
    by_degree = np.zeros((2, 12))
    np.add.at(by_degree.T, 7 * (np.arange(len(_MAJOR)) + _FLATTEST) % 12, np.exp(_SPELLING_ODDS).T)
    by_degree /= by_degree.sum(axis=1, keepdims=True)
    return np.log(by_degree)[_IS_MINOR[:, None], _DEGREES]


def _follow_key(fits: Floats, home: int) -> Ints:
    """The index in _KEYS at each step, given how well each key fits it."""
    apart = np.abs(_SIGNATURES[:, None] - _SIGNATURES)
    round_the_circle = _ENHARMONIC_COST + _COST_PER_FIFTH * np.abs(apart - 12)
    moves = np.minimum(_COST_PER_FIFTH * apart, round_the_circle)
    moves += _MODULATION_COST * (1 - np.eye(len(_KEYS)))
    # Of two names for one key, composers take that which is near home and has few accidentals.
    from_home = np.abs(_SIGNATURES - home)
    costs = 0.01 * from_home + 0.02 * np.abs(_SIGNATURES) - fits
    costs[0] += _COST_PER_FIFTH * from_home
    return cheapest_path(costs, moves)
