"""The theme level: passages that return whole, with all their voices, and the melodic themes between them.

A SymCHM learns the piece's lines. Each pair of places at which one of its parts sounds suggests a move in
time and pitch, and a stretch in which most notes have a counterpart under one move is a repeated passage.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import NONE, Floats, Ints, find_sorted
from motivic.melody import Match, Relation, Voices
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
MOST_SECTIONS = 6
SAME_THEME = 0.7  # of two themes that coincide this far, only the better stays


class Themes:
    """A piece's repeated passages, from which, with some melodies, its themes are chosen."""

    def __init__(self, voices: Voices) -> None:
        self.voices = voices
        # Passages are compared by the distinct notes that sound, whatever part plays them.
        self.keys, self.notes = np.unique(voices.ticks * STRIDE + voices.pitches, return_index=True)
        self.ticks = voices.ticks[self.notes]
        self.seams = np.cumsum(np.diff(self.ticks, prepend=self.ticks[0]) >= SEAM)  # how many lie before each
        self.passages = self._repeated_passages()

    def choose(self, melodies: Sequence[list[Match]]) -> list[list[Match]]:
        """The statements of each theme. Those that account for the most notes come first."""
        smallest = min(SECTION_SHARE * len(self.keys), SECTION_NOTES)
        large = [found for found in self.passages if len(found[0].notes) >= smallest]
        sections = _distinct(sorted(large, key=_notes_saved, reverse=True))[:MOST_SECTIONS]
        themes = [*sections, *map(self._with_accompaniment, melodies)]
        return sorted(_distinct(themes), key=_notes_saved, reverse=True)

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


def _distinct(themes: Sequence[list[Match]]) -> list[list[Match]]:
    """Those that coincide with none before them."""
    notes, kept = [[set(match.notes.tolist()) for match in theme] for theme in themes], list[int]()
    for index, own in enumerate(notes):
        if all(_coincidence(own, notes[other]) < SAME_THEME for other in kept):
            kept.append(index)
    return [themes[index] for index in kept]


def _coincidence(theme: list[set[int]], other: list[set[int]]) -> float:
    """From 0 to 1, how well the statements of each are matched by the other's: MIREX's second layer."""
    likeness = np.array([[2 * len(a & b) / (len(a) + len(b)) for b in other] for a in theme])
    precision, recall = likeness.max(axis=0).mean(), likeness.max(axis=1).mean()
    return float(2 * precision * recall / max(precision + recall, 1e-12))
