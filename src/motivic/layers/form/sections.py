"""`find_form`, which puts the levels of the form together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.bars.grid import intended_onsets
from motivic.encoder.runtime import Vectors
from motivic.layers.form.boundaries import Level
from motivic.layers.form.evidence import Evidence
from motivic.layers.form.lettering import compare_return
from motivic.layers.form.levels import Names, find_levels
from motivic.layers.form.names import SHORTEST, best_plan
from motivic.layers.form.phrasing import STRETCH, Phrasing
from motivic.layers.form.plans.songs import with_song_sections
from motivic.layers.form.profiles import Profiles, profile_bars, stray_upbeats
from motivic.layers.form.results import Form, Section
from motivic.music.occurrence import Occurrence
from motivic.song import Song
from motivic.text import letter_label
from motivic.threads import one_blas_thread


@one_blas_thread()
def find_form(song: Song, vectors: Sequence[Vectors]) -> Form:
    """Find the divisions, sections and phrases of a piece, and the name of its form.

    Args:
        song: The piece, with its bars.
        vectors: Each part's bar vectors as (bars, size), from any encoder.
    """
    phrasing = Phrasing(song, vectors)
    piece = Evidence(song, phrasing) if SHORTEST <= len(phrasing.bars) <= STRETCH else None
    plan = with_song_sections(piece, best_plan(piece)) if piece else None
    levels, times = find_levels(phrasing, plan)
    divisions, sections, phrases = (
        list(_passages(song, phrasing.bars, level, phrasing.signs.first_heard, times, names))
        for level, names in levels
    )
    name, reason = (plan.name, plan.reason) if plan else (None, None)
    return Form(sections, phrases, name, divisions, reason).in_keys(song.harmony)


def passages_between(song: Song, starts: Floats, ends: Floats) -> Iterator[Occurrence]:
    """All that starts in each span of quarter notes. An upbeat's bar is not among a passage's bars."""
    times, edges = np.stack([starts, ends]), song.grid.edges
    order = np.argsort(onsets := intended_onsets(song.notes), kind="stable")
    rows = np.searchsorted(onsets[order], times, "right")
    rows[0, starts <= edges[0]] = 0  # the first note may be played well ahead of its barline
    bars = np.searchsorted(edges[:-1] + 0.499 * np.diff(edges), times)  # a bar goes with its first half
    bars[0] += np.append(stray_upbeats(song), False)[bars[0]]
    columns = (each.T.tolist() for each in (rows, bars, times, song.piece.tempo.seconds(times)))
    for (first, stop), (first_bar, stop_bar), quarters, seconds in zip(*columns, strict=True):
        notes = np.sort(order[first:stop])
        parts = tuple(song.parts[part].name for part in np.flatnonzero(np.bincount(song.note_parts[notes])))
        numbers = song.grid.numbers_of(first_bar, stop_bar, *quarters)
        yield Occurrence(song.piece.source, parts, numbers, *quarters, *seconds, notes)  # type: ignore[call-arg]


def _passages(
    song: Song, bars: Profiles, division: Level, first_heard: Ints, times: Floats, names: Names
) -> Iterator[Section]:
    edges = division.edges.tolist()
    passages = list(passages_between(song, times[edges[:-1]], times[edges[1:]]))
    firsts: dict[int, tuple[str, slice]] = {}
    returns: dict[int, tuple[bool, int]] = {}  # by first bar, so that a replay is described as it was before
    for index, passage in enumerate(passages):
        start, stop = edges[index : index + 2]
        label, first = firsts.setdefault(
            division.letters[index], (letter_label(len(firsts)), slice(start, stop))
        )
        returns[start] = returns.get(first_heard[start]) or compare_return(bars, first, slice(start, stop))
        varied, semitones = returns[start]
        yield Section(**vars(passage), label=label, varied=varied, name=names[index], semitones=semitones)


def measured(song: Song, vectors: Sequence[Vectors], passages: Sequence[Section]) -> list[Section]:
    """Sections or phrases that the user gave, with the `semitones` that their music has."""
    bars, edges = profile_bars(song, vectors), song.grid.edges
    middles = (edges[:-1] + 0.499 * np.diff(edges))[bars.indexes]
    firsts, result = dict[str, slice](), []
    for passage in passages:
        start, stop = np.searchsorted(middles, [passage.start, passage.end]).tolist()
        own = slice(start, stop)
        semitones = compare_return(bars, firsts.setdefault(passage.label, own), own)[1] if start < stop else 0
        result.append(replace(passage, semitones=semitones))
    return result
