"""Finds the statements of a figure: which alignments to believe, and which of those that overlap to keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import NONE, Flags, Floats, Ints, find_sorted
from motivic.melody.alignment import Alignments, Figures, Form, exact_in_rhythm, varied, whole_lines
from motivic.melody.comparison import DISTINCTIVE_NOTES, FAR, Comparison
from motivic.melody.figure import Figure, Relation
from motivic.melody.lookup import chains_in
from motivic.melody.scorer import Scorer, bundled_scorers
from motivic.melody.voices import Voices

STRETCHES = (1.0, 2.0, 1 / 2, 4.0, 1 / 4, 3 / 2, 2 / 3, 3.0, 1 / 3, 4 / 3, 3 / 4, 8.0, 1 / 8)
TRANSFORMATIONS = ((1, 1.0), (-1, 1.0), (1, 2.0), (1, 0.5))
LEAST_CHANCE = 0.12  # of being a statement; the threshold of most figures is higher
LIKE = 0.6  # the score that an inversion needs, or a statement in other note values
FEWEST_IN_FRAGMENT, PLAIN_FRAGMENT = 4, 0.7  # its notes, and what it earns for each step
UNISON = 0.75  # the share of its notes that a doubling has in common with the statement
QUOTED = 0.9  # what each step earns in a fragment that is as good as exact
EVIDENT = 6.0  # nats of evidence beyond those that the size of the piece explains
# A close statement loses no more than this for each step of the figure, beyond the first.
CLOSE_LOSS = 0.17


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

    compared: Comparison
    rows: Ints  # of each among the alignments that they were chosen from
    chances: Floats  # that each is a true statement
    leaders: Ints  # for each, itself or the surer one that it doubles in another part

    @property
    def leads(self) -> Flags:
        return self.leaders == np.arange(len(self.leaders))

    def total(self, values: ArrayLike) -> Floats:
        """For each figure, the sum of a value of its statements, without their doublings."""
        figures = self.compared.found.figures
        return np.bincount(figures, self.leads * np.asarray(values), len(self.compared.figures)).astype(float)

    @classmethod
    def kept_apart(cls, compared: Comparison, beliefs: Floats) -> "Statements":
        """Of the alignments whose belief is above 0, those that no surer one of the same figure overlaps."""
        voices, found = compared.voices, compared.found
        rows = np.flatnonzero(beliefs > 0)
        starts = compared.starts[rows]
        rows = rows[np.lexsort((-voices.pitches[starts], voices.ticks[starts], -beliefs[rows].round(3)))]
        moments = np.unique(found.figures * FAR + compared.origins, return_inverse=True)[1]
        # Of those that sound together in one part, such as a passage in thirds, the surest stands for all.
        in_part = moments[rows] * (voices.parts.max() + 1) + voices.parts[compared.starts[rows]]
        rows = rows[np.sort(np.unique(in_part, return_index=True)[1])]
        claims, taken, kept = found.figures[found.owners] * len(voices) + found.notes, set[int](), []
        for row, first, last in zip(
            rows.tolist(), found.firsts[rows].tolist(), found.lasts[rows].tolist(), strict=True
        ):
            # The last note stays free, since one statement may end as the next begins.
            if taken.isdisjoint(notes := claims[first:last].tolist()):
                taken.update(notes)
                kept.append(row)
        rows = np.array(kept, np.int64)
        rows = rows[order := np.lexsort((compared.starts[rows], found.figures[rows]))]
        compared = compared.take(rows)
        return cls(compared, rows, beliefs[rows] % 1, _leaders(compared, moments[rows], order))

    def only(self, is_kept: Flags) -> "Statements":
        """Some of them. A doubling goes with its leader."""
        kept = np.flatnonzero(is_kept)
        leaders = (np.cumsum(is_kept) - 1)[self.leaders[kept]]
        return Statements(self.compared.take(kept), self.rows[kept], self.chances[kept], leaders)

    def matches(self) -> list[list[Match]]:
        """Those of each figure."""
        compared, found = self.compared, self.compared.found
        rows, ends = compared.voices.rows[found.notes], (found.lasts + 1).tolist()
        notes = [rows[first:end] for first, end in zip(found.firsts.tolist(), ends, strict=True)]
        doublings: list[list[Ints]] = [[] for _ in notes]
        is_shared = _in_unison(compared, self.leaders)
        for row in np.flatnonzero(~self.leads).tolist():
            doublings[self.leaders[row]].append(notes[row][is_shared[found.firsts[row] : ends[row]]])
        matches: list[list[Match]] = [[] for _ in range(len(compared.figures))]
        scores, relations = compared.scores.round(4).tolist(), compared.relations()
        for row in np.flatnonzero(self.leads).tolist():
            matches[found.figures[row]].append(
                Match(notes[row], tuple(doublings[row]), scores[row], relations[row])
            )
        return matches


def _leaders(compared: Comparison, moments: Ints, ranks: Ints) -> Ints:
    """For each statement, the one of lowest rank that it doubles in unison or in octaves, or else itself."""
    voices, found = compared.voices, compared.found
    middles = found.firsts + found.counts // 2
    keys = (voices.pitches[found.notes[middles]] - compared.figures.pitches[found.models[middles]]) % 12
    order = np.argsort(ranks)
    _, firsts, groups = np.unique((moments * 12 + keys)[order], return_index=True, return_inverse=True)
    leaders, own = order[firsts[groups]][ranks], np.arange(len(ranks))
    # Another voice of a chord can cross the leader's at the middle note, so the other notes must agree too.
    return np.where(found.total(_in_unison(compared, leaders)) >= UNISON * found.counts, leaders, own)


def _in_unison(compared: Comparison, leaders: Ints) -> Flags:
    """For each note of each statement, whether its leader strikes that note with it, in any octave."""
    voices, found = compared.voices, compared.found
    sounds = voices.ticks[found.notes] * 12 + voices.pitches[found.notes] % 12
    return find_sorted(found.owners * FAR + sounds, leaders[found.owners] * FAR + sounds) != NONE


def find_statements(
    voices: Voices, figure: Figure, close_only: bool = False, scorer: Scorer | None = None
) -> list[Match]:
    """Every statement of a figure, in any voice, key and note values.

    Args:
        voices: The music to search.
        figure: What to look for.
        close_only: Keep only exact and nearly exact statements. These need no context, so the voices may
            hold excerpts of many pieces. Otherwise looser variants and fragments are weighed against the
            habits of the one piece. A figure without rhythm has only close statements.
        scorer: Weighs those looser variants, in place of the bundled one.

    Returns:
        The statements, best first and then in order of time. None overlaps another in its own voice.
    """
    if not len(voices):
        return []
    compared = compare_figure(voices, figure)
    if close_only or not figure.has_rhythm:
        statements = Statements.kept_apart(
            compared, _is_close(compared) * (compared.scores + compared.is_exact)
        )
    else:
        statements = _believed(compared, scorer or bundled_scorers().statements)
    return sorted(statements.matches()[0], key=lambda match: -match.score)


def follow(
    voices: Voices, figures: Sequence[Figure], scorer: Scorer, least_score: float, thorough: bool = False
) -> Statements:
    """The statements of many figures from the piece itself, that reach some score.

    Only a `thorough` search finds them inverted, in doubled or halved note values, or astray from the voices.
    """
    if thorough:
        compared = compare_figures(voices, figures, TRANSFORMATIONS, exact=True)
    else:
        batch = Figures(figures)
        compared = Comparison(voices, batch, varied(voices, batch, TRANSFORMATIONS[:1], seeds=1))
    compared = compared.take(
        np.flatnonzero((compared.scores >= least_score) & _is_audible(compared) | compared.is_exact)
    )
    return _believed(compared, scorer)


def compare_figures(
    voices: Voices, figures: Sequence[Figure], forms: Sequence[Form], exact: bool = False
) -> Comparison:
    """All that might be a statement in one of the `forms`. With `exact`, none that is exact is missed."""
    batch = Figures(figures)
    groups = [varied(voices, batch, forms), *([exact_in_rhythm(voices, batch)] if exact else [])]
    return Comparison(voices, batch, Alignments.joined(groups))


def compare_figure(voices: Voices, figure: Figure) -> Comparison:
    """All that might be a statement, for a figure whose note values need not be the piece's."""
    figures, stretches = Figures([figure]), STRETCHES if figure.has_rhythm else (1.0,)
    in_order = whole_lines(figures, chains_in(voices, figure))
    groups = [varied(voices, figures, list(product((1, -1), stretches))), in_order]
    if figure.has_rhythm:
        gaps = np.diff(voices.ticks[in_order.notes].reshape(-1, len(figure)))
        in_order.stretches[:] = nearest_stretches(figure, gaps.T)
        groups.append(exact_in_rhythm(voices, figures))
    compared = Comparison(voices, figures, Alignments.joined(groups))
    return compared.take(np.flatnonzero(_is_audible(compared)))


