"""Narrows a large index to the notes that may state a figure, so that the matcher sees only those.

An index stores no voices. They are worked out from its notes at the first search for a figure, and kept
beside them. Each note then knows the notes to which a melody may *step* from it, and what follows those:

- Its *reach* has a bit for each pitch class, counted from its own, at which one to five steps can end. One
  pass over these leaves few notes from which the figure's intervals can be walked, and loses none. A second
  reach counts pitches modulo 11, which tells octaves apart.
- Its *sequels* are a Bloom filter of the gap and interval to each note of its part within four quarters. They
  do the same for a figure with rhythm, whose notes need only sound on time, whatever lies between them.
- Its *contour* is the next intervals of its voice in steps of the scale, which a variant mostly keeps. The
  notes are sorted by it, so that the figure's own contour and those one wrong note away can be looked up.
"""

from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motivic.arrays import NONE, Ints, expand_ranges, find_sorted
from motivic.collection.store import derived_arrays
from motivic.collection.tables import GOLDEN_RATIO_BITS, ArrayWriter, Tables
from motivic.melody import Figure, Voices
from motivic.melody.alignment import scale_steps
from motivic.music.notes import ONSET, PITCH, TICKS_PER_QUARTER
from motivic.music.piece import TempoMap
from motivic.music.quantising import quantise

# Change the folder's name along with the arrays, or with the rules by which voices are found.
FOLDER = "melodies-2"
ARRAYS: dict[str, DTypeLike] = {
    "clock": "<i8",  # each note's part times PART_TICKS, plus its quantised onset in its piece
    "lengths": "<i4",
    "pitches": "u1",
    "following": "<i4",  # the next note of its voice
    "following_on_top": "<i4",  # and of its part's top line
    "is_solo": "?",  # whether its part has one voice
    "step_edges": "<u4",  # where each note's steps start, then their number
    "steps": "<i4",  # the note to which each leads
    "reaches": "<u8",
    "second_reaches": "<u8",
    "sequels": "<u8",
    "contours": "<u4",  # sorted
    "contour_notes": "<i4",
}
REACH_STEPS, CONTOUR_STEPS = 5, 8
SEQUEL_TICKS, MOST_SEQUELS, PART_TICKS = 4 * TICKS_PER_QUARTER, 64, 2**32
NOTES_PER_BLOCK, WALKS_PER_BLOCK = 65_536, 16_384  # such blocks stay in the processor's cache
# Of the places whose contour is like the figure's, so many are ranked, and so many go to the matcher.
RANKED_VARIANTS, MOST_VARIANTS = 4000, 100
TICKS_BETWEEN_PIECES = 16 * TICKS_PER_QUARTER


