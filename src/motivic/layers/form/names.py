"""The conventional forms, and the names of their sections. A wrong name is worse than none.

Sonata form and the twelve-bar blues are recognised in the bars themselves, and then guide the division. The
others are read from the finished sections.
"""

import re
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from motivic.arrays import Flags, Floats, Ints, cheapest_path
from motivic.layers.form.boundaries import Level
from motivic.layers.form.profiles import Profiles
from motivic.layers.form.similarity import IN_ANY_KEY, Similarity, transposed_likeness
from motivic.text import letter_label

Names = list[str | None]

# The roots that each bar of a blues chorus may have, in semitones above the tonic.
BLUES_ROOTS = ([0], [0, 5], [0], [0], [5], [5], [0], [0, 9, 4], [7, 2], [5, 7], [0], [0, 7])
# How far a recapitulation moves the second theme: from the dominant, or from the third or sixth degree.
HOMEWARD = (5, 8, 9, 3)
SHORTEST_THEME = 12  # bars
RESTATED = 0.55  # the least likeness of a restated bar


class Plan(NamedTuple):
    """A form that was recognised in the bars, which are counted from 0."""

    name: str
    names: dict[int, str | None]  # of the sections from each of these bars on, in order
    returns: list[int]  # bars at which sections of one letter start
    chorus_bars: int = 0  # the length of each of those, if they are of one length and in three phrases
    origins: Ints | None = None  # for each bar, the earlier one that it restates, or else itself


# The twelve-bar blues


def blues_plan(bars: Profiles) -> Plan | None:
    """Choruses whose bass and chords follow the twelve-bar scheme, if they fill half of the piece."""
    for size in (1, 2):  # its bars may be written as pairs
        starts = _blues_choruses(bars, size)
        if starts and 12 * size * len(starts) >= len(bars) / 2:
            edges = {0, *starts, *(start + 12 * size for start in starts)} - {len(bars), len(bars) - 1}
            rest = {0: "intro", starts[-1] + 12 * size: "outro"}
            names = {edge: "chorus" if edge in starts else rest.get(edge) for edge in sorted(edges)}
            return Plan("twelve-bar blues", names, starts, 12 * size)
    return None


def _blues_choruses(bars: Profiles, size: int) -> list[int]:
    length = 12 * size
    if len(bars) < length:
        return []
    chroma = bars.chroma / (bars.chroma.sum(1, keepdims=True) + 1e-6)
    chord = chroma + 0.6 * (np.roll(chroma, -4, 1) + np.roll(chroma, -7, 1)) + 0.3 * np.roll(chroma, -3, 1)
    roots = chord + 0.12 * bars.bass + 0.1 * bars.aspects["bass"][:, :12]
    roots = np.mean([np.roll(roots, -bar, 0) for bar in range(size)], axis=0)
    # fits[bar, tonic]: whether each degree is the best of the likely roots in that bar.
    degrees = {degree: np.roll(roots, -degree, 1) for degree in (0, 2, 4, 5, 7, 9)}
    primary = np.max([degrees[0], degrees[5], degrees[7], roots.max(1, keepdims=True) * np.full(12, 0.75)], 0)
    places = len(bars) - length + 1
    fits = np.array(
        [
            (np.max([degrees[root] for root in allowed], axis=0) >= primary)[bar * size :][:places]
            for bar, allowed in enumerate(BLUES_ROOTS)
        ]
    ) & (bars.chroma.sum(1)[:places, None] > 0)
    scores = (fits.sum(0) * fits[[0, 4, 6, 8]].all(0)).max(1)
    starts: list[int] = []
    for start in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= 10)].tolist():
        if all(abs(start - other) >= length for other in starts):
            starts.append(start)
    starts.sort()
    # One chorus could be chance, and so could several that lie sixteen bars apart.
    is_chained = length in np.diff(starts) or (scores.max() == 12 and len(bars) <= length + 1)
    return starts if is_chained else []


# Sonata form


