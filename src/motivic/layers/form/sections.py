"""`find_form`, which puts the levels of the form together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.bars.grid import EARLY, intended_onsets
from motivic.encoder.runtime import Vectors
from motivic.layers.form.division import CERTAIN, PHRASES, SECTIONS, UNLIKELY, Division, divide
from motivic.layers.form.hearing import phrase_odds
from motivic.layers.form.names import (
    Names,
    Plan,
    blues_plan,
    plain_form,
    sonata_plan,
    song_names,
    transposed_likeness,
)
from motivic.layers.form.profiles import Profiles, profile_bars, stray_upbeats
from motivic.layers.form.results import Form, Section
from motivic.layers.form.signs import read_signs
from motivic.layers.form.similarity import Similarity
from motivic.layers.form.upbeats import likeliest_places
from motivic.music.occurrence import Occurrence
from motivic.song import Song
from motivic.text import letter_label
from motivic.threads import one_blas_thread

STRETCH = 1000  # bars that are compared at once, as time and memory grow with their square
UNVARIED = 0.85  # the least likeness of a return that is not shown as varied


@one_blas_thread()
def find_form(song: Song, vectors: Sequence[Vectors]) -> Form:
    """Find the sections and phrases of a piece.

    Args:
        song: The piece, with its bars.
        vectors: Each part's bar vectors as (bars, size), from any encoder.
    """
    bars = profile_bars(song, vectors)
    hints, sign_times, first_heard = read_signs(song, bars)
    similarity, plan, origins = Similarity(bars[:STRETCH]), None, first_heard
    if len(bars) <= STRETCH and (plan := (not bars.is_song and sonata_plan(similarity)) or blues_plan(bars)):
        _follow_plan(plan, hints)
        origins = first_heard if plan.origins is None else plan.origins[first_heard]
    # Bars that were left out belong to the passage before them, or else to the first.
    times = song.grid.edges[[0, *bars.indexes[1:], len(song.grid)]]
    boundary_odds, place_odds = phrase_odds(song.harmony, bars, times)
    hints += boundary_odds * (hints < CERTAIN)
    phrases, sections, place_chances = _divide_in_stretches(bars, similarity, hints, origins)
    phrases, sections = (_with_repeats_alike(bars, level, origins) for level in (phrases, sections))
    sections, names, name = _named(bars, sections, plan)

    inner, places = phrases.edges[1:-1], likeliest_places(place_chances + place_odds)[origins]
    heard = times[inner] if bars.is_song else bars.start_times[inner, places[inner]]
    # A sign within a bar shows the very place, but one on a barline may follow the upbeat.
    is_within = np.abs(sign_times[inner] - times[inner]) > EARLY
    times[inner] = np.where(is_within, sign_times[inner], heard)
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


def _divide_in_stretches(
    bars: Profiles, similarity: Similarity, hints: Floats, origins: Ints
) -> tuple[Division, Division, Floats]:
    """`divide` for the first stretch, and then for the rest, from the section that was left unfinished."""
    phrases, sections, places = divide(similarity, hints[: STRETCH + 1], origins[:STRETCH])
    if len(bars) <= STRETCH:
        return phrases, sections, places
    done = sections.edges[-2] if sections.edges[-2] > STRETCH // 2 else STRETCH
    rest, origins = bars[done:], np.where(origins < done, np.arange(len(bars)), origins)[done:] - done
    *later, later_places = _divide_in_stretches(rest, Similarity(rest[:STRETCH]), hints[done:], origins)
    phrases, sections = (
        Division(
            np.append(edges[edges < done], more.edges + done),
            np.append(letters[edges[:-1] < done], more.letters + done),
        )
        for (edges, letters), more in zip((phrases, sections), later, strict=True)
    )
    return phrases, sections, np.vstack([places[:done], later_places])


def _with_repeats_alike(bars: Profiles, division: Division, origins: Ints) -> Division:
    """Whatever the network thinks, a restated passage keeps its letter, as does one of the very same bars."""
    edges, letters = division.edges, division.letters.copy()
    notes, firsts = [hash(bar.tobytes()) for bar in bars.aspects["all notes"]], dict[frozenset[int], int]()
    for index, (start, stop) in enumerate(pairwise(edges.tolist())):
        replayed = np.searchsorted(edges, origins[(start + stop - 1) // 2], "right") - 1
        letters[index] = letters[min(replayed, firsts.setdefault(frozenset(notes[start:stop]), index))]
    return Division(edges, letters)


def _named(bars: Profiles, sections: Division, plan: Plan | None) -> tuple[Division, Names, str | None]:
    """The sections, the name of each, and that of the form."""
    edges, letters = sections
    if plan:
        returns = np.isin(edges[:-1], plan.returns)
        starts = [
            max(start for start in plan.names if start < middle) for middle in (edges[:-1] + edges[1:]) / 2
        ]
        letters = np.where(returns, letters[returns.argmax()], letters)
        return Division(edges, letters), [plan.names[start] for start in starts], plan.name
    if not (bars.is_song and any(names := song_names(bars, sections))):
        return sections, [None] * len(letters), plain_form(sections)
    # Two verses in a row stay two, but an intro, an interlude or an outro is one section.
    kept = [
        index
        for index, name in enumerate(names)
        if not index or name != names[index - 1] or name not in ("intro", "interlude", "outro")
    ]
    joined = Division(edges[[*kept, -1]], letters[kept])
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
    song: Song, bars: Profiles, division: Division, first_heard: Ints, times: Floats, names: Names | None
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
        returns[start] = returns.get(first_heard[start]) or _compare(bars, first, slice(start, stop))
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
        semitones = _compare(bars, firsts.setdefault(passage.label, own), own)[1] if start < stop else 0
        result.append(replace(passage, semitones=semitones))
    return result


def _compare(bars: Profiles, first: slice, later: slice) -> tuple[bool, int]:
    """Whether a return is varied, and by how many semitones it is moved."""
    if first == later:
        return False, 0
    shorter, longer = sorted([first.stop - first.start, later.stop - later.start])
    likeness = np.zeros(12)
    for aspect, weight in (("tune notes", 2), ("top line", 0.5), ("all notes", 1)):
        a, b = bars.aspects[aspect][first][:shorter], bars.aspects[aspect][later][:shorter]
        # A bar in which both rest is the same bar.
        likeness += weight / 3.5 * (transposed_likeness(a, b) + np.mean(~a.any(1) & ~b.any(1)))
    move = int(np.argmax(likeness + 0.15 * (np.arange(12) == 0)))
    return bool(likeness[move] < UNVARIED or longer - shorter > max(1, longer // 8)), (move + 5) % 12 - 5
