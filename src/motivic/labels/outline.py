"""What a label file keeps of its music: a fingerprint of all the notes, and a few notes of each bar."""

import numpy as np

from motivic.arrays import Flags, Floats, Ints
from motivic.music.notes import ONSET, PITCH, STRIDE, Notes
from motivic.song import Song

Points = Floats  # rows of (onset, pitch)

ON_TIME = 0.06  # in quarter notes, of notes that are played together
SAME_TIME = 1e-3  # of a time and its stored copy
ALIKE = 0.5  # the least likeness of the fingerprints of one piece
_DIGITS = 24  # of a fingerprint
_NOTES_PER_BAR = 8
_FAR = 1e7  # quarter notes that keep the keys of two pitches apart


def points_of(notes: Notes) -> Points:
    return notes[:, [ONSET, PITCH]]


def point_keys(points: Points) -> Floats:
    """One number for each note, so that moving notes in time and pitch is one sum."""
    return points[:, 1] * _FAR + points[:, 0]


def split_keys(keys: Floats) -> tuple[Floats, Floats]:
    """The times and the pitches."""
    pitches = np.rint(keys / _FAR)
    return keys - pitches * _FAR, pitches


def are_among(wanted: Floats, sorted_keys: Floats) -> Flags:
    return sorted_keys.searchsorted(wanted - ON_TIME) < sorted_keys.searchsorted(wanted + ON_TIME)


def fingerprint(points: Points) -> str:
    """A MinHash: two fingerprints agree in about as many digits as their pieces do in notes."""
    sixteenths = np.floor(4 * points[:, 0] + 0.45)
    keys = (sixteenths * STRIDE + points[:, 1]).astype(np.int64)[:, None] * _DIGITS + np.arange(_DIGITS)
    hashes = keys.view(np.uint64)
    for _ in range(2):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 32
    return "m" + "".join(f"{value % 16:x}" for value in hashes.min(axis=0).tolist())


def music_fingerprint(song: Song) -> str:
    return fingerprint(points_of(song.piece.pitched_notes))


def likeness(one: str, other: str) -> float:
    """The share of two fingerprints' digits that agree."""
    return sum(map(str.__eq__, one[1:], other[1:])) / _DIGITS


def note_count(song: Song) -> int:
    """Of the whole piece, whichever tracks were chosen."""
    return sum(len(track.notes) for track in song.piece.tracks)


def few_of_each(bars: Ints) -> Ints:
    """The indexes of a few notes of each bar, evenly spread, given the bar of each note."""
    order = np.argsort(bars, kind="stable")
    _, firsts, own, counts = np.unique(
        bars[order], return_index=True, return_inverse=True, return_counts=True
    )
    ranks = np.arange(len(bars)) - firsts[own]
    return order[ranks * _NOTES_PER_BAR % counts[own] < _NOTES_PER_BAR]


def outline(song: Song, part: int | None = None) -> list[str]:
    """For each bar, a few notes of one part or of all, as "ONSET:PITCH ONSET:PITCH"."""
    rows = np.arange(len(song.notes)) if part is None else np.flatnonzero(song.note_parts == part)
    rows = rows[few_of_each(song.note_bars[rows])]
    bars: list[list[str]] = [[] for _ in range(len(song.grid))]
    points = points_of(song.notes[rows]).round(2).tolist()
    for bar, (onset, pitch) in zip(song.note_bars[rows].tolist(), points, strict=True):
        bars[bar].append(f"{onset:.9g}:{pitch:g}")
    return list(map(" ".join, bars))


def read_outline(text: str) -> Points:
    return np.array(text.replace(":", " ").split(), float).reshape(-1, 2)
