"""The statements of a figure: which alignments to believe, and which of those that overlap to keep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import NONE, Flags, Floats, Ints, find_sorted
from motivic.melody.alignment import FAR, STRETCHES, Alignments, Figures
from motivic.melody.exact import Lookup, excess_allowed
from motivic.melody.figure import Figure, Relation
from motivic.melody.judging import judge, statement_traits
from motivic.melody.lines import NO_LINK, OCTAVE, SLIGHT, Voices
from motivic.melody.varied import Form, aligned, varied
from motivic.music.notes import STRIDE

TRANSFORMATIONS = ((1, 1.0), (-1, 1.0), (1, 2.0), (1, 0.5))
DISTINCTIVE_NOTES = 6  # a shorter figure turns up by chance: inverted, in another rhythm, or across voices
FEWEST_TO_RESUME = 8  # notes; chance would often piece fewer together across a rest
CLOSE_LOSS = 0.17  # a close statement loses no more than this for each step of the figure, beyond the first
LEAST_CHANCE = 0.06  # of being a statement
UNISON = 0.75  # the share of its notes that a doubling has in common with the statement


@dataclass(frozen=True)
class Match:
    """One statement of a figure.

    Attributes:
        notes: Its notes in order of time, as rows of the arrays that the `Voices` were made from.
        doublings: For each other part that plays it too, the notes that are in unison or octaves with those.
        score: From 0 to 1, how like the figure it is, whatever music surrounds it.
        relation: How it differs from the figure.
    """

    notes: Ints
    doublings: tuple[Ints, ...]
    score: float
    relation: Relation


@dataclass(frozen=True)
class Statements:
    """The statements of some figures, in order of figure and time."""

    found: Alignments
    rows: Ints  # of each among the alignments that they were chosen from
    leaders: Ints  # for each, itself or the surer one that it doubles in another part

    @classmethod
    def kept_apart(cls, found: Alignments, beliefs: Floats) -> "Statements":
        """Of the alignments whose belief is above 0, those that no surer one of the same figure overlaps.

        Of equals the earliest wins, and of those that start together, as in a passage in thirds, the highest.
        """
        rows = np.flatnonzero(beliefs > 0)
        starts = (found.figures * FAR + found.ticks[found.firsts]) * STRIDE - found.pitches[found.firsts]
        rows = rows[np.argsort(starts[rows], kind="stable")]
        places = np.argsort(ranks_of(beliefs[rows]), kind="stable")
        moments = (found.figures * FAR + found.origins)[rows[places]]
        # Of those that sound together in one part, the surest stands for all.
        parts = found.music.parts[found.notes[found.firsts[rows[places]]]]
        kept = np.sort(np.unique((moments << 16) + parts, return_index=True)[1])
        kept = kept[_first_served(found.take(rows[places[kept]]))]
        ranks = np.argsort(places[kept])
        rows, moments = rows[places[kept[ranks]]], moments[kept[ranks]]
        found = found.take(rows)
        return cls(found, rows, _leaders(found, moments, ranks))

    @cached_property
    def leads(self) -> Ints:
        """Those that double no other."""
        return np.flatnonzero(self.leaders == np.arange(len(self.leaders)))

    @cached_property
    def first_rows(self) -> Ints:
        """Each one's first note in the first of its parts, since another may lead when it is repeated."""
        own = self.found.music.rows[self.found.notes[self.found.firsts]].astype(np.int64)
        np.minimum.at(own, self.leaders, own.copy())
        return own

    def total(self, values: ArrayLike) -> Floats:
        """For each figure, the sum of a value of its statements, without their doublings."""
        values = np.broadcast_to(values, len(self.found))[self.leads]
        return np.bincount(self.found.figures[self.leads], values, len(self.found.sought)).astype(float)

    def matches(self, leads: Ints) -> list[Match]:
        """Some of the `leads`."""
        rows, doublings = self.found.music.rows, {lead: list[Ints]() for lead in leads.tolist()}
        others = np.flatnonzero(np.isin(self.leaders, leads) & (self.leaders != np.arange(len(self.found))))
        if len(others):
            doubling, leading = self.found.take(others), self.found.take(self.leaders[others])
            shared = np.where(_in_unison(doubling, leading), doubling.notes, NONE)
            for lead, notes in zip(self.leaders[others], np.split(shared, doubling.firsts[1:]), strict=True):
                doublings[lead].append(rows[notes[notes != NONE]].astype(np.int64))
        own = self.found.take(leads)
        lines = np.split(rows[own.notes].astype(np.int64), own.lasts + 1)
        return list(map(Match, lines, map(tuple, doublings.values()), own.scores.tolist(), own.relations()))

    def of_figures(self, figures: Sequence[int]) -> list[list[Match]]:
        """The statements of each of some figures."""
        leads = self.leads[np.isin(self.found.figures[self.leads], figures)]
        matches = list(zip(self.found.figures[leads].tolist(), self.matches(leads), strict=True))
        return [[match for owner, match in matches if owner == figure] for figure in figures]


