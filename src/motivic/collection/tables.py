"""The parts of a whole collection, laid end to end in flat arrays.

A *row* is a bar. A part's rows are consecutive, so a passage is a run of rows. In an index each array is a
file, which is written once and then mapped into memory, so that opening costs the same at any size.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from motivic.arrays import Flags, Ints
from motivic.bars import Bars
from motivic.collection.barred_parts import BAR, BarredPart
from motivic.music.notes import ONSET, PITCH
from motivic.music.piece import InnerNumber
from motivic.music.writing import WRITING_COLUMNS

ARRAYS: dict[str, DTypeLike] = {
    "names": "u1",  # JSON: for each part, its source, title and name, and the path of its file
    "part_edges": "<i8",  # each part's first row, then the number of rows
    "bars": BAR,
    "inner_numbers": "<f8",  # rows of part, start and number
    "bar_times": "<f8",  # each row's start, in musical quarters that count on from part to part
    "note_edges": "<i8",  # each row's first note, then the number of notes
    "notes": "<f4",  # rows of onset in the bar, duration, pitch and velocity
    "writing": "i1",  # a row for each note, as in `Writing`
    "vector_rows": "<u4",  # each row's vector; identical bars of a part share one
    "vectors": "<f2",
    # The rows that have notes, ordered by shape.
    "shapes": "<u4",
    "shape_rows": "<u4",
    "lowest_pitches": "u1",
    # Only a large index has cells.
    "centres": "<f4",
    "cells": "<u2",  # each row's nearest centre
}
SIZES = "sizes.json"

# Shapes round onsets to sixteenths: by just under a half, so that no thirty-second lies between two steps.
STEPS_PER_QUARTER, ROUNDING = 4, 0.45
GOLDEN_RATIO_BITS = np.uint64(0x9E3779B97F4A7C15)


class Tables:
    """The arrays that ARRAYS describes."""

    def __init__(self, folder: Path, arrays: Mapping[str, NDArray], embedding_size: int) -> None:
        self.folder = folder
        self.names: list[list[str]] = json.loads(arrays["names"].tobytes())
        self.part_edges, self.note_edges = arrays["part_edges"], arrays["note_edges"]
        self.bars, self.bar_times = arrays["bars"], arrays["bar_times"]
        self.inner_numbers: dict[int, list[InnerNumber]] = {}
        for part, start, number in arrays["inner_numbers"].reshape(-1, 3).tolist():
            self.inner_numbers.setdefault(int(part), []).append(InnerNumber(start, int(number)))
        self.notes = arrays["notes"].reshape(-1, 4)
        self.writing = arrays["writing"].reshape(-1, len(WRITING_COLUMNS))
        self.vector_rows, self.vectors = arrays["vector_rows"], arrays["vectors"].reshape(-1, embedding_size)
        self.shapes, self.shape_rows = arrays["shapes"], arrays["shape_rows"]
        self.lowest_pitches = arrays["lowest_pitches"]
        self.centres, self.cells = arrays["centres"].reshape(-1, embedding_size), arrays["cells"]

    @cached_property
    def sounding(self) -> Flags:
        """Whether any note starts in each row."""
        return self.note_edges[1:] > self.note_edges[:-1]

    @cached_property
    def piece_edges(self) -> Ints:
        """Each piece's first part, then the number of parts."""
        pieces = ["first", *((source, path) for source, _, _, path in self.names), "last"]
        return np.flatnonzero([before != after for before, after in pairwise(pieces)])

    @cached_property
    def piece_notes(self) -> Ints:
        """Each piece's first note, then the number of notes."""
        return self.note_edges[self.part_edges[self.piece_edges]]

    @cached_property
    def song_origins(self) -> Ints:
        """For each part, the first note of its piece."""
        return np.repeat(self.piece_notes[:-1], np.diff(self.piece_edges))

    def piece_of(self, parts: ArrayLike) -> Ints:
        return np.asarray(self.piece_edges.searchsorted(parts, side="right") - 1)

    def part_of(self, rows: ArrayLike) -> Ints:
        return np.asarray(self.part_edges.searchsorted(rows, side="right") - 1)

    def excerpt(self, part: int, first: int, stop: int) -> BarredPart:
        """Some rows of a part, with its notes numbered as in its song."""
        (source, title, name, _), edges = self.names[part], self.note_edges[first : stop + 1]
        music = self.bars[first:stop], self.notes[edges[0] : edges[-1]], edges - self.song_origins[part]
        inner, writing = self.inner_numbers.get(part, ()), self.writing[edges[0] : edges[-1]]
        return BarredPart(source, title, name, *music, inner_numbers=inner, writing=writing)

    def part(self, number: int) -> BarredPart:
        first, stop = self.part_edges[number : number + 2]
        part, rows = self.excerpt(number, first, stop), self.vector_rows[first:stop]
        part.vectors, part.vector_rows = self.vectors[rows.min() : rows.max() + 1], rows - rows.min()
        return part


