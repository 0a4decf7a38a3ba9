"""The tables in which an index looks up a figure. They are worked out from its notes when first needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motivic.arrays import Ints
from motivic.collection.store import derived_arrays, with_progress
from motivic.collection.tables import ArrayWriter, Tables
from motivic.melody import Voices
from motivic.melody.lookup import Lookup
from motivic.music.notes import ONSET, PITCH
from motivic.music.piece import TempoMap
from motivic.music.quantising import quantise

# Change the folder's name along with the arrays, or with the rules by which they are worked out.
FOLDER = "melodies-4"
ARRAYS: dict[str, DTypeLike] = Lookup.DTYPES | {
    "sizes": "<i8",  # for each block, the length of each of its lookup's arrays
    "first_heard": "<u4",
}
NOTES_PER_BLOCK = 524_288  # fewer add to numpy's overhead, and more leave the processor's cache


@dataclass(frozen=True)
class Melodies:
    """An index's notes, ready for a figure. A note is known by its row in the tables' notes.

    Attributes:
        lookups: One for each block of whole pieces.
        first_heard: For each note, its own row, or after a repeat sign that at which it is first played.
    """

    lookups: list[Lookup]
    first_heard: NDArray[np.uint32]


@lru_cache(maxsize=1)
def open_melodies(tables: Tables, progress: bool) -> Melodies:
    write = partial(_write, tables, progress)
    arrays = derived_arrays(tables.folder / FOLDER, ARRAYS, write, len(tables.bars))
    edges = arrays["sizes"].reshape(-1, len(Lookup.DTYPES)).cumsum(axis=0)
    blocks = (np.split(arrays[name], stops)[:-1] for name, stops in zip(Lookup.DTYPES, edges.T, strict=True))
    return Melodies(list(map(Lookup, *blocks)), arrays["first_heard"])


def voices_of(tables: Tables, pieces: range, start: int = 0) -> Voices:
    """Some pieces, one after another from the tick `start`."""
    ticks = []
    for piece in pieces:
        ticks.append(start + _ticks(tables, piece))
        start = ticks[-1].max()
    first_part, stop_part = tables.piece_edges[[pieces.start, pieces.stop]]
    edges = tables.note_edges[tables.part_edges[first_part : stop_part + 1]]
    (starts, ends), rows = np.concatenate(ticks).T, np.arange(edges[0], edges[-1])
    parts = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    return Voices(starts, ends - starts, np.rint(tables.notes[rows, PITCH]), parts, rows)


def _write(tables: Tables, progress: bool, folder: Path) -> None:
    blocks = np.unique(tables.piece_notes[:-1] // NOTES_PER_BLOCK, return_index=True)[1]
    with ArrayWriter(folder, ARRAYS) as writer:
        start, spans = 0, list(pairwise([*blocks, len(tables.piece_notes) - 1]))
        for first, stop in with_progress(spans, "Preparing the index for figures", progress):
            voices = voices_of(tables, range(first, stop), start)
            start = voices.ticks[-1] + 1
            for name, array in vars(Lookup.of(voices)).items():
                writer.append(name, array)
                writer.append("sizes", len(array))
        for notes in _first_heard(tables):
            writer.append("first_heard", notes)
        writer.save()


def _first_heard(tables: Tables) -> Iterator[Ints]:
    for part, (first, stop) in enumerate(pairwise(tables.part_edges)):
        edges, written = tables.note_edges[first : stop + 1], tables.excerpt(part, first, stop).written_bars()
        yield np.arange(edges[0], edges[-1]) + np.repeat(edges[written] - edges[:-1], np.diff(edges))


def _ticks(tables: Tables, piece: int) -> Ints:
    """(notes, 2): the quantised start and end of each of a piece's notes."""
    first, stop = tables.part_edges[tables.piece_edges[piece : piece + 2]]
    bars, edges = tables.bars[first:stop], tables.note_edges[first : stop + 1]
    notes = tables.notes[edges[0] : edges[-1]].astype(np.float64)
    notes[:, ONSET] += np.repeat(bars["time"], np.diff(edges))
    seconds = (bars["end_seconds"] - bars["start_seconds"]).sum()
    tempo = TempoMap(np.zeros(1), np.full(1, 60 * bars["bar_quarters"].sum() / seconds))
    order = np.argsort(notes[:, ONSET], kind="stable")
    ticks = np.empty((len(notes), 2), np.int64)
    ticks[order] = quantise(notes[order], tempo, lambda _: None, False)
    return ticks
