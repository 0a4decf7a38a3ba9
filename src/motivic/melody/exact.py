"""Looks up the lines that have a figure's intervals, in flat arrays that an index can store.

There are three ways in, and none depends on a division into voices:

- The *links*, sorted by interval. A figure in any rhythm is a chain of them.
- The *roll*, which is a piano roll of bits. It gives the places where a figure's notes sound on time,
  whatever lies between them.
- Each note's *contour*: the next intervals of its plainest line, in steps of the scale. A variant mostly
  keeps it, so it gives the likeliest variants in a collection that is too large for `varied`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from motivic.arrays import NONE, Flags, Ints, expand_ranges, find_sorted
from motivic.melody.alignment import STRETCHES, Alignments, Figures, scale_steps, shortest_way
from motivic.melody.figure import Figure
from motivic.melody.lines import LONGEST_GAP, NO_LINK, OCTAVE, SLIGHT, SPANS, Voices
from motivic.music.notes import STRIDE, TICKS_PER_QUARTER

KINDS_PER_CLASS = 32  # of leaps that differ by octaves
UNREACHED = SPANS - NO_LINK  # the most excess to which a link's can be added within a byte
LONGEST_BREAK = 12 * TICKS_PER_QUARTER  # after a phrase's last note, until its line resumes
# The roll folds pitches onto its rows, and has a cell for each sixteenth. The music is cut into a lane for
# each bit of a word. The lanes share the columns, so that a move in time is a slice.
ROWS, CELL_TICKS, LANES, LOOKAHEAD = 16, TICKS_PER_QUARTER // 4, 64, 128
CONTOUR_STEPS = 8
WRONG_NOTES = (1, -1, 2, -2, 3, -3, 4, -4, 5, -5)  # semitones off, the likeliest first


@dataclass(frozen=True)
class Lookup:
    """Notes in the order of `Voices.by_part`, each known by its place in that order.

    Lines of them are arrays of (notes of the figure, lines). A link is packed as excess × SPANS + span.
    """

    rows: NDArray  # these five are as the voices have them
    ticks: NDArray
    lengths: NDArray
    pitches: NDArray
    parts: NDArray
    keys: NDArray  # the clock × STRIDE + pitch
    onward: NDArray  # the note's link of least excess, whose span is 0 if it has none
    targets: NDArray  # the note that each link reaches; they rise within each kind of leap
    links: NDArray
    link_edges: NDArray  # where the links of each kind of leap start, then their number
    roll: NDArray  # (ROWS, columns), flat
    contours: NDArray  # contour × 2**32 + note, sorted

    DTYPES: ClassVar[dict[str, DTypeLike]] = {
        "rows": "<u4",
        "ticks": "<i8",
        "lengths": "<i4",
        "pitches": "u1",
        "parts": "<u2",
        "keys": "<i8",
        "onward": "<u2",
        "targets": "<u4",
        "links": "<u2",
        "link_edges": "<i8",
        "roll": "<u8",
        "contours": "<i8",
    }

    @classmethod
    def of(cls, voices: Voices, with_contours: bool = True) -> "Lookup":
        """For voices that hold at least one note."""
        notes = [getattr(voices, name)[voices.by_part] for name in list(cls.DTYPES)[:5]]
        pitches, (sources, spans, _, excesses) = notes[3], voices.links
        # Fields are packed into one integer, which is far quicker to sort. A cast takes the lowest again.
        targets, links = sources + spans, excesses * SPANS + spans
        packed = np.sort(_kinds(pitches[targets] - pitches[sources]) << 48 | targets << 16 | links)
        onward = np.full(len(voices), NO_LINK * SPANS)
        np.minimum.at(onward, sources, links)
        arrays = (
            *(*notes, voices.clock * STRIDE + pitches, onward, packed >> 16, packed),
            packed.searchsorted(np.arange(OCTAVE * KINDS_PER_CLASS + 1) << 48),
            _roll(voices.clock // CELL_TICKS, pitches),
            _contours(pitches, onward % SPANS) if with_contours else np.zeros(0),
        )
        return cls(*(each.astype(dtype) for each, dtype in zip(arrays, cls.DTYPES.values(), strict=True)))

    def __len__(self) -> int:
        return len(self.keys)

    def exact(self, figure: Figure) -> Alignments:
        """The plausible lines with the figure's intervals, and any notes that have its rhythm too."""
        chains, chain_excesses = self._chains(figure)
        if not figure.has_rhythm:
            return self._aligned(figure, chains, chain_excesses)
        times = np.rint(np.outer(STRETCHES[:3], figure.ticks - figure.ticks[0])).astype(np.int64)
        lines = np.hstack([self._on_time(figure.pitches, ticks) for ticks in times])
        excesses, added = self._excesses(lines, figure), np.diff(lines, axis=0) - 1
        # In a lone line, the notes that it passes over are ornaments.
        is_ornament = (excesses == NO_LINK) & (added > 0)
        is_ornament[is_ornament] = self._are_alone(lines[:-1][is_ornament], lines[1:][is_ornament])
        excesses = np.hstack([chain_excesses, excesses * ~is_ornament])
        added = np.hstack([0 * chain_excesses, added * is_ornament])
        return self._aligned(figure, np.hstack([chains, lines]), excesses, added)

    def near(self, figure: Figure, most: int) -> Alignments:
        """At most so many lines with the contour of the figure, of its inversion, or of one wrong note."""
        firsts, stops = self.contours.searchsorted(_near_contours(figure))
        counts = np.diff(np.minimum(np.cumsum(stops - firsts), most), prepend=0)
        kinds, places = expand_ranges(firsts, firsts + counts)
        notes = [self.contours[places] & 0xFFFFFFFF]
        while len(notes) < len(figure):
            notes.append(notes[-1] + self.onward[notes[-1]] % SPANS)
        whole = np.flatnonzero(notes[-1] > notes[-2])
        lines, signs = np.array(notes)[:, whole], np.where(kinds[whole] == 1, -1, 1)
        return self._aligned(figure, lines, self.onward[lines[:-1]] // SPANS, signs=signs)

    def resumed(self, figure: Figure) -> Iterator[Alignments]:
        """Two plain phrases that a rest divides while other voices go on, for each place of that rest."""
        for split in range(2, len(figure) - 1):
            first, second = (
                Figure(half, octaves=figure.octaves) for half in np.split(figure.pitches, [split])
            )
            heads, head_excesses = self._chains(first)
            if not heads.size:
                return
            (tails, tail_excesses), ends, keys = self._chains(second), heads[-1], self.keys[heads[-1]]
            times = keys + self.lengths[ends] * np.int64(STRIDE), keys + LONGEST_BREAK * STRIDE
            # Where a voice runs straight on, the second chain is only another place in the piece.
            pauses = self.ticks[ends + self.onward[ends] % SPANS] - self.ticks[ends]
            is_end = pauses >= 2 * np.median(np.diff(self.ticks[heads], axis=0), axis=0)
            before, after = expand_ranges(*self.keys[tails[0]].searchsorted(times) * is_end)
            lines = np.vstack([heads[:, before], tails[:, after]])
            excesses = np.vstack([head_excesses[:, before], 0 * before + NO_LINK, tail_excesses[:, after]])
            found = self._aligned(figure, lines, excesses)
            is_plain = excesses.sum(axis=0) - NO_LINK <= SLIGHT * len(figure)
            is_alone = self._are_alone(lines[split - 1], lines[split])
            yield found.take(np.flatnonzero((found.wrong_leaps == 0) & is_plain & ~is_alone))

    def _aligned(
        self, figure: Figure, lines: Ints, excesses: Ints, added: Ints | int = 0, signs: Ints | int = 1
    ) -> Alignments:
        """Lines that each stand for the whole figure, in the note values that fit them best."""
        (size, count), stretches = lines.shape, np.ones(lines.shape[1])
        if figure.has_rhythm:
            ratios = np.diff(self.ticks.take(lines), axis=0) / np.diff(figure.ticks)[:, None]
            known = np.sort(STRETCHES)
            stretches = known[np.sqrt(known[1:] * known[:-1]).searchsorted(np.median(ratios, axis=0))]
        steps = np.zeros((2, count, size), np.int64)
        steps[0].T[1:], steps[1].T[1:] = excesses, added
        whole = np.zeros(count, np.int64), np.full(count, signs), stretches, np.full(count, size)
        by_note = lines.T.ravel(), np.tile(np.arange(size), count), *steps.reshape(2, -1)
        return Alignments(self, Figures([figure]), *whole, *by_note)

    def _chains(self, figure: Figure) -> tuple[Ints, Ints]:
        """Each note's plainest chain of the figure's intervals, if it is plausible; its links' excesses."""
        # Back from the figure's end, a row of `trail` has the least excess with which the rest can follow
        # each note, packed with the span of the link that achieves it.
        trail = np.empty((len(figure) - 1, len(self)), np.uint16)
        allowed = int(excess_allowed(np.diff(figure.pitches), figure.octaves).sum())
        too_much, later = min(allowed + 1, UNREACHED) * SPANS, None
        for best, leap in zip(trail[::-1], np.diff(figure.pitches)[::-1].tolist(), strict=True):
            best.fill(UNREACHED * SPANS)
            targets, links = self._links_by(leap, figure)
            if later is not None:
                links = links + (later.take(targets, mode="wrap") & 0xFF00)  # the quickest mode
                kept = np.flatnonzero(links < too_much)
                targets, links = targets.take(kept), links.take(kept)
            np.minimum.at(best, targets - (links & SPANS - 1), links)
            if (later := best).min() >= too_much:
                return np.empty((len(figure), 0), np.int64), np.empty((len(trail), 0), np.int64)
        notes, packed = [np.flatnonzero(trail[0] < too_much)], []
        for best in trail:
            packed.append(best.take(notes[-1]).astype(np.int64))
            notes.append(notes[-1] + (packed[-1] & SPANS - 1))
        return np.array(notes), -np.diff(np.array(packed) // SPANS, axis=0, append=0)

    def _on_time(self, pitches: Ints, ticks: Ints) -> Ints:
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
        if not len(words := np.flatnonzero(starts != 0)):
            return np.empty((len(leaps), 0), np.int64)
        bits = np.flatnonzero(np.unpackbits(starts.take(words).view(np.uint8), bitorder="little").view(bool))
        rows, columns = np.divmod(words[bits // LANES], width)
        cells, rows = np.divmod(np.sort((bits % LANES * width + columns) * ROWS + rows), ROWS)
        edges = self.keys.searchsorted([cells, cells + 1] * np.array(CELL_TICKS * STRIDE))
        owners, notes = expand_ranges(*edges)
        notes = notes[self.pitches[notes] % ROWS == rows[owners]]
        lines = find_sorted(self.keys, self.keys[notes] + (gaps * STRIDE + leaps)[:, None])
        return lines[:, (lines != NONE).all(axis=0)]

    def _excesses(self, lines: Ints, figure: Figure) -> Ints:
        """That of each step of some lines that have the figure's intervals."""
        found = np.full((len(figure) - 1, lines.shape[1]), NO_LINK)
        for step, leap in enumerate(np.diff(figure.pitches).tolist()):
            targets, links = self._links_by(leap, figure)
            reached = lines[step + 1].astype(targets.dtype)  # or all the targets would be cast
            owners, places = expand_ranges(
                targets.searchsorted(reached), targets.searchsorted(reached, "right")
            )
            excesses, spans = np.divmod(links[places], SPANS)
            is_own = targets[places] - spans == lines[step, owners]
            found[step, owners[is_own]] = excesses[is_own]
        return found

    def _are_alone(self, firsts: Ints, stops: Ints) -> Flags:
        """Whether each range of notes is one line, in which every note leads to the next."""
        owners, notes = expand_ranges(firsts, stops)
        return np.bincount(owners, self.onward[notes] % SPANS != 1, len(firsts)) == 0

    def _links_by(self, leap: int, figure: Figure) -> tuple[NDArray, NDArray]:
        """The targets and the links that may stand for one of the figure's leaps."""
        first, count = (
            (_kinds(leap), 1) if figure.octaves else (leap % OCTAVE * KINDS_PER_CLASS, KINDS_PER_CLASS)
        )
        run = slice(self.link_edges[first], self.link_edges[first + count])
        return self.targets[run], self.links[run]


def excess_allowed(leaps: Ints, octaves: bool) -> Ints:
    """What each step adds to the excess that a plausible line may have. It covers any link of the top line.

    A figure turns up less often by chance if it leaps, and if its octaves are known.
    """
    return 1 + SLIGHT * (1 + octaves) + np.abs(shortest_way(leaps))


def _kinds(leaps: ArrayLike) -> Ints:
    """For each leap, a number that lies beside those of its octaves."""
    octaves, classes = np.divmod(leaps, OCTAVE)
    return classes * KINDS_PER_CLASS + octaves + KINDS_PER_CLASS // 2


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
