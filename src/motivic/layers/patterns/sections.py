"""Passages that return whole, with all their voices: exact translations, grown from recurring figures."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import NONE, Floats, Ints, find_sorted
from motivic.layers.patterns.figures import Figures
from motivic.layers.patterns.ranking import Occurrences
from motivic.melody.texture import Texture
from motivic.music.notes import STRIDE, TICKS_PER_QUARTER
from motivic.symchm.events import split_offsets

SEED_NOTES = 6  # the occurrences of figures this long suggest the translations
LATER_OCCURRENCES = 12  # with how many each is paired
MOST_TRANSLATIONS, MOST_PASSAGES = 200, 60
SHORTEST = 4 * TICKS_PER_QUARTER
MISMATCH = 1.0  # what a note without a counterpart costs a passage, when a pair of notes earns it 1
BREAK = 12.0  # a passage ends where it has lost this much
LIKENESS = 0.65  # the share of notes that an occurrence has in common with the passage


def repeated_passages(texture: Texture, figures: Sequence[Figures]) -> list[Occurrences]:
    """The passages with the most repeated notes first. An occurrence is every note in its time span."""
    seeds = [group for group in figures if group.notes.shape[1] <= SEED_NOTES]
    moves = _translations(texture, seeds[-1]) if seeds else np.empty(0, np.int64)
    if not len(moves):
        return []
    spans = {span for move in moves for span in _spans(texture, move)}
    moves = np.concatenate([[0], moves, np.negative(moves)])
    matched = np.zeros((len(moves), len(texture) + 1), np.int32)
    for row, move in zip(matched, moves, strict=True):
        np.cumsum(_has_counterpart(texture, move), out=row[1:])
    longest = sorted(spans, key=lambda span: (span[0] - span[1], span))[:MOST_PASSAGES]
    passages = [
        _occurrences(texture, start, stop, split_offsets(moves)[0], matched) for start, stop in longest
    ]
    return [passage for passage in passages if len(passage) >= 2]


def notes_between(texture: Texture, first_tick: Ints, last_tick: Ints) -> tuple[Ints, Ints]:
    """The index of the first note in each span, and of the one after its last."""
    return np.searchsorted(texture.ticks, first_tick), np.searchsorted(texture.ticks, last_tick, side="right")


def _translations(texture: Texture, seeds: Figures) -> Ints:
    """The moves in time and pitch, as differences of keys, that carry the most figures onto themselves."""
    keys, owners = texture.keys[seeds.notes[:, 0]], seeds.owners
    moves = np.concatenate(
        [(keys[n:] - keys[:-n])[owners[n:] == owners[:-n]] for n in range(1, LATER_OCCURRENCES + 1)]
    )
    moves, votes = np.unique(moves[moves > (SHORTEST - 0.5) * STRIDE], return_counts=True)
    return moves[np.argsort(-votes, kind="stable")[:MOST_TRANSLATIONS]]


def _has_counterpart(texture: Texture, move: int) -> Ints:
    return (find_sorted(texture.keys, texture.keys + move) != NONE).astype(np.int64)


def _spans(texture: Texture, move: int) -> Iterator[tuple[int, int]]:
    """(first note, note after the last) of each stretch that sounds again after `move`."""
    ticks, lag = texture.ticks, round(move / STRIDE)
    onsets = ticks[np.diff(ticks, prepend=NONE) != 0]
    earned = np.bincount(texture.steps, np.where(_has_counterpart(texture, move), 1, -MISMATCH)).astype(float)
    # Notes that only the later statement has count against the stretch too.
    extra = ticks[_has_counterpart(texture, -move) == 0] - lag
    lost = MISMATCH * np.bincount(np.searchsorted(onsets, extra), minlength=len(onsets) + 1)[:-1]
    for first, last in _best_runs(earned - lost, earned):
        # A stretch that runs into its own repeat is one period, stated several times.
        end = min(onsets[last], onsets[first] + lag - 1)
        if end - onsets[first] >= 0.75 * SHORTEST:
            start, stop = notes_between(texture, onsets[first], end)
            yield int(start), int(stop)


def _best_runs(gains: Floats, opening_gains: Floats) -> Iterator[tuple[int, int]]:
    """(first, last) of each run whose sum peaks, before it falls to nothing or by BREAK."""
    total, best, first, last = 0.0, 0.0, 0, 0
    for i, (gain, opening) in enumerate(
        [*zip(gains.tolist(), opening_gains.tolist(), strict=True), (-np.inf, 0)]
    ):
        if best == 0:
            if opening > 0:
                total, best, first, last = opening, opening, i, i
            continue
        total += gain
        if total > best:
            best, last = total, i
        elif total <= 0 or total < best - BREAK:
            if best >= SEED_NOTES:
                yield first, last
            best = 0.0


def _occurrences(
    texture: Texture, start: int, stop: int, lags: Ints, matched: NDArray[np.int32]
) -> Occurrences:
    starts, stops = notes_between(texture, texture.ticks[start] + lags, texture.ticks[stop - 1] + lags)
    likeness = 2 * (matched[:, stop] - matched[:, start]) / (stop - start + stops - starts)
    is_taken, found = np.zeros(len(texture), bool), []
    for move in np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness >= LIKENESS)]:
        if is_taken[starts[move] : stops[move]].mean() <= 0.1:
            is_taken[starts[move] : stops[move]] = True
            found.append(np.arange(starts[move], stops[move]))
    return sorted(found, key=lambda notes: notes[0])
