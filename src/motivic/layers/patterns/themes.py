"""The theme level: passages that return whole, with all their voices, and the melodic themes between them.

A SymCHM learns the piece's lines. Each pair of places at which one of its parts sounds suggests a move in
time and pitch, and a stretch in which most notes have a counterpart under one move is a repeated passage.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import NONE, Floats, Ints, expand_ranges, find_sorted
from motivic.layers.patterns.ranking import find_motifs
from motivic.melody import Match, Relation, Voices
from motivic.melody.scorer import Scorers
from motivic.music.notes import STRIDE, TICKS_PER_QUARTER
from motivic.song import SEAM
from motivic.symchm import SymCHMConfig
from motivic.symchm.events import as_events, split_offsets
from motivic.symchm.inference import infer_layers
from motivic.symchm.learning import learn_layers

SEED_NOTES = 6  # in a part of the SymCHM's top layer
# With a window of one, layer n holds runs of n + 1 notes. The high redundancy keeps every run that repeats.
SEED_MODEL = SymCHMConfig(
    layers=SEED_NOTES - 1, window=1, rhythm=True, max_parts=5000, redundancy=64, hallucination=1, inhibition=1
)
LATER_OCCURRENCES = 12  # with how many each is paired
MOST_TRANSLATIONS, MOST_PASSAGES = 200, 60
SHORTEST = 4 * TICKS_PER_QUARTER
MISMATCH = 1.0  # what a note without a counterpart costs a passage, when a pair of notes earns it 1
BREAK = 12.0  # a passage ends where it has lost this much
LIKENESS = 0.65  # the share of notes that an occurrence has in common with the passage
SECTION_SHARE, SECTION_NOTES = 0.04, 150  # a section has this share of the piece's notes, or this many
SAME_ACCOMPANIMENT = 0.6  # the share of it that a statement has in common with the likest other
STATEMENTS_COMPARED = 32


@dataclass(frozen=True)
class ThemeSettings:
    most_sections: int = 6
    most_melodies: int = 1  # the main idea
    same_pattern: float = 0.7  # of two patterns that coincide this far, only the better stays


class Themes:
    """A piece's repeated passages and melodies, from which its themes are chosen."""

    def __init__(self, voices: Voices, tune_rows: Ints, scorers: Scorers) -> None:
        self.voices = voices
        # Passages are compared by the distinct notes that sound, whatever part plays them.
        self.keys, self.notes = np.unique(voices.ticks * STRIDE + voices.pitches, return_index=True)
        self.ticks = voices.ticks[self.notes]
        self.seams = np.cumsum(np.diff(self.ticks, prepend=self.ticks[0]) >= SEAM)  # how many lie before each
        self.passages = self._repeated_passages()
        self.melodies = find_motifs(voices, tune_rows, scorers)

    def choose(self, settings: ThemeSettings) -> list[list[Match]]:
        """The statements of each theme. Those that account for the most notes come first."""
        smallest = min(SECTION_SHARE * len(self.keys), SECTION_NOTES)
        large = [found for found in self.passages if len(found[0].notes) >= smallest]
        sections = _distinct(sorted(large, key=_notes_saved, reverse=True), settings)[
            : settings.most_sections
        ]
        melodies = map(self._with_accompaniment, self.melodies[: settings.most_melodies])
        return sorted(_distinct([*sections, *melodies], settings), key=_notes_saved, reverse=True)

    def _repeated_passages(self) -> list[list[Match]]:
        """The longest first. A statement is every note in its time span."""
        moves = _translations(self.voices)
        spans = {span for move in moves for span in self._spans(move)}
        moves = np.concatenate([[0], moves, np.negative(moves)])
        matched = np.zeros((len(moves), len(self.keys) + 1), np.int32)
        for row, move in zip(matched, moves, strict=True):
            np.cumsum(self._has_counterpart(move), out=row[1:])
        longest = sorted(spans, key=lambda span: (span[0] - span[1], span))[:MOST_PASSAGES]
        passages = (self._statements(start, stop, moves, matched) for start, stop in longest)
        return [passage for passage in passages if len(passage) >= 2]

    def _has_counterpart(self, move: int) -> Ints:
        return (find_sorted(self.keys, self.keys + move) != NONE).astype(np.int64)

    def _between(self, first_tick: Ints, last_tick: Ints) -> tuple[Ints, Ints]:
        """The first distinct note in each span, and the one after its last."""
        return self.ticks.searchsorted(first_tick), self.ticks.searchsorted(last_tick, "right")

    def _spans(self, move: int) -> Iterator[tuple[int, int]]:
        """(first note, note after the last) of each stretch that sounds again after `move`."""
        is_new, lag = np.diff(self.ticks, prepend=NONE) != 0, round(move / STRIDE)
        onsets = self.ticks[is_new]
        earned = np.bincount(np.cumsum(is_new) - 1, np.where(self._has_counterpart(move), 1, -MISMATCH))
        # Notes that only the later statement has count against the stretch too.
        extra = self.ticks[self._has_counterpart(-move) == 0] - lag
        lost = MISMATCH * np.bincount(onsets.searchsorted(extra), minlength=len(onsets) + 1)[:-1]
        lost[np.diff(onsets, prepend=onsets[0]) >= SEAM] = np.inf
        for first, last in _best_runs(earned - lost, earned.astype(float)):
            # A stretch that runs into its own repeat is one period, stated several times.
            end = min(onsets[last], onsets[first] + lag - 1)
            if end - onsets[first] >= 0.75 * SHORTEST:
                start, stop = self._between(onsets[first], end)
                yield int(start), int(stop)

    def _statements(self, start: int, stop: int, moves: Ints, matched: NDArray[np.int32]) -> list[Match]:
        lags, intervals = split_offsets(moves)
        starts, stops = self._between(self.ticks[start] + lags, self.ticks[stop - 1] + lags)
        shared = matched[:, stop] - matched[:, start]
        likeness = 2 * shared / (stop - start + stops - starts)
        likeness *= self.seams.take(starts, mode="clip") == self.seams[stops - 1]
        is_taken, kept = np.zeros(len(self.keys), bool), []
        for move in np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness >= LIKENESS)]:
            if is_taken[starts[move] : stops[move]].mean() <= 0.1:
                is_taken[starts[move] : stops[move]] = True
                kept.append(move)
        added, missing = stops - starts - shared, stop - start - shared
        return [
            Match(
                *self._all_notes(starts[move], stops[move]),
                round(float(likeness[move]), 4),
                Relation(
                    int(intervals[move]), added_notes=int(added[move]), missing_notes=int(missing[move])
                ),
            )
            for move in sorted(kept, key=lambda move: starts[move])
        ]

    def _all_notes(self, start: int, stop: int) -> tuple[Ints, tuple[Ints, ...]]:
        """The rows of some distinct notes, and those of any that double them."""
        notes = self.notes[start:stop]
        end = self.notes[stop] if stop < len(self.notes) else len(self.voices)
        others = np.setdiff1d(np.arange(notes[0], end), notes, assume_unique=True)
        return self.voices.rows[notes], (self.voices.rows[others],) * bool(len(others))

    def _with_accompaniment(self, melody: list[Match]) -> list[Match]:
        """All notes of each span if the other voices return with the melody; in counterpoint they do not."""
        key_of_row = np.zeros(self.voices.rows.max() + 1, np.int64)
        key_of_row[self.voices.rows] = self.voices.ticks * STRIDE + self.voices.pitches
        lines = [key_of_row[match.notes] for match in melody]
        spans = list(
            zip(*self._between(*np.array([line[[0, -1]] // STRIDE for line in lines]).T), strict=True)
        )
        others = [
            set((np.setdiff1d(self.keys[start:stop], line) - line[0]).tolist())
            for (start, stop), line in zip(spans[:STATEMENTS_COMPARED], lines, strict=False)
        ]
        nearest = [
            max(
                2 * len(mine & theirs) / max(len(mine) + len(theirs), 1)
                for theirs in others
                if theirs is not mine
            )
            for mine in others
        ]
        if np.mean(nearest) < SAME_ACCOMPANIMENT:
            return melody
        whole = (self._all_notes(*span) for span in spans)
        return [
            replace(match, notes=notes, doublings=more)
            for match, (notes, more) in zip(melody, whole, strict=True)
        ]


def _translations(voices: Voices) -> Ints:
    """The moves in time and pitch, as differences of keys, that carry most SymCHM parts onto themselves."""
    lines = [line for line in voices.lines() if len(line) >= SEED_NOTES]
    if not lines:
        return np.zeros(0, np.int64)
    points = np.column_stack([voices.ticks / TICKS_PER_QUARTER, voices.pitches])
    events = as_events([points[line] for line in lines], rhythm=True)
    *_, top = infer_layers(learn_layers(events, SEED_MODEL), events, SEED_MODEL)
    # A run that lies in a top line and in a voice has been found twice, but sounds once.
    keys = (voices.ticks * STRIDE + voices.pitches)[np.concatenate(lines)[top.events[:, 0]]]
    parts, keys = np.unique([top.parts, keys], axis=1)
    moves = np.concatenate(
        [(keys[n:] - keys[:-n])[parts[n:] == parts[:-n]] for n in range(1, LATER_OCCURRENCES + 1)]
    )
    moves, votes = np.unique(moves[moves > (SHORTEST - 0.5) * STRIDE], return_counts=True)
    return moves[np.argsort(-votes, kind="stable")[:MOST_TRANSLATIONS]]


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


def _notes_saved(pattern: list[Match]) -> int:
    sizes = [len(match.notes) for match in pattern]
    return sum(sizes) - max(sizes)


def _distinct(patterns: Sequence[list[Match]], settings: ThemeSettings) -> list[list[Match]]:
    notes, kept = [[match.notes for match in pattern] for pattern in patterns], list[int]()
    for index, pattern in enumerate(notes):
        if coincidence([pattern], [notes[other] for other in kept]).max(initial=0) < settings.same_pattern:
            kept.append(index)
    return [patterns[index] for index in kept]


def coincidence(patterns: Sequence[Sequence[Ints]], others: Sequence[Sequence[Ints]]) -> Floats:
    """(patterns, others): the second layer of the three-layer F1, from 0 to 1."""
    if not patterns or not others:
        return np.zeros((len(patterns), len(others)))
    notes, holders, sizes, owners = _flat(patterns)
    other_notes, other_holders, other_sizes, other_owners = _flat(others)
    mine, theirs = expand_ranges(*(np.searchsorted(other_notes, notes, side) for side in ("left", "right")))
    pairs, shared = np.unique(holders[mine] * len(other_sizes) + other_holders[theirs], return_counts=True)
    mine, theirs = np.divmod(pairs, len(other_sizes))
    likeness = 2 * shared / (sizes[mine] + other_sizes[theirs])
    precision = _mean_best(mine, other_owners[theirs], likeness, owners, len(others))
    recall = _mean_best(theirs, owners[mine], likeness, other_owners, len(patterns)).T
    return 2 * precision * recall / np.maximum(precision + recall, 1e-12)


def _flat(patterns: Sequence[Sequence[Ints]]) -> tuple[Ints, Ints, Ints, Ints]:
    """All notes in order and the occurrence that holds each; each occurrence's size and its pattern."""
    occurrences = [occurrence for pattern in patterns for occurrence in pattern]
    notes, sizes = np.concatenate(occurrences), np.array([len(occurrence) for occurrence in occurrences])
    order, owners = np.argsort(notes), np.repeat(np.arange(len(patterns)), [len(p) for p in patterns])
    return notes[order], np.repeat(np.arange(len(sizes)), sizes)[order], sizes, owners


def _mean_best(occurrences: Ints, rivals: Ints, likeness: Floats, owners: Ints, rival_count: int) -> Floats:
    """(patterns, rivals): the mean, over a pattern's occurrences, of their best likeness in each rival."""
    best = np.zeros((len(owners), rival_count))
    np.maximum.at(best, (occurrences, rivals), likeness)
    counts = np.bincount(owners)
    return np.add.reduceat(best, np.cumsum(counts) - counts) / counts[:, None]
