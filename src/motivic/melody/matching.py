"""Finds the statements of a figure: which alignments to believe, and which of those that overlap to keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from motivic.arrays import Flags, Floats, Ints
from motivic.melody.alignment import Alignments, Figures, Form, exact_in_order, exact_in_rhythm, varied
from motivic.melody.comparison import DISTINCTIVE_NOTES, FAR, Comparison
from motivic.melody.figure import Figure, Relation
from motivic.melody.scorer import Scorer, bundled_scorers
from motivic.melody.voices import Voices

STRETCHES = (1.0, 2.0, 1 / 2, 4.0, 1 / 4, 3 / 2, 2 / 3, 3.0, 1 / 3, 4 / 3, 3 / 4, 8.0, 1 / 8)
TRANSFORMATIONS = ((1, 1.0), (-1, 1.0), (1, 2.0), (1, 0.5))
BELIEVED = 0.2  # a chance; it is this low because a good share of true statements are not annotated
LEAST_TRANSFORMED = 0.6  # the score that an inversion needs, or a statement in other note values
FEWEST_IN_FRAGMENT = 4
EVIDENT = 4.0  # nats of evidence beyond those that the size of the piece explains
# A close statement loses no more than this for each step of the figure, beyond the first.
CLOSE_LOSS = 0.17


@dataclass(frozen=True)
class Match:
    """One statement of a figure.

    Attributes:
        notes: Its notes in order of time, as rows of the arrays that the `Voices` were made from.
        doublings: The same for each other part that plays it too, in unison or in octaves.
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
        middles = found.firsts[rows] + found.counts[rows] // 2
        keys = (voices.pitches[found.notes[middles]] - compared.figures.pitches[found.models[middles]]) % 12
        _, surest, unisons = np.unique(moments[rows] * 12 + keys, return_index=True, return_inverse=True)
        order = np.lexsort((compared.starts[rows], found.figures[rows]))
        return cls(
            compared.take(rows[order]),
            rows[order],
            beliefs[rows[order]] % 1,
            np.argsort(order)[surest[unisons]][order],
        )

    def matches(self) -> list[list[Match]]:
        """Those of each figure."""
        compared, found = self.compared, self.compared.found
        rows, ends = compared.voices.rows[found.notes], (found.lasts + 1).tolist()
        notes = [rows[first:end] for first, end in zip(found.firsts.tolist(), ends, strict=True)]
        doublings: list[list[Ints]] = [[] for _ in notes]
        for row in np.flatnonzero(~self.leads).tolist():
            doublings[self.leaders[row]].append(notes[row])
        matches: list[list[Match]] = [[] for _ in range(len(compared.figures))]
        scores, relations = compared.scores.round(4).tolist(), compared.relations()
        for row in np.flatnonzero(self.leads).tolist():
            matches[found.figures[row]].append(
                Match(notes[row], tuple(doublings[row]), scores[row], relations[row])
            )
        return matches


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
        beliefs = np.where(_is_close(compared), compared.scores + compared.is_exact, 0)
    else:
        beliefs = belief(compared, scorer)
    return sorted(Statements.kept_apart(compared, beliefs).matches()[0], key=lambda match: -match.score)


def follow(voices: Voices, figures: Sequence[Figure], scorer: Scorer, thorough: bool = False) -> Statements:
    """The statements of many figures that were taken from the piece itself.

    Only a `thorough` search finds them inverted, in doubled or halved note values, or astray from the voices.
    """
    compared = compare_figures(
        voices, figures, TRANSFORMATIONS if thorough else TRANSFORMATIONS[:1], thorough
    )
    return Statements.kept_apart(compared, belief(compared, scorer))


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
    in_order = exact_in_order(voices, figures)
    groups = [varied(voices, figures, list(product((1, -1), stretches))), in_order]
    if figure.has_rhythm:
        ratios = np.median(
            np.diff(voices.ticks[in_order.notes].reshape(-1, len(figure))) / np.diff(figure.ticks), axis=1
        )
        in_order.stretches[:] = np.take(stretches, np.abs(np.log(ratios[:, None] / stretches)).argmin(axis=1))
        groups.append(exact_in_rhythm(voices, figures))
    compared = Comparison(voices, figures, Alignments.joined(groups))
    return compared.take(np.flatnonzero(_is_audible(compared)))


def belief(compared: Comparison, scorer: Scorer | None = None) -> Floats:
    """The chance that each alignment is a statement, plus 1 for an exact one, or 0 if it is not believed."""
    chances = (scorer or bundled_scorers().statements)(compared.traits())
    is_certain = compared.is_exact & (compared.is_plain | (compared.sizes >= DISTINCTIVE_NOTES))
    is_evident = _is_close(compared) & (compared.evidence >= np.log(len(compared.voices)) + EVIDENT)
    return np.where(
        is_certain | is_evident | (chances >= BELIEVED) & _is_audible(compared), chances + is_certain, 0
    )


def _is_audible(compared: Comparison) -> Flags:
    """A scrap of a figure is not heard as that figure, and nor is a transformation that is also varied."""
    is_enough = compared.found.counts >= np.minimum(FEWEST_IN_FRAGMENT, compared.sizes - 1)
    return is_enough & (
        compared.is_plain | (compared.scores >= LEAST_TRANSFORMED) | compared.has_exact_intervals
    )


def _is_close(compared: Comparison) -> Flags:
    """Exact, or too like the figure to be chance in most music."""
    found, steps = compared.found, compared.sizes - 1
    is_long = compared.sizes >= DISTINCTIVE_NOTES
    is_near = (steps - compared.earned <= CLOSE_LOSS * (steps - 1)) & ((found.signs > 0) | is_long)
    return compared.is_exact | (compared.strays <= steps / 4) & (
        is_near | compared.has_exact_intervals & is_long
    )
