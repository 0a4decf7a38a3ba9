"""Folds away what is played twice in a row, so that a score and its repeats played out have one outline."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints

SHORTEST_SIGNED, SHORTEST_UNSIGNED = 4, 8  # bars. A shorter repeat is part of a phrase
ROUNDS = 3  # each finds a third playing, or a repeat that has repeats within it


class Folding(NamedTuple):
    """The outline of a piece. Of two playings it has the second, whose ending leads on."""

    kept: Ints  # for each bar of the outline, the played bar
    places: Ints  # for each played bar, that of the outline
    repeats: list[range]  # in the outline, in order


def by_lag(matrix: NDArray) -> NDArray:
    """A view of a matrix, padded to twice its width, in which [..., i, lag] is its [..., i, i + lag]."""
    *planes, row, column = matrix.strides
    return as_strided(
        matrix, (*matrix.shape[:-1], matrix.shape[-2]), (*planes, row + column, column), writeable=False
    )


def fold(notes: NDArray, first_heard: Ints, starts: Floats) -> Folding:
    """Find the repeats.

    Args:
        notes: A unit vector for each bar, or zeros for a silent one.
        first_heard: For each bar, its own index, or that of the bar which a sign plays again.
        starts: For each barline, the chance that a passage starts there.
    """
    is_silent = ~notes.any(1)
    is_signed = first_heard[:, None] == first_heard
    same = ((notes @ notes.T - 0.5) / 0.35).clip(is_signed | np.outer(is_silent, is_silent), 1)
    kept, places, spans = np.arange(len(notes)), np.arange(len(notes)), []
    for _ in range(ROUNDS):
        own = same if len(kept) == len(same) else same[kept][:, kept]
        if not (found := _repeats(own, first_heard[kept], starts[np.append(kept, -1)])):
            break
        again = np.arange(len(kept))
        for first, second, stop in found:
            again[first:second] = np.minimum(np.arange(second, 2 * second - first), stop - 1)
            spans.append((kept[second], kept[stop - 1]))
        is_kept = again == np.arange(len(kept))
        kept, places = kept[is_kept], (is_kept.cumsum() - 1)[again][places]
    ends = {(int(places[first]), int(places[last]) + 1) for first, last in spans}
    return Folding(kept, places, [range(*each) for each in sorted(ends) if each[1] - each[0] > 1])


def _repeats(same: NDArray, first_heard: Ints, starts: Floats) -> list[tuple[int, int, int]]:
    """Where each starts, starts again and ends. They do not overlap, and hold as many bars as they can."""
    count = len(same)
    lags = np.arange(SHORTEST_SIGNED, count * 2 // 3)
    diagonals = by_lag(np.pad(same, ((0, 0), (0, count))))[:, SHORTEST_SIGNED : count * 2 // 3]
    sums = np.pad(diagonals.cumsum(0), ((1, 0), (0, 0)))
    # The first bar may differ by a tie or an upbeat, but then not the second.
    firsts, columns = np.nonzero(diagonals[:-1] + diagonals[1:] > 1.2)
    lengths = lags[columns]
    agreeing = sums[np.minimum(firsts + lengths, count), columns] - sums[firsts, columns]
    is_signed = first_heard[firsts] == first_heard[np.minimum(firsts + lengths, count - 1)]
    # The two endings may differ.
    allowed = np.minimum(lengths / 5, 1.2 + lengths / 12) * (1 + is_signed)
    is_repeat = (lengths - agreeing <= allowed) & (is_signed | (lengths >= SHORTEST_UNSIGNED))
    firsts, seconds, agreeing = firsts[is_repeat], (firsts + lengths)[is_repeat], agreeing[is_repeat]
    stops = np.minimum(seconds + np.rint(agreeing).astype(int), count)
    # Of a passage that is played four times, two repeats are worth more than one of twice the length.
    values = agreeing + 2 * (starts[firsts] + starts[seconds]) + is_signed[is_repeat]
    best, choices, bounds = np.zeros(count + 1), {}, firsts.searchsorted(np.arange(count + 1)).tolist()
    for bar in range(count - 1, -1, -1):
        best[bar], own = best[bar + 1], slice(*bounds[bar : bar + 2])
        if own.start < own.stop and (totals := values[own] + best[stops[own]]).max() >= best[bar]:
            best[bar], choices[bar] = totals.max(), own.start + totals.argmax()
    chosen: list[int] = []
    for first, index in sorted(choices.items()):
        if not chosen or first >= stops[chosen[-1]]:
            chosen.append(index)
    found = []
    for index, limit in zip(chosen, [*firsts[chosen[1:]], count], strict=False):
        # The second ending is most often as long as the first.
        even = min(2 * seconds[index] - firsts[index], limit)
        ends = np.arange(min(stops[index], even), min(even + 2, limit) + 1)
        stop = ends[np.argmax(starts[ends] + 0.3 * (ends == even))]
        found.append((int(firsts[index]), int(seconds[index]), int(stop)))
    return found