def nearest_stretches(figure: Figure, gaps: Ints) -> Floats:
    """For the (steps, lines) gaps between some lines' notes, the one of `STRETCHES` that fits each best."""
    ratios, known = np.median(gaps / np.diff(figure.ticks)[:, None], axis=0), np.sort(STRETCHES)
    return known[np.sqrt(known[1:] * known[:-1]).searchsorted(ratios)]


def _believed(compared: Comparison, scorer: Scorer) -> Statements:
    """The exact statements, the plainly like ones, and the looser ones that are likely enough."""
    found, chances = compared.found, scorer(compared.traits())
    is_certain = compared.is_exact & (compared.is_plain | (compared.sizes >= DISTINCTIVE_NOTES))
    beyond_chance = np.log(len(compared.voices)) + EVIDENT
    is_quoted = (compared.earned >= QUOTED * (found.counts - 1)) & (compared.strays == 0) & compared.is_plain
    is_evident = (_is_close(compared) | is_quoted) & (compared.evidence >= beyond_chance)
    is_sure = is_certain | is_evident | _is_marked(compared)
    # Looser ones are variants only of a figure that the piece holds.
    is_held = is_sure | (compared.scores >= LIKE) & (compared.evidence >= beyond_chance)
    is_likely = is_held[compared.clearest] & (chances >= LEAST_CHANCE)
    possible = Statements.kept_apart(compared, (is_sure | is_likely) * (chances + is_certain))
    # The expected F1 is highest with a threshold of half that F1. So a figure that has clear statements
    # is given fewer doubtful ones. One statement is discounted, as it may be the figure itself.
    owners, thresholds = found.figures[possible.rows], np.full(len(compared.figures), LEAST_CHANCE)
    for _ in range(3):
        is_kept = possible.chances >= thresholds[owners]
        right = possible.total(is_kept * possible.chances) - 1
        count = possible.total(is_kept) + possible.total(possible.chances) - 1
        thresholds = np.maximum(right / np.maximum(count, 1), LEAST_CHANCE)
    is_kept = is_sure[possible.rows] | (possible.chances >= thresholds[owners])
    return possible.only(np.isin(possible.leaders, possible.leaders[is_kept]))


