"""Searches for a passage by its tune: its quotations, variants and other arrangements.

The index's windows give a shortlist of *spans*, which may have half or twice as many bars as the passage.
These are compared with it note by note, which gives their transposition, and the best of them go through the
theme encoder. A hit's score is the mean of its notes' *agreement* and its vector's cosine.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from heapq import merge
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Flags, Ints, expand_ranges
from motivic.collection.barred_parts import BarredPart, together
from motivic.collection.chance import BEYOND_CHANCE, Chance, piece_by_piece
from motivic.collection.hits import Hit
from motivic.collection.melodies import parts_of
from motivic.collection.passages import Candidate, Quotations, distinct_hits
from motivic.collection.windows import (
    SILENT,
    WINDOW,
    Windows,
    held_steps,
    in_units,
    top_lines,
    units_in,
    window_bits,
)
from motivic.encoder.themes import embed_passages
from motivic.melody.lines import OCTAVE
from motivic.melody.tune import carries_tune
from motivic.music.notes import DURATION, ONSET, PITCH, STRIDE, Notes


class Alignment(NamedTuple):
    """How a passage may lie in a piece."""

    scale: float  # its units to one of the piece's
    phase: float  # where in it the first of the piece's units starts
    share: float  # of a shortlist


ALIGNMENTS = (
    Alignment(1, 0, 0.4),
    Alignment(1, 0.5, 0.2),
    Alignment(2, 0, 0.1),
    Alignment(2, 1, 0.1),
    Alignment(0.5, 0, 0.2),
)
# An alignment has a window for every so many units, within these limits.
UNITS_PER_WINDOW, FEWEST_WINDOWS, MOST_WINDOWS = 4, 3, 12
# A shortlist has as many units as this, and is widened when more hits are wanted.
SHORTLIST_UNITS, FEWEST_SPANS, FINALISTS, WIDENING, EXACT_WIDTH = 1200, 100, 24, 4, 64
LEADERS = 2  # the pieces that get a closer look: the passage's own may be one
STEPS_PER_UNIT, STEPS_PER_HARMONY, FEWEST_STEPS = 12, 3, 48
BARE = 1.5  # music with no more notes than this to each of its top line's is a bare tune

# A span's place in units and its piece; then its part that best follows the tune, and how the two compare.
_PLACE = [("start", "f8"), ("end", "f8"), ("piece", "i8")]
SPAN = np.dtype([*_PLACE, ("part", "i8"), ("semitones", "i8"), ("agreement", "f8"), ("score", "f8")])
Spans = NDArray[np.void]


class Theme:
    """A passage, ready to be compared.

    Args:
        parts: Those that play it, whole, since a window may reach beyond a short passage.
        rows: Its first bar, and the one after its last.
        model: The theme encoder's folder.
    """

    def __init__(self, parts: Sequence[BarredPart], rows: tuple[int, int], model: Path) -> None:
        self.model = model
        first, stop = rows
        parts = [part.excerpt(first, min(stop + WINDOW, len(part.bars))) for part in parts]
        owners = np.repeat(np.arange(len(parts)), [len(part.notes) for part in parts])
        self.length = int(units_in(parts[0].bars["bar_quarters"][: stop - first]).sum())
        self.steps = max(STEPS_PER_UNIT * self.length, FEWEST_STEPS)
        notes = np.concatenate([_as_shares(part, 0, self.length) for part in parts])
        is_tune = np.array([carries_tune(part.name) for part in parts])
        self.runs = self._runs(notes, is_tune[owners])

        self.notes, owners = notes[notes[:, ONSET] < 1], owners[notes[:, ONSET] < 1]
        lines = top_lines(self.notes, owners, len(parts), self.steps)
        on_top = ((lines == top_lines(self.notes, 0 * owners, 1, self.steps)) & (lines > SILENT)).sum(axis=1)
        self.line = lines[np.lexsort((on_top, is_tune))[-1]]
        self.roll = _rolls(self.notes, 0 * owners, 1, self.steps)[0]
        harmony = _harmonies(self.roll[None])[0]
        self._harmonies = np.stack([np.roll(harmony, shift, 1).ravel() for shift in range(OCTAVE)], axis=1)

    def _runs(self, notes: Notes, is_tune: Flags) -> dict[Alignment, tuple[NDArray, Ints]]:
        """For each alignment, the bits of its windows and their offsets."""
        windows = []
        for number, (scale, phase, _) in enumerate(ALIGNMENTS):
            if (units := (self.length - phase) / scale) >= WINDOW / 2:
                count = min(max(self.length // UNITS_PER_WINDOW, FEWEST_WINDOWS), MOST_WINDOWS)
                for offset in np.unique(np.linspace(0, max(int(units) - WINDOW, 0), count).round()):
                    start, end = (phase + scale * (offset + np.array([0, WINDOW]))) / self.length
                    # Silence is everywhere, and says nothing.
                    if ((notes[:, ONSET] >= start) & (notes[:, ONSET] < end)).any():
                        windows.append((number, offset, start, end))
        numbers, offsets, starts, ends = np.reshape(windows, (-1, 4)).T
        bits, offsets = window_bits(notes, is_tune, starts, ends, self.model), offsets.astype(np.int64)
        chosen = {each: numbers == number for number, each in enumerate(ALIGNMENTS)}
        return {each: (bits[own], offsets[own]) for each, own in chosen.items() if own.any()}

    def compare_notes(self, windows: Windows, spans: Spans) -> Spans:
        """The spans that have notes, each with its `part`, `semitones` and `agreement`.

        That is the mean of two measures, at the transposition that suits both best: the share of the notes
        of both top lines that they have in common, and the correlation of the harmonies.
        """
        notes, owners, parts = windows.notes_in(spans["start"], spans["end"])
        keys, voices = np.unique(owners * len(windows.tables.names) + parts, return_inverse=True)
        voice_spans, voice_parts = np.divmod(keys, len(windows.tables.names))
        lines, struck = top_lines(notes, voices, len(keys), self.steps), self.line > SILENT
        rows, steps = np.nonzero((lines > SILENT) & struck)
        shifts = (lines[rows, steps] - self.line[steps]) % OCTAVE
        common = np.bincount(rows * OCTAVE + shifts, minlength=len(keys) * OCTAVE).reshape(-1, OCTAVE)
        by_tune = 2 * common / (struck.sum() + (lines > SILENT).sum(axis=1, keepdims=True))
        harmonies = _harmonies(_rolls(notes, owners, len(spans), self.steps)).reshape(len(spans), -1)
        fits = (by_tune + (harmonies @ self._harmonies)[voice_spans]) / 2
        order = np.lexsort((-fits.max(axis=1), voice_spans))
        best = order[np.unique(voice_spans[order], return_index=True)[1]]
        spans = spans[voice_spans[best]]
        spans["part"], spans["semitones"] = voice_parts[best], fits[best].argmax(axis=1)
        spans["agreement"] = fits[best].max(axis=1).round(5)
        return spans

    def compare_in_full(self, windows: Windows, spans: Spans) -> Spans:
        """With their `score`, of which the vectors' cosine is half."""
        notes, owners, parts = windows.notes_in(spans["start"], spans["end"])
        leads = parts == spans["part"][owners]
        lines = top_lines(notes[leads], owners[leads], len(spans), self.steps)
        wholes = np.split(notes, owners.searchsorted(np.arange(1, len(spans))))
        # Where one of the two has no accompaniment, the other's would only set them apart.
        bare = [
            _is_bare(*each) or _is_bare(self.notes, self.line) for each in zip(wholes, lines, strict=True)
        ]
        heard = [
            _line_notes(line) if alone else whole
            for whole, line, alone in zip(wholes, lines, bare, strict=True)
        ]
        vectors = embed_passages([self.notes, _line_notes(self.line), *heard], 1, self.model)
        cosines = np.vecdot(vectors[2:], vectors[np.array(bare, dtype=np.int64)])
        spans["score"] = ((spans["agreement"] + cosines) / 2).round(4).clip(0, 1)
        return spans

    def variant(self, hit: Hit, parts: Sequence[BarredPart], span: Sequence[float]) -> Hit:
        """The hit among all the `parts` of its piece, in the octave in which most notes are the passage's."""
        excerpt, own = together(parts, hit.excerpt), np.zeros((self.steps, 3 * STRIDE), dtype=bool)
        own[held_steps(self.notes, self.steps)[0], _pitches(self.notes) + STRIDE] = True
        # The part that has the tune counts twice, or one that doubles it might decide.
        notes = np.concatenate([_as_shares(each, *span) for each in (excerpt, hit.excerpt)])
        steps, inside = held_steps(notes, self.steps)[0], (notes[:, ONSET] >= 0) & (notes[:, ONSET] < 1)
        shifts = np.arange((hit.semitones or 0) - 8 * OCTAVE, 8 * OCTAVE, OCTAVE)
        same = own[steps[inside], _pitches(notes)[inside] - shifts[:, None] + STRIDE].sum(axis=1)
        shift = int(shifts[np.lexsort((abs(shifts), -same))[0]])
        shared = inside & self.roll[steps, (_pitches(notes) - shift) % OCTAVE]
        return replace(hit, excerpt=excerpt, semitones=shift, shared=shared[: len(excerpt.notes)])


