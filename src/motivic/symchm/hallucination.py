"""Matches a part's shape to music in which notes are changed, missing or inserted."""

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import NONE, Ints
from motivic.compiled import compiled
from motivic.music.notes import STRIDE

# An event in its place earns 1 and a missing one 0. The magnitude is the mean over the part's events.
CHANGED_CREDIT = 0.5
MOST_CHANGE = 2  # semitones
INSERTION_COST = 0.5


def match_shapes(
    keys: Ints, shapes: Ints, parts: Ints, origins: Ints, most_drift: int, weakest: float
) -> tuple[Ints, NDArray[np.float64], Ints]:
    """The origin, magnitude (0 if under `weakest`) and events of the best match near each guess."""
    origins, magnitudes = origins.copy(), np.zeros(len(parts))
    events = np.full((len(parts), shapes.shape[1]), NONE)
    table = (shapes.shape[1] + 1, 2 * most_drift + 1)
    scratch = np.zeros(table), np.zeros(table, np.int64), np.full(table, NONE)
    sizes, starts = (shapes != NONE).sum(axis=1), np.searchsorted(keys, origins - 2 * STRIDE)
    shapes = np.ascontiguousarray(shapes)
    _align(keys, shapes, sizes, parts, starts, weakest, origins, magnitudes, events, *scratch)
    return origins, magnitudes, events


@compiled
def _align(
    keys: Ints,
    shapes: Ints,
    sizes: Ints,
    parts: Ints,
    starts: Ints,
    weakest: float,
    origins: Ints,
    magnitudes: NDArray[np.float64],
    events: Ints,
    credit: NDArray[np.float64],
    came_from: Ints,
    matched: Ints,
) -> None:
    """Banded alignment. A lane is how many onsets the music runs ahead of the shape, or behind it."""
    lanes = credit.shape[1]
    for guess in range(len(parts)):
        shape, size, near = shapes[parts[guess]], sizes[parts[guess]], starts[guess]
        origin = origins[guess] - lanes // 2 * STRIDE
        needed, best_lane, reached = weakest * size - 1e-9, 0, True
        for i in range(size):
            while near < len(keys) and keys[near] < origin + shape[i] - MOST_CHANGE:
                near += 1
            new_onset = i > 0 and shape[i] - shape[i - 1] > STRIDE // 2
            alone = new_onset and (i == size - 1 or shape[i + 1] - shape[i] > STRIDE // 2)
            at, best_lane = near, 0
            for lane in range(lanes):
                wanted, found, earned = origin + lane * STRIDE + shape[i], NONE, 0.0
                while at < len(keys) and keys[at] <= wanted + MOST_CHANGE:
                    if keys[at] == wanted:
                        found, earned = at, 1.0
                    elif keys[at] >= wanted - MOST_CHANGE and found == NONE and at != matched[i, lane]:
                        found, earned = at, CHANGED_CREDIT
                    at += 1
                total, source = credit[i, lane] + earned, lane
                if new_onset and lane > 0 and credit[i, lane - 1] + earned - INSERTION_COST > total:
                    total, source = credit[i, lane - 1] + earned - INSERTION_COST, lane - 1
                if alone and lane < lanes - 1 and credit[i, lane + 1] > total:
                    total, source, found = credit[i, lane + 1], lane + 1, NONE
                credit[i + 1, lane], came_from[i + 1, lane], matched[i + 1, lane] = total, source, found
                if total > credit[i + 1, best_lane]:
                    best_lane = lane
            reached = credit[i + 1, best_lane] + size - 1 - i >= needed
            if not reached:
                break
        if reached:
            magnitudes[guess], lane = credit[size, best_lane] / size, best_lane
            for i in range(size, 0, -1):
                events[guess, i - 1], lane = matched[i, lane], came_from[i, lane]
            origins[guess] = origin + lane * STRIDE
