"""Chooses a piece's motifs: a shortlist of the candidates, then their statements, and then a diverse few."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motivic.arrays import NONE, Floats, Ints, expand_ranges, find_sorted
from motivic.layers.patterns.candidates import USUAL_COUNT, Lines, recurring_runs
from motivic.layers.patterns.subject import find_subject
from motivic.melody import Figure, Match, Voices
from motivic.melody.matching import Statements, follow
from motivic.melody.scorer import Scorer, Scorers

SHORTLIST, LOOKED_AT = 40, 3000
FORMS_OF_ONE_IDEA = 2  # on the shortlist, which differ in where they start or end
MOST_MOTIFS = 12
MOST_SHARED = 0.3  # of a figure's onsets, with those of better figures


class Candidates:
    """Every recurring run, with its merit: how likely it is to be a statement of a motif."""

    def __init__(self, voices: Voices, scorer: Scorer) -> None:
        self.voices, self.lines = voices, Lines(voices)
        columns, self.merits = np.zeros((3, 0), np.int64), np.zeros(0)
        for runs in recurring_runs(self.lines):
            kinds = runs.kinds + columns[2].max(initial=NONE) + 1
            columns = np.hstack([columns, [runs.places, runs.sizes, kinds]])
            self.merits = np.append(self.merits, scorer(runs.traits()))
        self.places, self.sizes, self.kinds = columns

    def notes(self, run: int) -> Ints:
        return self.lines.notes[self.places[run] : self.places[run] + self.sizes[run]]

    def shortlist(self, merits: Floats) -> Ints:
        """A run for each of the kinds with most merit: the earliest that is nearly its best."""
        best = np.zeros(self.kinds.max(initial=0) + 1)
        np.maximum.at(best, self.kinds, merits)
        kinds = np.argsort(-best.round(9), kind="stable")[: min(LOOKED_AT, np.count_nonzero(best))]
        members = np.flatnonzero(best[self.kinds] >= best[kinds].min(initial=np.inf))
        is_weak = merits[members] < 0.7 * best[self.kinds[members]]
        members = members[np.lexsort((self.lines.ticks[self.places[members]], is_weak, self.kinds[members]))]
        firsts, stops = (self.kinds[members].searchsorted(kinds, side) for side in ("left", "right"))
        owners, places = expand_ranges(
            self.places[members[firsts]], (self.places + self.sizes)[members[firsts]]
        )
        notes, sizes = self.lines.notes[places], self.sizes[members[firsts]]
        uses, chosen, at = np.zeros(len(self.voices)), list[int](), 0
        while len(chosen) < SHORTLIST and at < len(kinds):
            # Only the next few are tested, since one of them is nearly always free.
            few = slice(*owners.searchsorted([at, at + 64]))
            is_free = (
                np.bincount(owners[few] - at, uses[notes[few]])
                <= (FORMS_OF_ONE_IDEA - 0.7) * sizes[at : at + 64]
            )
            at += int(is_free.argmax()) if is_free.any() else 63
            if is_free.any():
                runs = members[firsts[at] : stops[at]]
                uses[self.lines.notes[self.places[runs, None] + np.arange(sizes[at])]] += 1
                chosen.append(runs[0])
            at += 1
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
        return cls(candidates, runs, follow(candidates.voices, figures, scorer))

    @cached_property
    def traits(self) -> dict[str, Floats]:
        """What the statements of each candidate add to what was known of it."""
        voices, compared = self.candidates.voices, self.statements.compared
        owners, merits = compared.found.figures, self.candidates.merits[self.runs]
        counts = np.maximum(np.bincount(owners, self.statements.leads, len(self.runs)), 1)

        def mean(values: Floats) -> Floats:
            return np.bincount(owners, values * self.statements.leads, len(self.runs)) / counts

        return {
            "merit": np.log(merits / (1 - merits)),
            "merit_of_statements": mean(self.candidates.merit_between(compared.starts, compared.ends)),
            "count": np.log(counts),
            "unusual_count": np.log(counts / (1.5 * USUAL_COUNT)) ** 2,
            "belief": mean(self.statements.chances),
            "opening": mean(voices.opening[compared.starts]),
            "closing": mean(voices.closing[compared.ends]),
            "rest_before": mean(voices.rest_before[compared.starts]),
            "rest_after": mean(voices.rest_after[compared.ends]),
            "head_missing": mean(compared.head / compared.sizes),
        }

    def choose(self, merits: Floats, most: int, subject: Statements | None) -> list[int]:
        """Best first. A figure that mostly coincides with better ones, or accompanies them, adds nothing."""
        voices, found = self.candidates.voices, self.statements.compared.found
        moments = voices.ticks.searchsorted(voices.ticks)
        is_taken, chosen = np.zeros(len(voices), bool), list[int]()
        counts = np.bincount(found.figures, self.statements.leads, len(self.runs))
        notes = np.split(found.notes, found.figures[found.owners].searchsorted(np.arange(1, len(self.runs))))
        if subject:
            is_taken[moments[subject.compared.found.notes]] = True
        for figure in np.argsort(-merits.round(9), kind="stable").tolist():
            if (
                len(chosen) < most
                and counts[figure] >= 2
                and is_taken[moments[notes[figure]]].mean() <= MOST_SHARED
            ):
                is_taken[moments[notes[figure]]] = True
                chosen.append(figure)
        return chosen


def find_motifs(voices: Voices, scorers: Scorers, length_bonus: float = 0) -> list[list[Match]]:
    """The statements of each motif, in order of time. The main idea comes first."""
    subject = find_subject(voices)
    motifs = subject.matches() if subject else []
    candidates = Candidates(voices, scorers.runs)
    runs = candidates.shortlist(candidates.merits * candidates.sizes**length_bonus)
    if not len(runs):
        return motifs
    shortlist = Shortlist.of(candidates, runs, scorers.statements)
    merits = scorers.patterns(shortlist.traits) * candidates.sizes[runs] ** length_bonus
    chosen = shortlist.choose(merits, MOST_MOTIFS - len(motifs), subject)
    if chosen:
        figures = [Figure.of(voices, candidates.notes(run)) for run in runs[chosen]]
        motifs += [
            m for m in follow(voices, figures, scorers.statements, thorough=True).matches() if len(m) >= 2
        ]
    return motifs
