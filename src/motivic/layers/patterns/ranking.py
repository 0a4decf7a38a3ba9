"""Chooses a piece's motifs: a shortlist of the candidates, then their statements, and then a diverse few."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motivic.arrays import NONE, Floats, Ints, expand_ranges, find_sorted
from motivic.layers.patterns.candidates import USUAL_COUNT, Lines, is_cut_off
from motivic.layers.patterns.chance import runs_beyond_chance
from motivic.layers.patterns.subject import find_subject, to_natural_end
from motivic.melody import Figure, Match, Voices
from motivic.melody.matching import Statements, follow
from motivic.melody.scorer import Scorer, Scorers

SHORTLIST, LOOKED_AT = 72, 4000
FORMS_OF_ONE_IDEA = 3  # on the shortlist, which differ in where they start or end
MOST_MOTIFS = 12
CUT_OFF = 0.5  # what is left of the merit of a run that starts or ends in mid-figure
LEAST_MERIT = 0.33  # below this a figure is filler
MOST_SHARED, MOST_TOGETHER = 0.3, 0.5  # of a figure's notes, and of its onsets, with those of better figures
LEAST_SCORE = 0.4  # of a statement: search can offer a looser likeness, but a pattern should be plain to hear
LIKE_THE_FIGURE = 0.7  # the score at which an earlier statement takes the figure's place
ACCOMPANYING = 0.5  # what the other parts count for, in choosing the main idea
OPENING_BONUS = 3.0  # for the main idea, if the piece's melody begins with it


class Candidates:
    """Every recurring run, with its merit: how likely it is to be a statement of a motif."""

    def __init__(self, voices: Voices, scorer: Scorer) -> None:
        self.voices, self.lines = voices, Lines(voices)
        columns, self.merits = np.zeros((3, 0), np.int64), np.zeros(0)
        for runs in runs_beyond_chance(self.lines):
            kinds = runs.kinds + columns[2].max(initial=NONE) + 1
            columns = np.hstack([columns, [runs.places, runs.sizes, kinds]])
            traits = runs.traits()
            self.merits = np.append(self.merits, scorer(traits) * np.where(is_cut_off(traits), CUT_OFF, 1))
        self.places, self.sizes, self.kinds = columns

    def notes(self, run: int) -> Ints:
        return self.lines.notes[self.places[run] : self.places[run] + self.sizes[run]]

    def shortlist(self, merits: Floats) -> Ints:
        """A run for each of the kinds with most merit: its best."""
        best = np.zeros(self.kinds.max(initial=0) + 1)
        np.maximum.at(best, self.kinds, merits)
        kinds = np.argsort(-best.round(9), kind="stable")[: min(LOOKED_AT, np.count_nonzero(best))]
        members = np.flatnonzero(best[self.kinds] >= best[kinds].min(initial=np.inf))
        members = members[np.lexsort((-merits[members].round(6), self.kinds[members]))]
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

    def first_statement(self, figure: int) -> Ints:
        """The notes of a figure as the piece first gives it whole, which is how a listener knows it."""
        compared = self.statements.compared
        found = compared.found
        is_whole = (
            (found.counts == compared.sizes) & compared.is_on_time & (compared.scores >= LIKE_THE_FIGURE)
        )
        rows = np.flatnonzero(
            is_whole & (found.figures == figure) & self.statements.leads & (compared.strays == 0)
        )
        if not len(rows):
            return self.candidates.notes(self.runs[figure])
        ticks = compared.voices.ticks[compared.starts[rows]]
        highest = rows[ticks == ticks[0]][-1]
        return found.notes[found.firsts[highest] : found.lasts[highest] + 1]


def find_motifs(voices: Voices, scorers: Scorers, length_bonus: float = 0) -> list[list[Match]]:
    """The statements of each motif, in order of time. The main idea comes first, and then the likeliest.

    Args:
        voices: The piece.
        scorers: The fitted models.
        length_bonus: How far to favour long figures with many close statements, as themes are.
    """
    subject = find_subject(voices)
    motifs = subject.matches() if subject else []
    candidates = Candidates(voices, scorers.runs)
    runs = candidates.shortlist(candidates.merits * candidates.sizes**length_bonus)
    if not len(runs):
        return motifs
    shortlist = Shortlist.of(candidates, runs, scorers.statements)
    merits = scorers.patterns(shortlist.traits)
    merits *= merits >= min(LEAST_MERIT, 0.9 * merits.max())
    if length_bonus:
        close = shortlist.statements.total(shortlist.statements.compared.scores**4)
        merits *= (candidates.sizes[runs] * np.cbrt(close)) ** length_bonus
    chosen = _distinct(shortlist.statements, merits, subject)[: MOST_MOTIFS - len(motifs)]
    if not chosen:
        return motifs
    figures, merits = [shortlist.first_statement(figure) for figure in chosen], merits[chosen]
    if not subject:
        main = np.argmax(_prominence(shortlist.statements)[chosen] * merits**3)
        figures[main], merits[main] = to_natural_end(voices, figures[main]), np.inf
    statements = follow(
        voices,
        [Figure.of(voices, notes) for notes in figures],
        scorers.statements,
        LEAST_SCORE,
        thorough=True,
    )
    # A figure may now turn out to be the inversion of a better one.
    matches = statements.matches()
    return motifs + [matches[figure] for figure in _distinct(statements, merits, subject)]


def _distinct(statements: Statements, merits: Floats, subject: Statements | None) -> list[int]:
    """The figures that recur, best first, less those that coincide with better ones or go with them."""
    voices, found = statements.compared.voices, statements.compared.found
    onsets, counts = voices.ticks.searchsorted(voices.ticks), statements.total(1)
    edges = found.figures[found.owners].searchsorted(np.arange(len(merits) + 1))
    (is_taken, is_busy), kept = np.zeros((2, len(voices)), bool), []
    if subject:
        is_taken[subject.compared.found.notes] = is_busy[onsets[subject.compared.found.notes]] = True
    for figure in np.argsort(-merits.round(6), kind="stable")[: np.count_nonzero(merits)].tolist():
        notes = found.notes[edges[figure] : edges[figure + 1]]
        if (
            counts[figure] >= 2
            and is_taken[notes].mean() <= MOST_SHARED
            and is_busy[onsets[notes]].mean() <= MOST_TOGETHER
        ):
            is_taken[notes] = is_busy[onsets[notes]] = True
            kept.append(figure)
    return kept


def _prominence(statements: Statements) -> Floats:
    """For each figure, how long it is plainly heard, with a bonus if the piece opens with it."""
    compared, voices = statements.compared, statements.compared.voices
    starts, ends = voices.ticks[compared.starts], voices.ticks[compared.ends]
    is_opening = starts - voices.ticks[0] <= np.maximum((ends - starts) / 2, voices.period)
    # The tune is likeliest in the part with most single notes in the foreground. An introduction is not it.
    lead = np.bincount(
        voices.parts, ~voices.is_in_background * np.where(voices.is_solo, 1, ACCOMPANYING)
    ).argmax()
    is_lead = voices.parts[compared.starts] == lead
    is_opening &= is_lead
    heard = statements.total(compared.scores**2 * np.sqrt(ends - starts) * np.where(is_lead, 1, ACCOMPANYING))
    return heard * np.where(
        statements.total(is_opening * compared.scores) >= LIKE_THE_FIGURE, OPENING_BONUS, 1
    )
