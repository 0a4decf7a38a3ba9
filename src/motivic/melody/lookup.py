"""Looks up the lines that go as a figure does, in flat arrays that an index can store.

There are three ways in, and none depends on a division into voices:

- The *steps* of `melodic_steps`, sorted by interval. A figure in any rhythm is a chain of them.
- The *roll*, which is a piano roll of bits. It gives the places where a figure's notes sound on time,
  whatever lies between them.
- Each note's *contour*: the next intervals of its least doubtful line, in steps of the scale. A variant
  mostly keeps it, so the figure's own contour and those one wrong note away give the likeliest variants.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motivic.arrays import NONE, Flags, Floats, Ints, expand_ranges, find_sorted
from motivic.melody.alignment import scale_steps
from motivic.melody.figure import Figure
from motivic.melody.steps import LONGEST_GAP, MOST_DOUBT, MOST_DOUBT_ON_TOP, OCTAVE, allowance, melodic_steps
from motivic.melody.voices import Voices
from motivic.music.notes import STRIDE, TICKS_PER_QUARTER

# For each leap, with falling ones at negative indexes, a number that lies beside those of its octaves.
KINDS_PER_CLASS = 32
LEAP_KINDS = np.array(
    [leap % 12 * KINDS_PER_CLASS + leap // 12 + 16 for leap in (*range(128), *range(-127, 0))]
)
# Steps with more doubt than this, beyond their allowance, are kept apart. They serve only a figure that has
# octaves and no rhythm: without octaves they would add chance hits, and for a rhythm there is the roll.
USUAL_DOUBT, UNUSUAL = 12, 12 * KINDS_PER_CLASS
NO_STEP = MOST_DOUBT + OCTAVE // 2 + 1  # the doubt of two notes that no step joins
UNREACHED = 255 - NO_STEP  # the most doubt to which a step's can be added within a byte
# A line resumes within so many ticks of a phrase's last note, which takes the time of so many of its others.
LONGEST_BREAK, PHRASE_END = 12 * TICKS_PER_QUARTER, 2
# The roll folds pitches onto its rows, and has a cell for each sixteenth. The music is cut into a lane for
# each bit of a word. The lanes share the columns, so that a move in time is a slice.
ROWS, CELL_TICKS, LANES, LOOKAHEAD = 16, TICKS_PER_QUARTER // 4, 64, 128
CONTOUR_STEPS = 8
WRONG_NOTES = (1, -1, 2, -2, 3, -3, 4, -4, 5, -5)  # semitones off, the likeliest first


@dataclass(frozen=True)
class Lookup:
    """Notes in order of part, onset and pitch, each known by its place in that order.

    Lines of them are arrays of (notes of the figure, lines).
    """

    rows: NDArray  # what the voices call each note
    ticks: NDArray
    lengths: NDArray
    keys: NDArray  # onset × STRIDE + pitch, on a clock that runs on from part to part
    onward: NDArray  # the span of the note's least doubtful step, or 0
    targets: NDArray  # the note that each step reaches; they rise within each kind of leap
    manners: NDArray  # each step's doubt × 256, plus its span: how many notes earlier it starts
    step_edges: NDArray  # where the steps of each kind of leap start, then their number
    roll: NDArray  # (ROWS, columns), flat
    contours: NDArray  # contour × 2**32 + note, sorted

    DTYPES: ClassVar[dict[str, DTypeLike]] = {
        "rows": "<u4",
        "ticks": "<i8",
        "lengths": "<i4",
        "keys": "<i8",
        "onward": "u1",
        "targets": "<u4",
        "manners": "<u2",
        "step_edges": "<i8",
        "roll": "<u8",
        "contours": "<i8",
    }

    @classmethod
    def of(cls, voices: Voices) -> "Lookup":
        """For voices that hold at least one note."""
        order = np.argsort(voices.parts, kind="stable")
        ticks, lengths, pitches = voices.ticks[order], voices.lengths[order], voices.pitches[order]
        waits = np.where(np.diff(voices.parts[order]), LONGEST_GAP, np.diff(ticks).clip(max=LONGEST_GAP))
        clock = np.cumsum(np.append(0, waits))
        sources, spans, doubts = melodic_steps(clock, lengths, pitches, ~voices.is_hidden[order])
        # Fields are packed into one integer, which is far quicker to sort. A cast takes the lowest again.
        targets, manner = sources + spans, doubts << 8 | spans
        leaps = (pitches[targets] - pitches[sources]).astype(np.int16)
        kinds = LEAP_KINDS[leaps] + UNUSUAL * (doubts - allowance(leaps) > USUAL_DOUBT)
        steps = np.sort(kinds << 48 | targets << 16 | manner)
        easiest = np.full(len(clock), NO_STEP << 8)
        np.minimum.at(easiest, sources, manner)
        arrays = {
            "rows": voices.rows[order],
            "ticks": ticks,
            "lengths": lengths,
            "keys": clock * STRIDE + pitches,
            "onward": easiest,
            "targets": steps >> 16,
            "manners": steps,
            "step_edges": steps.searchsorted(np.arange(2 * UNUSUAL + 1) << 48),
            "roll": _roll(clock // CELL_TICKS, pitches),
            "contours": _contours(pitches, easiest & 255),
        }
        return cls(**{name: array.astype(cls.DTYPES[name]) for name, array in arrays.items()})

    def __len__(self) -> int:
        return len(self.keys)

    def pitches(self, notes: Ints) -> Ints:
        return self.keys.take(notes) & STRIDE - 1

    def chains(self, figure: Figure) -> tuple[Ints, Ints]:
        """Each note's least doubtful chain of the figure's intervals within the budget, and its doubt."""
        # Back from the figure's end, a row of `trail` has the least doubt with which the rest can follow each
        # note × 256, plus the span of the step that achieves it. As one array, its memory is used again.
        trail = np.empty((len(figure) - 1, len(self)), np.uint16)
        too_doubtful, later = doubt_budget(figure) + 1 << 8, None
        for best, leap in zip(trail[::-1], np.diff(figure.pitches)[::-1].tolist(), strict=True):
            best.fill(UNREACHED << 8)
            for targets, manners in self._steps_by(leap, figure):
                if later is not None:
                    manners = manners + (later.take(targets, mode="wrap") & 0xFF00)  # the quickest mode
                    kept = np.flatnonzero(manners < too_doubtful)
                    targets, manners = targets.take(kept), manners.take(kept)
                np.minimum.at(best, targets - (manners & 255), manners)
            if (later := best).min() >= too_doubtful:
                return np.empty((len(figure), 0), np.int64), np.empty(0, np.int64)
        notes = [np.flatnonzero(trail[0] < too_doubtful)]
        for best in trail:
            notes.append(notes[-1] + (best.take(notes[-1]) & 255))
        return np.array(notes), (trail[0].take(notes[0]) >> 8).astype(np.int64)

    def resumed(self, figure: Figure) -> Iterator[tuple[Ints, Ints]]:
        """As `chains`, for two plain phrases that a rest divides while other voices go on.

        It yields those of each place in the figure at which the rest may fall.
        """
        for split in range(2, len(figure) - 1):
            first, second = (
                Figure(half, octaves=figure.octaves) for half in np.split(figure.pitches, [split])
            )
            (heads, head_doubts), (tails, tail_doubts) = self.chains(first), self.chains(second)
            if not len(head_doubts):
                return
            ends, keys = heads[-1], self.keys[heads[-1]]
            times = keys + self.lengths[ends] * np.int64(STRIDE), keys + LONGEST_BREAK * STRIDE
            # Where a voice runs straight on, the second chain is only another place in the piece.
            pauses = self.ticks[ends + self.onward[ends]] - self.ticks[ends]
            is_end = pauses >= PHRASE_END * np.median(np.diff(self.ticks[heads], axis=0), axis=0)
            before, after = expand_ranges(*self.keys[tails[0]].searchsorted(times) * is_end)
            errors = (
                self.pitches(tails[0, after])
                - self.pitches(ends[before])
                - np.diff(figure.pitches)[split - 1]
            )
            doubts = head_doubts[before] + tail_doubts[after]
            kept = np.flatnonzero((figure.interval(errors) == 0) & (doubts <= doubt_budget(figure) // 2))
            kept = kept[~self.are_alone(ends[before[kept]], tails[0, after[kept]])]
            yield np.vstack([heads[:, before[kept]], tails[:, after[kept]]]), doubts[kept] + NO_STEP

    def on_time(self, pitches: Ints, ticks: Ints) -> Ints:
        """The lines whose notes lie as far from their first as these do, in pitch and in time."""
        leaps, gaps = pitches - pitches[0], ticks - ticks[0]
        if np.diff(gaps).min() <= 0:
            return np.empty((len(leaps), 0), np.int64)
        # The clock cuts a long silence short, but not a rest in which other voices go on.
        clocks = dict.fromkeys(map(tuple, (gaps, np.cumsum(np.diff(gaps, prepend=0).clip(max=LONGEST_GAP)))))
        lines = np.hstack([self._on_clock(leaps, np.array(clock)) for clock in clocks])
        return lines[:, (self.ticks[lines] - self.ticks[lines[0]] == gaps[:, None]).all(axis=0)]

    def _on_clock(self, leaps: Ints, gaps: Ints) -> Ints:
        roll = self.roll.reshape(ROWS, -1)
        width = roll.shape[1] - LOOKAHEAD
        starts = roll[:, :width].copy()
        for leap, gap in zip(leaps[1:].tolist(), gaps[1:].tolist(), strict=True):
            if (cell := gap // CELL_TICKS) < LOOKAHEAD:
                later, row = roll[:, cell:][:, :width], leap % ROWS
                if gap % CELL_TICKS:
                    later = later | roll[:, cell + 1 :][:, :width]
                starts[: ROWS - row] &= later[row:]
                starts[ROWS - row :] &= later[:row]
        words = np.flatnonzero(starts != 0)
        bits = np.flatnonzero(np.unpackbits(starts.take(words).view(np.uint8), bitorder="little").view(bool))
        rows, columns = np.divmod(words[bits // LANES], width)
        cells, rows = np.divmod(np.sort((bits % LANES * width + columns) * ROWS + rows), ROWS)
        owners, notes = expand_ranges(
            *self.keys.searchsorted([cells, cells + 1] * np.array(CELL_TICKS * STRIDE))
        )
        notes = notes[self.pitches(notes) % ROWS == rows[owners]]
        lines = find_sorted(self.keys, self.keys[notes] + (gaps * STRIDE + leaps)[:, None])
        return lines[:, (lines != NONE).all(axis=0)]

    def step_doubts(self, lines: Ints, figure: Figure) -> Ints:
        """The doubt of each step of some lines that have the figure's intervals."""
        found = np.full((len(figure) - 1, lines.shape[1]), NO_STEP)
        for step, leap in enumerate(np.diff(figure.pitches).tolist()):
            for targets, manners in self._steps_by(leap, figure):
                reached = lines[step + 1].astype(targets.dtype)  # or all the targets would be cast
                owners, places = expand_ranges(
                    targets.searchsorted(reached), targets.searchsorted(reached, "right")
                )
                doubts, spans = np.divmod(manners[places], 256)
                is_own = targets[places] - spans == lines[step, owners]
                found[step, owners[is_own]] = doubts[is_own]
        return found

    def are_alone(self, firsts: Ints, stops: Ints) -> Flags:
        """Whether each range of notes is one line, in which every note leads to the next."""
        owners, notes = expand_ranges(firsts, stops)
        return np.bincount(owners, self.onward[notes] != 1, len(firsts)) == 0

    def near_contour(self, figure: Figure, most: int) -> tuple[Ints, Floats]:
        """At most so many lines that go much as the figure or its inversion does, and how far each is off."""
        firsts, stops = self.contours.searchsorted(_near_contours(figure))
        counts = np.diff(np.minimum(np.cumsum(stops - firsts), most), prepend=0)
        kinds, places = expand_ranges(firsts, firsts + counts)
        notes = [self.contours[places] & 0xFFFFFFFF]
        while len(notes) < len(figure):
            notes.append(notes[-1] + self.onward[notes[-1]])
        lines, is_inverted = np.array(notes), kinds == 1
        errors = np.diff(self.pitches(lines) - np.outer(figure.pitches, 1 - 2 * is_inverted), axis=0)
        distances = np.minimum(figure.interval(errors) ** 2, 4).sum(axis=0) + 2.0 * is_inverted
        if figure.has_rhythm:
            ratios = np.log2(np.diff(self.ticks[lines], axis=0).clip(1) / np.diff(figure.ticks)[:, None])
            distances += 4 * np.minimum(np.abs(ratios - np.median(ratios, axis=0)), 1).sum(axis=0)
        return lines, distances

    def _steps_by(self, leap: int, figure: Figure) -> list[tuple[NDArray, NDArray]]:
        """The targets and manners of the steps that may stand for one of the figure's leaps."""
        first, count = (
            (LEAP_KINDS[leap], 1) if figure.octaves else (leap % 12 * KINDS_PER_CLASS, KINDS_PER_CLASS)
        )
        kinds = (first, first + UNUSUAL) if figure.octaves and not figure.has_rhythm else (first,)
        runs = (slice(self.step_edges[kind], self.step_edges[kind + count]) for kind in kinds)
        return [(self.targets[run], self.manners[run]) for run in runs]