def sonata_plan(similarity: Similarity) -> Plan | None:
    """An opening that returns after other music, and brings a later theme home from another key."""
    opening, repeat = _repeated_exposition(similarity)
    development = opening + 2 * repeat
    for back in _returns_of_opening(similarity, opening, development + 4):
        # A second repeat sign plays the development and the recapitulation again.
        later = _replayed(similarity, development, back) if repeat else 0
        exposition = range(opening, opening + repeat if repeat else back)
        end = development + later if later else similarity.count
        moved = _brought_home(similarity, exposition, range(back, end))
        # Without a repeat, the exposition ends where its bars cease to come home.
        length = repeat or int(np.cumsum(moved - 0.4 * moved.cumsum().clip(max=1)).argmax()) + 1
        start = opening + length + repeat
        # Short stretches come home by chance, or in a fugue's sequences. A theme is longer.
        theme = np.diff(np.flatnonzero(np.diff(moved, prepend=0, append=0)))[::2].max(initial=0)
        is_theme = theme >= min(SHORTEST_THEME, repeat / 2 or np.inf) and moved[:length].mean() >= 1 / 3
        if not is_theme or back - start < 4:
            continue
        names: dict[int, str | None] = {0: "introduction", opening: "exposition"}
        for lag in (0, later):
            names |= {start + lag: "development", back + lag: "recapitulation"}
        returns = [opening, opening + repeat, back, back + later]
        origins = np.arange(similarity.count)
        origins[back:end] = _restated(similarity, range(opening, opening + length), range(back, end))
        for first, bars in ((opening, repeat), (start, later)):
            again = origins[first + bars : first + 2 * bars]
            again[:] = origins[first : first + len(again)]
        return Plan("sonata form", names, returns, origins=origins)
    return None