def find_statements(voices: Voices, figure: Figure) -> list[Match]:
    """Every statement of a figure, in any voice, key and note values.

    Args:
        voices: One piece, against whose habits the looser variants and the fragments are weighed.
        figure: What to look for. Without a rhythm it has only exact and close statements.

    Returns:
        The statements, best first and then in order of time. None overlaps another in its own voice.
    """
    matches = statements_in_piece(voices, figure).of_figures([0])[0] if len(voices) else []
    return sorted(matches, key=lambda match: -match.score)


def statements_in_piece(voices: Voices, figure: Figure) -> Statements:
    """As `find_statements`, for voices that hold at least one note."""
    found = candidates(voices, [figure], _forms(figure))
    statements = believed(found, in_context=figure.has_rhythm)
    if len(statements.found) or figure.has_rhythm or len(figure) < FEWEST_TO_RESUME:
        return statements
    # A last resort: in a piece that holds the figure, scraps of two statements would pass for one.
    resumed = (_in_voices(each, voices, found.sought, 0) for each in _lookup(voices).resumed(figure))
    found = Alignments.joined([statements.found, *resumed])
    return Statements.kept_apart(found, found.scores)


def statements_in_collection(lookup: Lookup, figure: Figure, most_variants: int) -> Statements:
    """Every exact statement, and the close ones among so many of the likeliest lines."""
    found = Alignments.joined([lookup.exact(figure), lookup.near(figure, most_variants)])
    return believed(found, in_context=False)


def candidates(voices: Voices, figures: Sequence[Figure], forms: Sequence[Form]) -> Alignments:
    """All that might be a statement in one of the `forms`. None that is exact is missed."""
    sought = Figures(figures)
    exact = (_in_voices(_lookup(voices).exact(each), voices, sought, n) for n, each in enumerate(figures))
    found = Alignments.joined([*exact, varied(voices, sought, forms)])
    return found.take(np.flatnonzero(np.isin(found.stretches, [stretch for _, stretch in forms])))


def believed(found: Alignments, in_context: bool = True, caution: float = 1) -> Statements:
    """The exact and the close alignments and, `in_context` of one piece, the likely looser ones.

    `caution` is a factor on the chance that those need.
    """
    is_exact, is_close = _exact_and_close(found)
    if not in_context:
        return Statements.kept_apart(found, (is_exact | is_close) * (is_exact + found.scores))
    traits = statement_traits(found)
    # A few notes turn up by chance across voices or in other note values, so the model weighs those too.
    is_long = found.sizes >= DISTINCTIVE_NOTES
    is_close &= is_long | ~traits["stretched"]
    is_exact &= is_long | is_close
    chances = np.where(is_exact, 1, judge("statements", traits))
    beliefs = (is_close | (chances >= LEAST_CHANCE)) * (chances + is_exact * found.scores)
    likely = Statements.kept_apart(found, beliefs)
    chances, is_close, figures = chances[likely.rows], is_close[likely.rows], likely.found.figures
    # Unsure ones are variants only of a figure that the piece holds.
    is_kept = is_held = (likely.total(is_close | (chances > 1 / 2)) > 0)[figures]
    # The expected F1 is highest with a threshold of half that F1. So a figure that has clear statements is
    # given fewer unsure ones. One statement is discounted, as it may be the figure itself.
    for _ in range(3):
        right, count = likely.total(is_kept * chances) - 1, likely.total(is_kept + chances) - 1
        thresholds = caution * right / np.maximum(count, 1)
        is_kept = is_held & (is_close | (chances >= thresholds[figures]))[likely.leaders]
    kept, leaders = np.flatnonzero(is_kept), (np.cumsum(is_kept) - 1)[likely.leaders]
    return Statements(likely.found.take(kept), likely.rows[kept], leaders[kept])


def relate(voices: Voices, figure: Figure, lines: Sequence[Ints]) -> list[tuple[Relation, float]]:
    """How each given line of two or more notes of `voices` differs from a figure, and its score."""
    groups = [candidates(voices, [figure], _forms(figure))]
    # A line that would not be found is held against the figure note for note, from either end.
    for line, (sign, stretch) in product(lines, TRANSFORMATIONS):
        size = min(len(line), len(figure))
        notes, models = np.append(line[:size], line[-size:]), np.r_[:size, len(figure) - size : len(figure)]
        figures, signs, stretches, counts = (np.full(2, each) for each in (0, sign, stretch, size))
        groups.append(aligned(voices, groups[0].sought, figures, signs, stretches, counts, notes, models))
    found, rows = Alignments.joined(groups), []
    for line in lines:
        is_within = found.total(np.isin(found.notes, line)) == found.counts
        rows.append(np.lexsort((-found.scores, -found.counts * is_within))[0])
    found = found.take(np.array(rows))
    return list(zip(found.relations(), found.scores.tolist(), strict=True))