def tune_hits(
    windows: Windows,
    parts: Sequence[BarredPart],
    rows: tuple[int, int],
    quoted: Quotations | None,
    per_piece: int | None,
    exact: bool,
) -> Iterator[Hit]:
    """Every quotation and variant of some bars, best first. Later ones are worked out when asked for."""
    if not len(windows.bits):
        return
    tables, theme = windows.tables, Theme(parts, rows, windows.model)
    shortlists = _shortlists(windows, theme, EXACT_WIDTH if exact else 1)
    first = next(shortlists)
    agreements, pieces, quotations = first.spans["agreement"], first.spans["piece"], []
    if quoted:
        agreements = np.append(agreements, quoted.shares)
        pieces = np.append(pieces, tables.piece_of(tables.part_of(quoted.starts)))
        order = np.lexsort((quoted.lengths, quoted.starts, quoted.semitones != 0, -quoted.shares))
        columns = 1 - quoted.shares, quoted.starts, quoted.lengths, quoted.semitones, quoted.shares
        quotations = list(map(Candidate, *(each[order].tolist() for each in columns)))
    chance = Chance.among(agreements, pieces, theme.line[theme.line > SILENT])
    variants = _variants(windows, theme, chain([first], shortlists))
    candidates = merge(quotations, variants, key=lambda each: each.gap)
    for candidate, hit in distinct_hits(tables, candidates, per_piece):
        odds = float(f"{chance.of(candidate.agreement):.2g}")
        hit = replace(hit, chance=odds, beyond_chance=odds < BEYOND_CHANCE)
        if candidate.span:
            piece = int(tables.piece_of(tables.part_of(candidate.start)))
            hit = theme.variant(hit, parts_of(tables, piece), candidate.span)
        yield hit


