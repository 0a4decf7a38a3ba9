"""What the tune's network reads: each note's traits, its links to other notes, and the groups it is in."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from motivic.arrays import Ints
from motivic.melody.top_line import top_line
from motivic.music.notes import STRIDE
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

NOTES_PER_STEP = 8  # of the network's recurrent layer
REACH = 20  # notes on either side that are a note's surroundings
LAGS, ECHOES = 8, 2  # the distances at which a piece repeats most, and how many are kept for each note


def reading_order(starts: Ints, ends: Ints, pitches: Ints, parts: Ints) -> Ints:
    """By onset, pitch and length. In a unison the higher part comes last."""
    heights = np.bincount(parts, pitches - pitches.min()) / np.bincount(parts).clip(1)
    return np.lexsort((heights[parts], ends, starts * STRIDE + pitches))


def note_graph(starts: Ints, ends: Ints, pitches: Ints, parts: Ints) -> tuple[NDArray, Ints, Ints]:
    """Describe notes that are in `reading_order`. Nothing in the results changes with the key.

    Returns:
        (notes, traits): each note's place in the piece and in its part, and how it stands to its links.
        (notes, links): the notes that it may have to do with, or itself where there is none.
        (notes, groups): for each way of grouping the notes, the first of its group.
    """
    starts, ends, pitches = starts - starts[0], ends - starts[0], pitches - pitches.min()
    count, steps = len(starts), np.rint(starts * 8 / QUARTER).astype(np.int64)  # thirty-second notes
    notes, apart = np.arange(count), parts * (ends.max() + 1)
    tops, own_tops = top_line(starts, pitches, ends), top_line(starts + apart, pitches)
    is_top, is_own_top = (np.bincount(each, minlength=count) for each in (tops, own_tops))
    before, after = _nearest(starts, ends, pitches)
    # Notes that are reached and left in the same way are probably one note of a passage that returns.
    manner = pitches
    for step in (pitches[before], pitches[after], starts - starts[before], starts[after] - starts):
        manner = manner * STRIDE + step % STRIDE
    echoes, likeness = _echoes(steps, pitches, _around(manner)[1])
    links = np.stack(
        [
            *_around(0 * notes),
            before,
            after,
            *_around_in(tops, starts, 0 * parts),
            *_around_in(own_tops, starts + apart, parts),
            *_around(pitches),
            *echoes,
        ]
    )
    lengths = ends - starts
    # A bar is taken for 32 steps. Passages are of two such bars.
    within_part = parts + STRIDE * np.stack(
        [0 * notes, starts // (8 * QUARTER), pitches, lengths, steps % 32]
    )
    groups = np.stack([*map(_firsts, (*within_part, starts, manner))])
    sizes = [np.bincount(group)[group] for group in (*groups, _firsts(starts * STRIDE + lengths // 6))]
    values, heights = np.log2(lengths / QUARTER) / 2, (pitches - pitches.mean()) / 12
    own = [
        heights,
        heights - heights[tops].mean(),
        heights - _mean_over(parts, heights),
        values,
        values - values.mean(),
        values - _mean_over(groups[-2], values),
        is_top,
        is_own_top,
        _mean_over(parts, is_top),
        _mean_over(parts, is_own_top),
        sizes[0] / count,
        *(np.log(size / size.mean()) / 2 for size in sizes[1 : len(within_part)]),
        *np.log(sizes[len(within_part) :]),
        *likeness,
        *(likeness * (echoes == notes)),
        *(lengths[echoes] == lengths) & (echoes != notes),
        # What is struck at this place in a beat or a bar stands in for the metre.
        *(_share_of_most(steps % (8 * quarters), np.sqrt(lengths)) for quarters in (1, 3, 4)),
        np.exp(-starts / (32 * QUARTER)),
        np.exp((starts - starts[-1]) / (32 * QUARTER)),
    ]
    relations = _relations(links[:-ECHOES], starts, ends, pitches)
    return np.vstack([*own, *relations], dtype=np.float32).T, links.T, groups.T


def _relations(near: Ints, starts: Ints, ends: Ints, pitches: Ints) -> list[NDArray]:
    """How each note stands to those it is linked to, in pitch and in time. Each item is (links, notes)."""
    intervals, is_other = pitches[near] - pitches, near != np.arange(len(starts))
    start, end = (times.astype(np.float32) / QUARTER for times in (starts, ends))
    waits = start[near] - start
    rests = np.where(waits > 0, start[near] - end, start - end[near])
    leaps = intervals.astype(np.float32)
    return [
        np.tanh(leaps / 12),
        np.exp(-np.abs(leaps) / 3) * is_other,
        (intervals % 12 == 0) & is_other,
        np.log1p(4 * np.abs(waits)).clip(max=4) / 2,
        np.tanh(4 * rests),
        np.tanh(2 * (end[near] - end)),
    ]


def as_inputs(traits: NDArray, links: Ints, groups: Ints, rows: int = 1) -> dict[str, NDArray]:
    """A graph in equal rows of whole steps, which its last note fills up."""
    filled = np.arange(len(links) + -len(links) % (rows * NOTES_PER_STEP)).clip(max=len(links) - 1)
    return {
        "traits": traits[filled].reshape(rows, -1, NOTES_PER_STEP, traits.shape[1]),
        "links": links[filled],
        "groups": groups[filled] * groups.shape[1] + np.arange(groups.shape[1]),
    }


def _firsts(keys: Ints) -> Ints:
    """For each note, the first with the same key."""
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[groups]


def _mean_over(groups: Ints, values: NDArray) -> NDArray:
    return np.bincount(groups, values)[groups] / np.bincount(groups)[groups]


def _share_of_most(keys: Ints, weights: NDArray) -> NDArray:
    totals = np.bincount(keys, weights)
    return totals[keys] / totals.max()


def _around(keys: Ints) -> Ints:
    """(2, notes): the note before and the note after, among those with the same key."""
    order = np.argsort(keys, kind="stable")
    found, same = np.tile(np.arange(len(keys)), (2, 1)), np.flatnonzero(np.diff(keys[order]) == 0)
    found[0, order[same + 1]], found[1, order[same]] = order[same], order[same + 1]
    return found


def _around_in(line: Ints, clock: Ints, parts: Ints) -> Ints:
    """(2, notes): the last earlier note of a line and its first later one, if they are of the same part."""
    places = np.stack([clock[line].searchsorted(clock) - 1, clock[line].searchsorted(clock, "right")])
    found = line[places % len(line)]
    is_there = (places >= 0) & (places < len(line)) & (parts[found] == parts)
    return np.where(is_there, found, np.arange(len(clock)))


def _echoes(steps: Ints, pitches: Ints, returns: Ints) -> tuple[Ints, NDArray]:
    """Each note's equal in the passages most like its own, or itself, and how alike those passages are.

    A tune comes back unchanged more often than its accompaniment does.
    """
    notes = np.arange(len(steps))
    lags, votes = np.unique(steps[returns] - steps, return_counts=True)
    votes = votes * (lags >= 64)  # two bars
    lags = lags[np.argsort(-votes, kind="stable")[:LAGS]] * (votes.max() > 0)
    keys = steps * STRIDE + pitches
    order = np.argsort(keys, kind="stable")
    sought = keys + np.append(lags, -lags)[:, None] * STRIDE
    found = order[keys[order].searchsorted(sought).clip(max=len(keys) - 1)]
    is_there = (keys[found] == sought) & (found != notes)
    sums = np.pad(is_there, ((0, 0), (REACH + 1, REACH))).cumsum(1, np.int32)
    counts = sums[:, 2 * REACH + 1 :] - sums[:, : len(notes)]
    best = np.argsort(-counts.astype(np.int8), 0, kind="stable")[:ECHOES]
    return np.where(is_there[best, notes], found[best, notes], notes), counts[best, notes] / (2 * REACH)


def _nearest(starts: Ints, ends: Ints, pitches: Ints) -> tuple[Ints, Ints]:
    """The earlier and the later note that would join each one most smoothly."""
    notes, columns = np.arange(len(starts)), np.array([starts, ends, pitches * (QUARTER // 6)], np.int32)
    start, end, pitch = sliding_window_view(np.pad(columns, ((0, 0), (REACH, REACH)), "edge"), len(notes), 1)
    found = []
    for way, others in ((-1, np.s_[REACH::-1]), (1, np.s_[REACH:])):
        rests = start[others] - end[REACH] if way > 0 else start[REACH] - end[others]
        costs = np.abs(pitch[others] - pitch[REACH]) + np.abs(rests)
        costs[start[others] == start[REACH]] = np.iinfo(np.int32).max
        found.append(notes + way * costs.argmin(0))
    return found[0], found[1]
