"""Places barlines from the bar number of each note.

Numbers say only that a barline falls between two notes, and real lists misnumber a few. So we follow a
steady bar length for as long as the numbers agree with it, and change it only where they keep disagreeing.
"""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from motivic.music.piece import WrittenBars
from motivic.reading.limits import check_bar_count, check_length

_MAX_GRIDS = 64
_EPSILON = 1e-3
# Against 1 for a bar that disagrees with the grid.
_CHANGE_COST, _OPENING_REST_COST = 2.5, 0.1


def bars_from_measures(onsets: NDArray[np.float64], measures: NDArray[np.float64]) -> WrittenBars | None:
    """The bars of a note list.

    Args:
        onsets: Each note's, in quarters and in any order.
        measures: Each note's bar number. 0 or less marks an upbeat.

    Returns:
        None where the numbers are too few to give a bar's length.
    """
    order = np.lexsort((-measures, onsets))
    times, first_at_time = np.unique(onsets[order], return_index=True)
    numbers = measures[order][first_at_time].clip(min=0).astype(np.int64)
    changes = np.flatnonzero(np.diff(numbers)) + 1
    # A run is a stretch of notes with one number.
    firsts, lasts = times[np.append(0, changes)], times[np.append(changes - 1, -1)]
    grids = _likely_grids(firsts, numbers[np.append(0, changes)])
    if not len(grids):
        return None
    lengths, phases = grids.T
    check_length(times[-1] - times[0])
    check_bar_count(max((times[-1] - times[0]) / lengths.max(), len(firsts) / 4))

    # For each run and grid: the last barline at or before the run's first note.
    starts = phases + np.floor((firsts[:, None] - phases + _EPSILON) / lengths) * lengths
    opens = starts > np.append(-np.inf, lasts[:-1])[:, None] + _EPSILON
    fits = lasts[:, None] < starts + lengths - _EPSILON
    late = firsts[:, None] > starts + _EPSILON
    path = _cheapest_path(1.0 * ~opens + ~fits + _OPENING_REST_COST * late)

    edges = [starts[0, path[0]]]
    for run, grid in enumerate(path[1:], 1):
        if opens[run, grid]:
            length = lengths[path[run - 1]]
            edges += [
                *np.arange(edges[-1] + length, starts[run, grid] - length / 2, length),
                starts[run, grid],
            ]
    length = lengths[path[-1]]
    edges += [*np.arange(edges[-1] + length, times[-1] + length + _EPSILON, length)]
    voted = _bar_numbers(np.array(edges), onsets[order], measures[order].clip(min=0).astype(np.int64))
    if voted[0] == 0 and len(edges) > 2:
        edges[0] = times[0]  # a pickup starts with its first note
    return WrittenBars(np.array(edges), np.array(voted))


def _likely_grids(firsts: NDArray[np.float64], numbers: NDArray[np.int64]) -> NDArray[np.float64]:
    """Rows of (bar length, phase) that neighbouring runs suggest, the commonest first."""
    steps = np.diff(numbers)
    lengths = (np.diff(firsts) / np.maximum(steps, 1)).round(6)
    usable = (steps > 0) & (numbers[:-1] > 0) & (lengths >= 0.25)
    counts = Counter(zip(lengths[usable], (firsts[1:][usable] % lengths[usable]).round(6), strict=True))
    # A very short bar that is met only once comes of a wrong number, and would fit any sparse music.
    usual = np.median(lengths[usable]) if counts else 0.0
    return np.array([grid for grid, count in counts.most_common(_MAX_GRIDS) if count > 1 or grid[0] > usual / 2])


def _cheapest_path(costs: NDArray[np.float64]) -> list[int]:
    """A grid for each run, by Viterbi's algorithm."""
    totals = costs.copy()
    for run in range(1, len(costs)):
        totals[run] += np.minimum(totals[run - 1], totals[run - 1].min() + _CHANGE_COST)
    path = [int(totals[-1].argmin())]
    for total in totals[-2::-1]:
        path.append(path[-1] if total[path[-1]] <= total.min() + _CHANGE_COST else int(total.argmin()))
    return path[::-1]


def _bar_numbers(
    edges: NDArray[np.float64], onsets: NDArray[np.float64], numbers: NDArray[np.int64]
) -> list[int]:
    """Each bar has the number of most of its notes. One that has none, or only an upbeat's 0, counts on."""
    bounds = np.searchsorted(onsets, edges - _EPSILON)
    votes = [Counter(numbers[first:end].tolist()) for first, end in pairwise(bounds)]
    for later in votes[1:]:
        del later[0]
    likeliest = [max(vote, key=vote.__getitem__, default=None) for vote in votes]
    result: list[int] = []
    for bar, vote in enumerate(votes):
        # Each neighbour has a vote too. Where they agree, they outweigh a single stray cell.
        from_before = [result[-1] + 1] if result else []
        from_after = [number - step for step, number in enumerate(likeliest[bar + 1 : bar + 3], 1) if number]
        hints = [*from_before, *from_after][:2]
        if len(hints) == 1 and len(vote) == 1 and 0 < min(vote) - hints[0] < 4:
            hints = []  # the last bar may be a second ending
        scores = defaultdict(float, vote)
        for hint in hints:
            scores[hint] += 1.2 / len(hints)
        result.append(max(scores, key=scores.__getitem__, default=1))
    return result