class Melodies:
    """The arrays that ARRAYS describes. A note is known by its row in the tables' notes."""

    def __init__(self, tables: Tables) -> None:
        arrays = derived_arrays(tables.folder / FOLDER, ARRAYS, partial(_write, tables), len(tables.bars))
        self.clock, self.lengths, self.pitches = arrays["clock"], arrays["lengths"], arrays["pitches"]
        self._following, self._on_top = arrays["following"], arrays["following_on_top"]
        self._is_solo, self._second_reaches = arrays["is_solo"], arrays["second_reaches"]
        self._step_edges, self._steps = arrays["step_edges"], arrays["steps"]
        self._reaches, self._sequels = arrays["reaches"], arrays["sequels"]
        self._contours, self._contour_notes = arrays["contours"], arrays["contour_notes"]
        self.part_edges: Ints = tables.note_edges[tables.part_edges]
        self.piece_edges: Ints = self.part_edges[tables.piece_edges]

    def shortlist(self, figure: Figure) -> Ints:
        """In order, the notes of every exact statement and of the likeliest variants."""
        on_time = [self._notes_on_time(figure)] if figure.has_rhythm else []
        return _distinct(
            np.concatenate([self._notes_in_order(figure), *on_time, self._variant_notes(figure)])
        )

    def voices(self, notes: Ints) -> Voices:
        """Some notes, given in order, with the voices that they have among all the others."""
        parts, pieces = (
            _ranks(edges.searchsorted(notes, "right")) for edges in (self.part_edges, self.piece_edges)
        )
        ticks, lengths = self.clock[notes] % PART_TICKS, self.lengths[notes]
        span = (ticks + lengths).max(initial=0) + TICKS_BETWEEN_PIECES
        voices = Voices(ticks + pieces * span, lengths, self.pitches[notes], parts, notes)
        places = np.full(len(notes) + 1, NONE)  # the last stands for every note that is not among these
        places[notes.searchsorted(voices.rows)] = np.arange(len(voices))
        voices.following = places[find_sorted(notes, self._following[voices.rows])]
        voices.following_on_top = places[find_sorted(notes, self._on_top[voices.rows])]
        voices.is_solo = self._is_solo[voices.rows]
        sources, targets = self._steps_from(voices.rows)
        targets = places[find_sorted(notes, targets)]
        voices.steps = sources[targets != NONE], targets[targets != NONE]
        return voices

    def _steps_from(self, notes: Ints) -> tuple[Ints, Ints]:
        """For each step, which of `notes` it leaves, and the note that it reaches."""
        sources, steps = expand_ranges(*(self._step_edges.take(notes + i).astype(np.int64) for i in (0, 1)))
        return sources, self._steps.take(steps).astype(np.int64)

    def _notes_in_order(self, figure: Figure) -> Ints:
        wanted = [
            _reach(figure.pitches[i + 1 :][:REACH_STEPS] - pitch) for i, pitch in enumerate(figure.pitches)
        ]
        starts = _having(self._reaches, wanted[0])
        if figure.octaves:
            second = _reach(figure.pitches[1:][:REACH_STEPS] - figure.pitches[0], 11)
            starts = starts[self._second_reaches.take(starts) & second == second]
        blocks = np.array_split(starts, len(starts) // WALKS_PER_BLOCK + 1)
        return np.concatenate([self._walk(notes, figure, wanted[1:]) for notes in blocks])

    def _walk(self, notes: Ints, figure: Figure, reaches: list[np.uint64]) -> Ints:
        """The notes of every walk from `notes` that has the figure's intervals."""
        trail, intervals = [], np.arange(256, dtype=np.uint8).view(np.int8).astype(np.int64)
        for leap, reach in zip(np.diff(figure.pitches).tolist(), reaches, strict=True):
            fits = intervals == leap if figure.octaves else (intervals - leap) % 12 == 0
            sources, targets = self._steps_from(notes)
            kept = np.flatnonzero(
                fits.take(self.pitches.take(targets) - self.pitches.take(notes).take(sources))
            )
            kept = kept[self._reaches[targets[kept]] & reach == reach]
            trail.append((notes[sources[kept]], targets[kept]))
            notes = _distinct(targets[kept])
        # Back from the ends, so that walks which led nowhere are left out.
        found = [notes]
        for sources, targets in reversed(trail):
            found.append(_distinct(sources[find_sorted(found[-1], targets) != NONE]))
        return np.concatenate(found)

    def _notes_on_time(self, figure: Figure) -> Ints:
        followers = figure.ticks.searchsorted(figure.ticks + SEQUEL_TICKS, "right") - np.arange(len(figure))
        anchor = int(followers.argmax())
        gaps, leaps = figure.ticks - figure.ticks[anchor], figure.pitches - figure.pitches[anchor]
        wanted = np.bitwise_or.reduce(_sequel_bits(gaps, leaps)[anchor + 1 : anchor + followers[anchor]])
        found = _having(self._sequels, wanted)[None]
        for gap, leap in zip(gaps[gaps != 0], leaps[gaps != 0], strict=True):
            due = self.clock[found[0]] + gap
            places, notes = expand_ranges(self.clock.searchsorted(due), self.clock.searchsorted(due, "right"))
            kept = np.flatnonzero(self.pitches[notes] == self.pitches[found[0, places]] + leap)
            kept = kept[np.diff(places[kept], prepend=NONE) != 0]  # the first of a doubled note
            found = np.vstack([found[:, places[kept]], notes[kept]])
        return found.ravel()

    def _variant_notes(self, figure: Figure) -> Ints:
        leaps = np.diff(figure.pitches)
        head = leaps[:CONTOUR_STEPS]
        # One wrong note moves the step before it one way, and the step after it the other.
        slips = (
            np.diff(np.eye(len(head) + 1, dtype=np.int64))[:, None] * np.array([1, -1, 2, -2, 3, -3])[:, None]
        )
        upright, inverted = scale_steps(head % 12), scale_steps(-head % 12)
        contours = np.vstack([upright, inverted, *(upright + slips).swapaxes(0, 1)]) % 7 + 1
        unused = 3 * (CONTOUR_STEPS - len(head))
        keys = (contours << 3 * np.arange(len(head))[::-1]).sum(axis=1).astype(np.uint32)
        firsts, stops = (self._contours.searchsorted((keys + i) << unused) for i in (0, 1))
        counts = np.diff(np.minimum(np.cumsum(stops - firsts), RANKED_VARIANTS), prepend=0)
        kinds, places = expand_ranges(firsts, firsts + counts)
        lines = [self._contour_notes[places].astype(np.int64)]
        for _ in leaps:
            onward = _onward(self._following[lines[-1]], self._on_top[lines[-1]])
            lines.append(np.where(onward == NONE, lines[-1], onward))
        notes = np.array(lines)
        errors = np.diff(self.pitches[notes].astype(np.int64), axis=0) - leaps[:, None] * np.where(
            kinds == 1, -1, 1
        )
        errors = np.abs(errors if figure.octaves else (errors + 6) % 12 - 6)
        costs = np.minimum(errors**2, 4).sum(axis=0) + 2.0 * (kinds == 1)
        is_variant = costs > 0
        if figure.has_rhythm:
            ratios = np.log2(np.diff(self.clock[notes], axis=0).clip(1) / np.diff(figure.ticks)[:, None])
            costs += 4 * np.minimum(np.abs(ratios - np.median(ratios, axis=0)), 1).sum(axis=0)
        best = np.flatnonzero(is_variant)[np.argsort(costs[is_variant], kind="stable")[:MOST_VARIANTS]]
        return notes[:, best].ravel()


@lru_cache(maxsize=1)
def open_melodies(tables: Tables) -> Melodies:
    return Melodies(tables)


def _write(tables: Tables, folder: Path) -> None:
    part_edges = tables.note_edges[tables.part_edges]
    # Pieces go through in blocks, so that short ones share numpy's overhead.
    blocks = np.unique(part_edges[tables.piece_edges[:-1]] // NOTES_PER_BLOCK, return_index=True)[1]
    contours, step_count = [np.empty(0, np.uint32)], 0
    with ArrayWriter(folder, ARRAYS) as writer:
        writer.append("step_edges", [0])
        for first, stop in pairwise([*blocks, len(tables.piece_edges) - 1]):
            edges = part_edges[tables.piece_edges[first] : tables.piece_edges[stop] + 1]
            starts, ends = np.concatenate([_ticks(tables, piece) for piece in range(first, stop)]).T
            pitches = np.rint(tables.notes[edges[0] : edges[-1], PITCH]).astype(np.int64)
            parts = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
            clock = np.maximum.accumulate((tables.piece_edges[first] + parts) * PART_TICKS + starts)
            voices = Voices(starts, ends - starts, pitches, parts)
            rows, (following, on_top) = np.append(voices.rows, NONE), np.full((2, len(pitches)), NONE)
            following[voices.rows], on_top[voices.rows] = (
                rows[voices.following],
                rows[voices.following_on_top],
            )
            sources, targets = (rows[notes] for notes in voices.steps)
            for name, values in {
                "clock": clock,
                "lengths": ends - starts,
                "pitches": pitches,
                "following": np.where(following == NONE, NONE, edges[0] + following),
                "following_on_top": np.where(on_top == NONE, NONE, edges[0] + on_top),
                "is_solo": np.isin(parts, voices.parts[voices.is_solo]),
                "step_edges": step_count + np.cumsum(np.bincount(sources, minlength=len(pitches))),
                "steps": edges[0] + targets[np.argsort(sources, kind="stable")],
                "reaches": _reaches(pitches, sources, targets),
                "second_reaches": _reaches(pitches, sources, targets, 11),
                "sequels": _sequels(clock, pitches),
            }.items():
                writer.append(name, values)
            step_count += len(sources)
            contours.append(_contours(pitches, _onward(following, on_top)))
        order = np.argsort(keys := np.concatenate(contours), kind="stable")
        writer.append("contours", keys[order])
        writer.append("contour_notes", order)
        writer.save()


def _ticks(tables: Tables, piece: int) -> Ints:
    """(notes, 2): the quantised start and end of each of a piece's notes."""
    first, stop = tables.part_edges[tables.piece_edges[piece : piece + 2]]
    bars, edges = tables.bars[first:stop], tables.note_edges[first : stop + 1]
    notes = tables.notes[edges[0] : edges[-1]].astype(np.float64)
    notes[:, ONSET] += np.repeat(bars["time"], np.diff(edges))
    quarters_per_minute = (
        60 * bars["bar_quarters"].sum() / (bars["end_seconds"] - bars["start_seconds"]).sum()
    )
    order = np.argsort(notes[:, ONSET], kind="stable")
    tempo = TempoMap(np.zeros(1), np.full(1, quarters_per_minute))
    return quantise(notes[order], tempo, lambda _: None, False)[np.argsort(order)]


def _reach(intervals: Ints, modulus: int = 12) -> np.uint64:
    """The bits that a note's reach has if its next steps lead this many semitones from it."""
    return np.uint64(
        sum(1 << 12 * step + interval % modulus for step, interval in enumerate(intervals.tolist()))
    )


def _reaches(pitches: Ints, sources: Ints, targets: Ints, modulus: int = 12) -> Ints:
    classes, reaches = pitches % modulus, np.zeros(len(pitches), np.int64)
    reached = 1 << classes
    for step in range(REACH_STEPS):
        further = np.zeros_like(reached)
        np.bitwise_or.at(further, sources, reached[targets])
        reached = further
        reaches |= ((reached << modulus | reached) >> classes & (1 << modulus) - 1) << 12 * step
    return reaches


def _sequel_bits(gaps: Ints, leaps: Ints) -> NDArray[np.uint64]:
    hashes = (gaps * 256 + leaps).view(np.uint64) * GOLDEN_RATIO_BITS
    return np.left_shift(np.uint64(1), (hashes ^ hashes >> 32) * GOLDEN_RATIO_BITS >> 58)


def _sequels(clock: Ints, pitches: Ints) -> NDArray[np.uint64]:
    firsts, stops = clock.searchsorted(clock, "right"), clock.searchsorted(clock + SEQUEL_TICKS, "right")
    # In very thick music every bit is set, which bounds the time.
    sequels = np.where(stops - firsts > MOST_SEQUELS, ~np.uint64(0), np.uint64(0))
    a, b = expand_ranges(firsts, np.where(sequels, firsts, stops))
    np.bitwise_or.at(sequels, a, _sequel_bits(clock[b] - clock[a], pitches[b] - pitches[a]))
    return sequels


def _having(bits: NDArray[np.uint64], wanted: np.uint64) -> Ints:
    """The notes that have all the wanted bits."""
    firsts = range(0, max(len(bits), 1), NOTES_PER_BLOCK)
    return np.concatenate(
        [i + np.flatnonzero(bits[i : i + NOTES_PER_BLOCK] & wanted == wanted) for i in firsts]
    )


def _contours(pitches: Ints, onward: Ints) -> NDArray[np.uint32]:
    """An octal digit for each interval, from 1 to 7, and 0 after the voice's end."""
    digits = np.append(np.where(onward == NONE, 0, scale_steps((pitches[onward] - pitches) % 12) + 1), 0)
    notes, onward, contours = np.arange(len(pitches)), np.append(onward, NONE), np.zeros_like(pitches)
    for _ in range(CONTOUR_STEPS):
        notes, contours = onward[notes], contours << 3 | digits[notes]
    return contours.astype(np.uint32)


def _onward(following: Ints, on_top: Ints) -> Ints:
    return np.where(on_top == NONE, following, on_top)


def _distinct(values: Ints) -> Ints:
    """As `np.unique`, which is several times slower for values that are nearly in order."""
    values = np.sort(values)
    return values[np.diff(values, prepend=NONE) != 0]


def _ranks(ordered: Ints) -> Ints:
    return np.cumsum(np.diff(ordered, prepend=ordered[:1]) != 0)
