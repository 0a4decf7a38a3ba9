"""`find_form`, and the sections and phrases that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.encoder.runtime import Vectors
from motivic.layers.form.bar_features import BarFeatures, describe_bars
from motivic.layers.form.division import CERTAIN, LIKELY, PHRASES, SECTIONS, Division, divide, read_signs
from motivic.layers.form.names import (
    Names,
    Plan,
    blues_plan,
    plain_form,
    sonata_plan,
    song_names,
    transposed_likeness,
)
from motivic.layers.form.network import Weights, bundled_weights
from motivic.layers.form.similarity import Similarity
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.occurrence import Occurrence
from motivic.music.tonality import find_key
from motivic.song import Song
from motivic.text import letter_label
from motivic.threads import one_blas_thread

STRETCH = 1000  # bars that are compared at once, as time and memory grow with their square
UNVARIED = 0.8  # the least likeness of a return that is not shown as varied
EARLY = 0.06  # in quarters: a note played this far ahead of a boundary belongs after it


@dataclass(frozen=True)
class Section(Occurrence):
    """A section or a phrase. It may start with an upbeat, whose bar is not among its `bar_numbers`.

    Attributes:
        label: Its letter. Sections and phrases each have their own, in order of first appearance.
        varied: Whether it differs from its letter's first appearance in more than key or ending.
        name: Such as "chorus" or "development", where the evidence is clear. Phrases have none.
        key: Such as "F minor". None for a phrase, and for a section without pitched notes.
        semitones: How far it is transposed from its letter's first appearance, from -5 to 6.
    """

    label: str
    varied: bool = False
    name: str | None = None
    key: str | None = None
    semitones: int = 0

    @property
    def symbol(self) -> str:
        """The letter, with a prime if it is varied."""
        return self.label + "′" * self.varied

    def to_dict(self) -> dict[str, Any]:
        own = {"varied": self.varied, "name": self.name, "key": self.key, "semitones": self.semitones}
        return {"label": self.label} | super().to_dict() | own


@dataclass(frozen=True)
class Form:
    """How a whole piece is built.

    Attributes:
        sections: They tile the piece in playing order.
        phrases: They tile each section.
        name: Such as "ternary", "twelve-bar blues" or "sonata form", where the evidence is clear.
    """

    sections: list[Section]
    phrases: list[Section]
    name: str | None = None


@one_blas_thread()
def find_form(song: Song, vectors: Sequence[Vectors], weights: Weights | None = None) -> Form:
    """Find the sections and phrases of a piece.

    Args:
        song: The piece, with its bars.
        vectors: Each part's bar vectors as (bars, size), from any encoder.
        weights: As training/fit_form.py writes them, in place of the bundled ones.
    """
    weights = weights or bundled_weights()
    bars = describe_bars(song, vectors).without(weights["without"].tolist())
    barlines = np.append(bars.indexes, bars.indexes[-1] + 1)
    hints, sign_times = read_signs(song.piece, song.grid.edges[barlines])
    first_heard = np.searchsorted(bars.indexes, song.first_heard_bars[bars.indexes])
    first_heard = np.where(
        bars.indexes[first_heard] == song.first_heard_bars[bars.indexes], first_heard, np.arange(len(bars))
    )

    is_song = bars.has_voice or any(track.is_drum for track in song.piece.tracks)
    plan = None
    if len(bars) > STRETCH:
        phrases, sections = _divide_long(bars, hints, first_heard, weights)
    else:
        similarity = Similarity(bars)
        if plan := (None if is_song else sonata_plan(similarity)) or blues_plan(bars):
            _follow_plan(plan, hints)
        phrases, sections = divide(similarity, hints, first_heard, weights)
    if plan:
        returns = np.isin(sections.edges[:-1], plan.returns)
        sections.letters[returns] = sections.letters[returns.argmax()]
    phrases, sections = (_with_repeats_alike(bars, level, first_heard) for level in (phrases, sections))

    if plan:
        middles = (sections.edges[:-1] + sections.edges[1:]) / 2
        names = [plan.names[part - 1] for part in np.searchsorted(plan.starts, middles)]
        name: str | None = plan.name
    elif is_song and any(names := song_names(bars, sections)):
        sections, names = _joined_by_name(sections, names)
        name = "verse-chorus" if "chorus" in names else None
    else:
        names, name = [None] * len(sections.letters), plain_form(sections)

    barlines[[0, -1]] = 0, len(song.grid)
    times = song.grid.edges[barlines]
    inner = phrases.edges[1:-1]
    heard = times[inner] - (0 if is_song else _upbeats(song, bars, barlines[inner]))
    # A sign within a bar shows the very place, but one on a barline may follow the upbeat.
    times[inner] = np.where(np.abs(sign_times[inner] - times[inner]) > EARLY, sign_times[inner], heard)
    return Form(
        list(_passages(song, bars, sections, first_heard, barlines, times, names)),
        list(_passages(song, bars, phrases, first_heard, barlines, times, None)),
        name,
    )


def _follow_plan(plan: Plan, hints: Floats) -> None:
    if not plan.is_divided:
        for start, stop in pairwise([*plan.starts, len(hints) - 1]):
            if start in plan.returns:
                hints[start:stop, SECTIONS] = -CERTAIN
                hints[start : stop : (stop - start) // 3, PHRASES] = CERTAIN
    sure = np.setdiff1d(plan.starts, plan.vague)
    hints[np.add.outer(plan.vague, np.arange(-4, 3)).astype(int), SECTIONS] += LIKELY / 2
    hints[np.add.outer(sure, [-1, 1]).clip(0, len(hints) - 1), SECTIONS] = -CERTAIN
    hints[sure] = CERTAIN


def _divide_long(bars: BarFeatures, hints: Floats, first_heard: Ints, weights: Weights) -> list[Division]:
    """Divide one stretch after another, each from a section that the one before it left unfinished."""
    edges: list[list[Ints]] = [[], []]
    letters: list[list[Ints]] = [[], []]
    start = 0
    while start < len(bars):
        stop = min(start + STRETCH, len(bars))
        own = (
            np.where(first_heard[start:stop] < start, np.arange(start, stop), first_heard[start:stop]) - start
        )
        levels = divide(Similarity(bars[start:stop]), hints[start : stop + 1], own, weights)
        last = levels[SECTIONS].edges[-2]
        done = last if stop < len(bars) and last > STRETCH // 2 else stop - start
        for level, division in enumerate(levels):
            kept = division.edges[:-1] < done
            edges[level].append(division.edges[:-1][kept] + start)
            letters[level].append(division.letters[kept] + start)
        start += done
    return [
        Division(np.concatenate([*edges[level], [len(bars)]]), np.concatenate(letters[level]))
        for level in (PHRASES, SECTIONS)
    ]


def _with_repeats_alike(bars: BarFeatures, division: Division, first_heard: Ints) -> Division:
    """Whatever the network thinks, a passage keeps its letter through a repeat sign, or note for note."""
    edges, letters = division.edges, division.letters.copy()
    notes, firsts = bars.aspect("all notes"), dict[bytes, int]()
    for index, (start, stop) in enumerate(pairwise(edges.tolist())):
        replayed = np.searchsorted(edges, first_heard[(start + stop - 1) // 2], "right") - 1
        letters[index] = letters[min(replayed, firsts.setdefault(notes[start:stop].tobytes(), index))]
    return Division(edges, letters)


def _joined_by_name(sections: Division, names: Names) -> tuple[Division, Names]:
    """Two verses in a row stay two, but an intro, an interlude or an outro is one section."""
    kept = [
        index
        for index, name in enumerate(names)
        if not index or name != names[index - 1] or name not in ("intro", "interlude", "outro")
    ]
    return Division(sections.edges[[*kept, -1]], sections.letters[kept]), [names[index] for index in kept]


def _upbeats(song: Song, bars: BarFeatures, barlines: Ints) -> Floats:
    """How many quarters before each of some barlines of the grid a phrase starts, up to half a bar.

    It starts after the top line's longest note or rest, and in doubt with the upbeat that opens the piece.
    """
    upbeats, edges = np.zeros(len(barlines)), song.grid.edges
    notes = song.notes[np.lexsort((-song.notes[:, PITCH], song.notes[:, ONSET].round(1)))]
    notes = notes[np.diff(notes[:, ONSET].round(1), prepend=-np.inf) > 0]
    opening = max(edges[bars.indexes[0]] - notes[0, ONSET], 0)
    for index, barline in enumerate(barlines.tolist()):
        time, length = edges[barline], edges[barline] - edges[barline - 1]
        near = notes[slice(*np.searchsorted(notes[:, ONSET], [time - 2 * length, time + EARLY]))]
        if len(near) < 2:
            continue
        line = near[near[:, PITCH] >= near[near[:, ONSET] >= near[-1, ONSET] - length / 2, PITCH].max() - 9]
        ahead, waits = time - line[1:, ONSET], np.diff(line[:, ONSET])
        rests = (waits - line[:-1, DURATION]).clip(0)
        merits = (waits + rests) / length + 0.2 * (np.abs(ahead - opening) < EARLY) + 0.1 * (ahead < EARLY)
        merits[ahead > length / 2 + 1e-6] = 0
        if merits.max(initial=0) > 0.25 and ahead[merits.argmax()] > EARLY:
            upbeats[index] = ahead[merits.argmax()]
    return upbeats


def _passages(
    song: Song,
    bars: BarFeatures,
    division: Division,
    first_heard: Ints,
    barlines: Ints,
    times: Floats,
    names: Names | None,
) -> Iterator[Section]:
    """The sections, which have `names` and keys, or else the phrases."""
    edges, numbers = division.edges.tolist(), song.grid.numbers.tolist()
    quarters, seconds = times[edges].tolist(), song.piece.tempo.seconds(times[edges]).tolist()
    owners = np.searchsorted(times[edges[1:-1]], song.notes[:, ONSET] + EARLY)
    members = np.split(
        np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(edges) - 1).cumsum()
    )
    firsts: dict[int, tuple[str, slice]] = {}
    returns: dict[int, tuple[bool, int]] = {}  # by first bar, so that a replay is described as it was before
    for index, (letter, notes) in enumerate(zip(division.letters.tolist(), members, strict=False)):
        start, stop = edges[index : index + 2]
        label, first = firsts.setdefault(letter, (letter_label(len(firsts)), slice(start, stop)))
        returns[start] = returns.get(first_heard[start]) or _compare(bars, first, slice(start, stop))
        varied, semitones = returns[start]
        yield Section(
            song.piece.source,
            tuple(song.parts[part].name for part in np.flatnonzero(np.bincount(song.note_parts[notes]))),
            tuple(numbers[barlines[start] : barlines[stop]]),
            quarters[index],
            quarters[index + 1],
            seconds[index],
            seconds[index + 1],
            notes,
            label,
            varied,
            names[index] if names else None,
            _key(song, notes) if names and len(notes) else None,
            semitones,
        )


def _compare(bars: BarFeatures, first: slice, later: slice) -> tuple[bool, int]:
    """Whether a return is varied, and by how many semitones it is moved."""
    if first == later:
        return False, 0
    shorter, longer = sorted([first.stop - first.start, later.stop - later.start])
    likeness = np.zeros(12)
    for aspect, weight in (("melody notes", 2), ("top line", 0.5), ("all notes", 1)):
        a, b = bars.aspect(aspect)[first][:shorter], bars.aspect(aspect)[later][:shorter]
        # A bar in which both rest is the same bar.
        likeness += weight / 3.5 * (transposed_likeness(a, b) + np.mean(~a.any(1) & ~b.any(1)))
    move = int(np.argmax(likeness + 0.15 * (np.arange(12) == 0)))
    return bool(likeness[move] < UNVARIED or longer - shorter > max(1, longer // 8)), (move + 5) % 12 - 5


def _key(song: Song, notes: Ints) -> str:
    key, home = find_key(song.notes[notes], song.spellings[notes], home=song.key), song.key
    # The finder knows only major and minor, which in a modal piece stand for its mode.
    is_modal = home.mode not in ("major", "minor")
    return str(home if is_modal and (key.tonic == home.tonic or key.signature == home.signature) else key)
