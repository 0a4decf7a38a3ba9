"""Views of whole bars, composed as a variation is: a new tune or accompaniment over the same harmony.

All passages of a batch are varied at once. Notes are rows of (start, end, pitch, passage), in ticks.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from motivic.arrays import Flags, Floats, Ints, expand_ranges
from motivic.models.theme.passage_grid import Passages, spread
from motivic.training.tasks.theme.music import BEAT, IS_TUNE, OTHER_VALUES, PART, PITCH, START, SUNG, Music
from motivic.training.tasks.theme.tones import CHORDS, SCALES, move

OWNER = 3
BARS = (1, 2, 2, 3, 4, 4, 4, 4, 4, 4, 6, 8, 8, 8, 8, 12, 16)
KEPT, FIGURED, FREE, ABSENT = range(4)  # what becomes of the tune, or of the accompaniment
CANDIDATES = 16
CELL = 24  # the most notes in a figuration's pattern
MOST_SLOTS = 128  # the encoder cannot tell more notes in a row apart


@dataclass(frozen=True)
class Excerpts:
    """Whole bars of `Music`."""

    firsts: Ints  # beats
    beats: Ints
    beats_per_bar: Ints


def draw_excerpts(music: Music, pieces: Ints, random: Generator, plainness: float) -> Excerpts:
    """Two excerpts of one length from each piece, so that its texture cannot tell passages apart.

    Most themes open on the tonic, close on it or the dominant, and keep to their key. Such passages are the
    hardest to tell apart, so they are preferred, as strongly as `plainness` says.
    """
    bars = np.minimum(random.choice(BARS, len(pieces)), music.bars[pieces]).repeat(2)
    pieces = pieces.repeat(2)
    per_bar = music.beats_per_bar[pieces]
    starts = random.integers(music.bars[pieces] - bars + 1, size=(CANDIDATES, len(pieces)))
    firsts, beats = music.edges[pieces] + starts * per_bar, bars * per_bar
    keys = music.keys[firsts + beats // 3]
    tonics, closes = keys % 12, firsts + beats - (per_bar + 1) // 2
    chords = music.chords[firsts + beats * np.arange(8)[:, None, None] // 8]
    merits = (
        (music.basses[firsts] % 12 == tonics)
        + (music.chords[firsts] == CHORDS[keys]) * 1.0
        + np.isin((music.basses[closes] - tonics) % 12, [0, 7])
        + 3 * (chords & ~SCALES[keys] == 0).mean(axis=0)
        - 3 * (chords == chords[0]).mean(axis=0) ** 4
    )
    best = (plainness * merits + random.gumbel(size=starts.shape)).argmax(axis=0)
    return Excerpts(firsts[best, np.arange(len(pieces))], beats, per_bar)


def vary(music: Music, excerpts: Excerpts, chances: dict[str, float], random: Generator) -> Passages:
    """One view of each excerpt. `chances` are those of a recipe."""
    return _View(music, excerpts, chances, random).passages()


class _View:
    def __init__(
        self, music: Music, excerpts: Excerpts, chances: dict[str, float], random: Generator
    ) -> None:
        self.music, self.chances, self.random, self.count = music, chances, random, len(excerpts.beats)
        self.starts, self.lengths = excerpts.firsts * BEAT, excerpts.beats * BEAT
        self.bars = excerpts.beats_per_bar * BEAT
        self.keys = music.keys[excerpts.firsts + excerpts.beats // 3]
        self.by_bar = self.happens("one_chord_a_bar")
        reach = np.minimum(self.bars, self.lengths / 3) / 2
        self.before, self.after = (
            (self.happens("ragged_edge") * random.uniform(-reach, reach)).astype(int) for _ in range(2)
        )

    def happens(self, name: str) -> Flags:
        return self.random.random(self.count) < self.chances.get(name, 0)

    def passages(self) -> Passages:
        ways = [self.happens(f"{way}_tune") for way in ("no", "free", "figured")]
        upper = np.select(ways, [ABSENT, FREE, FIGURED], KEPT)
        is_alone = self.happens("no_accompaniment") & (upper <= FIGURED)
        lower = np.select([is_alone, self.happens("figured_accompaniment")], [ABSENT, FIGURED], KEPT)
        tune, rest = self.written()
        tune = np.vstack([tune[upper[tune[:, OWNER]] == KEPT], self.figuration(upper, is_bass=False)])
        rest = np.vstack([rest[lower[rest[:, OWNER]] == KEPT], self.figuration(lower, is_bass=True)])
        tune, rest = self.with_gaps(tune), self.with_gaps(rest)
        tune[:, PITCH] += np.select(
            [self.happens("tune_in_the_bass"), self.happens("higher_tune")], [-24, 12]
        )[tune[:, OWNER]]
        notes = np.vstack([tune, rest])
        notes[:, PITCH] += self.to_the_other_mode(notes)
        times = self.in_another_metre(notes[:, :PITCH] - self.starts[notes[:, [OWNER]]], notes[:, [OWNER]])
        times += self.before[notes[:, [OWNER]]]
        lengths = self.before + self.lengths + self.after
        inside = (times[:, START] >= 0) & (times[:, START] < lengths[notes[:, OWNER]])
        rows = np.column_stack([times[:, START], np.diff(times), notes[:, PITCH].clip(0, 127)])
        scales = (
            np.where(self.happens("other_values"), self.random.choice(OTHER_VALUES, self.count), 1) / BEAT
        )
        rows[:, :PITCH] *= scales[notes[:, [OWNER]]]
        passages = Passages(rows[inside], notes[inside, OWNER], lengths * scales)
        return passages.cut_off().trimmed(self.happens("trimmed"))

    def written(self) -> tuple[Ints, Ints]:
        """The tune and the other notes as they stand, perhaps without some parts."""
        edges = self.starts - self.before, self.starts + self.lengths + self.after
        owners, rows = expand_ranges(*(self.music.onsets.searchsorted(each) for each in edges))
        notes = self.music.notes[rows]
        is_tune = notes[:, IS_TUNE] == 1
        is_silent = self.happens("fewer_parts")[:, None] & (self.random.random((self.count, 4)) < 0.4)
        is_kept = ~is_tune & ~is_silent[owners, notes[:, PART] % 4] & (notes[:, PART] != SUNG)
        notes = np.column_stack([notes[:, :OWNER], owners])
        return notes[is_tune], notes[is_kept]

    def beats_of(self, times: Ints) -> Ints:
        return (times // BEAT).clip(0, len(self.music.keys) - 1)

    def figuration(self, ways: Ints, is_bass: bool) -> Ints:
        """A pattern of a beat, two beats or a bar, repeated on the notes of the tune or of the bass."""
        random, music, count = self.random, self.music, self.count
        per_beat = random.choice([1, 1, 2, 2, 3, 4, 4, 6], count).clip(
            max=(MOST_SLOTS * BEAT // self.lengths).clip(1)
        )
        slot = BEAT // (per_beat - (per_beat == 5))
        span = np.where(
            random.random(count) < 0.5,
            self.bars,
            BEAT * (1 + (self.bars % (2 * BEAT) == 0) * random.integers(2, size=count)),
        )
        owners, places = spread((self.lengths + self.bars) // slot * np.isin(ways, [FIGURED, FREE]))
        times = places * slot[owners] - self.bars[owners] // 2 // slot[owners] * slot[owners]
        in_cell = times % span[owners] // slot[owners]
        sounds, chord_steps, scale_steps, thickness = (
            each[owners, in_cell] for each in self.pattern(is_bass)
        )
        # No composer keeps a pattern up without a change.
        sounds = (sounds | (times == 0) & is_bass) ^ (random.random(len(times)) < 0.04)
        chord_steps = chord_steps + (random.random(len(times)) < 0.06) * random.choice([-1, 1], len(times))
        owners, times, chord_steps, scale_steps, thickness = (
            each[sounds] for each in (owners, times, chord_steps, scale_steps, thickness)
        )
        # The line is read once a beat, or once a pattern.
        stride = np.where(random.random(count) < (0.5 if is_bass else 0.3), span, BEAT)[owners]
        read_at = self.starts[owners] + times // stride * stride
        starts = self.starts[owners] + times
        beats = self.beats_of(starts)
        chords = np.where(self.by_bar[owners], music.bar_chords[beats], music.chords[beats])
        in_bar = owners, (times // self.bars[owners]).clip(0, max(BARS) - 1)
        if is_bass:
            anchors = music.basses[self.beats_of(read_at)]
            wanders = random.random((count, max(BARS))) < self.chances.get("new_inversion", 0)
        else:
            anchors = music.tune[(music.tune_onsets.searchsorted(read_at, "right") - 1).clip(0), PITCH]
            wanders = (ways == FREE)[:, None] | (random.random((count, max(BARS))) < 0.1)
            anchors = np.where(ways[owners] == FREE, random.integers(68, 80, count)[owners], anchors)
        chord_steps += (wanders * random.integers(-1, 3, wanders.shape))[in_bar]
        pitches = np.where(
            (chord_steps == 0) & (ways[owners] != FREE), anchors, move(anchors, chords, chord_steps)
        )
        pitches = np.where(scale_steps == 0, pitches, move(pitches, SCALES[music.keys[beats]], scale_steps))
        is_chromatic = self.happens("chromatic")[owners] & (scale_steps == -1)
        pitches = np.where(is_chromatic, move(pitches, SCALES[music.keys[beats]], 1) - 1, pitches)
        gaps = np.diff(starts, append=0)
        gaps = np.where(np.diff(owners, append=-1) == 0, gaps, slot[owners])
        ends = starts + np.where((random.random(count) < 0.6)[owners], gaps, slot[owners])
        note, depth = spread(thickness)
        doubled = move(pitches[note], chords[note], depth if is_bass else -depth)
        return np.column_stack(
            [starts[note], ends[note], np.where(depth, doubled, pitches[note]), owners[note]]
        )

    def pattern(self, is_bass: bool) -> tuple[Flags, Ints, Ints, Ints]:
        """For each slot: whether it sounds, its steps along the chord and then the scale, and its notes."""
        random, shape = self.random, (self.count, CELL)

        def sometimes(*shares: float) -> Flags:
            return random.random(shape) < random.choice(shares, (self.count, 1))

        is_later = np.arange(CELL) > 0
        is_run = random.random((self.count, 1)) < (0.12 if is_bass else 0.25)
        turns = np.where(sometimes(0.1, 0.3), -1, 1).cumprod(axis=1) * random.choice([-1, 1], (self.count, 1))
        leaps = random.integers(1, 5, shape) if is_bass else random.integers(-3, 3, shape)
        chord_steps = leaps * (sometimes(0, 0.7, 1) if is_bass else sometimes(0, 0.3, 0.8)) * ~is_run
        chord_steps[:, 0] *= random.random(self.count) < (0.05 if is_bass else 0.3)
        neighbours = random.choice([-1, 1], shape) * (
            sometimes(0, 0, 0.2) if is_bass else sometimes(0, 0.3, 0.5)
        )
        scale_steps = np.where(is_run, (turns * is_later).cumsum(axis=1), neighbours)
        thickness = 1 + sometimes(0, 0, 0.5, 1) * random.integers(1, 4, (self.count, 1)) * ~is_run
        return (
            ~(sometimes(0, 0, 0.25, 0.5) & (is_later | sometimes(0.5))),
            chord_steps,
            scale_steps,
            thickness,
        )

    def with_gaps(self, notes: Ints) -> Ints:
        """A hand rests for some half bars, as when two answer each other."""
        owners = notes[:, OWNER]
        rests = self.happens("gaps")[:, None] & (self.random.random((self.count, 2 * max(BARS))) < 0.3)
        halves = (notes[:, START] - self.starts[owners]) * 2 // self.bars[owners]
        return notes[~rests[owners, halves % rests.shape[1]]]

    def to_the_other_mode(self, notes: Ints) -> Ints:
        """The semitones by which thirds and sixths move."""
        keys = self.keys[notes[:, OWNER]]
        degrees, is_minor = (notes[:, PITCH] - keys) % 12, keys >= 12
        moves = np.where(is_minor, 1 * np.isin(degrees, [3, 8]), -1 * np.isin(degrees, [4, 9]))
        return moves * self.happens("other_mode")[notes[:, OWNER]]

    def in_another_metre(self, times: Ints, owners: Ints) -> Floats:
        """One point of every bar moves, as when 2/4 becomes 3/4, and the rest stretches to fit."""
        old = np.where(self.bars == 3 * BEAT, self.random.choice([1 / 3, 2 / 3], self.count), 1 / 2)
        new = np.where(old == 1 / 2, self.random.choice([1 / 3, 2 / 3, 2 / 3], self.count), 1 / 2)
        old, new = old[owners], np.where(self.happens("other_metre"), new, old)[owners]
        bars, shares = np.divmod(times / self.bars[owners], 1)
        shares = np.where(shares < old, shares * new / old, new + (shares - old) * (1 - new) / (1 - old))
        return (bars + shares) * self.bars[owners]
