"""Varies phrases as a composer does when they return."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, merge_notes
from motivic.music.piece import Part
from motivic.music.tonality import find_scale
from motivic.song import Song

MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
IS_TUNE = 4  # a column after those of a note


def with_variations(
    song: Song, times: Floats, chances: dict[str, float], share: float, random: Generator
) -> Song:
    """The song in two parts or one, with a share of its phrases varied.

    `times` are the boundaries between them, and `chances` are those of each of the VARIATIONS.
    """
    notes = np.column_stack([song.notes, np.isin(np.arange(len(song.notes)), song.tune)])
    phrases = []
    for start, end in pairwise([-np.inf, *times, np.inf]):
        phrase = notes[(start <= notes[:, ONSET]) & (notes[:, ONSET] < end)]
        for name, chance in chances.items() if random.random() < share else ():
            if phrase[:, IS_TUNE].any() and random.random() < chance:
                phrase = VARIATIONS[name](phrase, random)
        phrases.append(phrase)
    notes = np.vstack(phrases)
    notes[:, PITCH] = notes[:, PITCH].clip(0, 127)
    owners = notes[:, IS_TUNE] * random.integers(2)
    parts = [Part("", merge_notes([notes[owners == each, :IS_TUNE]])) for each in np.unique(owners)]
    return replace(song, parts=parts, piece=replace(song.piece, replays=()))


def _scale(notes: Notes) -> tuple[int, Floats]:
    chroma = np.bincount(notes[:, PITCH].astype(int) % 12, notes[:, DURATION], 12)
    tonic = int(find_scale(chroma.astype(float)))
    return tonic, np.roll(chroma, -tonic)


def _moved(notes: Notes, semitones: Ints | Floats | int) -> Notes:
    notes = notes.copy()
    notes[:, PITCH] += semitones
    return notes


def _along_the_scale(notes: Notes, tonic: int, steps: Ints | int) -> Notes:
    ladder = (tonic + MAJOR + 12 * np.arange(-2, 13)[:, None]).ravel()
    rungs = ladder.searchsorted(notes[:, PITCH])
    return _moved(notes, ladder[rungs + steps] - ladder[rungs])


def transposed(notes: Notes, random: Generator) -> Notes:
    return _moved(notes, random.choice([-7, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 7]))


def in_sequence(notes: Notes, random: Generator) -> Notes:
    return _along_the_scale(notes, _scale(notes)[0], random.choice([-3, -2, -1, 1, 2]))


def in_other_mode(notes: Notes, random: Generator) -> Notes:
    tonic, chroma = _scale(notes)
    degrees = (notes[:, PITCH] - tonic) % 12
    is_minor = chroma[9] > chroma[7]
    return _moved(notes, 1 * np.isin(degrees, [0, 5]) if is_minor else -1 * np.isin(degrees, [4, 9]))


def in_other_octave(notes: Notes, random: Generator) -> Notes:
    return _moved(notes, notes[:, IS_TUNE] * random.choice([12, 12, -12, -24]))


def ornamented(notes: Notes, random: Generator) -> Notes:
    """Notes of the tune are broken into turns and runs, which may start beside the note itself."""
    is_broken = (notes[:, IS_TUNE] > 0) & (random.random(len(notes)) < random.uniform(0.3, 1))
    counts = np.rint(notes[:, DURATION] * random.choice([2, 3, 4, 4, 6])).clip(1, 12) * is_broken
    owners, places = expand_ranges(np.zeros(len(notes), int), counts.astype(int).clip(1))
    broken = notes[owners]
    broken[:, DURATION] /= counts.clip(1)[owners]
    broken[:, ONSET] += places * broken[:, DURATION]
    steps = random.choice([-2, -1, -1, 0, 1, 1, 2], len(owners)) * (counts[owners] > 1)
    return _along_the_scale(broken, _scale(notes)[0], steps * ((places > 0) | (random.random() < 0.3)))


def accompanied_anew(notes: Notes, random: Generator) -> Notes:
    """Whatever the accompaniment plays in each quarter note becomes a broken chord."""
    tune, rest = notes[notes[:, IS_TUNE] > 0], notes[notes[:, IS_TUNE] == 0]
    pattern, figures = np.append(0, random.integers(1, 4, random.choice([0, 1, 2, 3]))), [tune]
    for beat in np.arange(np.ceil(notes[:, ONSET].min()), notes[:, ONSET].max()):
        chord = rest[(rest[:, ONSET] < beat + 0.9) & (rest[:, ONSET] + rest[:, DURATION] > beat + 0.1)]
        if len(chord):
            figure = chord[chord[:, PITCH].argsort()[pattern % len(chord)]]
            figure[:, ONSET], figure[:, DURATION] = (
                beat + np.arange(len(pattern)) / len(pattern),
                1 / len(pattern),
            )
            figures.append(figure)
    return np.vstack(figures)


def thinned(notes: Notes, random: Generator) -> Notes:
    is_kept = random.random(len(notes)) > np.where(notes[:, IS_TUNE], 0.15, random.uniform(0.3, 1))
    return notes[is_kept | (np.arange(len(notes)) == 0)]


def ending_otherwise(notes: Notes, random: Generator) -> Notes:
    """From some point in its second half, the tune wanders over another harmony."""
    is_late = notes[:, ONSET] > np.quantile(notes[:, ONSET], random.uniform(0.5, 0.8))
    steps = random.choice([-3, -1, 1, 3]) + notes[:, IS_TUNE].astype(int) * random.integers(-2, 3, len(notes))
    return _along_the_scale(notes, _scale(notes)[0], steps * is_late)


def scrambled(notes: Notes, random: Generator) -> Notes:
    """No variation, but other music in the same rhythm."""
    return _along_the_scale(notes, _scale(notes)[0], random.integers(-3, 4, len(notes)))


VARIATIONS: dict[str, Callable[[Notes, Generator], Notes]] = {
    each.__name__: each
    for each in (
        transposed, in_sequence, in_other_mode, in_other_octave,
        ornamented, accompanied_anew, thinned, ending_otherwise, scrambled,
    )
}  # fmt: skip
