"""An index's pieces in overlapping windows, by which a search finds where a tune may lie.

Time is counted in *units*, on one line through all the pieces. A unit is a bar, or half of a long one. A
*window* holds all that a piece plays in two units, and one starts at every unit. It is kept as 32 bytes, so
that every window can be compared in a search. Half of the bits are the signs of its vector. The others follow
its tune alone, by which a bare melody finds its arrangements.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from hashlib import shake_128
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motivic.arrays import Flags, Floats, Ints, expand_ranges
from motivic.batch import share_out
from motivic.collection.store import derived_arrays, derived_name, with_progress
from motivic.collection.tables import ROUNDING, ArrayWriter, Tables
from motivic.encoder.themes import ThemeEncoder, embed_spans, theme_folder
from motivic.fetching import CONFIG_FILE, WEIGHTS_FILE
from motivic.melody.tune import carries_tune
from motivic.models.identity import fingerprint
from motivic.models.theme import passage_grid
from motivic.music.notes import DURATION, ONSET, PITCH, Notes

ARRAYS: dict[str, DTypeLike] = {
    "rows": "<u4",  # those of the tables, by piece and then in order of time
    "units": "<u4",  # where each of these starts
    "piece_units": "<i8",  # the silent unit before each piece, then the number of units
    "bits": "<u8",  # for each unit's window
}
WINDOW, LONG_BAR_QUARTERS = 2, 6
SILENT, _EPSILON = -1, 1e-6
UNITS_PER_GROUP, UNITS_PER_SCAN = 2048, 16_384
# A tune's bits: for each pair of 16 moments, whether their interval lies in an arbitrary half of the twelve.
_MOMENTS = 16
_PAIRS = np.triu_indices(_MOMENTS, 1)
_HALVES = (
    np.frombuffer(shake_128().digest(12 * len(_PAIRS[0])), np.uint8).reshape(-1, 12).argsort(stable=True) < 6
)


@dataclass(frozen=True)
class Windows:
    """The arrays that ARRAYS describes, with their tables and the folder of their theme encoder."""

    tables: Tables
    model: Path
    rows: NDArray[np.uint32]
    units: NDArray[np.uint32]
    piece_units: Ints
    bits: NDArray[np.uint64]  # (units, words)

    def piece_at(self, units: NDArray) -> Ints:
        return self.piece_units[1:-1].searchsorted(units, "right")

    def bars_in(self, starts: Floats, ends: Floats) -> tuple[Ints, Ints, Ints]:
        """The bars that some spans touch, in the piece of each span's middle: spans, rows and units."""
        pieces = self.piece_at((starts + ends) / 2)
        first, stop = self.piece_units[[pieces, pieces + 1]]
        edges = np.clip([np.floor(starts) - 1, np.ceil(ends)], first, stop).astype(self.units.dtype)
        spans, found = expand_ranges(*self.units.searchsorted(edges))
        rows, units = self.rows[found].astype(np.int64), self.units[found].astype(np.int64)
        touched = units + units_in(self.tables.bars["bar_quarters"][rows]) > starts[spans]
        return spans[touched], rows[touched], units[touched]

    def notes_in(self, starts: Floats, ends: Floats) -> tuple[Notes, Ints, Ints]:
        """The notes that start in some spans, as shares of their span, with their spans and parts."""
        spans, rows, units = self.bars_in(starts, ends)
        bars, ids = expand_ranges(self.tables.note_edges[rows], self.tables.note_edges[rows + 1])
        quarters, scales = self.tables.bars["bar_quarters"][rows], 1 / (ends - starts)[spans]
        notes = in_units(self.tables.notes.take(ids, axis=0), bars, units - starts[spans], quarters, scales)
        inside = np.flatnonzero((notes[:, ONSET] > -_EPSILON) & (notes[:, ONSET] < 1 - _EPSILON))
        return notes.take(inside, axis=0), spans[bars[inside]], self.tables.part_of(rows)[bars[inside]]

    def votes(self, runs: Sequence[tuple[NDArray[np.uint64], Ints]], reach: int) -> NDArray[np.int16]:
        """(runs, units from `-reach`): how many more bits than half agree, if a run starts there.

        A run is the bits of some windows, and their distances from its start.
        """
        totals = np.zeros((len(runs), reach + len(self.bits)), np.int16)
        for first in range(0, len(self.bits), UNITS_PER_SCAN):
            words = self.bits[first : first + UNITS_PER_SCAN].T.copy()
            for total, run in zip(totals, runs, strict=True):
                for own, offset in zip(*run, strict=True):
                    differing = np.bitwise_count(words ^ own[:, None]).sum(axis=0, dtype=np.int16)
                    total[first + reach - offset :][: len(differing)] += 32 * len(own) - differing
        return totals


