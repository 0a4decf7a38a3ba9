"""Chooses the boundaries of phrases and sections from the scores of all spans of bars."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from motivic.arrays import Flags, Floats, Ints
from motivic.layers.form.profiles import Profiles
from motivic.layers.form.similarity import LONGEST

PHRASES, SECTIONS = range(2)  # the levels, as they index every array
CERTAIN, UNLIKELY = 20.0, -8.0  # log odds, for hints
SHORTEST = 2, 3  # bars at each level, unless signs say otherwise


class Level(NamedTuple):
    """One level of the form."""

    edges: Ints  # the bar at which each passage starts, and then the number of bars
    letters: Ints  # equal for passages that are the same music


def find_edges(bars: Profiles, scores: Floats, hints: Floats, origins: Ints) -> tuple[Ints, Ints]:
    """The edges of the phrases and of the sections.

    Args:
        bars: The bars to divide.
        scores: As for `span_probabilities`.
        hints: (barlines, levels): log odds to add. CERTAIN forces a boundary.
        origins: For each bar, its own index, or that of the earlier bar which it restates.
    """

    def chances(level: int, hints: Floats) -> Floats:
        return span_probabilities(scores[..., [level]] + hints[:, None, None]).sum((1, 2))

    # A long piece has long sections. In a lone tune, four bars and their answer are one strain.
    is_lone_tune = len(bars) >= 16 and bars.accompaniment.mean() < 0.1
    shortest = max(SHORTEST[SECTIONS], len(bars) // 50, 5 * is_lone_tune)
    own = chances(SECTIONS, hints[:, SECTIONS])
    own[1:-1] = _gathered(own[1:-1])
    sections = _boundaries(own, hints[:, SECTIONS] >= CERTAIN, origins, shortest)
    hints = np.where(np.isin(range(len(hints)), sections), CERTAIN, hints[:, PHRASES])
    return _boundaries(chances(PHRASES, hints), hints >= CERTAIN, origins, SHORTEST[PHRASES]), sections


def _gathered(chances: Floats) -> Floats:
    """Each peak takes its neighbours' chances: doubt between two barlines is no doubt that a section ends."""
    padded = np.pad(chances, 1)
    uphill = np.argmax([padded[:-2], chances + 1e-9, padded[2:]], axis=0) - 1
    return np.bincount(np.arange(len(chances)) + uphill, chances, len(chances)).clip(max=1)


def _boundaries(chances: Floats, is_certain: Flags, origins: Ints, shortest: int) -> Ints:
    """The edges that are expected to agree best with an annotator's."""
    # The barline after a bar that is heard again is judged together with the first, unless either is certain.
    origins = np.append(0, origins + 1)
    origins = np.where(is_certain | is_certain[origins], np.arange(len(origins)), origins)
    chances = (np.bincount(origins, chances) / np.bincount(origins).clip(1))[origins]
    # The best threshold for F1 is half of the F1 to be expected, so it is lower in doubtful music.
    ranked = np.sort(chances[1:])[::-1]
    expected = np.max(2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum()))
    # Of two that lie closer than a passage is long, only the likelier can be right.
    rivals = sliding_window_view(np.pad(chances, shortest - 1), 2 * shortest - 1)
    is_found = (chances > max(expected / 2, 0.15)) & (rivals.argmax(1) == shortest - 1)
    return np.union1d(np.flatnonzero(is_certain | is_found[origins]), [0, len(ranked)])


def span_probabilities(scores: NDArray) -> Floats:
    """The chance of each span, over all ways to tile the piece, by the forward-backward algorithm.

    Args:
        scores: (barlines, LONGEST, levels), for one piece. A tiling scores the sum of its spans.

    Returns:
        An array of the same shape.
    """
    count, lengths = len(scores) - 1, np.arange(LONGEST)
    scores = scores.astype(np.float64)
    # Both directions run in one loop: the forward pass is the backward pass of the mirrored piece.
    mirrored = scores[(count - np.arange(count + 1)[:, None] - lengths - 1).clip(0), lengths]
    both = np.concatenate([scores, mirrored], axis=2)
    onward = np.full((count + 1 + LONGEST, both.shape[2]), -np.inf)
    onward[count] = 0
    for start in range(count - 1, -1, -1):
        onward[start] = np.logaddexp.reduce(both[start] + onward[start + 1 : start + 1 + LONGEST])
    after, before = np.split(onward, 2, axis=1)
    ends = np.arange(count + 1)[:, None] + lengths + 1
    return np.exp(before[count::-1, None] + scores + after[ends] - after[0])
