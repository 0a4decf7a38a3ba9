"""Joins notes into voices, and says how well each note would start or end a figure."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import NONE, Flags, Floats, Ints, expand_ranges, find_sorted
from motivic.melody.top_line import top_line
from motivic.music.notes import STRIDE
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

LONGEST_REST = 2 * QUARTER  # a longer one ends a voice, unless its part has only that voice
LONGEST_SILENCE = 16 * QUARTER  # a longer one ends any melody
MOST_SUCCESSORS = 24  # notes looked at from each note, which bounds the time in thick music
WORST_LINK = 20  # in semitones; the other costs of a link are counted in them too
PART_STRIDE = 256


class Voices:
    """Notes in order of onset and pitch, each linked to the next of its voice.

    A note is known by its place in that order. A doubled note is kept once in each part that plays it.

    Args:
        ticks: Each note's quantised onset, at 48 ticks to the quarter note, in any order.
        lengths: Its length in ticks.
        pitches: Its MIDI number.
        parts: The number of its part. A voice stays within one part.
        rows: What to call each note in results. By default, its place in these arguments.
    """

    def __init__(
        self,
        ticks: ArrayLike,
        lengths: ArrayLike,
        pitches: ArrayLike,
        parts: ArrayLike,
        rows: Ints | None = None,
    ) -> None:
        ticks, lengths, pitches, parts = (np.asarray(a, np.int64) for a in (ticks, lengths, pitches, parts))
        keys = _keys(ticks, pitches, parts)
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(
            np.diff(keys[order], prepend=keys[order[:1]] - 1) | np.diff(parts[order], prepend=0)
        )
        self.lengths: Ints = np.maximum(np.maximum.reduceat(lengths[order], firsts), 1)
        order = order[firsts]
        self.rows: Ints = order if rows is None else rows[order]
        self.ticks: Ints = ticks[order]
        self.pitches: Ints = pitches[order]
        self.parts: Ints = parts[order]
        self._keys = keys[order]

    def __len__(self) -> int:
        return len(self.ticks)

    def from_the_top(self) -> "Voices":
        """The same notes with the parts numbered from the highest down, whatever order they came in."""
        parts = [np.flatnonzero(self.parts == part) for part in np.unique(self.parts)]
        notes = np.column_stack([self.ticks, self.pitches, self.lengths])
        parts.sort(key=lambda own: (-self.pitches[own].mean(), notes[own].tobytes()))
        numbers = np.empty_like(self.parts)
        for number, own in enumerate(parts):
            numbers[own] = number
        return Voices(self.ticks, self.lengths, self.pitches, numbers, self.rows)

    def of_rows(self, rows: Ints) -> Ints:
        """The notes that have these `rows`, in order."""
        return np.flatnonzero(np.isin(self.rows, rows))

    def nearest(self, ticks: Ints, pitches: Ints, parts: Ints) -> Ints:
        """The note closest to each place: first in time, then in pitch, and then in part."""
        keys = _keys(ticks, pitches, parts)
        above = np.minimum(self._keys.searchsorted(keys), len(self) - 1)
        below = np.maximum(above - 1, 0)
        return np.where(keys - self._keys[below] < self._keys[above] - keys, below, above)

    def lines(self) -> list[Ints]:
        """The notes of each voice, and of each part's top line."""
        return [
            line
            for notes, owners in ((self.by_voice, self.voice), (self.top_lines, self.parts))
            for line in np.split(notes, np.flatnonzero(np.diff(owners[notes])) + 1)
        ]

    def are_linked(self, a: Ints, b: Ints) -> Flags:
        """Whether b comes straight after a, in its voice or in the top line of its part."""
        return (self.following[a] == b) | (self.following_on_top[a] == b)

    @property
    def next_notes(self) -> tuple[Ints, Ints]:
        """The two readings of how a melody goes on."""
        return self.following, self.following_on_top

    @cached_property
    def following(self) -> Ints:
        """The next note of each note's voice, or NONE. The closest links are made first."""
        order, clock, lengths = self._by_part, self._part_clock, self.lengths
        starts = clock.searchsorted(clock + np.maximum(lengths[order] // 2, 1))
        stops = clock.searchsorted(clock + lengths[order] + LONGEST_REST, "right")
        is_given = self.is_solo & self._is_top_of_part
        stops = np.where(is_given[order], starts, np.minimum(stops, starts + MOST_SUCCESSORS))
        a, b = (order[places] for places in expand_ranges(starts, stops))
        leaps = np.abs(self.pitches[a] - self.pitches[b])
        rests = (self.ticks[b] - self.ticks[a] - lengths[a]) / QUARTER
        costs = leaps + np.where(rests > 0, 4 * (rests > 0.1) + 6 * rests, -16 * rests * QUARTER / lengths[a])
        near = np.flatnonzero((costs < WORST_LINK + 2) & ~is_given[b])
        a, b, is_top = a[near], b[near], self._is_top_of_part
        costs = costs[near] + 3 * (self.is_inner[a] != self.is_inner[b])
        costs += 2 * (is_top[a] != is_top[b]) - 2 * (is_top[a] & is_top[b])
        best = np.argsort(costs, kind="stable")[: np.count_nonzero(costs < WORST_LINK)]
        a, b, following = a[best], b[best], np.where(is_given, self.following_on_top, NONE)
        while len(a):
            # A link that is the best of both its notes is made, and their other links are dropped.
            ranks, best_from, best_to = np.arange(len(a)), *np.full((2, len(self)), len(a))
            np.minimum.at(best_from, a, ranks)
            np.minimum.at(best_to, b, ranks)
            made = (best_from[a] == ranks) & (best_to[b] == ranks)
            following[a[made]], best_to[b[made]] = b[made], NONE
            is_open = (following[a] == NONE) & (best_to[b] != NONE)
            a, b = a[is_open], b[is_open]
        return following

    @cached_property
    def following_on_top(self) -> Ints:
        """The next note of the part's top line, for a note of that line, or NONE."""
        tops, following = self.top_lines, np.full(len(self), NONE)
        is_soon = np.diff(self.ticks[tops]) - self.lengths[tops[:-1]] <= LONGEST_SILENCE
        following[tops[:-1]] = np.where(is_soon & (np.diff(self.parts[tops]) == 0), tops[1:], NONE)
        return following

    @cached_property
    def preceding(self) -> Ints:
        """The note before in each note's voice, or NONE."""
        preceding, linked = np.full(len(self), NONE), np.flatnonzero(self.following != NONE)
        preceding[self.following[linked]] = linked
        return preceding

    @cached_property
    def voice(self) -> Ints:
        """The first note of each note's voice."""
        first = np.where(self.preceding == NONE, np.arange(len(self)), self.preceding)
        while (first != (earlier := first[first])).any():
            first = earlier
        return first

    @cached_property
    def by_voice(self) -> Ints:
        """The notes of one voice after another."""
        return np.argsort(self.voice, kind="stable")

    @cached_property
    def top_lines(self) -> Ints:
        """The top line of one part after another."""
        order, clock = self._by_part, self._part_clock
        return order[top_line(clock, self.pitches[order], clock + self.lengths[order])]

    @cached_property
    def onset_numbers(self) -> Ints:
        """Counts up from 0, and is equal for notes that are struck together."""
        return np.cumsum(np.diff(self.ticks, prepend=self.ticks[:1]) != 0)

    @cached_property
    def place_in_voice(self) -> Ints:
        """Counts up by one along each voice."""
        places = np.empty(len(self), np.int64)
        places[self.by_voice] = np.arange(len(self))
        return places

    @cached_property
    def is_covered(self) -> Flags:
        """Whether a higher note hides it. A part that plays one note at a time is heard under the others."""
        return np.where(self.is_solo, self.is_hidden, self.is_under_another)

    @cached_property
    def is_in_background(self) -> Flags:
        """As `is_covered`, but a low part is less likely to have the tune even if it is heard."""
        heights = np.bincount(self.parts, self.pitches - self.pitches.mean())
        return self.is_covered | self.is_under_another & (heights[self.parts] < 0)

    @cached_property
    def is_under_another(self) -> Flags:
        """Whether a higher note of any part sounds."""
        places = self.ticks * STRIDE + self.pitches
        tops = top_line(self.ticks, self.pitches, self.ticks + self.lengths)
        return find_sorted(places[tops], places) == NONE

    @cached_property
    def period(self) -> int:
        """A stand-in for the bar: two or three quarters, whichever the rhythm more often comes round in."""
        rhythms = np.sort(self.ticks * 1024 + np.minimum(self.gaps, 1023))

        def returns(*lags: int) -> int:
            later = rhythms + np.array(lags)[:, None] * QUARTER * 1024
            return int(np.count_nonzero(find_sorted(rhythms, later) != NONE))

        return (3 if returns(3, 6) > returns(4, 8) else 2) * QUARTER

    @cached_property
    def is_hidden(self) -> Flags:
        """Whether a higher note of its own part sounds."""
        return ~self._is_top_of_part

    @cached_property
    def is_inner(self) -> Flags:
        """Whether the note lies under another of its own chord."""
        order, inner = self._by_part, np.zeros(len(self), bool)
        is_together = (np.diff(self._part_clock) == 0) & (np.diff(self.lengths[order]) == 0)
        inner[order[:-1]] = is_together & (np.diff(self.pitches[order]) <= 12)
        return inner

    @cached_property
    def gaps(self) -> Ints:
        """Ticks until the voice's next note, counting no more than the longest rest."""
        longest = self.lengths + LONGEST_REST
        return np.where(
            self.following == NONE, longest, np.minimum(self.ticks[self.following] - self.ticks, longest)
        )

    @cached_property
    def rest_after(self) -> Floats:
        """Quarters of silence in the voice after the note, up to 1."""
        return np.clip((self.gaps - self.lengths) / QUARTER, 0, 1)

    @cached_property
    def rest_before(self) -> Floats:
        """Quarters of silence in the voice before the note, up to 1."""
        return np.where(self.preceding == NONE, 1, self.rest_after[self.preceding])

    @cached_property
    def opening(self) -> Floats:
        """Up to 1, how well the note would start a figure: it follows a rest or a longer note."""
        return np.maximum(self.rest_before > 0, -self.lengthening)

    @cached_property
    def closing(self) -> Floats:
        """Up to 1, how well it would end one: a rest follows, or it is longer than the note before."""
        return np.maximum(self.rest_after > 0, self.lengthening)

    @cached_property
    def lengthening(self) -> Floats:
        """From -1 for a note a quarter as long as the one before it, to 1 for one four times as long."""
        before = np.where(self.preceding == NONE, 2 * LONGEST_REST, self.gaps[self.preceding])
        return np.clip(np.log2(self.gaps / before) / 2, -1, 1)

    @cached_property
    def surprises(self) -> Floats:
        """(3, notes): in nats, how rare here the time, direction and size of each note's next step are.

        A step is judged given the one before, since runs and accompaniments go on as they began.
        """
        leaps = (
            np.clip(np.rint((self.pitches[self.following] - self.pitches) * 7 / 12), -7, 7).astype(np.int64)
            + 7
        )
        ways, gaps = (
            np.sign(leaps - 7) + 1,
            np.unique(np.minimum(self.gaps, 8 * QUARTER), return_inverse=True)[1],
        )
        gap_before, leap_before = gaps[self.preceding] * (gaps.max() + 1), leaps[self.preceding] * 16
        pairs = (
            (gap_before, gap_before + gaps),
            (leap_before, leap_before + ways),
            (leap_before + ways, leap_before + leaps),
        )
        return np.log([(np.bincount(given)[given] + 2) / np.bincount(both)[both] for given, both in pairs])

    @cached_property
    def _by_part(self) -> Ints:
        return np.argsort(self.parts, kind="stable")

    @cached_property
    def _part_clock(self) -> Ints:
        """The onsets in order of part, with the parts laid far apart."""
        span = np.ptp(self.ticks) + self.lengths.max() + 2 * LONGEST_REST if len(self) else 0
        return (self.parts * span + self.ticks)[self._by_part]

    @cached_property
    def _is_top_of_part(self) -> Flags:
        return np.bincount(self.top_lines, minlength=len(self)) > 0

    @cached_property
    def is_solo(self) -> Flags:
        """Whether the note's part mostly plays one note at a time, so that its top line is its voice."""
        order = self._by_part
        overlaps = np.append(np.diff(self._part_clock) < 0.75 * self.lengths[order[:-1]], False)[: len(self)]
        return (np.bincount(self.parts[order], overlaps) <= 0.15 * np.bincount(self.parts))[self.parts]


def _keys(ticks: Ints, pitches: Ints, parts: Ints) -> Ints:
    return (ticks * STRIDE + pitches) * PART_STRIDE + (parts & (PART_STRIDE // 4 - 1))