def units_in(bar_quarters: Floats) -> Ints:
    return 1 + (bar_quarters >= LONG_BAR_QUARTERS)


def in_units(
    notes: NDArray, bars: Ints, starts: NDArray, quarters: Floats, scales: Floats | float = 1
) -> Notes:
    """Notes of some `bars`, timed in units. The other arguments have an entry for each bar."""
    timed, paces = notes.astype(np.float64), (scales * units_in(quarters) / quarters)[bars]
    # A note that is played ahead of its bar counts from the barline.
    timed[:, ONSET] = (scales * starts)[bars] + np.maximum(timed[:, ONSET], 0) * paces
    timed[:, DURATION] *= paces
    return timed


def held_steps(notes: Notes, steps: int) -> tuple[Ints, Ints]:
    """The step in which each note starts, and that after its last, where all of time is from 0 to 1."""
    first = (notes[:, ONSET] * steps + ROUNDING).astype(np.int64).clip(0, steps - 1)
    stop = ((notes[:, ONSET] + notes[:, DURATION]) * steps + ROUNDING).astype(np.int64)
    return first, stop.clip(first + 1, steps)


def top_lines(notes: Notes, owners: Ints, count: int, steps: int) -> NDArray[np.int16]:
    """(owners, steps): the pitch that is struck above all that sounds, or SILENT. Time is from 0 to 1."""
    first, stop = (each + owners * steps for each in held_steps(notes, steps))
    pitches, (held, at) = np.rint(notes[:, PITCH]).astype(np.int16), expand_ranges(first, stop)
    highest, struck = np.full((2, count * steps), SILENT, np.int16)
    np.maximum.at(highest, at, pitches[held])
    np.maximum.at(struck, first, pitches)
    return np.where(struck == highest, struck, SILENT).reshape(count, steps)


def window_bits(
    notes: Notes, is_tune: Flags, starts: NDArray, ends: NDArray, model: Path
) -> NDArray[np.uint64]:
    """(windows, words). A window's tune is the top line of its notes that are `is_tune`, or else of all."""
    order = notes[:, ONSET].argsort()
    owners, ids = expand_ranges(*notes[order, ONSET].searchsorted([starts - _EPSILON, ends - _EPSILON]))
    is_tune = is_tune[order[ids]]
    is_tune |= np.bincount(owners, is_tune, len(starts))[owners] == 0
    tune, owners = notes[order[ids[is_tune]]], owners[is_tune]
    tune[:, ONSET] -= starts[owners]
    tune[:, [ONSET, DURATION]] /= (ends - starts)[owners, None]
    lines = top_lines(tune, owners, len(starts), _MOMENTS)
    # Each pitch lasts until the next, and the first also fills the time before it.
    latest = np.where(lines > SILENT, np.arange(_MOMENTS), (lines > SILENT).argmax(axis=1)[:, None])
    pitches = np.take_along_axis(lines, np.maximum.accumulate(latest, axis=1), axis=1)
    by_tune = _HALVES[np.arange(len(_HALVES)), (pitches[:, _PAIRS[1]] - pitches[:, _PAIRS[0]]) % 12]
    bits = np.hstack([embed_spans(notes, starts, ends, model) > 0, by_tune])
    return np.packbits(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 64))), axis=1).copy().view("<u8")


def open_windows(
    tables: Tables, workers: int | None = None, progress: bool = False, model: ThemeEncoder = None
) -> Windows:
    """Those of some tables. If these weights have not made them yet, they are made from the stored notes."""
    folder = theme_folder(model).resolve()
    changed = tuple((folder / name).stat().st_mtime_ns for name in (WEIGHTS_FILE, CONFIG_FILE))
    return _open(tables, folder, changed, workers, progress)


