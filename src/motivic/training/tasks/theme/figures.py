"""Views of short figures in one voice: as a composer develops a motif, and as singers change a tune."""

import numpy as np
from numpy.random import Generator

from motivic.arrays import Flags, Ints
from motivic.models.theme.passage_grid import Passages, spread
from motivic.training.tasks.theme.music import BEAT, OTHER_VALUES, PART, PITCH, START, SUNG, Music
from motivic.training.tasks.theme.tones import SCALES, move

SIZES = (3, 4, 4, 5, 5, 6, 6, 8, 8, 11, 16)  # in notes
CANDIDATES = 8


class Figures:
    """Runs of notes in `Music.lines`, each known by its first note and its size."""

    def __init__(self, music: Music) -> None:
        self.music, lines = music, music.lines
        self.gaps, self.leaps = (np.diff(lines[:, column], append=0) for column in (START, PITCH))
        pieces = music.edges.searchsorted(lines[:, START] // BEAT, "right") - 1
        breaks = (self.gaps <= 0) | (self.gaps > 4 * BEAT) | (np.diff(pieces, append=-1) != 0)
        stops = np.flatnonzero(breaks)
        room = stops[stops.searchsorted(np.arange(len(lines)))] - np.arange(len(lines)) + 1
        # A figure tends to start after a rest or a long note, and to be a tune's.
        opens = np.roll(breaks | (self.gaps > np.maximum(np.roll(self.gaps, -1), np.roll(self.gaps, 1))), 1)
        is_sung = lines[:, PART] == SUNG
        self.weights = (
            (1 + 5 * opens) * (1 + 3 * lines[:, -1]) * np.where(music.sources[pieces] == "pop909", 0.3, 1)
        )
        self.starts: dict[tuple[int, bool], tuple[Ints, Ints, Ints]] = {}
        rhythms = pieces * BEAT + lines[:, START] % BEAT
        for size in range(2, max(SIZES) + 1):
            rhythms = rhythms * 1_000_003 + np.roll(self.gaps, 2 - size)  # a hash, which may overflow
            for sung in (False, True) if size in SIZES else ():
                firsts = np.flatnonzero((room >= size) & (is_sung == sung))
                firsts = firsts[rhythms[firsts].argsort()]
                self.starts[size, sung] = firsts, rhythms[firsts], self.weights[firsts].cumsum()

    def draw(self, count: int, sung: bool, random: Generator) -> tuple[Ints, Ints, Ints]:
        """The first notes of figures, those of their real variants, and their sizes.

        A variant is elsewhere in the piece, with the figure's rhythm and much of its contour, but other
        intervals. A figure that has none stands for its own.
        """
        drawn = []
        for size, number in zip(*np.unique(random.choice(SIZES, count), return_counts=True), strict=True):
            firsts, rhythms, weights = self.starts[size, sung]
            own = weights.searchsorted(random.random(number) * weights[-1])
            first, last = (rhythms.searchsorted(rhythms[own], side) for side in ("left", "right"))
            others = firsts[random.integers(first, last, size=(CANDIDATES, number))]
            ours, theirs = (
                self.leaps[each[..., None] + np.arange(size - 1)] for each in (firsts[own], others)
            )
            likeness = (np.sign(ours) == np.sign(theirs)).mean(axis=2) + (abs(ours - theirs) <= 1).mean(
                axis=2
            ) / 4
            likeness *= (ours != theirs).any(axis=2)
            best = others[likeness.argmax(axis=0), np.arange(number)]
            drawn.append(
                [firsts[own], np.where(likeness.max(axis=0) > 0.8, best, firsts[own]), np.full(number, size)]
            )
        figures, variants, sizes = np.concatenate(drawn, axis=1)
        return figures, variants, sizes


def change(music: Music, firsts: Ints, sizes: Ints, chances: dict[str, float], random: Generator) -> Passages:
    """One view of each figure. `chances` are those of a recipe."""
    count = len(firsts)

    def happens(name: str) -> Flags:
        return random.random(count) < chances.get(name, 0)

    def each_note(name: str) -> Flags:
        return random.random(len(owners)) < chances.get(name, 0)

    def steps(size: int) -> Ints:
        return random.choice([-2, -1, -1, -1, 1, 1, 1, 2], size)

    later = happens("other_start") * random.choice([-1, 1], count) * (sizes > 3)
    longer = happens("other_end") * np.rint(sizes * (2 ** random.uniform(-0.8, 0.8, count) - 1)).astype(int)
    sizes = (sizes - later + longer).clip(3)
    owners, places = spread(sizes)
    rows = (firsts[owners] + later[owners] + places).clip(0, len(music.lines) - 2)
    starts, ends, pitches = music.lines[rows, :PART].T
    gaps = music.lines[rows + 1, START] - starts
    gaps = np.where((gaps > 0) & (gaps <= 4 * BEAT), gaps, ends - starts).astype(float)
    held = np.where(happens("legato")[owners], 1, ((ends - starts) / gaps).clip(0.3, 1))

    scales = SCALES[music.keys[music.lines[firsts, START] // BEAT]][owners]
    moves = (happens("other_degree") * random.integers(1, 7, count))[owners]
    moves += (happens("other_leap") * steps(count) * random.integers(1, 3, count))[owners] * (
        places >= random.integers(1, sizes)[owners]
    )
    moves += each_note("other_note") * steps(len(owners))
    pitches = np.where(moves == 0, pitches, move(pitches, scales, moves))
    pitches = np.where(happens("inverted")[owners], move(124 - pitches, scales, 0), pitches)

    is_last = places == sizes[owners] - 1
    gaps *= np.where(
        is_last & happens("other_last_length")[owners], 2 ** random.uniform(-1.3, 1.3, len(gaps)), 1
    )
    # Dotted notes become even, even ones dotted, or the metre changes.
    gaps **= np.where(happens("other_rhythm"), random.uniform(0, 1.3, count), 1)[owners]
    swing = happens("swung") * random.choice([0.5, 1, 2], count)
    gaps *= 1 + swing[owners] * ((places + random.integers(2, size=count)[owners]) % 2)
    gaps *= np.where(each_note("other_length"), random.choice([0.5, 1.5, 2], len(gaps)), 1)
    onsets = gaps.cumsum() - gaps
    onsets -= onsets[places == 0][owners]

    # A note is divided: repeated for another syllable, or followed by a step towards the next.
    is_split = each_note("added_note")
    towards = np.sign(np.diff(pitches, append=0)) * ~is_last
    added = move(
        pitches,
        scales,
        np.where(random.random(len(gaps)) < 0.5, 0, np.where(towards, towards, steps(len(gaps)))),
    )
    shares = np.where(is_split, random.choice([0.5, 0.5, 0.67, 0.75], len(gaps)), 1)
    # A note is left out, and the one before it lasts on. Repeated notes go most easily.
    is_dropped = each_note("dropped_note") | each_note("dropped_note") & (np.diff(pitches, prepend=0) == 0)
    is_dropped &= (places > 0) & (sizes[owners] > 3)
    lengths = gaps * shares * held + np.roll(gaps * is_dropped, -1) * ~is_split
    notes = np.vstack([
        np.column_stack([onsets, lengths, pitches, owners])[~is_dropped],
        np.column_stack([onsets + gaps * shares, gaps * (1 - shares), added, owners])[is_split],
    ])  # fmt: skip
    doubles = notes[happens("doubled")[notes[:, 3].astype(int)]]
    doubles[:, PITCH] -= random.choice([12, 12, 3, 4, 8, 9], count)[doubles[:, 3].astype(int)]
    notes = np.vstack([notes, doubles])
    notes[:, PITCH] = notes[:, PITCH].clip(0, 127)
    scales = np.where(happens("other_values"), random.choice(OTHER_VALUES, count), 1) / BEAT
    notes[:, :PITCH] *= scales[notes[:, [3]].astype(int)]
    return Passages(notes[:, :3], notes[:, 3].astype(np.int64), np.ones(count)).trimmed()
