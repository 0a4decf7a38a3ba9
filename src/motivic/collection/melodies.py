"""The notes in which a figure is sought, and an index's tables of them, which are made when first needed.

A file is searched by the same barred parts that an index holds of it, so that both give the same hits.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motivic.arrays import Ints
from motivic.collection.barred_parts import BarredPart
from motivic.collection.store import derived_arrays, derived_name, with_progress
from motivic.collection.tables import ArrayWriter, Tables
from motivic.melody import Voices, exact, lines, top_line
from motivic.melody.exact import Lookup
from motivic.models.identity import fingerprint
from motivic.models.runner import network_folder
from motivic.music import quantising
from motivic.music.notes import ONSET, PITCH
from motivic.music.piece import TempoMap

ARRAYS: dict[str, DTypeLike] = Lookup.DTYPES | {
    "sizes": "<i8",  # for each block, the length of each of its lookup's arrays
    "first_heard": "<u4",
}
NOTES_PER_BLOCK = 524_288  # fewer add to numpy's overhead, and more leave the processor's cache

Pieces = Sequence[Sequence[BarredPart]]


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
    code = sys.modules[__name__], exact, lines, top_line, quantising
    folder = tables.folder / derived_name("melodies", fingerprint(network_folder("voices")), *code)
    arrays = derived_arrays(folder, ARRAYS, partial(_write, tables, progress))
    edges = arrays["sizes"].reshape(-1, len(Lookup.DTYPES)).cumsum(axis=0)
    blocks = (np.split(arrays[name], stops)[:-1] for name, stops in zip(Lookup.DTYPES, edges.T, strict=True))
    return Melodies(list(map(Lookup, *blocks)), arrays["first_heard"])


def parts_of(tables: Tables, piece: int) -> list[BarredPart]:
    parts = range(*tables.piece_edges[piece : piece + 2])
    return [tables.excerpt(part, *tables.part_edges[part : part + 2]) for part in parts]


def voices_of(pieces: Pieces, first_row: int = 0) -> Voices:
    """Some pieces, one after another in time. Their notes are numbered from `first_row`."""
    ticks, parts = list[Ints](), [part for piece in pieces for part in piece]
    for piece in pieces:
        ticks.append(ticks_of(piece) + (ticks[-1].max() if ticks else 0))
    starts, ends = np.concatenate(ticks).T
    pitches = np.concatenate([part.notes[:, PITCH] for part in parts])
    numbers = np.repeat(np.arange(len(parts)), [len(part.notes) for part in parts])
    return Voices(starts, ends - starts, np.rint(pitches), numbers, first_row + np.arange(len(starts)))


def ticks_of(parts: Sequence[BarredPart]) -> Ints:
    """As `Song.ticks`, for the notes of one piece, which its bars have already put in musical time."""
    bars = np.concatenate([part.bars.repeat(np.diff(part.note_edges)) for part in parts])
    notes = np.concatenate([part.notes for part in parts], dtype=np.float64)
    notes[:, ONSET] += bars["time"]
    pace = 60 * bars["bar_quarters"].sum() / (bars["end_seconds"] - bars["start_seconds"]).sum()
    return quantising.quantise(notes, TempoMap(np.zeros(1), np.full(1, pace)))


def first_heard(pieces: Pieces, first_row: int = 0) -> Ints:
    """For each note, its own row, or after a repeat sign that at which it is first played."""
    parts = (part for piece in pieces for part in piece)
    edges = ((part.note_edges, part.written_bars()) for part in parts)
    shifts = np.concatenate([np.repeat(own[written] - own[:-1], np.diff(own)) for own, written in edges])
    return first_row + np.arange(len(shifts)) + shifts


def _write(tables: Tables, progress: bool, folder: Path) -> None:
    blocks = np.unique(tables.piece_notes[:-1] // NOTES_PER_BLOCK, return_index=True)[1]
    with ArrayWriter(folder, ARRAYS) as writer:
        spans = list(pairwise([*blocks, len(tables.piece_notes) - 1]))
        for first, stop in with_progress(spans, "Preparing the index for figures", progress):
            pieces = [parts_of(tables, piece) for piece in range(first, stop)]
            for name, array in vars(Lookup.of(voices_of(pieces, tables.piece_notes[first]))).items():
                writer.append(name, array)
                writer.append("sizes", len(array))
            writer.append("first_heard", first_heard(pieces, tables.piece_notes[first]))
        writer.save()