class _Shortlist(NamedTuple):
    spans: Spans  # compared by their notes, best first
    finalists: int  # how many of them deserve the encoder
    is_whole: bool  # there are no other spans


def _shortlists(windows: Windows, theme: Theme, width: int) -> Iterator[_Shortlist]:
    """Ever longer ones, from `width` times the usual length."""
    reach = 2 * theme.length  # the passage may start before a piece
    votes = windows.votes(list(theme.runs.values()), reach)
    size = max(SHORTLIST_UNITS // max(theme.length, 2 * WINDOW), FEWEST_SPANS)

    def likeliest(first: int, stop: int, count: int) -> Spans:
        """Of the spans that start between two units, those with most votes in each alignment."""
        lists = [np.empty(0, SPAN)]
        for (scale, phase, share), own in zip(theme.runs, votes, strict=True):
            units = first + _highest(own[reach + first : reach + stop], math.ceil(share * count))
            spans = np.zeros(len(units), SPAN)
            spans["start"] = units - phase / scale
            spans["end"] = spans["start"] + theme.length / scale
            spans["piece"] = windows.piece_at((spans["start"] + spans["end"]) / 2)
            lists.append(spans)
        return np.concatenate(lists)

    compare = partial(theme.compare_notes, windows)
    while True:
        listed = likeliest(-reach, len(windows.bits), size * width)
        is_whole, spans = len(listed) == votes.size, _in_batches(compare, listed, size)
        # A piece that has the tune often varies it, further than windows can follow among so many others.
        leaders = spans["piece"][piece_by_piece(spans["agreement"], spans["piece"])[:LEADERS]]
        edges = windows.piece_units
        more = [likeliest(edges[each], edges[each + 1], size // 4) for each in set(leaders.tolist())]
        spans = np.concatenate([spans, _in_batches(compare, np.concatenate([spans[:0], *more]), size)])
        # A piece's repeats would crowd out other music. They come back with their hit.
        spans = spans[np.lexsort((spans["start"], spans["piece"], -spans["agreement"]))]
        is_new = np.diff(spans["agreement"], prepend=2) != 0
        spans = spans[is_new | (np.diff(spans["piece"], prepend=-1) != 0)]
        yield _Shortlist(spans, FINALISTS * width, is_whole and len(spans) <= FINALISTS * width)
        width *= WIDENING


def _variants(windows: Windows, theme: Theme, shortlists: Iterator[_Shortlist]) -> Iterator[Candidate]:
    """The better finalists of each shortlist. One that turns up after worse ones were given is left out."""
    reached = 1.0
    for spans, count, is_whole in shortlists:
        # Many pieces take part, since the best spans may all overlap.
        leaders = piece_by_piece(spans["agreement"], spans["piece"])[:count]
        spans = spans[np.union1d(leaders, np.arange(len(leaders)))]
        spans = _in_batches(partial(theme.compare_in_full, windows), spans, FEWEST_SPANS)
        spans = spans[np.argsort(-spans["score"], kind="stable")]
        for span in spans if is_whole else spans[: 2 * len(spans) // 3]:
            if span["score"] <= reached:
                start, end, _, part, semitones, agreement, reached = span.tolist()
                _, rows, units = windows.bars_in(np.array([start]), np.array([end]))
                rows, units = (each[windows.tables.part_of(rows) == part] for each in (rows, units))
                times = start - units[0], end - units[0]
                yield Candidate(1 - reached, rows[0], len(rows), semitones, agreement, times)
        if is_whole:
            return


def _highest(values: NDArray[np.int16], count: int) -> Ints:
    """Where the highest values stand. Of equal ones the first count."""
    least = np.partition(values, -count)[-count] if count < len(values) else values.min()
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _in_batches(compare: Callable[[Spans], Spans], spans: Spans, size: int) -> Spans:
    batches = (spans[first : first + size] for first in range(0, len(spans), size))
    return np.concatenate([spans[:0], *map(compare, batches)])


def _as_shares(part: BarredPart, start: float, end: float) -> Notes:
    """Its notes, as shares of the span between two units that count from its first bar."""
    quarters = part.bars["bar_quarters"]
    bars, units = np.repeat(np.arange(len(quarters)), np.diff(part.note_edges)), units_in(quarters)
    notes = in_units(part.notes, bars, units.cumsum() - units - start, quarters)
    notes[:, [ONSET, DURATION]] /= end - start
    return notes


def _pitches(notes: Notes) -> Ints:
    return np.rint(notes[:, PITCH]).astype(np.int64)


def _rolls(notes: Notes, owners: Ints, count: int, steps: int) -> Flags:
    """(owners, steps, pitch classes): what sounds."""
    held, at = expand_ranges(*(each + owners * steps for each in held_steps(notes, steps)))
    rolls = np.zeros(count * steps * OCTAVE, dtype=bool)
    rolls[at * OCTAVE + (_pitches(notes) % OCTAVE)[held]] = True
    return rolls.reshape(count, steps, OCTAVE)


def _harmonies(rolls: Flags) -> NDArray[np.float32]:
    """How each moment's pitch classes differ from the usual ones, so that a common key counts for little."""
    counts = sum(rolls[:, step::STEPS_PER_HARMONY].view(np.uint8) for step in range(STEPS_PER_HARMONY))
    chroma = np.asarray(counts, np.float32)
    chroma /= np.sqrt(np.einsum("ijk,ijk->ij", chroma, chroma)).clip(1)[..., None]
    chroma -= np.einsum("ijk->ij", chroma)[..., None] / OCTAVE
    # A little of the usual is left, or music that stays on one chord would not agree with itself.
    chroma -= 0.9 * np.einsum("ijk->ik", chroma)[:, None] / chroma.shape[1]
    return chroma / np.sqrt(np.einsum("ijk,ijk->i", chroma, chroma)).clip(1e-3)[:, None, None]


def _line_notes(line: NDArray[np.int16]) -> Notes:
    """A top line as notes that last until the next, between 0 and 1."""
    steps = np.flatnonzero(line > SILENT)
    times = np.array([steps, np.diff(steps, append=len(line))]) / len(line)
    return np.column_stack([*times, line[steps], np.ones(len(steps))])


def _is_bare(notes: Notes, line: NDArray[np.int16]) -> bool:
    return len(notes) <= BARE * int(np.count_nonzero(line > SILENT))
