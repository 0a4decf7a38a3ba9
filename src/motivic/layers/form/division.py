"""Divides bars into phrases and sections, and gives one letter to those that are the same music."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Flags, Floats, Ints, average_linkage
from motivic.layers.form.bar_features import ACCOMPANIMENT
from motivic.layers.form.network import (
    Weights,
    network_scores,
    same_letter_chances,
    sonata_likeness,
    sonata_scores,
    span_probabilities,
)
from motivic.layers.form.similarity import LONGEST, SUMMARIES, Similarity

PHRASES, SECTIONS = 0, 1  # the levels, as they index every array
CERTAIN, LIKELY = 20.0, 4.0  # log odds, for hints
SONATA_SHARE = 0.35  # the most that the linear scores count, beside the network's
BOUNDARY_THRESHOLDS = (0.67, 0.58)  # times the F1 to be expected
WHOLE_SPANS = 0.3  # how much a span's own probability counts, beside that of its start
LETTER_THRESHOLD = 0.45
EXACT = 0.8  # the least likeness of a return that is divided just as it was before


class Division(NamedTuple):
    """One level of the form."""

    edges: Ints  # the bar at which each passage starts, and then the number of bars
    letters: Ints  # equal for passages that are the same music


def divide(similarity: Similarity, hints: Floats, first_heard: Ints, weights: Weights) -> list[Division]:
    """The phrases and the sections.

    Args:
        similarity: That of the bars to divide.
        hints: As in `Signs`.
        first_heard: For each bar, its own index, or that of the earlier bar which it restates.
        weights: Those of the networks.
    """
    chances = span_chances(similarity, hints, weights)
    is_certain = hints >= CERTAIN
    costs = _short_section_costs(similarity)
    edges = _boundaries(chances[..., SECTIONS], costs, is_certain[:, SECTIONS], first_heard, SECTIONS)
    sections = Division(edges, _letters(similarity, edges, SECTIONS, weights))
    is_certain[edges] = True
    first_heard = _with_exact_returns(similarity, sections, first_heard)
    edges = _boundaries(chances[..., PHRASES], 0, is_certain[:, PHRASES], first_heard, PHRASES)
    return [Division(edges, _letters(similarity, edges, PHRASES, weights)), sections]


def span_chances(similarity: Similarity, hints: Floats, weights: Weights) -> Floats:
    """The probability that each span is a phrase and that it is a section, as (barlines, LONGEST, 2)."""
    barlines, inputs = np.arange(similarity.count + 1), similarity.boundary_inputs()

    def shifted(bars: int | Ints) -> Ints:
        return np.add.outer(barlines, bars).clip(0, similarity.count)

    def probabilities(scores: NDArray) -> Floats:
        return span_probabilities(scores + hints[:, None])

    chances = probabilities(network_scores(weights, inputs, shifted))
    if not similarity.bars.is_song and (likeness := sonata_likeness(weights, similarity.whole_piece)) > 0.05:
        chances += likeness * SONATA_SHARE * (probabilities(sonata_scores(weights, inputs)) - chances)
    return chances


def _short_section_costs(similarity: Similarity) -> Floats:
    """What each span gives up as a section, since one of a few bars is seldom more than a phrase."""
    costs = np.tile(np.pad([1, 0.3, 0.1], (0, LONGEST - 3)), (similarity.count + 1, 1))
    if similarity.count >= 16 and similarity.bars.traits[:, ACCOMPANIMENT].mean() < 0.1:
        # In a lone tune, four bars and their answer are one strain, unless the answer is the same four bars.
        starts = np.arange(similarity.count + 1)
        is_repeated = similarity.stripe(starts, starts + 4, 4) @ similarity.weights_of("all notes") > 0.95
        costs[:, :5] = 1
        costs[is_repeated | np.roll(is_repeated, 4), 3] = 0
    return costs


def _boundaries(
    chances: Floats, costs: Floats | int, is_certain: Flags, first_heard: Ints, level: int
) -> Ints:
    """The edges that are expected to agree best with an annotator's."""
    # The barline after a bar that is heard again is judged together with the first, unless either is certain.
    origins = np.append(0, first_heard + 1)
    origins = np.where(is_certain | is_certain[origins], np.arange(len(origins)), origins)
    starts = (np.bincount(origins, chances.sum(1)) / np.bincount(origins).clip(1))[origins]
    # The best threshold for F1 is in proportion to the F1 to be expected, so it is lower in doubtful music.
    ranked = np.sort((starts * (~is_certain if level == SECTIONS else 1))[1:])[::-1]
    expected = np.max(2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum()))
    gains = starts - max(BOUNDARY_THRESHOLDS[level] * expected, 0.15) + CERTAIN * is_certain
    found = _best_tiling(gains, WHOLE_SPANS * chances - costs)
    return np.append(np.flatnonzero(np.isin(origins[:-1], found[:-1])), len(first_heard))


def _with_exact_returns(similarity: Similarity, sections: Division, first_heard: Ints) -> Ints:
    """`first_heard`, as if a repeat sign brought back each section that returns almost note for note."""
    first_heard, notes = first_heard.copy(), similarity.weights_of("all notes", "top line")
    firsts: dict[tuple[int, int], Ints] = {}
    for (start, stop), letter in zip(pairwise(sections.edges), sections.letters.tolist(), strict=True):
        first = firsts.setdefault((letter, stop - start), start)
        if similarity.stripe(first, start, stop - start) @ notes > EXACT:
            first_heard[start:stop] = first_heard[first : first + stop - start]
    return first_heard


def _best_tiling(start_gains: Floats, span_gains: Floats) -> Ints:
    """The edges with the greatest sum of gains. Spans longer than LONGEST are allowed, and gain nothing."""
    count = len(start_gains) - 1
    onward, following = np.zeros(count + 1), np.full(count + 1, count)
    for start in range(count - 1, -1, -1):
        ways = onward[start + 1 :].copy()
        ways[:LONGEST] += span_gains[start, : len(ways)]
        best = ways.argmax()
        onward[start], following[start] = start_gains[start] + ways[best], start + 1 + best
    edges = [0]
    while edges[-1] < count:
        edges.append(following[edges[-1]])
    return np.array(edges)


def _letters(similarity: Similarity, edges: Ints, level: int, weights: Weights) -> Ints:
    """Average linkage on the probability that two passages are the same music."""
    if len(edges) < 3:
        return np.zeros(1, dtype=np.int64)
    first, second = np.triu_indices(len(edges) - 1, 1)
    chances = same_letter_chances(weights, similarity.passage_inputs(edges, first, second))[:, level]
    if level == SECTIONS:
        # A long strain that only ends like a short one, as in rounded binary form, is not a return of it.
        shorter, longer = np.sort(np.diff(edges)[[first, second]], axis=0)
        openings = similarity.stripe(edges[first], edges[second], np.minimum(shorter, 4)) @ SUMMARIES[0]
        chances[(longer >= 1.5 * shorter) & (openings < 0.45)] /= 3
    likeness = np.zeros((len(edges) - 1, len(edges) - 1))
    likeness[first, second] = chances
    return average_linkage(likeness, LETTER_THRESHOLD)
