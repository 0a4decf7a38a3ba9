"""`find_form`, which puts the levels of the form together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.bars.grid import intended_onsets
from motivic.encoder.runtime import Vectors
from motivic.layers.form.boundaries import CERTAIN, PHRASES, SECTIONS, UNLIKELY, Level
from motivic.layers.form.lettering import compare_return
from motivic.layers.form.names import Names, Plan, blues_plan, plain_form, sonata_plan, song_names
from motivic.layers.form.phrasing import STRETCH, Phrasing
from motivic.layers.form.profiles import Profiles, profile_bars, stray_upbeats
from motivic.layers.form.results import Form, Section
from motivic.music.occurrence import Occurrence
from motivic.song import Song
from motivic.text import letter_label
from motivic.threads import one_blas_thread


@one_blas_thread()
def find_form(song: Song, vectors: Sequence[Vectors]) -> Form:
    """Find the sections and phrases of a piece.

    Args:
        song: The piece, with its bars.
        vectors: Each part's bar vectors as (bars, size), from any encoder.
    """
    phrasing = Phrasing(song, vectors)
    bars, similarity, first_heard = phrasing.bars, phrasing.similarity, phrasing.signs.first_heard
    hints, plan, origins = phrasing.signs.hints.copy(), None, first_heard
    if len(bars) <= STRETCH and (plan := (not bars.is_song and sonata_plan(similarity)) or blues_plan(bars)):
        _follow_plan(plan, hints)
        origins = first_heard if plan.origins is None else plan.origins[first_heard]
    phrases, sections, times = phrasing.divide(hints, origins)
    sections, names, name = _named(bars, sections, plan)
    return Form(
        list(_passages(song, bars, sections, first_heard, times, names)),
        list(_passages(song, bars, phrases, first_heard, times, None)),
        name,
    ).in_keys(song.harmony)


def _follow_plan(plan: Plan, hints: Floats) -> None:
    """Add what a plan knows to the score's own hints."""
    for start in plan.returns if plan.chorus_bars else ():
        hints[start : start + plan.chorus_bars, SECTIONS] = -CERTAIN
        hints[start : start + plan.chorus_bars : plan.chorus_bars // 3, PHRASES] = CERTAIN
    for start in {*plan.names, *plan.returns}:
        if plan.names.get(start) != "development":
            hints[max(start - 1, 0) : start + 2, SECTIONS] = -CERTAIN
            hints[start] = CERTAIN
        # Where an exposition ends is known only roughly, for its two endings may differ in length.
        elif hints[max(start - 6, 0) : start + 7, SECTIONS].max() < CERTAIN:
            hints[start - 3 : start + 3, SECTIONS] -= UNLIKELY / 4


def _named(bars: Profiles, sections: Level, plan: Plan | None) -> tuple[Level, Names, str | None]:
    """The sections, the name of each, and that of the form."""
    edges, letters = sections
    if plan:
        returns = np.isin(edges[:-1], plan.returns)
        starts = [
            max(start for start in plan.names if start < middle) for middle in (edges[:-1] + edges[1:]) / 2
        ]
        letters = np.where(returns, letters[returns.argmax()], letters)
        return Level(edges, letters), [plan.names[start] for start in starts], plan.name
    if not (bars.is_song and any(names := song_names(bars, sections))):
        return sections, [None] * len(letters), plain_form(sections)
    # Two verses in a row stay two, but an intro, an interlude or an outro is one section.
    kept = [
        index
        for index, name in enumerate(names)
        if not index or name != names[index - 1] or name not in ("intro", "interlude", "outro")
    ]
    joined = Level(edges[[*kept, -1]], letters[kept])
    return joined, [names[index] for index in kept], "verse-chorus" if "chorus" in names else None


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
    song: Song, bars: Profiles, division: Level, first_heard: Ints, times: Floats, names: Names | None
) -> Iterator[Section]:
    """The sections, which have `names`, or else the phrases."""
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
        name = names[index] if names else None
        yield Section(**vars(passage), label=label, varied=varied, name=name, semitones=semitones)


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
