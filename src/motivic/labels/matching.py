"""Checks that labels were made for a song, and fits them to its parts and bars."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.bars import find_grid
from motivic.errors import MotivicError
from motivic.layers.motifs import BarLabels
from motivic.music.notes import ONSET, PITCH, STRIDE, Notes
from motivic.music.piece import WrittenBars
from motivic.reading.parts import group_tracks, track_title
from motivic.song import Song

Marks = TypeVar("Marks")

OTHER_MUSIC = "was made for other music"
_DIGITS, _LEAST_EQUAL_DIGITS = 24, 18


def note_keys(notes: Notes) -> Ints:
    """An integer for each note's pitch and nearest sixteenth."""
    return (np.floor(4 * notes[:, ONSET] + 0.45) * STRIDE + notes[:, PITCH]).astype(np.int64)


def music_fingerprint(song: Song) -> str:
    """A MinHash of the notes: two fingerprints agree in about as many places as their pieces do in notes.

    So corrections outlive a mended note, but never go to another piece. Label files store this value.
    """
    keys = note_keys(song.piece.pitched_notes)[:, None] * _DIGITS + np.arange(_DIGITS)
    hashes = keys.view(np.uint64)
    for _ in range(2):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 32
    return "m" + "".join(f"{value % 16:x}" for value in hashes.min(axis=0).tolist())


def is_same_music(fingerprint: str, song: Song) -> bool:
    return sum(map(str.__eq__, fingerprint[1:], music_fingerprint(song)[1:])) >= _LEAST_EQUAL_DIGITS


def on_stored_bars(song: Song, edges: Sequence[float], numbers: Sequence[int]) -> Song:
    """The song on the bars that its labels were made for: by other options, say, or by another release.

    Bars that the user has just given stand, and so do those that agree with the stored ones.
    """
    stored, onsets = WrittenBars(np.array(edges, dtype=float), np.array(numbers)), song.notes[:, ONSET]
    is_whole = (np.diff(edges) > 0).all() and edges[0] - 0.5 <= onsets.min() and onsets.max() < edges[-1]
    if not is_whole or song.overrules_bars or (song.has_bars and _has_bars(song, stored.edges, numbers)):
        return song
    return replace(
        song, fixed_grid=replace(find_grid(replace(song.piece, written_bars=stored)), source="given")
    )


def _has_bars(song: Song, edges: Floats, numbers: Sequence[int]) -> bool:
    own = song.grid
    if (
        len(edges) != len(own.edges)
        or min(np.abs(edges - e).max() for e in (own.edges, own.edges.round())) > 0.06
    ):
        return False  # a spreadsheet may round times to whole numbers
    return song.piece.written_bars is not None or own.numbers.tolist() == list(numbers)


def labels_by_part(
    song: Song, marks: Mapping[str, Marks], to_bars: Callable[[Marks], BarLabels]
) -> list[BarLabels]:
    """The labels of each of the song's parts. `marks` has them by part name, or by "" where none is given."""
    names = [part.name.casefold() for part in song.parts]
    # Labels of a part that `--track` left out are not needed, but neither are they a mistake.
    left_out = {name.casefold() for name in (*group_tracks(song.piece), *map(track_title, song.piece.tracks))}
    listing = ", ".join(part.name for part in song.parts)
    found: dict[int, BarLabels] = {}
    for name, part_marks in marks.items():
        key = name.casefold()
        if key in names:
            index = names.index(key)
        elif key in left_out:
            continue
        elif len(marks) == 1 and len(names) == 1 and not (key and len(group_tracks(song.piece)) > 1):
            index = 0
        elif not key and "piano" in names:
            index = names.index("piano")  # the thesis labels the accompaniment
        elif not key:
            raise MotivicError(
                f"does not say which part its labels are for; choose one with --track: {listing}"
            )
        else:
            raise MotivicError(
                f"labels a part '{name}', but the song's parts are {listing}; "
                "rename it, or give the --track options that it was made with"
            )
        if index in found:
            raise MotivicError(f"has two sets of labels for {song.parts[index].name}; remove one")
        found[index] = to_bars(part_marks)
    if not found:
        raise MotivicError(f"has labels for {', '.join(marks)}, and none for {listing}")
    return [found.get(index, [None] * len(song.grid)) for index in range(len(names))]
