"""Chooses a piece's motifs: a shortlist of the candidates, then their statements, and then a diverse few."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from motivic.arrays import NONE, Flags, Floats, Ints, expand_ranges, find_sorted
from motivic.layers.patterns.candidates import USUAL_COUNT, Lines
from motivic.layers.patterns.chance import runs_beyond_chance
from motivic.layers.patterns.endings import carried_on, cut_back, first_phrase, one_turn
from motivic.layers.patterns.main_idea import main_idea
from motivic.layers.patterns.subject import find_subject
from motivic.melody import Figure, Match, Voices
from motivic.melody.matching import Statements, follow
from motivic.melody.scorer import Scorer, Scorers

SHORTLIST, LOOKED_AT = 72, 4000
MOST_USES = 1.3  # of an onset on average, which leaves an idea two forms that start or end differently
OPENING_NOTES, OPENINGS = 3, 3  # the best few runs that start on the tune's first notes are shortlisted too
MOST_MOTIFS = 12
LEAST_MERIT = 0.33  # below this a figure is filler
MOST_TOGETHER = 0.5  # the share of a figure's onsets that it may have in common with better figures
MOST_ASTRIDE = 0.45  # the share of its statements that may lie partly within theirs
LEAST_SCORE = 0.4  # of a statement: search can offer a looser likeness, but a pattern should be plain to hear
LIKE_THE_FIGURE = 0.7  # the score at which an earlier statement takes the figure's place


class Candidates:
    """Every recurring run, with its merit: how likely it is to be a statement of a motif."""

    def __init__(self, voices: Voices, scorer: Scorer) -> None:
        self.voices, self.lines = voices, Lines(voices)
        columns, self.merits = np.zeros((3, 0), np.int64), np.zeros(0)
        for runs in runs_beyond_chance(self.lines):
            kinds = runs.kinds + columns[2].max(initial=NONE) + 1
            columns = np.hstack([columns, [runs.places, runs.sizes, kinds]])
            self.merits = np.append(self.merits, scorer(runs.traits()))
        self.places, self.sizes, self.kinds = columns

    def notes(self, run: int) -> Ints:
        return self.lines.notes[self.places[run] : self.places[run] + self.sizes[run]]

    def shortlist(self, tune: Ints) -> Ints:
        """The runs that are worth following: the best, and a few that open the tune whatever their rank."""
        best, openings = (
            self._best(),
            np.flatnonzero(np.isin(self.lines.notes[self.places], tune[:OPENING_NOTES])),
        )
        openings = openings[np.argsort(-self.merits[openings].round(6), kind="stable")[:OPENINGS]]
        return np.append(best, np.setdiff1d(openings, best))

    def _best(self) -> Ints:
        """The best run of each of the best kinds, passing over further forms of one idea."""
        best = np.zeros(self.kinds.max(initial=0) + 1)
        np.maximum.at(best, self.kinds, self.merits)
        kinds = np.argsort(-best.round(9), kind="stable")[: min(LOOKED_AT, np.count_nonzero(best))]
        members = np.flatnonzero(best[self.kinds] >= best[kinds].min(initial=np.inf))
        members = members[np.lexsort((-self.merits[members].round(6), self.kinds[members]))]
        firsts, stops = (self.kinds[members].searchsorted(kinds, side) for side in ("left", "right"))
        places, sizes = self.places[members[firsts]], self.sizes[members[firsts]]
        onsets = self.voices.onset_numbers[self.lines.notes]
        own, edges = onsets[expand_ranges(places, places + sizes)[1]], np.append(0, sizes.cumsum())
        uses, chosen = np.zeros(len(self.voices)), list[int]()  # how many chosen kinds sound at each onset
        for rank, (start, stop) in enumerate(pairwise(edges.tolist())):
            if sum(uses[own[start:stop]].tolist()) <= MOST_USES * (stop - start):
                runs = members[firsts[rank] : stops[rank]]
                uses[onsets[self.places[runs, None] + np.arange(stop - start)]] += 1
                chosen.append(runs[0])
                if len(chosen) == SHORTLIST:
                    break
        return np.array(chosen, np.int64)

    def merit_between(self, starts: Ints, ends: Ints) -> Floats:
        """That of the run from each note of `starts` to that of `ends`, or 0 where no such run recurs."""
        notes, count = self.lines.notes, len(self.voices)
        keys = notes[self.places] * count + notes[self.places + self.sizes - 1]
        wanted, numbers = np.unique(starts * count + ends, return_inverse=True)
        is_start = np.zeros(count, bool)
        is_start[starts] = True
        runs = np.flatnonzero(is_start[notes[self.places]])
        merits = np.zeros(len(wanted) + 1)
        merits[find_sorted(wanted, keys[runs])] = self.merits[runs]
        return merits[numbers]


@dataclass(frozen=True)
class Shortlist:
    """Some candidates, with their statements."""

    candidates: Candidates
    runs: Ints
    statements: Statements

    @classmethod
    def of(cls, candidates: Candidates, runs: Ints, scorer: Scorer) -> "Shortlist":
        figures = [Figure.of(candidates.voices, candidates.notes(run)) for run in runs]
        return cls(candidates, runs, follow(candidates.voices, figures, scorer, LEAST_SCORE))

    @cached_property
    def traits(self) -> dict[str, Floats]:
        """What the statements of each candidate add to what was known of it."""
        voices, compared, total = self.candidates.voices, self.statements.compared, self.statements.total
        found, merits = compared.found, self.candidates.merits[self.runs]
        counts = np.maximum(total(1), 1)
        return {
            "merit": np.log(merits / (1 - merits)),
            "merit_of_statements": np.log1p(
                total(self.candidates.merit_between(compared.starts, compared.ends))
            ),
            "unusual_count": np.log(counts / (1.5 * USUAL_COUNT)) ** 2,
            "belief": total(self.statements.chances) / counts,
            "covered": total(found.total(voices.is_in_background[found.notes]) / found.counts) / counts,
            "closing": total(voices.closing[compared.ends]) / counts,
            "restated_at_once": total(np.roll(compared.starts, -1) == voices.following[compared.ends])
            / counts,
        }

    def first_statement(self, candidate: int) -> Ints:
        """Its notes as the piece first gives it whole, which is how a listener knows it."""
        compared = self.statements.compared
        rows = np.flatnonzero(self._is_clear & (compared.found.figures == candidate))
        if not len(rows):
            return self.candidates.notes(self.runs[candidate])
        ticks = compared.voices.ticks[compared.starts[rows]]
        highest = rows[ticks == ticks[0]][-1]
        return compared.found.notes[compared.found.firsts[highest] : compared.found.lasts[highest] + 1]

    @cached_property
    def is_like(self) -> Flags:
        return self.statements.leads & (self.statements.compared.scores >= LIKE_THE_FIGURE)

    @cached_property
    def _is_clear(self) -> Flags:
        compared = self.statements.compared
        is_whole = (compared.found.counts == compared.sizes) & compared.is_on_time
        return self.is_like & is_whole & (compared.strays == 0)

    def figure(self, candidate: int) -> Ints:
        """Its first statement, at its natural length."""
        compared, notes = self.statements.compared, self.first_statement(candidate)
        if len(turn := one_turn(compared.voices, notes)) < len(notes):
            return turn
        rows = self.is_like & (compared.found.figures == candidate)
        return carried_on(compared.voices, notes, compared.starts[rows], compared.ends[rows])


def find_motifs(voices: Voices, tune_rows: Ints, scorers: Scorers) -> list[list[Match]]:
    """The statements of each motif, in order of time. The main idea comes first, and then the likeliest.

    `tune_rows` are the tune's notes, as `voices.rows` names them.
    """
    subject = find_subject(voices)
    motifs = subject.matches() if subject else []
    candidates, tune = Candidates(voices, scorers.runs), voices.of_rows(tune_rows)
    runs = candidates.shortlist(tune)
    if not len(runs):
        return motifs
    shortlist = Shortlist.of(candidates, runs, scorers.statements)
    merits = scorers.patterns(shortlist.traits) * (shortlist.statements.total(1) >= 2)
    merits[merits < min(LEAST_MERIT, 0.9 * merits.max())] = 0
    if not subject and merits.any():
        merits[main_idea(shortlist.statements, shortlist.is_like, merits, tune)] = np.inf
    chosen = _distinct(shortlist.statements, merits, subject)[: MOST_MOTIFS - len(motifs)]
    if not chosen:
        return motifs
    notes = [shortlist.figure(candidate) for candidate in chosen]
    if not subject:
        notes[0] = cut_back(voices, first_phrase(voices, notes[0]))
    figures = [Figure.of(voices, each) for each in notes]
    statements = follow(voices, figures, scorers.statements, LEAST_SCORE, thorough=True)
    # A figure may now turn out to be the inversion of a better one.
    matches = statements.matches()
    return motifs + [matches[figure] for figure in _distinct(statements, merits[chosen], subject)]


def _distinct(statements: Statements, merits: Floats, subject: Statements | None) -> list[int]:
    """The figures that recur, best first, less those that coincide with better ones or go with them."""
    voices, found = statements.compared.voices, statements.compared.found
    counts, edges = statements.total(1), found.figures.searchsorted(np.arange(len(merits) + 1))
    (is_taken, is_busy), kept = np.zeros((2, len(voices)), bool), []

    def take(notes: Ints) -> None:
        is_taken[notes] = is_busy[voices.onset_numbers[notes]] = True

    if subject:
        take(subject.compared.found.notes)
    for figure in np.argsort(-merits.round(6), kind="stable")[: np.count_nonzero(merits)].tolist():
        own = found.take(np.arange(edges[figure], edges[figure + 1]))
        # A part of a better figure may have a life of its own, but one that is only cut elsewhere has not.
        shared = own.total(is_taken[own.notes])
        if (
            counts[figure] >= 2
            and is_busy[voices.onset_numbers[own.notes]].mean() <= MOST_TOGETHER
            and np.mean((shared > 1) & (shared < own.counts)) <= MOST_ASTRIDE
        ):
            take(own.notes)
            kept.append(figure)
    return kept
