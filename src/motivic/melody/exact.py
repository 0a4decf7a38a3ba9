"""The statements that have a figure's very intervals: which lines to believe, and how each scores.

A large collection holds very many, so they stay in columns, and each becomes a `Match` only when it is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import NONE, Flags, Floats, Ints, find_sorted
from motivic.melody.alignment import ORNAMENT, rhythm_cost
from motivic.melody.comparison import DISTINCTIVE_NOTES, OTHER_LENGTHS, STRETCHED
from motivic.melody.figure import Figure, Relation
from motivic.melody.lookup import NO_STEP, Lookup, doubt_budget
from motivic.melody.matching import UNISON, Match, nearest_stretches
from motivic.music.notes import STRIDE

DOUBT_LOSS = 0.01  # of the 1 that a step earns
ON_TIME_STRETCHES = (1.0, 2.0, 0.5)  # in these note values, a statement need not be a plausible line
SAME_LENGTH = 0.2  # in doublings of a note's length
ROUNDS = 3  # in `_first_served`


@dataclass(frozen=True)
class Lines:
    """Lines of a `Lookup` that have a figure's intervals, and how each differs from it."""

    notes: Ints  # (notes of the figure, lines)
    scores: Floats
    stretches: Floats
    is_on_time: Flags
    added: Ints  # ornamental notes

    def take(self, rows: Ints) -> "Lines":
        return Lines(*(getattr(self, field.name).take(rows, axis=-1) for field in fields(self)))


