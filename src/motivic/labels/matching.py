"""What a label file holds, and how it is fitted to a song's parts and bars."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from motivic.arrays import Floats
from motivic.bars import find_grid
from motivic.bars.grid import EARLY
from motivic.errors import MotivicError
from motivic.labels.outline import ON_TIME, Points
from motivic.layers.motifs import BarLabels
from motivic.music.notes import ONSET
from motivic.music.piece import WrittenBars
from motivic.reading.limits import MAX_BARS
from motivic.reading.parts import group_tracks, track_title
from motivic.song import Song
from motivic.text import letter_label

Entry = dict[str, Any]  # an object of an analysis file


class OtherMusicError(MotivicError):
    """Labels that were made for another piece. In a folder, the search goes on."""


@dataclass(frozen=True)
class LabelFile:
    """A table, a MIDI file or an analysis file, with its own bars and times.

    Attributes:
        bars: Those that it was made for.
        motifs: By a part's name, or by "" where it gives none. None for an analysis without that layer.
        notes: Some notes of its music.
        is_outlined: Whether those come from every bar, and not only from statements.
        is_whole: Whether its bars were all those of its music, as where Motivic listed them.
        fingerprint, note_count, title: Of its music, where it tells them.
        entry: All that an analysis file holds.
        refusal: What to say if it was made for other music.
    """

    bars: WrittenBars
    motifs: Mapping[str, BarLabels] | None
    notes: Points = field(default_factory=lambda: np.empty((0, 2)))
    is_outlined: bool = False
    is_whole: bool = False
    fingerprint: str | None = None
    note_count: int | None = None
    title: str | None = None
    entry: Entry | None = None
    refusal: str = "was made for other music"


def middles(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2


def unused_letter(labels: Iterable[str | None]) -> str:
    taken = set(labels)
    return next(letter for letter in map(letter_label, count()) if letter not in taken)


def _holds_all_notes(song: Song, bars: WrittenBars) -> bool:
    """With half a quarter to spare at the start, since a spreadsheet may have rounded that."""
    onsets = song.notes[:, ONSET]
    return bool(bars.edges[0] - 0.5 <= onsets.min() and onsets.max() < bars.edges[-1])


def on_stored_bars(song: Song, stored: WrittenBars) -> Song:
    """The song on the bars that its labels were made for: by other options, say, or by another release.

    Bars that the user has just given stand, and so do those that agree with the stored ones.
    """
    if (
        song.overrules_bars
        or (np.diff(stored.edges) <= 0).any()
        or _has_bars(song, stored)
        or has_other_order(song, stored)
    ):
        return song
    if not _holds_all_notes(song, stored):
        edges, numbers = stored.edges, np.asarray(stored.numbers, float)
        if are_own_barlines(song, edges) or not (
            whole := completed_bars(song, edges[:-1], edges[1:], numbers)
        ):
            return song
        stored = whole
    # A file's signatures often say nothing of its bars. Those of a performance fit no signature at all.
    lengths, signatures = np.diff(stored.edges).round(2), song.piece.time_signatures
    usual = statistics.mode(lengths.tolist())
    if (lengths == usual).mean() > 0.5:
        signatures = tuple(each for each in signatures if 4 * each.numerator == usual * each.denominator)
    grid = find_grid(replace(song.piece, written_bars=stored, time_signatures=signatures))
    pickup = grid.pickup if grid.numbers[0] < 1 else 0.0
    return replace(song, fixed_grid=replace(grid, source="given", pickup=pickup))


def _has_bars(song: Song, stored: WrittenBars) -> bool:
    if not song.has_bars or len(stored.edges) != len(song.grid.edges):
        return False
    own = song.grid
    # A spreadsheet may round times to whole numbers.
    if min(np.abs(stored.edges - edges).max() for edges in (own.edges, own.edges.round())) > ON_TIME:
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
    nearest = edges[np.searchsorted(middles(edges), times)]
    return bool((np.abs(nearest - times) <= ON_TIME).mean() >= 0.9)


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
    if (meet > ON_TIME).any() or (np.diff(edges)[1:-1] < usual / 5).any():
        return None
    return WrittenBars(edges, every[:-1].astype(np.int64))


def bars_around(song: Song, starts: Floats, ends: Floats) -> WrittenBars | None:
    """As `completed_bars`, from bars that have no numbers."""
    gaps = np.rint((starts[1:] - ends[:-1]) / np.median(ends - starts))
    gaps = np.where(starts[1:] - ends[:-1] > 0.25, gaps.clip(min=1), 0)
    if not (bars := completed_bars(song, starts, ends, np.cumsum(np.append(1, 1 + gaps)))):
        return None
    lengths = np.diff(bars.edges)
    has_pickup = lengths[0] < 0.8 * lengths[:2].max()
    return WrittenBars(bars.edges, np.arange(len(lengths)) + (not has_pickup))


def part_indexes(song: Song, marks: Mapping[str, BarLabels]) -> dict[int, BarLabels]:
    """A file's motifs by the index of their part. A part of which the file says nothing is not among them."""
    names = [part.name.casefold() for part in song.parts]
    # Labels of a part that `--track` left out are not needed, but neither are they a mistake.
    left_out = {name.casefold() for name in (*group_tracks(song.piece), *map(track_title, song.piece.tracks))}
    listing = ", ".join(part.name for part in song.parts)
    found: dict[int, BarLabels] = {}
    for name, labels in marks.items():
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
        found[index] = labels
    if marks and not found:
        raise MotivicError(f"has labels for {', '.join(marks)}, and none for {listing}")
    return found