def _returns_of_opening(similarity: Similarity, opening: int, earliest: int) -> list[int]:
    """The first few places, well into the piece, where the opening is heard again in its own key."""
    count, notes = similarity.count, similarity.bars.aspects["all notes"]
    places = np.arange(max(earliest, opening + (count - opening) * 2 // 5), count - 12)
    stripes = np.mean([similarity.stripe(opening, places, length) for length in (2, 4, 8)], axis=0)
    likeness = stripes @ similarity.mean_of("top line", "all notes", "chords", "top intervals")
    is_good = (likeness >= max(0.3, 0.75 * likeness.max(initial=0))) & (likeness >= np.roll(likeness, -1))
    return [
        place
        for place in places[is_good][:4].tolist()
        if transposed_likeness(notes[opening:][:4], notes[place:][:4]).argmax() == 0
    ]


def _repeated_exposition(similarity: Similarity) -> tuple[int, int]:
    """The start and length of a long passage near the beginning that is played twice, or (0, 0)."""
    count, notes = similarity.count, similarity.mean_of("all notes")
    starts, lengths = np.meshgrid(
        np.arange(min(count // 5, 40) + 1), np.arange(SHORTEST_THEME, count // 2), indexing="ij"
    )
    fits = (starts + 2 * lengths < count - 16) & (starts < lengths)
    starts, lengths = starts[fits], lengths[fits]
    whole, head = (similarity.stripe(starts, starts + lengths, bars) @ notes for bars in (lengths, 1))
    found = np.flatnonzero((whole > 0.85) & (head > 0.7))
    if not len(found):
        return 0, 0
    best = found[np.lexsort((starts[found], -lengths[found]))[0]]
    return int(starts[best]), int(lengths[best])


def _replayed(similarity: Similarity, start: int, back: int) -> int:
    """How many bars later everything from `start` to `back` and a little beyond is played again, or 0."""
    length = back - start + 4
    lags = np.arange(length, similarity.count - start - length)
    same = similarity.stripe(start, start + lags, length) @ similarity.mean_of("all notes")
    return int(lags[same.argmax()]) if same.max(initial=0) > 0.85 else 0


def _brought_home(similarity: Similarity, exposition: range, recapitulation: range) -> Flags:
    """Which bars of the exposition return, moved by the homeward interval by which most of them are."""
    early, late = np.meshgrid(np.array(exposition[:-3]), np.array(recapitulation[:-3]), indexing="ij")
    moved = np.zeros((12, len(exposition)), dtype=bool)
    if early.size:
        stripes = similarity.stripe(early, late, 4)
        alike = stripes @ similarity.mean_of(*IN_ANY_KEY)
        # The recapitulation keeps roughly to the exposition's order and pace.
        done = early - exposition.start
        alike[np.abs(late - recapitulation.start - done) > 8 + done / 2] = 0
        notes = similarity.bars.aspects["all notes"]
        for bar in np.flatnonzero(alike.max(1) > 0.6).tolist():
            here, there = exposition[bar], recapitulation[alike[bar].argmax()]
            moved[transposed_likeness(notes[here:][:4], notes[there:][:4]).argmax(), bar : bar + 4] = True
    return max(moved[list(HOMEWARD)], key=np.count_nonzero)


def _restated(similarity: Similarity, exposition: range, recapitulation: range) -> Ints:
    """The bar that each of the recapitulation restates, or itself, by Viterbi's algorithm."""
    late, early = np.meshgrid(np.array(recapitulation), np.array(exposition), indexing="ij")
    alike = similarity.stripe(early, late, 1) @ similarity.mean_of(*IN_ANY_KEY)
    # The last state stands for new music. Going on to the next bar is free, and any other step costs 1.
    costs, moves = np.pad(RESTATED - alike, ((0, 0), (0, 1))), 1 - np.eye(len(exposition) + 1, k=-1)
    costs[0, 1:] += 1
    moves[-1, -1] = 0
    places = cheapest_path(costs.astype(np.float64), moves)
    return np.where(places < len(exposition), exposition.start + places, recapitulation)


# Forms that the sections show


def song_names(bars: Profiles, sections: Level) -> Names:
    """Name the sections of a piece whose melody rests while others play, as a song's voice does."""
    starts, lengths = sections.edges[:-1], np.diff(sections.edges)
    has_melody = ~np.isnan(bars.tune_pitch)
    melody_bars = np.add.reduceat(has_melody, starts, dtype=float)
    # A bar of upbeat or of overhang does not make a section sung.
    is_sung = (melody_bars > lengths / 2) | (melody_bars > 4)
    is_played = np.add.reduceat(bars.chroma.any(1) & ~has_melody, starts, dtype=float) >= lengths / 2
    names: Names = [None] * len(starts)
    sung = np.flatnonzero(is_sung)
    # Longer rests mean that the melody has passed to another part.
    if len(sung) < 2 or lengths[sung].sum() < len(bars) / 2 or starts[sung[0]] > len(bars) / 4:
        return names
    for index in np.flatnonzero(~is_sung & is_played).tolist():
        names[index] = "intro" if index < sung[0] else "outro" if index > sung[-1] else "interlude"
    if any(names):
        pitches = np.add.reduceat(np.nan_to_num(bars.tune_pitch), starts)[sung] / melody_bars[sung]
        roles = _sung_roles(np.where(is_sung, sections.letters, -1), sung, pitches, lengths[sung])
        for index in sung.tolist():
            names[index] = roles.get(sections.letters[index])
    return names


def _sung_roles(letters: Ints, sung: Ints, pitches: Floats, lengths: Ints) -> dict[int, str]:
    """The verse comes first, and the chorus is what later returns and clearly lies highest."""
    runs = [letter for letter, _ in groupby(letters.tolist())]
    own = letters[sung]
    height = {letter: pitches[own == letter].mean() for letter in runs if letter >= 0}
    share = {letter: lengths[own == letter].sum() / lengths.sum() for letter in height}
    verse, *later = [letter for letter in height if runs.count(letter) > 1] or [-1]
    if not later:
        return {}
    merit = {letter: height[letter] - height[verse] + 10 * share[letter] for letter in later}
    chorus, *rivals = sorted(later, key=merit.__getitem__, reverse=True)
    if height[chorus] < height[verse] + 1 or share[chorus] < 0.2 or share[verse] < 0.15:
        return {}
    if rivals and merit[rivals[0]] > merit[chorus] - 1:
        return {}
    roles = {verse: "verse", chorus: "chorus"}
    order = [letter for letter in runs if letter >= 0]
    steps = list(pairwise(order))
    for letter in height.keys() - roles.keys():
        leads_on = steps.count((letter, chorus)) == order.count(letter)
        if leads_on and order.count(letter) > 1 and (verse, letter) in steps:
            roles[letter] = "pre-chorus"
        elif (
            leads_on and order[: order.index(letter)].count(chorus) > 1 and lengths[own == letter].sum() >= 4
        ):
            roles[letter] = "bridge"
    return roles


def plain_form(sections: Level) -> str | None:
    """The name that the order of the letters has, if any."""
    order = {
        letter: letter_label(index) for index, letter in enumerate(dict.fromkeys(sections.letters.tolist()))
    }
    played = "".join(order[letter] for letter in sections.letters.tolist())
    runs = "".join(letter for letter, _ in groupby(played))
    if re.fullmatch("(AABB)+", played):
        return "binary"
    if played == "AABABA":
        return "rounded binary"
    if runs == "A" and len(played) > 2:
        return "strophic"
    has_coda = runs.count(runs[-1]) == 1 and np.diff(sections.edges)[-1] < 0.75 * sections.edges[1]
    body = runs[:-1] if has_coda else runs
    if re.fullmatch("A(?=.*C)([B-Z]A){2,}", body):
        return "rondo"
    # The outer part may have several strains, as a minuet has around its trio.
    parts = re.fullmatch(r"(.{1,3})(.{1,3})\1", body)
    return "ternary" if parts and set(parts[1]).isdisjoint(parts[2]) else None
