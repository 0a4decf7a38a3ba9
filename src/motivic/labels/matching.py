"""Checks that labels were made for a song, and fits them to its parts and bars."""

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from motivic.arrays import NONE, Floats, Ints
from motivic.bars import find_grid
from motivic.bars.grid import EARLY
from motivic.errors import MotivicError
from motivic.layers.motifs import BarLabels
from motivic.music.notes import ONSET, PITCH, STRIDE, Notes
from motivic.music.piece import WrittenBars
from motivic.reading.limits import MAX_BARS
from motivic.reading.parts import group_tracks, track_title
from motivic.song import Song

Marks = TypeVar("Marks")

_DIGITS, _LEAST_EQUAL_DIGITS = 24, 18
_ON_TIME = 0.06  # in quarter notes


class OtherMusicError(MotivicError):
    """Labels that were made for another piece. In a folder, the search goes on."""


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


def is_same_music(fingerprint: str, other: str) -> bool:
    return sum(map(str.__eq__, fingerprint[1:], other[1:])) >= _LEAST_EQUAL_DIGITS


def holds_all_notes(song: Song, bars: WrittenBars) -> bool:
    """With half a quarter to spare at the start, since a spreadsheet may have rounded that."""
    onsets = song.notes[:, ONSET]
    return bool(bars.edges[0] - 0.5 <= onsets.min() and onsets.max() < bars.edges[-1])


def on_stored_bars(song: Song, stored: WrittenBars) -> Song:
    """The song on the bars that its labels were made for: by other options, say, or by another release.

    Bars that the user has just given stand, and so do those that agree with the stored ones.
    """
    is_whole = (np.diff(stored.edges) > 0).all() and holds_all_notes(song, stored)
    if not is_whole or song.overrules_bars or _has_bars(song, stored) or has_other_order(song, stored):
        return song
    # A file's signatures often say nothing of its bars. Those of a performance fit no signature at all.
    lengths, signatures = np.diff(stored.edges).round(2), song.piece.time_signatures
    usual = statistics.mode(lengths.tolist())
    if (lengths == usual).mean() > 0.5:
        signatures = tuple(each for each in signatures if 4 * each.numerator == usual * each.denominator)
    grid = find_grid(replace(song.piece, written_bars=stored, time_signatures=signatures))
    pickup = grid.pickup if grid.numbers[0] < 1 else 0.0
    return replace(song, fixed_grid=replace(grid, source="given", pickup=pickup))


def from_stored_bars(song: Song, stored: WrittenBars, parts: list[BarLabels]) -> list[BarLabels]:
    """Each part's labels, which are those of the stored bars, for the song's bars."""
    assert stored.numbers is not None
    grid = song.grid
    found = np.searchsorted(stored.edges, (grid.edges[:-1] + grid.edges[1:]) / 2) - 1
    found[found == len(stored.numbers)] = NONE
    if has_other_order(song, stored):
        numbers, firsts = np.unique(stored.numbers, return_index=True)
        is_in_place = (found != NONE) & (stored.numbers[found] == grid.numbers)
        found = np.where(is_in_place, found, firsts[np.searchsorted(numbers, grid.numbers)])
    return [[None if index == NONE else labels[index] for index in found.tolist()] for labels in parts]


def _has_bars(song: Song, stored: WrittenBars) -> bool:
    if not song.has_bars or len(stored.edges) != len(song.grid.edges):
        return False
    own = song.grid
    # A spreadsheet may round times to whole numbers.
    if min(np.abs(stored.edges - edges).max() for edges in (own.edges, own.edges.round())) > _ON_TIME:
        return False
    return song.piece.written_bars is not None or np.array_equal(own.numbers, stored.numbers)  # type: ignore[arg-type]


def has_other_order(song: Song, stored: WrittenBars) -> bool:
    """Whether the stored bars are the score's own, but with its repeats or jumps taken otherwise."""
    if song.piece.written_bars is None or song.overrules_bars or stored.numbers is None:
        return False
    own, theirs = song.grid.numbers.tolist(), stored.numbers.tolist()
    numbers_tell_bars = len(set(own)) == len(np.unique(song.first_heard_bars))
    return len(own) != len(theirs) and set(own) == set(theirs) and numbers_tell_bars


def are_own_barlines(song: Song, times: Floats) -> bool:
    """Whether nearly all these times fall on the song's barlines, as a spreadsheet may have rounded them."""
    if not song.has_bars:
        return False
    edges = song.grid.edges.round() if (times == times.round()).all() else song.grid.edges
    nearest = edges[np.searchsorted((edges[:-1] + edges[1:]) / 2, times)]
    return bool((np.abs(nearest - times) <= _ON_TIME).mean() >= 0.9)


def completed_bars(song: Song, starts: Floats, ends: Floats, numbers: Floats) -> WrittenBars | None:
    """The bars of the whole song, from those that have labels. None if they are no consecutive bars."""
    usual, onsets = np.median(ends - starts), song.notes[:, ONSET]
    if usual < 0.5 or (np.diff(numbers) < 1).any():
        return None
    before = max(math.ceil((starts[0] - onsets.min() - EARLY) / usual), 0)
    after = max(math.floor((onsets.max() - ends[-1]) / usual) + 1, 0)
    if before + numbers[-1] - numbers[0] + after > MAX_BARS:
        return None
    every = np.arange(numbers[0] - before, numbers[-1] + after + 2)
    known = np.column_stack([numbers, numbers + 1]).ravel(), np.column_stack([starts, ends]).ravel()
    edges = np.interp(every, *known) + usual * (every - every.clip(numbers[0], numbers[-1] + 1))
    edges[0] = max(edges[0], min(onsets.min(), 0))
    meet = np.abs(starts[1:] - ends[:-1])[np.diff(numbers) == 1]
    if (meet > _ON_TIME).any() or (np.diff(edges)[1:-1] < usual / 5).any():
        return None
    return WrittenBars(edges, every[:-1].astype(np.int64))


def labels_by_part(
    song: Song, marks: Mapping[str, Marks], to_bars: Callable[[Marks], BarLabels], bar_count: int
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
    return [found.get(index, [None] * bar_count) for index in range(len(names))]
