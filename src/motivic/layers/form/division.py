"""Divides bars into phrases and sections, and gives one letter to those that are the same music."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints
from motivic.layers.form.network import (
    Weights,
    network_chances,
    same_letter_chances,
    sonata_likeness,
    sonata_scores,
    span_probabilities,
)
from motivic.layers.form.similarity import LONGEST, Similarity
from motivic.music.piece import Piece

PHRASES, SECTIONS = 0, 1  # the levels, as they index every array
CERTAIN, LIKELY = 20.0, 4.0  # log odds, for hints
SONATA_SHARES = np.array([0.6, 0.7])  # the most that the linear scores count, beside the network's
BOUNDARY_THRESHOLDS = np.array([0.68, 0.62])  # times the F1 to be expected
WHOLE_SPANS = 0.3  # how much a span's own probability counts, beside that of its start
LETTER_THRESHOLDS = np.array([0.45, 0.45])
SHORTEST_STRAIN, LONGEST_STRAIN, LONGEST_HYMN_LINE = 3, 20, 6  # bars
_TOO_SHORT = np.pad([1, 0.3, 0.1], (0, LONGEST - 3))  # what a section of one, two or three bars costs


class Division(NamedTuple):
    """One level of the form."""

    edges: Ints  # the bar at which each passage starts, and then the number of bars
    letters: Ints  # equal for passages that are the same music


class Signs(NamedTuple):
    """What a score says about its form. Each array has a row for each barline."""

    hints: Floats  # log odds to add for a boundary, at each level
    times: Floats  # the exact time of a sign near the barline, or NaN


def read_signs(piece: Piece, barlines: Floats) -> Signs:
    """Repeat signs, jumps, double bars and rehearsal marks start sections, and fermatas end phrases."""
    count = len(barlines) - 1
    hints, times = np.zeros((count + 1, 2)), np.full(count + 1, np.nan)

    def inner_barlines(moments: list[float]) -> Ints:
        nearest = np.floor(np.interp(moments, barlines, np.arange(count + 1)) + 0.501).astype(np.int64)
        times[nearest] = moments
        return np.setdiff1d(nearest, [0, count])

    fermatas = inner_barlines([mark.time for mark in piece.marks if mark.kind == "fermata"])
    if len(fermatas) > 1 and count / (len(fermatas) + 1) <= LONGEST_HYMN_LINE:
        hints -= 2 * LIKELY  # a chorale marks all of its phrases
    hints[fermatas] = CERTAIN, 0

    jumps = [time for replay in piece.replays for time in (replay.start, replay.first_start)]
    signs = inner_barlines([mark.time for mark in piece.marks if mark.kind != "fermata"] + jumps)
    if len(signs):
        edges = np.concatenate([[0], signs, [count]])
        lengths = np.diff(edges)
        # A strain between two signs is one section, but a sonata's exposition is several.
        hints[:-1, SECTIONS] -= 1.5 * LIKELY * np.repeat(lengths <= LONGEST_STRAIN, lengths)
        # Signs close together are those of a vamp, or of the two endings of one strain: the last one counts.
        hints[signs[lengths[1:] >= SHORTEST_STRAIN]] = CERTAIN
    return Signs(hints, times)


def divide(similarity: Similarity, hints: Floats, first_heard: Ints, weights: Weights) -> list[Division]:
    """The phrases and the sections.

    Args:
        similarity: That of the bars to divide.
        hints: As in `Signs`.
        first_heard: For each bar, its own index, or that of the bar which a repeat sign plays again.
        weights: Those of the networks.
    """
    chances, count = span_chances(similarity, hints, weights), similarity.count
    # A barline after a replayed bar is judged as it was the first time, unless the score marks it.
    origins = np.append(0, first_heard + 1)
    origins = np.where(
        (hints[origins] < CERTAIN) & (hints < CERTAIN), origins[:, None], np.arange(count + 1)[:, None]
    )
    divisions = []
    for level, found in enumerate(boundaries(chances, hints)):
        is_edge = np.isin(origins[:, PHRASES], found) & (origins[:, PHRASES] < count)
        edges = np.append(np.flatnonzero(is_edge[:-1]), count)
        divisions.append(Division(edges, _letters(similarity, edges, level, weights)))
    return divisions


def span_chances(similarity: Similarity, hints: Floats, weights: Weights) -> Floats:
    """The probability that each span is a phrase and that it is a section, as (barlines, LONGEST, 2)."""
    barlines, inputs = np.arange(similarity.count + 1), similarity.boundary_inputs()

    def shifted(bars: int | Ints) -> Ints:
        return np.add.outer(barlines, bars).clip(0, similarity.count)

    def probabilities(scores: NDArray) -> Floats:
        return span_probabilities(scores + hints[:, None])

    chances = network_chances(weights, inputs, shifted, probabilities)
    if (likeness := sonata_likeness(weights, similarity.whole_piece)) > 0.05:
        chances += likeness * SONATA_SHARES * (probabilities(sonata_scores(weights, inputs)) - chances)
    return chances


def boundaries(chances: Floats, hints: Floats) -> list[Ints]:
    """The edges of the phrases and of the sections that are expected to agree best with an annotator's."""
    starts = chances.sum(1)
    # The best threshold for F1 is in proportion to the F1 to be expected, so it is lower in doubtful music.
    ranked = -np.sort(-(starts * (hints < CERTAIN))[1:], axis=0)
    expected = (2 * ranked.cumsum(0) / (np.arange(1, len(starts))[:, None] + ranked.sum(0))).max(0)
    gains = starts - np.maximum(BOUNDARY_THRESHOLDS * expected, 0.15) + hints * (hints >= CERTAIN)
    sections = _best_tiling(gains[:, SECTIONS], WHOLE_SPANS * chances[..., SECTIONS] - _TOO_SHORT)
    gains[sections, PHRASES] += CERTAIN
    return [_best_tiling(gains[:, PHRASES], WHOLE_SPANS * chances[..., PHRASES]), sections]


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
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(edges) < 3:
        return np.ones(1, dtype=np.int64)
    inputs = similarity.passage_inputs(edges, *np.triu_indices(len(edges) - 1, 1))
    tree = linkage(1 - same_letter_chances(weights, inputs)[:, level], "average")
    return fcluster(tree, 1 - LETTER_THRESHOLDS[level], "distance").astype(np.int64)
