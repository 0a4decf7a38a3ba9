"""Bars as Arrow tables, one row each: what `embed` writes and `index` takes in.

Arrays cross between numpy and Arrow as buffers. Arrow's own converters import pandas wherever it is
installed, which takes longer than a search.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from motivic.bars import Bars, cut_bars
from motivic.encoder.runtime import Encoder, Vectors
from motivic.music.notes import ONSET, Notes
from motivic.music.piece import Part
from motivic.song import Song

SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "part": pa.string(),
        "bar": pa.int64(),
        "start": pa.float64(),
        "end": pa.float64(),
        "start_seconds": pa.float64(),
        "end_seconds": pa.float64(),
        "bar_quarters": pa.float64(),
        "notes": pa.list_(pa.list_(pa.float32(), 4)),
    }
)
NO_ROWS = pa.Table.from_batches([], SCHEMA)
SILENT_BAR = Bars(np.empty((0, 4)), np.zeros(2, dtype=np.int64), np.full(1, 4.0))


def part_rows(song: Song, part: Part) -> pa.Table:
    """Every bar of the part, silent ones too, as yet without embeddings."""
    bars, edges = cut_bars(part.notes, song.grid), song.grid.edges
    seconds = song.piece.tempo.seconds(edges)
    columns = [
        _repeated(song.piece.source, len(bars)),
        _repeated(part.name, len(bars)),
        *map(_to_arrow, (song.grid.numbers, edges[:-1], edges[1:], seconds[:-1], seconds[1:], bars.quarters)),
        pa.ListArray.from_arrays(
            _to_arrow(bars.offsets.astype(np.int32)), _to_arrow(bars.notes.astype(np.float32))
        ),
    ]
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def with_embeddings(rows: pa.Table, encoder: Encoder) -> pa.Table:
    # No rows still need a column of the right width.
    vectors = embed_distinct(bars_of(rows), encoder) if len(rows) else encoder.embed(SILENT_BAR)[:0]
    return rows.append_column("embedding", _to_arrow(vectors))


def embed_distinct(bars: Bars, encoder: Encoder) -> Vectors:
    """`encoder.embed`, but a bar that recurs, silence above all, goes through the network once."""
    seen: dict[tuple[float, bytes], int] = {}
    firsts = [seen.setdefault((quarters, bars[i].tobytes()), i) for i, quarters in enumerate(bars.quarters)]
    distinct, places = np.unique(firsts, return_inverse=True)
    notes = np.concatenate([bars[i] for i in distinct])
    offsets = np.concatenate([[0], np.cumsum(bars.note_counts[distinct])])
    return encoder.embed(Bars(notes, offsets, bars.quarters[distinct]))[places]


def bars_of(rows: pa.Table) -> Bars:
    notes = rows["notes"].combine_chunks()
    offsets = _to_numpy(notes.offsets).astype(np.int64)
    used = _to_numpy(notes.values)[offsets[0] : offsets[-1]]
    return Bars(used.astype(np.float64), offsets - offsets[0], column(rows, "bar_quarters"))


def joined_bars(bars: Bars) -> tuple[Notes, NDArray[np.float64]]:
    """The notes and the barlines, in quarters from the first bar's start."""
    edges = np.concatenate([[0], np.cumsum(bars.quarters)])
    notes = bars.notes.copy()
    notes[:, ONSET] += np.repeat(edges[:-1], bars.note_counts)
    return notes, edges


def column(rows: pa.Table, name: str) -> NDArray:
    return _to_numpy(rows[name].combine_chunks())


def split_parts(rows: pa.Table) -> Iterator[pa.Table]:
    """The runs of consecutive bars of one part."""
    names = zip(rows["source"].to_pylist(), rows["part"].to_pylist(), strict=True)
    renamed = np.array([before != after for before, after in pairwise(names)], dtype=bool)
    breaks = np.flatnonzero(renamed | (column(rows, "start")[1:] != column(rows, "end")[:-1])) + 1
    return (rows[first:stop] for first, stop in pairwise([0, *breaks.tolist(), len(rows)]) if first < stop)


def _to_arrow(values: NDArray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    flat = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _to_numpy(values: pa.Array) -> NDArray:
    if not pa.types.is_fixed_size_list(values.type):
        return np.from_dlpack(values)
    return _to_numpy(values.values).reshape(-1, values.type.list_size)[values.offset :][: len(values)]


def _repeated(text: str, count: int) -> pa.Array:
    # A file's name need not be valid Unicode.
    encoded = text.encode(errors="backslashreplace")
    offsets = np.arange(count + 1, dtype=np.int32) * len(encoded)
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(encoded * count))
