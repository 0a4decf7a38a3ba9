"""Fits the three scorers of pattern discovery, on pieces whose motifs are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import binary_cross_entropy_with_logits

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.errors import MotivicError
from motivic.evaluation.patterns_data import AnnotatedPiece, Occurrences
from motivic.layers.patterns.candidates import Lines
from motivic.layers.patterns.chance import runs_beyond_chance
from motivic.layers.patterns.ranking import Candidates, Shortlist
from motivic.layers.patterns.themes import coincidence
from motivic.melody import Figure
from motivic.melody.figure import MOST_NOTES
from motivic.melody.matching import Statements, compare_figure
from motivic.melody.scorer import Scorer, Scorers, Traits

QUERIES = 4  # statements of each motif that are followed through its piece
POOR_RUNS_KEPT = 0.1  # of those that are no motif, which are most
NETWORKS, UNITS = 16, 8
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 600, 256, 0.01, 5e-4


class Examples(NamedTuple):
    traits: Traits
    targets: Floats  # from 0 to 1
    weights: Floats

    @classmethod
    def of(cls, traits: Traits, targets: Floats, weights: Floats) -> "Examples":
        """Those that have any weight."""
        kept = np.flatnonzero(weights)
        return cls(
            {name: np.asarray(values, np.float32)[kept] for name, values in traits.items()},
            targets[kept],
            weights[kept],
        )


@dataclass(frozen=True)
class Lessons:
    """What one piece teaches. It is worked out once, however many folds the piece is fitted in."""

    piece: AnnotatedPiece

    @cached_property
    def runs(self) -> list[Examples]:
        """A run should be an annotated statement, note for note: a near miss is worth little."""
        lines, examples, random = Lines(self.piece.song.texture), [], np.random.default_rng(0)
        for runs in runs_beyond_chance(lines):
            notes = lines.notes[expand_ranges(runs.places, runs.lasts + 1)[1]]
            likeness = _likeness(notes, runs.sizes, self.piece.in_texture)
            chances = np.where(likeness > 0.7, 1, POOR_RUNS_KEPT)
            weights = (random.random(len(runs)) < chances) / chances
            examples.append(Examples.of(runs.traits(), likeness**3, weights / len(lines.notes) ** 0.5))
        return examples

    @cached_property
    def statements(self) -> list[Examples]:
        random = np.random.default_rng(0)
        return [
            examples
            for pattern in self.piece.in_texture
            for query in [0, *1 + random.permutation(len(pattern) - 1)[: QUERIES - 1]]
            for examples in self._followed(pattern, query)
        ]

    def _followed(self, pattern: Occurrences, query: int) -> Iterator[Examples]:
        """Of the alignments with one statement, the best at each other statement is right."""
        voices, notes = self.piece.song.texture, pattern[query]
        if not 3 <= len(np.unique(voices.ticks[notes])) <= MOST_NOTES:
            return
        try:
            figure = Figure.top_line(voices.ticks[notes], voices.lengths[notes], voices.pitches[notes])
        except MotivicError:
            return
        compared = compare_figure(voices, figure)
        starts = voices.ticks[[each[0] for each in pattern]]
        tolerance = (figure.ticks[-1] + figure.lengths[-1] - figure.ticks[0]) / 4
        distances = np.abs(voices.ticks[compared.starts, None] - starts)
        shared = compared.found.total(np.isin(compared.found.notes, np.concatenate(pattern)))
        is_right = (distances.min(axis=1) <= tolerance) & (2 * shared >= compared.found.counts)
        best = np.zeros(len(pattern))
        np.maximum.at(best, distances.argmin(axis=1)[is_right], compared.scores[is_right])
        # Worse readings of a place would never be reported, so they teach nothing unless they are tempting.
        is_used = np.zeros(len(is_right), bool)
        is_used[Statements.kept_apart(compared, compared.scores + is_right).rows] = True
        is_used = np.where(
            is_right,
            is_used & (compared.scores >= best[distances.argmin(axis=1)] - 0.02),
            is_used | (compared.scores > 0.6),
        )
        weights = is_used * (distances[:, query] > tolerance) * (1 if query else 2) / (len(pattern) + 4)
        yield Examples.of(compared.traits(), is_right * 1.0, weights)

    def patterns(self, runs: Scorer, statements: Scorer) -> Examples:
        """A pattern should hold an annotated statement, and coincide with a motif throughout."""
        candidates, annotated = Candidates(self.piece.song.texture, runs), self.piece.in_texture
        tune = candidates.voices.of_rows(self.piece.song.texture_tune)
        shortlist = Shortlist.of(candidates, candidates.shortlist(tune), statements)
        found, targets = shortlist.statements.compared.found, np.zeros(len(shortlist.runs))
        np.maximum.at(targets, found.figures, _likeness(found.notes, found.counts, annotated))
        notes, figures = np.split(found.notes, found.firsts[1:]), np.unique(found.figures)
        patterns = [[notes[row] for row in np.flatnonzero(found.figures == figure)] for figure in figures]
        targets[figures] += coincidence(patterns, annotated).max(axis=1)
        return Examples.of(shortlist.traits, targets / 2, np.ones(len(targets)))


def lessons_of(piece: AnnotatedPiece) -> list[Lessons]:
    """A piece is learnt from as a score has it, and as a MIDI file does, with its repeats written out."""
    return [Lessons(piece), Lessons(piece.without_repeat_signs())]


def fit_scorers(lessons: Sequence[Lessons]) -> Scorers:
    runs = _fit_network([examples for each in lessons for examples in each.runs])
    statements = _fit_linear([examples for each in lessons for examples in each.statements], shrinkage=100)
    return Scorers(
        statements, runs, _fit_linear([each.patterns(runs, statements) for each in lessons], shrinkage=20)
    )


def _likeness(notes: Ints, sizes: Ints, annotated: Sequence[Occurrences]) -> Floats:
    """For sets of notes laid end to end: the most that each shares with a statement, over the larger size."""
    others = [each for pattern in annotated for each in pattern]
    other_notes, other_sizes = np.concatenate(others), np.array([len(each) for each in others])
    width = max(notes.max(initial=0), other_notes.max()) + 1
    mine, theirs = (
        csr_array((np.ones(len(flat)), flat, np.append(0, np.cumsum(counts))), (len(counts), width))
        for flat, counts in ((notes, sizes), (other_notes, other_sizes))
    )
    shared, best = (mine @ theirs.T).tocoo(), np.zeros(len(sizes))
    np.maximum.at(best, shared.row, shared.data / np.maximum(sizes[shared.row], other_sizes[shared.col]))
    return best


def _standardised(examples: Sequence[Examples]) -> tuple[Floats, Floats, Floats, Floats]:
    """Inputs, targets and weights, and a matrix that makes a layer fitted on these take the raw traits."""
    inputs = np.vstack([np.column_stack(list(each.traits.values())) for each in examples]).astype(np.float64)
    means, scales = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    undo = np.diag(np.append(1 / scales, 1))
    undo[-1, :-1] = -means / scales
    targets, weights = (np.concatenate(column) for column in list(zip(*examples, strict=True))[1:])
    return (inputs - means) / scales, targets, weights, undo


def _fit_linear(examples: Sequence[Examples], shrinkage: float) -> Scorer:
    inputs, targets, weights, undo = _standardised(examples)
    # A target between 0 and 1 is a right and a wrong example, each with its share of the weight.
    shares = np.concatenate([weights * (1 - targets), weights * targets])
    labels, rows = np.divmod(np.flatnonzero(shares), len(inputs))
    model = LogisticRegression(C=1 / shrinkage, solver="newton-cholesky").fit(
        inputs[rows], labels, shares[shares > 0]
    )
    return Scorer(list(examples[0].traits), [undo @ np.append(model.coef_, model.intercept_)[:, None]])


def _fit_network(examples: Sequence[Examples]) -> Scorer:
    """The mean of a few small networks, which is one wider network. They are trained side by side."""
    inputs, targets, weights, undo = _standardised(examples)
    random = np.random.default_rng(0)
    with_bias, wanted = torch.tensor(np.column_stack([inputs, np.ones(len(inputs))])), torch.tensor(targets)
    fitted = hidden, output, bias = [
        torch.tensor(start, requires_grad=True)
        for start in (
            random.normal(0, 0.1, (NETWORKS, with_bias.shape[1], UNITS)),
            random.normal(0, 0.1, (NETWORKS, UNITS, 1)),
            np.full((NETWORKS, 1), np.log(np.average(targets, weights=weights))),
        )
    ]
    optimizer = torch.optim.Adam([hidden, output], LEARNING_RATE, (0.9, 0.99), weight_decay=WEIGHT_DECAY)
    optimizer.add_param_group({"params": [bias], "weight_decay": 0})
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for rows in random.choice(len(inputs), (STEPS, NETWORKS, BATCH), p=weights / weights.sum()):
        logits = ((with_bias[rows] @ hidden).relu() @ output)[..., 0] + bias
        optimizer.zero_grad()
        (NETWORKS * binary_cross_entropy_with_logits(logits, wanted[rows])).backward()
        optimizer.step()
        schedule.step()
    first, second, last = (values.detach().numpy() for values in fitted)
    outputs = np.append(second, last.sum())[:, None] / NETWORKS
    return Scorer(list(examples[0].traits), [undo @ np.hstack([*first]), outputs])
