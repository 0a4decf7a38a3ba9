"""The notes as lines are heard in them: on ticks, joined into voices, with what makes each stand out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motivic.arrays import NONE, Flags, Floats, Ints, expand_ranges
from motivic.music.notes import STRIDE, TICKS_PER_QUARTER

LONGEST_REST = 2 * TICKS_PER_QUARTER  # a longer one ends a voice
MOST_SUCCESSORS, MOST_COVERED = 24, 128  # notes looked at from each note, which bounds dense music
WORST_LINK = 20  # in semitones; the other costs of a link are counted in them too


@dataclass(frozen=True)
class Texture:
    """Every array has one entry for each distinct note, in order of tick and pitch."""

    ids: Ints  # each note's row among those that the texture was made of
    ticks: Ints
    pitches: Ints
    lengths: Ints  # in ticks
    parts: Ints

    @classmethod
    def of(cls, ids: Ints, ticks: Ints, pitches: Ints, parts: Ints) -> "Texture":
        """From notes in any order, whose `ticks` are rows of (start, end)."""
        starts, ends = ticks.T
        # A doubled note stays with the sparsest part, which is the likeliest to be a melody.
        keys = starts * STRIDE + pitches
        order = np.lexsort((-ends, np.bincount(parts)[parts], keys))
        kept = order[np.diff(keys[order], prepend=NONE) != 0]
        return cls(ids[kept], starts[kept], pitches[kept], (ends - starts)[kept], parts[kept])

    def __len__(self) -> int:
        return len(self.ticks)

    @cached_property
    def keys(self) -> Ints:
        return self.ticks * STRIDE + self.pitches

    @cached_property
    def steps(self) -> Ints:
        """The rank of each note's onset."""
        return np.cumsum(np.diff(self.ticks, prepend=self.ticks[0]) != 0)

    @cached_property
    def skyline(self) -> Ints:
        """The notes over which nothing sounds."""
        stops = np.searchsorted(self.ticks, self.ticks + 0.75 * self.lengths)
        starts = np.searchsorted(self.ticks, self.ticks)
        held, struck = expand_ranges(starts, np.minimum(stops, starts + MOST_COVERED))
        is_top = np.ones(len(self), bool)
        is_top[struck[self.pitches[held] > self.pitches[struck]]] = False
        return np.flatnonzero(is_top)

    @cached_property
    def is_covered(self) -> Flags:
        """Whether a higher note sounds."""
        covered = ~self._is_solo
        covered[self.skyline] = False
        return covered

    @cached_property
    def is_inner(self) -> Flags:
        """Whether the note lies under another of its own chord."""
        alike = (np.diff(self.ticks) == 0) & (np.diff(self.lengths) == 0) & (np.diff(self.pitches) <= 12)
        return np.append(alike, False) & ~self._is_solo

    @cached_property
    def _is_solo(self) -> Flags:
        """A part that plays one note at a time, above the bass, is heard whatever sounds over it."""
        solo = np.zeros(len(self), bool)
        for part in np.unique(self.parts):
            own = self.parts == part
            is_single = np.count_nonzero(np.diff(self.ticks[own])) >= 0.9 * own.sum()
            if is_single and not own.all() and self.pitches[own].mean() > self.pitches.mean():
                solo |= own
        return solo

    @cached_property
    def following(self) -> Ints:
        """The next note of each note's voice, or NONE. The closest links are made first."""
        ticks, lengths = self.ticks, self.lengths
        starts = np.searchsorted(ticks, ticks + np.maximum(lengths // 2, 1))
        stops = np.searchsorted(ticks, ticks + lengths + LONGEST_REST, side="right")
        a, b = expand_ranges(starts, np.minimum(stops, starts + MOST_SUCCESSORS))
        rests = (ticks[b] - ticks[a] - lengths[a]) / TICKS_PER_QUARTER
        costs = (
            np.abs(self.pitches[a] - self.pitches[b])
            + np.where(rests > 0, 4 * (rests > 0.1) + 6 * rests, -16 * rests * TICKS_PER_QUARTER / lengths[a])
            + 3 * (self.is_inner[a] != self.is_inner[b])
            + 2 * (self.is_covered[a] != self.is_covered[b])
            - 2 * ~(self.is_covered[a] | self.is_covered[b])
            + 12 * (self.parts[a] != self.parts[b])
        )
        order = np.argsort(costs, kind="stable")[: np.count_nonzero(costs < WORST_LINK)]
        following, is_reached = [NONE] * len(self), [False] * len(self)
        for note, successor in zip(a[order].tolist(), b[order].tolist(), strict=True):
            if following[note] == NONE and not is_reached[successor]:
                following[note], is_reached[successor] = successor, True
        return np.array(following)

    @cached_property
    def preceding(self) -> Ints:
        preceding, linked = np.full(len(self), NONE), np.flatnonzero(self.following != NONE)
        preceding[self.following[linked]] = linked
        return preceding

    @property
    def voices(self) -> list[Ints]:
        following, voices = self.following.tolist(), []
        for note in np.flatnonzero(self.preceding == NONE).tolist():
            voice = [note]
            while following[voice[-1]] != NONE:
                voice.append(following[voice[-1]])
            voices.append(np.array(voice))
        return voices

    @cached_property
    def gaps(self) -> Ints:
        """Ticks until the voice's next note."""
        gaps = self.ticks[self.following] - self.ticks
        return np.where(self.following == NONE, self.lengths + LONGEST_REST, gaps)

    @cached_property
    def rests(self) -> Floats:
        """Quarters of silence in the voice after the note, up to 1."""
        return np.clip((self.gaps - self.lengths) / TICKS_PER_QUARTER, 0, 1)

    @cached_property
    def follows_rest(self) -> Flags:
        return (self.preceding == NONE) | (self.rests[self.preceding] > 0)

    @cached_property
    def opening(self) -> Floats:
        """From 0 to 1, how well the note would start a figure: it follows a rest or a longer note."""
        return np.maximum(self.follows_rest, -self._lengthening)

    @cached_property
    def closing(self) -> Floats:
        """From 0 to 1, how well it would end one: a rest follows, or it is longer than the note before."""
        return np.maximum(self.rests > 0, self._lengthening)

    @cached_property
    def _lengthening(self) -> Floats:
        before = np.where(self.preceding == NONE, 2 * LONGEST_REST, self.gaps[self.preceding])
        return np.clip(np.log2(self.gaps / before) / 2, -1, 1)