def ranks_of(values: ArrayLike) -> Ints:
    """Small integers, which sort quickly, that rise as some values from 0 to 3 fall."""
    return np.rint(np.multiply(values, -10_000)).astype(np.int16)


def _exact_and_close(found: Alignments) -> tuple[Flags, Flags]:
    """Which have the figure's intervals and rhythm in a line, and which are too like it to be chance."""
    steps, excess, is_long = found.sizes - 1, found.total(found.excesses), found.sizes >= DISTINCTIVE_NOTES
    has_intervals = (found.counts == found.sizes) & (found.wrong_leaps == 0)
    is_bare = found.total(found.added) == 0
    allowed = excess_allowed(found.wanted, found.sought.octaves)
    is_line = (excess <= found.total(allowed) - allowed[found.firsts]) & is_bare
    if found.sought.has_rhythm:
        # Chords hold a few notes on time by chance, but seldom with the right lengths, and seldom many.
        has_lengths = found.total(found.other_lengths) - found.other_lengths[found.lasts] < 0.2
        is_line |= (has_lengths | is_long & (found.stretches == 1)) & (excess <= NO_LINK * steps)
    is_exact = has_intervals & is_line & (found.signs > 0) & (found.total(found.lateness) == 0)
    is_near = (steps - found.earned <= CLOSE_LOSS * (steps - 1)) & (found.signs > 0)
    # A long figure is also known in any rhythm, and in an inversion that keeps to the scale.
    is_tonal = (found.scores >= 1 - CLOSE_LOSS) & (found.total(abs(found.leaps - found.wanted) > 1) == 0)
    is_near |= is_long & (has_intervals & is_bare | is_tonal)
    return is_exact, is_near & (excess <= SLIGHT * steps)


def _first_served(found: Alignments) -> Flags:
    """Which get their notes, if each in turn takes them. One may end on the note on which the next begins."""
    claims = found.figures[found.owners] * len(found.music) + found.notes + 1
    claims[found.lasts] = 0
    is_served = found.total((np.bincount(claims).take(claims) > 1) & (claims > 0)) == 0
    contested, taken = np.flatnonzero(~is_served), set[int]()
    for row, first, last in np.column_stack(
        [contested, found.firsts[contested], found.lasts[contested]]
    ).tolist():
        if taken.isdisjoint(notes := claims[first:last].tolist()):
            taken.update(notes)
            is_served[row] = True
    return is_served


def _leaders(found: Alignments, moments: Ints, ranks: Ints) -> Ints:
    """For each statement, the one of lowest rank that it doubles in unison or in octaves, or else itself."""
    middles, order = found.firsts + found.counts // 2, np.argsort(ranks)
    keys = moments * OCTAVE + (found.pitches[middles] - found.sought.pitches[found.models[middles]]) % OCTAVE
    _, firsts, groups = np.unique(keys[order], return_index=True, return_inverse=True)
    leaders = order[firsts[groups]][ranks]
    # Another voice of a chord can cross the leader's at the middle note, so the other notes must agree too.
    if len(others := np.flatnonzero(leaders != np.arange(len(leaders)))):
        doubling = found.take(others)
        shared = doubling.total(_in_unison(doubling, found.take(leaders[others])))
        apart = others[shared < UNISON * doubling.counts]
        leaders[apart] = apart
    return leaders


def _in_unison(doubling: Alignments, leading: Alignments) -> Flags:
    """For each note of each doubling, whether its leader strikes that note with it, in any octave."""
    own, led = (
        (each.owners * FAR + each.ticks) * OCTAVE + each.pitches % OCTAVE for each in (doubling, leading)
    )
    return find_sorted(led, own) != NONE


def _forms(figure: Figure) -> list[Form]:
    """All, for a figure whose note values need not be the piece's."""
    return list(product((1, -1), STRETCHES if figure.has_rhythm else STRETCHES[:1]))


@lru_cache(maxsize=1)
def _lookup(voices: Voices) -> Lookup:
    return Lookup.of(voices, with_contours=False)


def _in_voices(found: Alignments, voices: Voices, sought: Figures, figure: int) -> Alignments:
    """What the piece's lookup found for one of the figures that are `sought`."""
    notes, models = voices.by_part[found.notes], found.models + sought.firsts[figure]
    return replace(
        found, music=voices, sought=sought, figures=found.figures + figure, notes=notes, models=models
    )
