"""Figures laid against notes, and the one score that says how like its figure each such alignment is."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from motivic.arrays import Flags, Floats, Ints, expand_ranges
from motivic.melody.figure import Figure, Relation
from motivic.melody.lines import Voices

if TYPE_CHECKING:
    from motivic.melody.exact import Lookup

STRETCHES = (1.0, 2.0, 1 / 2, 4.0, 1 / 4, 3 / 2, 2 / 3, 3.0, 1 / 3, 4 / 3, 3 / 4, 8.0, 1 / 8)
# A step from note to note earns up to 1 for its interval, less these costs.
EXCESS, ORNAMENT = 0.004, 0.25  # for each unit of its link's excess, and for notes in between
OTHER_RHYTHM = 0.7  # for a note at least twice or half as long as it should be
MISSING = 0.5  # a note that is not there earns nothing, and costs this
RETURN = 0.9  # earned by a step back into the key, after one wrong note
INVERTED, STRETCHED, OTHER_LENGTHS = 0.9, 0.98, 0.02  # what these leave of a score, or take from it
LIKE = 0.7  # the score of a statement that is plainly like its figure
FAR = 1 << 36  # ticks that keep the times of two figures apart
FRAGMENT = 0.75  # a statement that spans less of its figure is one


class Figures:
    """Figures end to end in flat arrays. All have rhythm or none has, and likewise octaves."""

    def __init__(self, figures: Sequence[Figure]) -> None:
        self.has_rhythm, self.octaves = figures[0].has_rhythm, figures[0].octaves
        self.sizes = np.array([len(figure) for figure in figures])
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.pitches = np.concatenate([figure.pitches for figure in figures])
        self.ticks = np.concatenate([figure.ticks for figure in figures])
        self.lengths = np.concatenate([figure.lengths for figure in figures])

    def __len__(self) -> int:
        return len(self.sizes)

    def interval(self, semitones: Ints) -> Ints:
        """Without octaves, an interval is taken the shortest way round."""
        return semitones if self.octaves else shortest_way(semitones)


@dataclass(frozen=True)
class Alignments:
    """Possible statements. A *step* leads from one of their notes to the next.

    Arrays about steps run parallel to `notes`. Each step stands with the note that it leads to, and a first
    note has a step of nothing.
    """

    music: "Voices | Lookup"
    sought: Figures
    figures: Ints  # for each alignment, the number of its figure
    signs: Ints  # -1 for an inversion
    stretches: Floats  # the factor on the note values
    counts: Ints  # of notes found
    notes: Ints  # in the music, one alignment's after another's
    models: Ints  # the place in `sought` of the note that each stands for
    excesses: Ints  # of each step's link
    added: Ints  # ornamental notes within each step

    def __len__(self) -> int:
        return len(self.figures)

    @classmethod
    def joined(cls, groups: Sequence["Alignments"]) -> "Alignments":
        columns = (
            np.concatenate([getattr(each, field.name) for each in groups]) for field in fields(cls)[2:]
        )
        return cls(groups[0].music, groups[0].sought, *columns)

    def take(self, rows: Ints) -> "Alignments":
        places = expand_ranges(self.firsts[rows], self.lasts[rows] + 1)[1]
        whole = self.figures[rows], self.signs[rows], self.stretches[rows], self.counts[rows]
        by_note = self.notes[places], self.models[places], self.excesses[places], self.added[places]
        return Alignments(self.music, self.sought, *whole, *by_note)

    def total(self, values: Floats | Flags | Ints) -> Floats:
        """The sum over each alignment, of values that run parallel to `notes`."""
        return np.add.reduceat(values, self.firsts, dtype=np.float64)

    def steps(self, values: Ints) -> Ints:
        """How much some values, which run parallel to `notes`, change in each step."""
        changes = np.diff(values, prepend=0)
        changes[self.firsts] = 0
        return changes

    @cached_property
    def firsts(self) -> Ints:
        """Where each begins in `notes`."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def lasts(self) -> Ints:
        return self.firsts + self.counts - 1

    @cached_property
    def owners(self) -> Ints:
        """The alignment of each entry of `notes`."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def sizes(self) -> Ints:
        """The number of notes in each one's figure."""
        return self.sought.sizes[self.figures]

    @cached_property
    def spans(self) -> Ints:
        """How many notes of the figure each covers, found or not."""
        return self.models[self.lasts] - self.models[self.firsts] + 1

    @cached_property
    def ticks(self) -> Ints:
        return self.music.ticks.take(self.notes)

    @cached_property
    def pitches(self) -> Ints:
        return self.music.pitches.take(self.notes).astype(np.int64)

    @cached_property
    def origins(self) -> Ints:
        """The tick at which the figure's first note would fall, going by the middle note found."""
        if not self.sought.has_rhythm:
            return self.ticks[self.firsts]
        middles, ticks = self.firsts + self.counts // 2, self.sought.ticks
        lead = ticks[self.models[middles]] - ticks[self.sought.firsts[self.figures]]
        return self.ticks[middles] - np.rint(self.stretches * lead).astype(np.int64)

    @cached_property
    def leaps(self) -> Ints:
        return self.sought.interval(self.steps(self.pitches))

    @cached_property
    def wanted(self) -> Ints:
        """The leaps that the figure has."""
        leaps = self.sought.interval(self.steps(self.sought.pitches.take(self.models)))
        return leaps * np.repeat(self.signs, self.counts)

    @cached_property
    def wrong_leaps(self) -> Floats:
        return self.total(self.leaps != self.wanted)

    @cached_property
    def lateness(self) -> Floats:
        """What each step loses by its rhythm."""
        if not self.sought.has_rhythm:
            return np.zeros(len(self.notes))
        due = self.stretches[self.owners] * self.steps(self.sought.ticks.take(self.models))
        return rhythm_cost(self.steps(self.ticks), due)

    @cached_property
    def other_lengths(self) -> Floats:
        """For each note, from 0 if it is held as long as the figure's, to 1 for twice or half that."""
        if not self.sought.has_rhythm:
            return np.zeros(len(self.notes))
        due = self.stretches[self.owners] * self.sought.lengths.take(self.models)
        return np.minimum(np.abs(np.log2(due / self.music.lengths.take(self.notes))), 1)

    @cached_property
    def gains(self) -> Floats:
        """What each step earns, up to 1."""
        gains = 1 - self.lateness - EXCESS * self.excesses - ORNAMENT * (self.added > 0)
        errors = self.leaps - self.wanted
        wrong = np.flatnonzero(errors)
        likeness = interval_likeness()[self.wanted[wrong], self.leaps[wrong]]
        gains[wrong] -= 1 - np.maximum(likeness, RETURN * (errors[wrong] == -errors[wrong - 1]))
        gains[self.firsts] = 0
        return gains

    @cached_property
    def earned(self) -> Floats:
        """Up to 1 for each step of the figure."""
        return self.total(self.gains) - MISSING * (self.spans - self.counts)

    @cached_property
    def scores(self) -> Floats:
        """From 0 to 1, which is an exact statement in a plain line. What surrounds it does not count."""
        # A repeated note is its own inversion, so it makes up for none of an inversion's losses.
        steps, repeats = self.sizes - 1, (self.total(self.wanted == 0) - 1) * (self.signs < 0)
        shares = (self.earned - repeats) / np.maximum(steps - repeats, 1)
        shares -= OTHER_LENGTHS * self.total(self.other_lengths) / self.counts
        shares *= np.where(self.signs < 0, INVERTED, 1) * np.where(self.stretches != 1, STRETCHED, 1)
        return np.maximum(shares, 0).round(4)

    @cached_property
    def transpositions(self) -> Ints:
        """The commonest shift of each one's notes, and of equals the earliest. An inversion has its first."""
        shifts = self.sought.interval(self.pitches - self.sought.pitches.take(self.models))
        found, mixed = shifts[self.firsts], np.flatnonzero((self.wrong_leaps > 0) & (self.signs > 0))
        owners, places = expand_ranges(self.firsts[mixed], self.lasts[mixed] + 1)
        _, kinds, counts = np.unique(owners * 256 + shifts[places], return_inverse=True, return_counts=True)
        found[mixed] = shifts[places[np.lexsort((-counts[kinds], owners))[np.diff(owners, prepend=-1) > 0]]]
        return found

    def relations(self) -> list[Relation]:
        is_tonal = (np.abs(self.leaps - self.wanted) == 1) & (self.leaps * self.wanted > 0)
        columns = (
            self.transpositions,
            self.signs < 0,
            self.stretches,
            self.total(is_tonal) > 0,
            (self.wrong_leaps - self.total(is_tonal)).astype(int),
            self.total(self.lateness) > 0,
            self.total(self.added).astype(int),
            self.sizes - self.counts,
            self.spans < FRAGMENT * self.sizes,
        )
        return [Relation(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


@cache
def interval_likeness() -> Floats:
    """[wanted, found] in semitones, with falling intervals at negative indexes: 1 for the same interval."""
    semitones = np.roll(np.arange(-127, 128), -127)
    wanted, found = semitones[:, None], semitones[None]
    error, same_way = np.abs(wanted - found), wanted * found > 0
    are_leaps = (np.abs(wanted) > 2) & (np.abs(found) > 2)
    cases = (
        (error == 0, 1.0),
        (same_way & (error == 1) & (scale_steps(wanted) == scale_steps(found)), 0.88),
        (same_way & (error == 1), 0.7),
        (same_way & are_leaps & (error <= 3), 0.6),
        (error == 12, 0.5),
        (same_way & (are_leaps | (error <= 3)), 0.35),
        (same_way | (error <= 2) & (wanted * found == 0), 0.0),
    )
    return np.select([case for case, _ in cases], [likeness for _, likeness in cases], -0.4)


def shortest_way(semitones: Ints) -> Ints:
    """Intervals without their octaves, from -6 to 5."""
    return (semitones + 6) % 12 - 6


def scale_steps(semitones: Ints) -> Ints:
    """The usual size of an interval in steps of the scale: 1 for either second, 2 for either third."""
    return np.sign(semitones) * ((np.abs(semitones) * 7 + 5) // 12)


def rhythm_cost(gaps: Ints, wanted: Floats) -> Floats:
    """For gaps in ticks between onsets. Tuplets are rounded, so one tick out is no error."""
    errors = np.maximum(np.abs(gaps - wanted) - 1, 0) / np.maximum(np.minimum(gaps, wanted), 1)
    return OTHER_RHYTHM * np.sqrt(np.minimum(errors, 1))