def doubt_budget(figure: Figure) -> int:
    """The most doubt that a chain may have. It covers any stretch of the top line."""
    budget = int((MOST_DOUBT_ON_TOP + allowance(np.diff(figure.pitches))).sum())
    # With its octave, each further note makes a figure rarer still.
    return min(budget + (len(figure) - 2) * figure.octaves, UNREACHED - 1)


@lru_cache(maxsize=1)
def lookup_of(voices: Voices) -> Lookup:
    """As `Lookup.of`, for a piece that is searched several times in a row."""
    return Lookup.of(voices)


def chains_in(voices: Voices, figure: Figure) -> Ints:
    """(lines, notes): the plausible melodies with the figure's intervals, as places in the voices."""
    return np.argsort(voices.parts, kind="stable")[lookup_of(voices).chains(figure)[0].T]


def _roll(cells: Ints, pitches: Ints) -> NDArray[np.uint64]:
    width = max(cells[-1] // LANES + 1, LOOKAHEAD)
    lanes, columns = np.divmod(cells, width)
    roll = np.zeros((ROWS, width + LOOKAHEAD), np.uint64)
    np.bitwise_or.at(roll.ravel(), pitches % ROWS * roll.shape[1] + columns, 1 << lanes.astype(np.uint64))
    roll[:, width:] = roll[:, :LOOKAHEAD] >> 1  # each lane runs on into the next
    return roll.ravel()


def _contours(pitches: Ints, onward: Ints) -> Ints:
    """A contour has an octal digit for each interval, and 0 after the line's end."""
    notes = np.arange(len(pitches))
    following = notes + onward
    contours = np.where(onward, _digits(pitches[following] - pitches), 0)
    for digits in (1, 2, 4):  # each pass doubles their number, up to CONTOUR_STEPS
        contours, following = contours << 3 * digits | contours[following], following[following]
    return np.sort(contours << 32 | notes)


@lru_cache(maxsize=1)
def _near_contours(figure: Figure) -> Ints:
    """(2, contours): the bounds of the figure's own, its inversion's, and those with one wrong note."""
    pitches = figure.pitches[: CONTOUR_STEPS + 1]
    slips = np.kron(np.array(WRONG_NOTES)[:, None], np.eye(len(pitches), dtype=np.int64))
    digits = _digits(np.diff(np.vstack([pitches, -pitches, pitches + slips])))
    own, inverted, *others = (digits @ 8 ** np.arange(len(pitches) - 1)[::-1]).tolist()
    contours = np.array([own, inverted, *(other for other in dict.fromkeys(others) if other != own)])
    return np.array([contours, contours + 1]) << 3 * (CONTOUR_STEPS + 1 - len(pitches)) + 32


def _digits(leaps: Ints) -> Ints:
    """From 1 for a unison or an octave, to 7 for a seventh up or a second down."""
    return scale_steps(leaps % 12) + 1
