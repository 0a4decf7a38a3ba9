"""Links note to note, and joins the links into voices.

The voices model gives each link a *cost*, which is below 0 if a melody may well take it. A link's
*excess* is how far that exceeds the least cost of leaving its first note, or of reaching its second. So a
lone melody has no excess however it leaps, and nor has the plainest way through a row of chords. No division
into voices is right everywhere, so a figure may also be sought along every link of small excess.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import NONE, Flags, Floats, Ints, find_sorted
from motivic.melody.top_line import top_line
from motivic.models.runner import load_network
from motivic.music.notes import STRIDE
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

OCTAVE = 12
LONGEST_REST = 2 * QUARTER  # a longer one ends a voice, unless its part has only that voice
LONGEST_GAP = 32 * QUARTER  # no line joins onsets that lie this far apart
MOST_SPAN, SPANS = 32, 256  # a link arrives up to so many notes later, or in the top line under so many
LINK_TRAITS = 12
# Costs are small integers, which numpy adds quickest.
COST_OF_A_NAT, COST_OF_AN_EXCESS, IMPOSSIBLE = 32, 6, 8192
NO_LINK, SLIGHT = 36, 2  # excesses: one that no link reaches, and that of a long rest or a jump on top
PART_STRIDE = 256


class Links(NamedTuple):
    """The plausible links. A note is known by its place in `Voices.by_part`."""

    sources: Ints
    spans: Ints  # how many notes later each arrives
    costs: NDArray[np.int16]
    excesses: NDArray[np.int16]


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

    def excesses(self, notes: Ints, later: Ints) -> Ints:
        """That of the link between each two notes, or NO_LINK."""
        keys, excesses = self._sorted_links
        sources, targets = self._place_in_part[notes], self._place_in_part[later]
        return excesses[find_sorted(keys, sources * SPANS + (targets - sources).clip(0, SPANS) % SPANS)]

    def link_traits(self) -> Iterator[tuple[dict[str, NDArray], Flags]]:
        """What the voices model reads of the link from each note of `by_part`, and whether it is possible.

        It yields the links to the next note, then those to the next but one, and so on. Each pass takes all
        notes at once, in small integers and without branches.
        """
        order, count = self.by_part, len(self)

        def padded(values: ArrayLike, padding: int = 0) -> NDArray[np.int16]:
            return np.append(values, np.full(MOST_SPAN + 1, padding)).astype(np.int16)

        waits = padded(np.append(LONGEST_GAP, np.diff(self.clock)), LONGEST_GAP)
        is_lowest, is_highest = padded(waits > 0), padded(waits[1:] > 0)
        held = self.lengths[order].clip(max=LONGEST_GAP).astype(np.int16)
        pitches, tops = padded(self.pitches[order]), padded(~self.is_hidden[order])
        values, mostly_held = padded(np.rint(np.log2(held / QUARTER))), held - held // 4
        has_company = padded((waits[1:][:count] < mostly_held) | (waits[:count] == 0))
        gaps, onsets, is_accompanied = np.zeros((3, count), np.int16)
        # How near the nearest pitch lies, of the notes passed so far, and of those struck before this onset.
        nearest, room = np.full((2, count), OCTAVE + 1, np.int16)
        for span in range(1, MOST_SPAN + 1):
            later = slice(span, span + count)
            gaps = np.minimum(gaps + waits[later], LONGEST_GAP)
            leaps, is_soon = np.abs(pitches[later] - pitches[:count]), gaps < LONGEST_GAP
            onsets += is_lowest[later]
            room -= (room - nearest) * is_lowest[later]
            nearest -= np.maximum(nearest - leaps, 0) * (gaps > 0)
            is_accompanied |= has_company[span - 1 :][:count]
            crowding, has_rest = np.maximum(OCTAVE * 2 // 3 - room, 0), gaps > held
            traits = {
                "semitones": leaps,
                "crowding": crowding,
                "crowding in a rest": crowding * has_rest,
                "onsets passed": onsets,
                "rest": has_rest,
                "sixteenths of rest": np.minimum(gaps - held, LONGEST_REST) // (QUARTER // 4) * has_rest,
                "overlap": gaps < mostly_held,
                "leaves or joins the top line": tops[later] ^ tops[:count],
                "both highest in their chords": is_highest[later] & is_highest[:count],
                "both lowest in their chords": is_lowest[later] & is_lowest[:count],
                "note value": values[:count],
                "same note value": values[later] == values[:count],
            }
            # Where one note sounds at a time, a melody passes over none within an octave.
            yield traits, ((is_accompanied > 0) | (room > OCTAVE)) & (gaps > 0) & is_soon
            if not (has_company.any() or (is_soon & (nearest > OCTAVE)).any()):
                return

    @cached_property
    def links(self) -> Links:
        """Those whose excess is under NO_LINK."""
        count, rows, excuses, weights = len(self), [], [], _link_weights()
        reaching = np.full(count + MOST_SPAN, IMPOSSIBLE // 4, np.int16)
        for span, (traits, is_possible) in enumerate(self.link_traits(), 1):
            costs = np.int16(IMPOSSIBLE) * ~is_possible + weights[-1]
            for weight, values in zip(weights, traits.values(), strict=False):
                costs += weight * values
            np.minimum(reaching[span:][:count], costs, out=reaching[span:][:count])
            rows.append(costs)
            excuses.append(np.minimum(traits["semitones"], OCTAVE) * 2 // 3)
        leaving = np.min(rows, axis=0).clip(max=IMPOSSIBLE // 4)
        least = np.int16(SLIGHT) * (np.diff(self.clock, append=0) - self.lengths[self.by_part] > LONGEST_REST)
        tops, top_spans = self._links_on_top()
        found: list[tuple[NDArray, ...]] = []
        for span, (costs, excuse) in enumerate(zip(rows, excuses, strict=True), 1):
            # A leap is partly excused, since a figure with leaps turns up less often by chance.
            excesses = (costs - (leaving + reaching[span:][:count]) // 2) // COST_OF_AN_EXCESS - excuse
            on_top = tops[top_spans == span]
            excesses[on_top] = np.minimum(excesses[on_top], SLIGHT)
            kept = np.flatnonzero(excesses < NO_LINK)
            found.append(
                (kept, np.full(len(kept), span), costs[kept], np.maximum(excesses[kept], least[kept]))
            )
        far = np.flatnonzero(top_spans > len(rows))
        found.append((tops[far], top_spans[far], *np.full((len(far), 2), (IMPOSSIBLE, SLIGHT), np.int16).T))
        return Links(*map(np.concatenate, zip(*found, strict=True)))

    def _links_on_top(self) -> tuple[Ints, Ints]:
        """Sources and spans: to the top line's next note, and to its first once the source has ended."""
        tops = self._place_in_part[self.top_lines]
        clock, nexts = self.clock[tops], np.arange(1, len(tops) + 1)
        laters = clock.searchsorted(clock + self.lengths[self.top_lines])
        sources, targets = np.append(tops, tops[laters != nexts]), np.append(nexts, laters[laters != nexts])
        sources, targets = sources[targets < len(tops)], tops[targets[targets < len(tops)]]
        is_near = (self.clock[targets] - self.clock[sources] < LONGEST_GAP) & (targets - sources < SPANS)
        return sources[is_near], (targets - sources)[is_near]

    @cached_property
    def following(self) -> Ints:
        """The next note of each note's voice, or NONE. The cheapest links are made first."""
        sources, spans, costs, _ = self.links
        a, b, is_given = self.by_part[sources], self.by_part[sources + spans], self.is_solo & ~self.is_hidden
        gaps, lengths = self.ticks[b] - self.ticks[a], self.lengths[a]
        is_open = (costs < 0) & (2 * gaps >= lengths) & (gaps - lengths <= LONGEST_REST)
        best = np.flatnonzero(is_open & ~is_given[a] & ~is_given[b])
        best = best[np.argsort(costs[best], kind="stable")]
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
        is_soon = np.diff(self.clock[self._place_in_part[tops]]) < LONGEST_GAP
        following[tops[:-1]] = np.where(is_soon, tops[1:], NONE)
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
        order, clock = self.by_part, self.clock
        return order[top_line(clock, self.pitches[order], clock + self.lengths[order].clip(max=LONGEST_GAP))]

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
        places = self.ticks * STRIDE + self.pitches
        tops = top_line(self.ticks, self.pitches, self.ticks + self.lengths)
        return np.where(self.is_solo, self.is_hidden, find_sorted(places[tops], places) == NONE)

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
        return np.bincount(self.top_lines, minlength=len(self)) == 0

    @cached_property
    def is_inner(self) -> Flags:
        """Whether the note lies under another of its own chord."""
        order, inner = self.by_part, np.zeros(len(self), bool)
        is_together = (np.diff(self.clock) == 0) & (np.diff(self.lengths[order]) == 0)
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
    def by_part(self) -> Ints:
        """The notes of one part after another."""
        return np.argsort(self.parts, kind="stable")

    @cached_property
    def clock(self) -> Ints:
        """The onsets of `by_part`. It runs on from part to part, and no wait is over LONGEST_GAP."""
        ticks, parts = self.ticks[self.by_part], self.parts[self.by_part]
        waits = np.diff(ticks, prepend=ticks[:1]).clip(max=LONGEST_GAP)
        return np.cumsum(np.where(np.diff(parts, prepend=parts[:1]), LONGEST_GAP, waits))

    @cached_property
    def _place_in_part(self) -> Ints:
        return np.argsort(self.by_part, kind="stable")

    @cached_property
    def _sorted_links(self) -> tuple[Ints, Ints]:
        keys = self.links.sources * SPANS + self.links.spans
        order = np.argsort(keys, kind="stable")
        return keys[order], np.append(self.links.excesses[order], NO_LINK)

    @cached_property
    def is_solo(self) -> Flags:
        """Whether the note's part mostly plays one note at a time, so that its top line is its voice."""
        order = self.by_part
        overlaps = np.append(np.diff(self.clock) < 0.75 * self.lengths[order[:-1]], False)[: len(self)]
        return (np.bincount(self.parts[order], overlaps) <= 0.15 * np.bincount(self.parts))[self.parts]


def _link_weights() -> NDArray[np.int16]:
    """What each trait adds to a cost, and last the cost without any.

    The model is linear, so it is asked once, and not for each of the billion links of a large index.
    """
    *with_one, without = -load_network("voices")(traits=np.eye(LINK_TRAITS + 1, LINK_TRAITS))["log_odds"]
    return np.rint(COST_OF_A_NAT * np.append(with_one - without, without)).astype(np.int16)


def _keys(ticks: Ints, pitches: Ints, parts: Ints) -> Ints:
    return (ticks * STRIDE + pitches) * PART_STRIDE + (parts & (PART_STRIDE // 4 - 1))
