"""One state of an index: a folder of files that are written once and then only read.

A *row* is a bar. A part's rows are consecutive, so a passage is a run of rows.

vectors.f16    every row's embedding, in half precision
sounding.npy   whether any note starts in the row
part_edges.npy each part's first row, then the number of rows
parts.arrow    one compressed record batch for each part: its names, times and notes
shapes.npy, shape_rows.npy, lowest_pitches.npy   the table of shapes
files.json     the indexed files, in the order of their parts
centres.npy, labels.npy   the cells, in a large index only
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from motivic.collection.cells import Cells, Halves
from motivic.collection.rows import SCHEMA, bars_of, column, split_parts
from motivic.collection.shapes import ShapeTable, bar_shapes
from motivic.errors import MotivicError

VECTORS, PARTS, FILES = "vectors.f16", "parts.arrow", "files.json"
SHAPE_FILES = ("shapes.npy", "shape_rows.npy", "lowest_pitches.npy")


@dataclass(frozen=True)
class IndexedFile:
    path: str  # absolute
    digest: str
    tracks: list[str]
    first_part: int
    stop_part: int


class Snapshot:
    """Maps the files into memory, so that opening costs the same at any size."""

    def __init__(self, folder: Path, embedding_size: int) -> None:
        self.folder = folder
        self.sounding: NDArray[np.bool_] = np.load(folder / "sounding.npy")
        self.part_edges: NDArray[np.int64] = np.load(folder / "part_edges.npy")
        self.vectors = _map_vectors(folder, len(self.sounding), embedding_size)
        self._parts = pa.ipc.open_file(
            pa.BufferReader(pa.py_buffer(np.memmap(folder / PARTS, mode="r"))),
            options=pa.ipc.IpcReadOptions(use_threads=False),
        )
        self.shapes = ShapeTable(*(np.asarray(np.load(folder / name, mmap_mode="r")) for name in SHAPE_FILES))
        self.cells = None
        if (folder / "centres.npy").exists():
            self.cells = Cells(np.load(folder / "centres.npy"), np.load(folder / "labels.npy"))

    @property
    def bar_count(self) -> int:
        return len(self.sounding)

    def files(self) -> list[IndexedFile]:
        with reading(self.folder.parent):
            return [IndexedFile(**entry) for entry in json.loads((self.folder / FILES).read_bytes())]

    def rows_of(self, file: IndexedFile) -> slice:
        return slice(self.part_edges[file.first_part], self.part_edges[file.stop_part])

    def part_of(self, rows: ArrayLike) -> NDArray[np.int64]:
        return np.asarray(self.part_edges.searchsorted(rows, side="right") - 1)

    def part(self, number: int) -> tuple[pa.Table, str]:
        """The part's rows, and the path of the file or shard that it came from."""
        with reading(self.folder.parent):
            batch, metadata = self._parts.get_batch_with_custom_metadata(number)
        return pa.Table.from_batches([batch]), json.loads(metadata[b"path"])


class SnapshotWriter:
    def __init__(self, vectors: BinaryIO, parts: pa.ipc.RecordBatchFileWriter) -> None:
        self._vectors, self._parts = vectors, parts
        self.files: list[IndexedFile] = []
        self._part_edges = [0]
        self._sounding, self._shapes, self._lowest_pitches = bytearray(), bytearray(), bytearray()

    def add_file(self, path: str, digest: str, tracks: list[str], tables: Iterable[pa.Table]) -> None:
        first_part = len(self._part_edges) - 1
        for rows in tables:
            self._vectors.write(column(rows, "embedding").astype("<f2").tobytes())
            for part in split_parts(rows.select(SCHEMA.names).cast(SCHEMA)):
                self._add_part(part, path)
        self.files.append(IndexedFile(path, digest, tracks, first_part, len(self._part_edges) - 1))

    def copy_file(self, file: IndexedFile, old: Snapshot) -> None:
        first_part = len(self._part_edges) - 1
        self._vectors.write(old.vectors[old.rows_of(file)].data)
        for number in range(file.first_part, file.stop_part):
            self._add_part(old.part(number)[0], file.path)
        self.files.append(replace(file, first_part=first_part, stop_part=len(self._part_edges) - 1))

    def _add_part(self, rows: pa.Table, path: str) -> None:
        self._parts.write_batch(rows.combine_chunks().to_batches()[0], {"path": json.dumps(path)})
        self._part_edges.append(self._part_edges[-1] + len(rows))
        bars = bars_of(rows)
        shapes, lowest_pitches = bar_shapes(bars)
        self._sounding += (bars.note_counts > 0).tobytes()
        self._shapes += shapes.tobytes()
        self._lowest_pitches += lowest_pitches.tobytes()

    def save_tables(self, folder: Path) -> None:
        sounding, shapes = np.frombuffer(self._sounding, np.bool_), np.frombuffer(self._shapes, np.uint32)
        np.save(folder / "sounding.npy", sounding)
        np.save(folder / "part_edges.npy", np.array(self._part_edges, dtype=np.int64))
        order = np.argsort(shapes)
        columns: tuple[NDArray, ...] = (
            shapes,
            np.flatnonzero(sounding).astype(np.uint32),
            np.frombuffer(self._lowest_pitches, np.uint8),
        )
        for name, values in zip(SHAPE_FILES, columns, strict=True):
            np.save(folder / name, values[order])
        (folder / FILES).write_text(json.dumps([asdict(file) for file in self.files]))


@contextmanager
def reading(index: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise MotivicError(
            f"{index}: the index is damaged or unreadable; build it in a new folder"
        ) from error


@contextmanager
def write_snapshot(folder: Path) -> Iterator[SnapshotWriter]:
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with (
        (folder / VECTORS).open("wb") as vectors,
        (folder / PARTS).open("wb") as parts_file,
        pa.ipc.new_file(parts_file, SCHEMA, options=options) as parts,
    ):
        writer = SnapshotWriter(vectors, parts)
        yield writer
    writer.save_tables(folder)


def write_cells(folder: Path, cells: Cells) -> None:
    np.save(folder / "centres.npy", cells.centres)
    np.save(folder / "labels.npy", cells.labels)


def _map_vectors(folder: Path, count: int, size: int) -> Halves:
    # An empty file cannot be mapped.
    if not count:
        return np.empty((0, size), dtype=np.float16)
    return np.asarray(np.memmap(folder / VECTORS, dtype="<f2", mode="r", shape=(count, size)))