class ArrayWriter(ExitStack):
    """A context that streams arrays of the given types to files in `folder`."""

    def __init__(self, folder: Path, dtypes: Mapping[str, DTypeLike]) -> None:
        super().__init__()
        self._folder, self._dtypes, self._sizes = folder, dtypes, dict.fromkeys(dtypes, 0)
        self._files = {name: self.enter_context((folder / name).open("wb")) for name in dtypes}

    def append(self, name: str, values: Any) -> None:
        array = np.ascontiguousarray(values, dtype=self._dtypes[name])
        self._files[name].write(array.ravel().view(np.uint8).data)
        self._sizes[name] += array.size

    def save(self) -> dict[str, NDArray]:
        """Saves what has been written so far, and returns it."""
        for file in self._files.values():
            file.flush()
        (self._folder / SIZES).write_text(json.dumps(self._sizes))
        return map_arrays(self._folder, self._dtypes)


class TableWriter(ArrayWriter):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, ARRAYS)
        self._time, self._vector_count = 0.0, 0
        self._shapes: list[tuple[NDArray, ...]] = []
        self.names: list[list[str]] = []
        self.append("part_edges", [0])
        self.append("note_edges", [0])

    def add(self, parts: Iterable[BarredPart], path: str) -> None:
        """Add the parts of the file at `path`."""
        for part in parts:
            bars, times = part.cut(), part.bars["time"] - part.bars["time"][0] + self._time
            rows = self._sizes["bars"] + np.flatnonzero(bars.note_counts)
            self._shapes.append((*bar_shapes(bars), rows.astype(np.uint32)))
            self.append("inner_numbers", [(len(self.names), *each) for each in part.inner_numbers])
            self.names.append([part.source, part.title, part.name, path])
            self.append("bars", part.bars)
            self.append("part_edges", [self._sizes["bars"]])
            self.append("bar_times", times)
            self.append("note_edges", self._sizes["notes"] // 4 + bars.offsets[1:])
            self.append("notes", part.notes)
            self.append("writing", part.writing)
            self._time = np.ceil(times[-1] + bars.quarters[-1])
            self.append("vector_rows", self._vector_count + part.vector_rows.astype(np.int64))
            self.append("vectors", part.vectors)
            self._vector_count += len(part.vectors)

    def finish(self) -> dict[str, NDArray]:
        """Call once every part is added. Returns the arrays."""
        self.append("names", bytearray(json.dumps(self.names).encode()))
        if self._shapes:
            shapes, lowest_pitches, rows = map(np.concatenate, zip(*self._shapes, strict=True))
            order = np.argsort(shapes, kind="stable")
            self.append("shapes", shapes[order])
            self.append("lowest_pitches", lowest_pitches[order])
            self.append("shape_rows", rows[order])
        return self.save()


def map_arrays(folder: Path, dtypes: Mapping[str, DTypeLike]) -> dict[str, NDArray]:
    # Earlier releases stored neither of these.
    sizes = {"inner_numbers": 0, "writing": 0} | json.loads((folder / SIZES).read_bytes())
    return {name: map_array(folder / name, dtype, sizes[name]) for name, dtype in dtypes.items()}


def map_array(path: Path, dtype: DTypeLike, size: int) -> NDArray:
    # An empty file cannot be mapped.
    return np.asarray(np.memmap(path, dtype, mode="r", shape=size)) if size else np.empty(0, dtype)


def bar_shapes(bars: Bars) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    """The shape and the lowest pitch of each bar that has notes.

    A *shape* is a hash of onsets and intervals, whatever the key, loudness and articulation. Indexes store
    shapes, so a change here needs a new index format.
    """
    counts = bars.note_counts
    firsts, counts = bars.offsets[:-1][counts > 0], counts[counts > 0]
    pitches = np.rint(bars.notes[:, PITCH]).astype(np.int64)
    lowest = np.minimum.reduceat(pitches, firsts)
    steps = np.floor(bars.notes[:, ONSET] * STEPS_PER_QUARTER + ROUNDING).astype(np.int64)
    hashes = (steps * 256 + pitches - np.repeat(lowest, counts) + 1).view(np.uint64)
    for _ in range(2):
        hashes = hashes * GOLDEN_RATIO_BITS
        hashes ^= hashes >> 32
    # A sum, since the notes of a played chord come in any order.
    return np.add.reduceat(hashes, firsts).astype(np.uint32), lowest.astype(np.uint8)