def _is_marked(compared: Comparison) -> Flags:
    """The whole of a marked rhythm in one voice, with most of the figure's intervals."""
    found = compared.found
    changes = found.total(compared.is_step & (compared.gaps != np.roll(compared.gaps, 1))) - 1
    is_whole = (
        (found.counts == compared.sizes)
        & compared.is_on_time
        & (compared.strays == 0)
        & (found.total(compared.added) == 0)
    )
    return is_whole & (changes >= 2) & (compared.sizes >= DISTINCTIVE_NOTES) & (compared.scores >= LIKE)


def _is_audible(compared: Comparison) -> Flags:
    """A figure is not heard in a scrap, nor in a fragment or a transformation that is also much varied."""
    counts = compared.found.counts
    is_enough = counts >= np.minimum(FEWEST_IN_FRAGMENT, compared.sizes - 1)
    is_enough &= ~compared.is_fragment | (compared.earned >= PLAIN_FRAGMENT * (counts - 1))
    return is_enough & (compared.is_plain | (compared.scores >= LIKE) | compared.has_exact_intervals)


def _is_close(compared: Comparison) -> Flags:
    """Exact, or too like the figure to be chance in most music."""
    found, steps = compared.found, compared.sizes - 1
    is_long = compared.sizes >= DISTINCTIVE_NOTES
    is_near = (steps - compared.earned <= CLOSE_LOSS * (steps - 1)) & ((found.signs > 0) | is_long)
    return compared.is_exact | (compared.strays <= steps / 4) & (
        is_near | compared.has_exact_intervals & is_long
    )