def add_windows(
    tables: Tables, old: Tables | None, kept: Sequence[range], workers: int | None, progress: bool
) -> None:
    """Make those of new tables. These end with the `kept` parts of `old`, whose windows are copied."""
    model, copied = theme_folder().resolve(), []
    if old and any(kept):
        before = _stored(old, model, workers, progress)
        edges = before.piece_units[old.piece_of([(each.start, each.stop) for each in kept])]
        copied = [before.bits[first:stop] for first, stop in edges]
    _stored(tables, model, workers, progress, copied)


@lru_cache(maxsize=1)
def _open(tables: Tables, model: Path, changed: object, workers: int | None, progress: bool) -> Windows:
    """A model whose files have changed has another value of `changed`."""
    return _stored(tables, model, workers, progress)


def _stored(
    tables: Tables, model: Path, workers: int | None, progress: bool, copied: Sequence[NDArray] = ()
) -> Windows:
    def write(folder: Path) -> None:
        rows, units, piece_units = _in_order(tables)
        unheard = piece_units[piece_units <= piece_units[-1] - sum(map(len, copied))]
        edges = np.union1d(unheard[np.unique(unheard // UNITS_PER_GROUP, return_index=True)[1]], unheard[-1])
        groups = [
            (_Group(tables, rows, units, *span), span[1] - span[0]) for span in pairwise(edges.tolist())
        ]
        with ArrayWriter(folder, ARRAYS) as writer:
            for each in zip(ARRAYS, (rows, units, piece_units), strict=False):
                writer.append(*each)
            heard = share_out(partial(_group_bits, model), groups, workers)
            for _, bits in zip(with_progress(groups, "Listening for tunes", progress), heard, strict=True):
                writer.append("bits", bits)
            for bits in copied:
                writer.append("bits", bits)
            writer.save()

    name = derived_name("windows", fingerprint(model), sys.modules[__name__], passage_grid)
    arrays = derived_arrays(tables.folder / name, ARRAYS, write)
    count = arrays["piece_units"][-1]
    return Windows(tables, model, **arrays | {"bits": arrays["bits"].reshape(count, -1 if count else 0)})


def _in_order(tables: Tables) -> tuple[Ints, Ints, Ints]:
    """The arrays `rows`, `units` and `piece_units`. Bars of a piece that start together are one."""
    piece_rows = tables.part_edges[tables.piece_edges]
    pieces = np.repeat(np.arange(len(piece_rows) - 1), np.diff(piece_rows))
    rows = np.lexsort((tables.bars["start"], pieces))
    is_last = np.append(np.diff(tables.bars["start"][rows]) != 0, True)[: len(rows)]
    is_last[piece_rows[1:] - 1] = True
    passed = np.append(0, np.cumsum(is_last * units_in(tables.bars["bar_quarters"][rows])))
    return rows, passed[:-1] + pieces + 1, passed[piece_rows] + np.arange(len(piece_rows))


class _Group:
    """Some whole pieces for a worker. Only its own share of the tables is sent there."""

    def __init__(self, tables: Tables, rows: Ints, units: Ints, first: int, stop: int) -> None:
        low, high = units.searchsorted([first, stop])
        self.length, self.starts = stop - first, (units[low:high] - first)[rows[low:high].argsort()]
        self.quarters, self.edges = tables.bars["bar_quarters"][low:high], tables.note_edges[low : high + 1]
        self.notes, parts = tables.notes[self.edges[0] : self.edges[-1]], range(*tables.part_of([low, high]))
        are_tunes = [carries_tune(tables.names[part][2]) for part in parts]
        self.is_tune = np.repeat(are_tunes, np.diff(tables.part_edges[parts.start : parts.stop + 1]))


def _group_bits(model: Path, group: _Group) -> NDArray[np.uint64]:
    bars = np.repeat(np.arange(len(group.starts)), np.diff(group.edges))
    notes = in_units(group.notes, bars, group.starts, group.quarters)
    # Windows with the same notes, as after a repeat sign, are embedded once.
    units, places = np.divmod(notes[:, ONSET] + _EPSILON, 1)
    marks = np.sin(np.column_stack([places, notes[:, 1:3]]).round(4) @ np.sqrt([2e6, 3e6, 5e6]))
    sums = np.bincount(units.astype(np.int64), marks, group.length + 1)[: group.length + 1]
    _, starts, same = np.unique(sums[:-1] + 1j * sums[1:], return_index=True, return_inverse=True)
    return window_bits(notes, group.is_tune[bars], starts, starts + WINDOW, model)[same]
