"""Candidate figures: the runs of notes along a voice that come back.

Runs with one rhythm and contour are a family. Those of a family that also share their intervals, counted in
steps of the scale, are a kind.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from motivic.arrays import Flags, Floats, Ints
from motivic.melody.alignment import scale_steps
from motivic.melody.lines import LONGEST_REST, Voices
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

SHORTEST_RUN, LONGEST_RUN = 3, 24  # notes
USUAL_NOTES, USUAL_TICKS, USUAL_COUNT = 7, 4 * QUARTER, 8
LONGEST_REST_WITHIN = 4 * QUARTER
BATCH = 100_000  # runs that are measured at once, which bounds memory
HASH = 0x1E3779B97F4A7C15  # odd, so that multiplying by it loses nothing
NEVER = 1 << 31


class VoiceChain:
    """Every voice and then the tune, end to end. Each array has an entry for each place along them."""

    def __init__(self, voices: Voices, tune: Ints) -> None:
        self.voices = voices
        self.notes = np.append(voices.by_voice, tune)
        self.is_in_tune = np.isin(self.notes, tune)
        self.is_after_voices = np.arange(len(self.notes)) >= len(voices)
        after = np.roll(self.notes, -1)
        self.ticks, self.pitches = voices.ticks[self.notes], voices.pitches[self.notes]
        lengths, gaps = voices.lengths[self.notes], voices.ticks[after] - self.ticks
        is_voiced = voices.following[self.notes] == after
        self.goes_on = is_voiced | self.is_after_voices
        self.goes_on &= gaps - lengths <= LONGEST_REST_WITHIN
        self.goes_on[[len(voices) - 1, -1]] = False
        self.strays = self.goes_on & ~is_voiced
        self.gaps = np.where(self.goes_on, gaps, lengths + LONGEST_REST)
        self.rests = np.clip((self.gaps - lengths) / QUARTER, 0, 1)
        leaps = (voices.pitches[after] - self.pitches) * self.goes_on
        self.steps = scale_steps(leaps)
        # The end of a line is like nothing else.
        self.family_codes = np.where(self.goes_on, self.gaps * 4 + np.sign(leaps) + 2, -np.arange(len(after)))
        self.kind_codes = self.gaps * 256 + self.steps + 128

    @cached_property
    def openings(self) -> tuple[Ints, Floats]:
        """Where the rhythm and contour of each three notes next come, and the log of how often they do."""
        kinds = numbered(self.family_codes * HASH + np.roll(self.family_codes, -1))
        order, following = np.argsort(kinds, kind="stable"), np.full(len(kinds), NEVER)
        following[order[:-1]] = np.where(np.diff(kinds[order]) == 0, order[1:], NEVER)
        return following, np.log(np.bincount(kinds)[kinds])


@dataclass(frozen=True)
class Runs:
    """Stretches of the chain. Each array has an entry for each run."""

    chain: VoiceChain
    places: Ints  # of the first note
    sizes: Ints
    families: Ints
    kinds: Ints
    longest: Ints  # of the gaps between its notes
    shortest: Ints
    in_rhythm: Ints  # how many runs have its rhythm, whether or not their contour recurs

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: Ints) -> "Runs":
        return Runs(self.chain, *(getattr(self, column.name)[rows] for column in fields(self)[1:]))

    @cached_property
    def lasts(self) -> Ints:
        return self.places + self.sizes - 1

    @cached_property
    def ticks(self) -> Ints:
        return self.chain.ticks[self.places]

    @cached_property
    def spans(self) -> Ints:
        """Ticks from the first onset to the last."""
        return self.chain.ticks[self.lasts] - self.ticks

    def over_steps(self, values: Floats | Flags) -> Floats:
        """The sum of a value of each place, over each run but for its last note."""
        sums = np.cumsum(values, dtype=np.float64) - values
        return sums[self.lasts] - sums[self.places]

    def traits(self) -> dict[str, Floats | Flags]:
        """What tells a motif from any other run that recurs: its shape, its setting and its returns."""
        chain, voices, places, lasts = self.chain, self.chain.voices, self.places, self.lasts
        pitches, gaps, steps = chain.pitches, chain.gaps, self.sizes - 1

        def share(flags: Flags) -> Floats:
            return self.over_steps(flags) / steps

        def mean(groups: Ints, values: Floats | Flags | Ints) -> Floats:
            return (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]

        # Along each family in order of time, every run is compared with its neighbours.
        ticks, spans = self.ticks, self.spans
        order = np.argsort(self.families * NEVER + ticks)
        earlier, later = np.empty((2, len(self)), np.int64)
        earlier[order], later[order] = np.roll(order, 1), np.roll(order, -1)
        has_earlier = (self.families[earlier] == self.families) & (ticks[earlier] < ticks)
        since = np.where(has_earlier, ticks - ticks[earlier], NEVER)
        nearest = np.minimum(since, since[later])
        returns = np.maximum(np.bincount(self.families, has_earlier), 1)[self.families]

        def agreement(flags: Flags) -> Floats:
            return np.bincount(self.families, flags & has_earlier)[self.families] / returns

        is_steady = gaps == np.roll(gaps, -1)
        opens = np.roll(~chain.goes_on, 1)
        log_gaps = np.log2(gaps)
        log_before = np.where(opens, np.log2(2 * LONGEST_REST), np.roll(log_gaps, 1))
        longest, span = np.log2(self.longest), np.log(spans / USUAL_TICKS)
        onsets = voices.onset_numbers[chain.notes]
        before, after = chain.family_codes[places - 1], chain.family_codes[lasts]
        next_alike, log_counts = chain.openings
        own = {
            "stray": share(chain.strays),
            "rest_before": np.where(opens, 1, np.roll(chain.rests, 1))[places],
            "first_gap": np.clip(log_gaps - log_before, -2, 2)[places],
            "gap_before": np.clip(log_before[places] - longest, -2, 2),
            "overlaps_itself": nearest < spans,
        }
        covered, gap_after = (
            share(voices.is_covered[chain.notes]),
            np.clip(log_gaps[lasts] - longest, -2, 2),
        )
        return {
            **own,
            **{f"{name}_in_kind": mean(self.kinds, values) for name, values in own.items()},
            "covered": covered,
            "in_tune": share(chain.is_in_tune),
            "in_tune_in_family": mean(self.families, share(chain.is_in_tune)),
            "covered_in_family": mean(self.families, covered),
            "gap_after": gap_after,
            "gap_after_in_family": mean(self.families, gap_after),
            "inner": share(voices.is_inner[chain.notes]),
            "oscillates": share(is_steady & (pitches == np.roll(pitches, -2))),
            "broken_chord": share(
                is_steady & ((pitches == np.roll(pitches, -3)) | (pitches == np.roll(pitches, -4)))
            ),
            "stepwise": share(np.abs(chain.steps) == 1),
            "changes_of_pace": share(np.roll(~is_steady, 1)),
            "range_of_pace": np.minimum(longest - np.log2(self.shortest), 3),
            "rests_within": np.minimum(self.over_steps(chain.rests), 2),
            "slower_than_the_rest": np.log((onsets[lasts] - onsets[places] + 1) / self.sizes),
            "span": span,
            "unusual_span": span**2,
            "unusual_size": np.log(self.sizes / USUAL_NOTES) ** 2,
            "unusual_count": np.log(np.bincount(self.kinds)[self.kinds] / USUAL_COUNT) ** 2,
            "unusual_count_in_family": np.log((returns + 1) / (1.5 * USUAL_COUNT)) ** 2,
            "restated_at_once": mean(self.families, nearest <= spans + gaps[lasts] + QUARTER),
            "same_place_in_bar": agreement(since % voices.period == 0),
            "same_before": agreement(before == before[earlier]),
            "same_after": agreement(after == after[earlier]),
            # A figure that holds its own opening again is two, and one that leads straight into it is whole.
            "opens_again_within": next_alike[places] < lasts - 1,
            "opens_again_after": mean(self.families, np.isin(next_alike[places] - lasts, (0, 1))),
            "commoner_head": log_counts[places] - np.log(returns + 1),
            "commoner_tail": log_counts[lasts - 2] - np.log(returns + 1),
            "commoner_before": log_counts[places - 1] - log_counts[places],
            "commoner_after": log_counts[lasts - 1] - log_counts[lasts - 2],
            "rest_after_in_family": mean(self.families, chain.rests[lasts] > 0),
            "last_gap_in_family": mean(self.families, np.clip(log_gaps - log_before, -2, 2)[lasts]),
            "leap_after_in_family": mean(self.families, np.minimum(np.abs(chain.steps), 7)[lasts]),
            "rests": np.minimum(self.over_steps(chain.rests > 0), 3),
        }


def recurring_runs(chain: VoiceChain) -> Iterator[Runs]:
    """The runs whose family has another, in batches. Each batch holds all the runs of some sizes."""
    # Of the parts that play a run together, the first in this order stands for all.
    places = np.flatnonzero(chain.goes_on)
    places = places[np.lexsort((-chain.pitches[places], ~chain.is_in_tune[places]))]
    codes = np.stack([chain.gaps, chain.family_codes, chain.kind_codes])
    hashes, longest, shortest = codes[:, places], chain.gaps[places], chain.gaps[places]
    strays, batch = np.cumsum(chain.strays) - chain.strays, []
    for size in range(SHORTEST_RUN, LONGEST_RUN + 1):
        step = places + size - 2
        rhythms, families, kinds = hashes = hashes * HASH + codes[:, step]
        longest, shortest = np.maximum(longest, chain.gaps[step]), np.minimum(shortest, chain.gaps[step])
        # The tune's run that keeps to one voice is there already, and so is one that a part doubles.
        is_new = ~chain.is_after_voices[places] | (strays[step] + chain.strays[step] > strays[places])
        rows = np.flatnonzero(is_new & chain.goes_on[step])
        rows = rows[np.unique(kinds[rows] * HASH + chain.ticks[places[rows]], return_index=True)[1]]
        columns = places, np.full_like(places, size), families, kinds, longest, shortest
        found = np.stack([*(column[rows] for column in columns), _counts(rhythms[rows])])
        batch.append(found[:, _counts(families[rows]) >= 2])
        kept = np.flatnonzero(chain.goes_on[step])
        places, hashes, longest, shortest = places[kept], hashes[:, kept], longest[kept], shortest[kept]
        if size == LONGEST_RUN or sum(each.shape[1] for each in batch) >= BATCH:
            found, batch = np.hstack(batch), []
            found[2:4] = numbered(found[2]), numbered(found[3])
            yield Runs(chain, *found)


def _counts(values: Ints) -> Ints:
    """How often each value occurs."""
    numbers = numbered(values)
    return np.bincount(numbers)[numbers]


def numbered(values: Ints) -> Ints:
    """Small numbers that are equal where the values are."""
    return np.unique(values, return_inverse=True)[1]
