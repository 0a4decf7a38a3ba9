"""Measures how like its figure each alignment is, and how well it is set off from the music around it."""

from functools import cached_property

import numpy as np

from motivic.arrays import Flags, Floats, Ints
from motivic.melody.alignment import (
    MISSING,
    OFF_VOICE,
    ORNAMENT,
    OTHER_PART,
    RETURN,
    Alignments,
    Figures,
    interval_likeness,
    rhythm_cost,
)
from motivic.melody.figure import Relation
from motivic.melody.voices import LONGEST_REST, Voices
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

INVERTED, STRETCHED, OTHER_LENGTHS = 0.9, 0.98, 0.02  # what these leave of a score, or take from it
FAR = 1 << 36  # ticks that keep the times of two figures apart
GOOD = 0.7  # a score
LONG_REST = 0.25  # what one costs, within a figure that has no rhythm to say that it belongs there
DISTINCTIVE_NOTES = 6  # a shorter figure turns up by chance: inverted, in another rhythm, or across voices
FRAGMENT = 0.75  # a statement that spans less of its figure is one


class Comparison:
    """Alignments measured step by step. Arrays about steps run parallel to `found.notes`, where each step
    stands with the note that it leads to, and a first note has a step of nothing."""

    def __init__(self, voices: Voices, figures: Figures, found: Alignments) -> None:
        self.voices, self.figures, self.found = voices, figures, found
        notes, models, owners = found.notes, found.models, found.owners
        self.is_step = np.ones(len(notes), bool)
        self.is_step[found.firsts] = False
        before = np.arange(len(notes)) - self.is_step
        self.sources, self.source_models = notes[before], models[before]
        self.sizes = figures.sizes[found.figures]
        self.starts, self.ends = notes[found.firsts], notes[found.lasts]
        self.head = models[found.firsts] - figures.firsts[found.figures]  # notes missing at the start
        self.span = models[found.lasts] - models[found.firsts] + 1
        self.is_fragment = self.span < FRAGMENT * self.sizes

        self.leaps = figures.interval(voices.pitches[notes] - voices.pitches[self.sources])
        self.wanted = found.signs[owners] * figures.interval(
            figures.pitches[models] - figures.pitches[self.source_models]
        )
        errors = self.leaps - self.wanted
        self.likeness = np.maximum(
            interval_likeness()[self.wanted, self.leaps], RETURN * (errors == -errors[before])
        )
        self.gaps = voices.ticks[notes] - voices.ticks[self.sources]
        stretches = found.stretches[owners]
        due = stretches * (figures.ticks[models] - figures.ticks[self.source_models])
        self.lateness = rhythm_cost(self.gaps, due) * figures.has_rhythm
        shortening = np.log2(stretches * figures.lengths[models] / voices.lengths[notes]) * figures.has_rhythm
        self.other_length = np.minimum(np.abs(shortening), 1)

        is_stray = self.is_step & ~voices.are_linked(self.sources, notes)
        # Notes of the same voice are ornaments only where they cut short a note of the figure.
        may_add = shortening[before] > 0.4 if figures.has_rhythm else voices.is_solo[notes]
        is_ornament = is_stray & (voices.voice[notes] == voices.voice[self.sources]) & may_add
        self.added = is_ornament * (voices.place_in_voice[notes] - voices.place_in_voice[self.sources] - 1)
        self.is_stray = is_stray & ~is_ornament
        self.crosses = voices.parts[notes] != voices.parts[self.sources]
        self.gains = (self.likeness - self.lateness) * self.is_step
        self.gains -= OFF_VOICE * self.is_stray + OTHER_PART * self.crosses + ORNAMENT * is_ornament
        if not figures.has_rhythm:
            self.gains -= LONG_REST * (self.gaps - voices.lengths[self.sources] > LONGEST_REST)

    def take(self, rows: Ints) -> "Comparison":
        return Comparison(self.voices, self.figures, self.found.take(rows))

    @cached_property
    def earned(self) -> Floats:
        """Up to 1 for each step of the figure."""
        return self.found.total(self.gains) - MISSING * (self.span - self.found.counts)

    @cached_property
    def scores(self) -> Floats:
        """From 0 to 1, which is an exact statement in one voice."""
        found = self.found
        scores = (
            self.earned / (self.sizes - 1) - OTHER_LENGTHS * found.total(self.other_length) / found.counts
        )
        return (
            np.maximum(scores, 0)
            * np.where(found.signs < 0, INVERTED, 1)
            * np.where(found.stretches != 1, STRETCHED, 1)
        )

    @cached_property
    def has_exact_intervals(self) -> Flags:
        found = self.found
        return (found.counts == self.sizes) & (
            found.total((self.leaps != self.wanted) | (self.added > 0)) == 0
        )

    @cached_property
    def is_on_time(self) -> Flags:
        return self.found.total(self.lateness) == 0

    @cached_property
    def strays(self) -> Floats:
        """How often it leaves a voice, as a chance path through chords does.

        Voices are only estimated, so that counts for less where the notes join, lie on top, or have the
        right lengths.
        """
        joins = self.gaps == self.voices.lengths[self.sources]
        on_top = ~self.voices.is_hidden[self.sources] & ~self.voices.is_hidden[self.found.notes]
        strays = self.is_stray * np.where(joins | on_top, 0.5, 1) + self.crosses
        if self.figures.has_rhythm:
            strays *= np.where(self.other_length < 0.2, 0.5, 1)
        return self.found.total(strays)

    @cached_property
    def is_exact(self) -> Flags:
        """The figure's intervals and rhythm in one line, in whatever key and note values."""
        found = self.found
        is_whole = (
            (found.counts == self.sizes) & (found.total(self.leaps != self.wanted) == 0) & (found.signs > 0)
        )
        is_a_line = self.strays <= np.maximum((self.sizes - 2) / 2, self.sizes - 3.5)
        # So many notes on time are no chance, whatever the voices are taken to be.
        is_long = (
            (self.sizes >= DISTINCTIVE_NOTES)
            & (found.total(self.crosses) <= self.sizes // 4)
            & self.figures.has_rhythm
        )
        return is_whole & self.is_on_time & (is_long | self.has_exact_intervals & is_a_line)

    @cached_property
    def origins(self) -> Ints:
        """The tick at which the figure's first note would fall, going by the middle note found."""
        found, figures = self.found, self.figures
        middles = found.firsts + found.counts // 2
        if not figures.has_rhythm:
            return self.voices.ticks[self.starts]
        lead = figures.ticks[found.models[middles]] - figures.ticks[figures.firsts[found.figures]]
        return self.voices.ticks[found.notes[middles]] - np.rint(found.stretches * lead).astype(np.int64)

    def relations(self) -> list[Relation]:
        found, figures = self.found, self.figures
        pitches, models = self.voices.pitches[found.notes], figures.pitches[found.models]
        shifts = figures.interval(pitches - models)
        # The commonest shift, and of equals the earliest.
        _, kinds, counts = np.unique(found.owners * 256 + shifts, return_inverse=True, return_counts=True)
        usual = np.lexsort((-counts[kinds] * (found.signs > 0)[found.owners], found.owners))[found.firsts]
        errors = np.abs(self.leaps - self.wanted)
        is_tonal = (errors == 1) & (self.leaps * self.wanted > 0)
        columns = (
            shifts[usual],
            found.signs < 0,
            found.stretches,
            found.total(is_tonal) > 0,
            found.total((errors > 0) & ~is_tonal).astype(int),
            ~self.is_on_time,
            found.total(self.added).astype(int),
            self.sizes - found.counts,
            self.is_fragment,
        )
        return [Relation(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]

    @cached_property
    def clearest(self) -> Ints:
        """For each alignment, the best one of its figure, and of equals the earliest."""
        figures = self.found.figures
        order = np.lexsort(
            (
                -self.voices.pitches[self.starts],
                self.voices.ticks[self.starts],
                -self.scores.round(3),
                figures,
            )
        )
        return order[figures[order].searchsorted(figures)]

    @cached_property
    def is_plain(self) -> Flags:
        """Whether it is the right way up, and in the note values of the clearest."""
        return (self.found.signs > 0) & (self.found.stretches == self.found.stretches[self.clearest])

    @cached_property
    def evidence(self) -> Floats:
        """In nats, how unlikely this piece would be to follow the figure so far by its own habits."""
        rhythm, contour, interval = self.voices.surprises[:, self.sources]
        is_alike = np.sign(self.leaps) == np.sign(self.wanted)
        surprises = rhythm * (self.lateness == 0) + contour * is_alike + interval * (self.likeness > 0.8)
        return self.found.total(surprises * self.is_step)

    def traits(self) -> dict[str, Floats | Flags]:
        """What tells a statement from a chance likeness. Its setting is held against that of the clearest."""
        voices, figures, found, clearest = self.voices, self.figures, self.found, self.clearest
        notes, starts, ends, steps = found.notes, self.starts, self.ends, self.sizes - 1

        def mean(values: Floats | Flags | Ints) -> Floats:
            return found.total(values) / found.counts

        def loss(values: Floats) -> Floats:
            return np.maximum(values[clearest] - values, 0)

        lags = self.origins - self.origins[clearest]
        covered, closing = mean(voices.is_covered[notes]), voices.closing[ends]
        density = np.log((ends - starts + 1) / (voices.ticks[ends] - voices.ticks[starts] + 1))
        rests = np.clip((np.roll(figures.ticks, -1) - figures.ticks - figures.lengths) / QUARTER, 0, 1)
        is_early = found.models - figures.firsts[found.figures][found.owners] <= 3
        # How many places are as good tells a figure that is everywhere from one that is rare.
        ranks = found.figures * 2 - self.scores
        rivals = np.diff(np.sort(ranks).searchsorted([found.figures * 2 - 1.25, ranks + 0.02]), axis=0)[0]
        return {
            "score": self.scores / np.maximum(self.scores[clearest], 0.3),
            "size": np.log(self.sizes),
            "evidence": np.log1p(self.evidence),
            "share_of_evidence": self.evidence / (self.evidence[clearest] + 1),
            "rivals": np.log1p(rivals),
            "exact_intervals": found.total(self.is_step & (self.leaps == self.wanted)) / steps,
            "steps_for_leaps": found.total((np.abs(self.leaps) > 2) != (np.abs(self.wanted) > 2)) / steps,
            "first_steps": found.total(self.gains * is_early) / np.minimum(steps, 3),
            "last_step": self.gains[found.lasts],
            "ornaments": found.total(self.added > 0) / steps,
            "stray": found.total(self.is_stray) / steps,
            "other_lengths": mean(self.other_length),
            "other_rests": mean(np.abs(voices.rest_after[notes] - rests[found.models])),
            "inverted": found.signs < 0,
            "stretched": found.stretches != found.stretches[clearest],
            "transposed": (voices.pitches[starts] - voices.pitches[starts[clearest]]) % 12 != 0,
            "opening": voices.opening[starts],
            "rest_before": voices.rest_before[starts],
            "closing": closing,
            "rest_after": voices.rest_after[ends],
            "weaker_closing": loss(closing),
            "covered": covered,
            "more_covered": loss(-covered),
            "inner": mean(voices.is_inner[notes]),
            "lower": loss(mean(voices.pitches[notes]) / 12),
            "other_density": np.abs(density - density[clearest]),
            "same_place_in_beat": lags % QUARTER == 0,
            "same_place_in_bar": lags % voices.period == 0,
            "same_place_in_two_bars": lags % (2 * voices.period) == 0,
            **self._neighbours(),
        }

    def _neighbours(self) -> dict[str, Floats | Flags]:
        """Statements come in runs, so one is likelier beside a good one, and less likely across it."""
        figures, owners, bar = self.figures, self.found.figures, self.voices.period
        spans = figures.ticks[figures.firsts + figures.sizes - 1] - figures.ticks[figures.firsts]
        times, spans = owners * FAR + self.origins, spans[owners] * self.found.stretches
        good = np.sort(np.append(times[(self.scores >= GOOD) & self.is_plain], [-FAR, FAR * len(figures)]))
        since = times - good[good.searchsorted(times - 0.6 * spans) - 1]
        until = good[good.searchsorted(times + 0.6 * spans)] - times
        nearest = np.minimum(
            times - good[good.searchsorted(times) - 1], good[good.searchsorted(times + 1)] - times
        )
        return {
            "follows_one": 1 / (1 + since / (spans + QUARTER)),
            "precedes_one": 1 / (1 + until / (spans + QUARTER)),
            "bars_from_one": np.maximum(
                *((lag % bar == 0) / (1 + lag / (spans + 2 * bar)) for lag in (since, until))
            ),
            "across_one": nearest < 0.9 * spans,
        }