class ExactStatements(Sequence[Match]):
    """The statements of a figure with its very intervals, in order of time.

    Those of a figure with rhythm are in any note values. A long one that is plainly a melody may also be in
    another rhythm. None overlaps another.

    Attributes:
        firsts: The first note of each, as a place in the lookup.
        scores, transpositions: As its `Match` has them.
    """

    def __init__(self, lookup: Lookup, figure: Figure) -> None:
        lines = (_in_rhythm if figure.has_rhythm else _in_any_rhythm)(lookup, figure)
        self._lookup, self._lines = lookup, lines.take(_apart(lookup, lines))
        self._leaders = _leaders(lookup, self._lines)
        self._leads = np.flatnonzero(self._leaders == np.arange(len(self._leaders)))
        self.firsts: Ints = self._lines.notes[0, self._leads]
        self.scores: Floats = self._lines.scores[self._leads]
        self.transpositions = figure.interval(lookup.pitches(self.firsts) - figure.pitches[0])

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, number: int) -> Match:  # type: ignore[override]
        lines, rows, line = self._lines, self._lookup.rows, self._leads[number]
        relation = Relation(
            int(self.transpositions[number]),
            stretch=float(lines.stretches[line]),
            changed_rhythm=not lines.is_on_time[line],
            added_notes=int(lines.added[line]),
        )
        notes, *doublings = rows[lines.notes.T[[line, *self._doublings.get(line, ())]]].astype(np.int64)
        return Match(notes, tuple(doublings), float(self.scores[number]), relation)

    def overlaps(self, lines: Ints) -> Flags:
        """Whether each of some other lines starts with a statement, or shares a note that neither ends on."""
        own, is_taken = self._lines.notes, np.zeros(len(self._lookup), bool)
        is_taken[own[:-1]] = True
        onsets, own_onsets = (self._lookup.keys.take(notes[0]) // STRIDE for notes in (lines, own))
        return is_taken[lines[:-1]].any(axis=0) | (find_sorted(np.sort(own_onsets), onsets) != NONE)

    @cached_property
    def _doublings(self) -> dict[int, list[int]]:
        doublings: dict[int, list[int]] = {}
        for line in np.flatnonzero(self._leaders != np.arange(len(self._leaders))).tolist():
            doublings.setdefault(int(self._leaders[line]), []).append(line)
        return doublings


def chain_scores(figure: Figure, doubts: Ints) -> Floats:
    """The scores of lines that have these doubts, for a figure without rhythm."""
    return (1 - DOUBT_LOSS * doubts / (len(figure) - 1)).round(4)


def _in_any_rhythm(lookup: Lookup, figure: Figure) -> Lines:
    notes, doubts = lookup.chains(figure)
    scores = chain_scores(figure, doubts)
    return Lines(notes, scores, np.ones(len(doubts)), np.ones(len(doubts), bool), 0 * doubts)


def _in_rhythm(lookup: Lookup, figure: Figure) -> Lines:
    """The lines that sound on time in the usual note values, and the chains whose rhythm is near enough."""
    times = np.rint(np.outer(ON_TIME_STRETCHES, figure.ticks - figure.ticks[0])).astype(np.int64)
    on_time = np.hstack([lookup.on_time(figure.pitches, ticks) for ticks in times])
    step_doubts, added = lookup.step_doubts(on_time, figure), np.diff(on_time, axis=0) - 1
    # In a lone line, the notes that it passes over are ornaments.
    is_ornament = (step_doubts == NO_STEP) & (added > 0)
    is_ornament[is_ornament] = lookup.are_alone(on_time[:-1][is_ornament], on_time[1:][is_ornament])
    step_doubts[is_ornament] = ORNAMENT / DOUBT_LOSS
    chains, chain_doubts = lookup.chains(figure)
    notes, doubts = np.hstack([on_time, chains]), np.append(step_doubts.sum(axis=0), chain_doubts)
    added = np.pad((added * is_ornament).sum(axis=0), (0, len(chain_doubts)))

    gaps, wanted = np.diff(lookup.ticks.take(notes), axis=0), np.diff(figure.ticks)[:, None]
    stretches = nearest_stretches(figure, gaps)
    lateness = rhythm_cost(gaps, stretches * wanted).sum(axis=0)
    other_lengths = np.abs(np.log2(np.outer(figure.lengths, stretches) / lookup.lengths.take(notes)))
    scores = 1 - (lateness + DOUBT_LOSS * doubts) / len(wanted)
    scores -= OTHER_LENGTHS * other_lengths.clip(max=1).mean(axis=0)
    scores = (scores * np.where(stretches == 1, 1, STRETCHED)).round(4)

    # Chords hold a few notes on time by chance, but seldom with the right lengths, and seldom many.
    is_long, has_lengths = len(figure) >= DISTINCTIVE_NOTES, (other_lengths[:-1] < SAME_LENGTH).all(axis=0)
    budget = doubt_budget(figure)
    is_line = (doubts <= budget) & (added == 0) | has_lengths | is_long & (stretches == 1)
    is_believed = np.where(lateness == 0, is_line, is_long & (doubts <= budget // 4))
    return Lines(notes, scores, stretches, lateness == 0, added).take(np.flatnonzero(is_believed))


def _apart(lookup: Lookup, lines: Lines) -> Ints:
    """In order of time, the lines that no better one overlaps. One may end where the next begins."""
    onsets, pitches = np.divmod(lookup.keys.take(lines.notes[0]), STRIDE)
    # Of equals the earliest wins, and of those that start together, such as a passage in thirds, the highest.
    rows = np.argsort(onsets * STRIDE - pitches, kind="stable")
    chords = len(lookup) + np.cumsum(np.diff(onsets[rows], prepend=0) != 0)
    order = np.argsort(score_ranks(lines.scores[rows]), kind="stable")
    claims = np.vstack([lines.notes[:-1].take(rows, axis=1), chords]).take(order, axis=1)
    rows = rows[order[_first_served(claims)]]
    return rows[np.argsort(lookup.ticks.take(lines.notes[0, rows]), kind="stable")]


def _first_served(claims: Ints) -> Ints:
    """The columns that get all their claims, if each in turn takes them unless one is already taken."""
    waiting, served = np.arange(claims.shape[1], dtype=np.int32), []
    # A few rounds settle most at once. The rest lie in rows of overlaps, as in a trill, and must take turns.
    for _ in range(ROUNDS):
        firsts = np.full(claims.max(initial=0) + 1, np.iinfo(np.int32).max, np.int32)
        np.minimum.at(firsts, claims.ravel(), np.tile(waiting, len(claims)))
        is_served = (firsts.take(claims) == waiting).all(axis=0)
        served.append(waiting[is_served])
        firsts[claims.compress(is_served, axis=1)] = NONE
        is_open = (firsts.take(claims) != NONE).all(axis=0)
        waiting, claims = waiting[is_open], claims.compress(is_open, axis=1)
    late, taken = [], set[int]()
    for column, wanted in zip(waiting.tolist(), claims.T.tolist(), strict=True):
        if taken.isdisjoint(wanted):
            taken.update(wanted)
            late.append(column)
    return np.sort(np.concatenate([*served, np.array(late, np.int64)]))


def _leaders(lookup: Lookup, lines: Lines) -> Ints:
    """For each line, itself or the better one that it doubles in another part, in unison or in octaves."""
    starts, pitches = lookup.ticks.take(lines.notes[0]), lookup.pitches(lines.notes[0])
    order = np.lexsort((-pitches.astype(np.int8), score_ranks(lines.scores)))
    _, firsts, groups = np.unique((starts * 12 + pitches % 12)[order], return_index=True, return_inverse=True)
    leaders = np.empty_like(order)
    leaders[order] = order[firsts[groups]]
    others = np.flatnonzero(leaders != np.arange(len(leaders)))
    together = lookup.ticks.take(lines.notes[:, others]) == lookup.ticks.take(lines.notes[:, leaders[others]])
    apart = others[together.mean(axis=0) < UNISON]
    leaders[apart] = apart
    return leaders


def score_ranks(scores: ArrayLike) -> NDArray[np.int16]:
    """Small integers, which sort quickly, that rise as the scores fall."""
    return np.rint(np.multiply(scores, -10_000)).astype(np.int16)
