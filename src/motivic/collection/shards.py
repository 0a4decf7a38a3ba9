"""The Parquet files that `embed` writes. Each records its model, so that `index` can take it as a shard.

Arrays cross between numpy and Arrow as buffers. Arrow's own converters import pandas wherever it is
installed, which takes longer than embedding a song.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import groupby, pairwise
from pathlib import Path
from typing import BinaryIO, TypeGuard

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from motivic.collection.barred_parts import BAR, BAR_COLUMNS, BarredPart, bar_table
from motivic.collection.stamps import ModelStamp
from motivic.errors import MotivicError
from motivic.music.piece import InnerNumber
from motivic.music.writing import WRITING_COLUMNS, no_writing

FORMAT_VERSION = 1
SUFFIX = ".parquet"
METADATA_KEY = b"motivic"
NEEDED_COLUMNS = {"source", "part", *BAR_COLUMNS, "notes", "embedding"}
# A row group ends with a part, so that a reader of one group sees whole parts.
BARS_PER_ROW_GROUP = 16_384


def is_shard(path: object) -> TypeGuard[Path]:
    return isinstance(path, Path) and path.suffix.lower() == SUFFIX


def shard_schema(model: ModelStamp, embedding_size: int) -> pa.Schema:
    columns = {
        "source": pa.string(),
        "part": pa.string(),
        **{name: pa.from_numpy_dtype(BAR[name]) for name in BAR_COLUMNS},
        "notes": pa.list_(pa.list_(pa.float32(), 4)),
        "embedding": pa.list_(pa.float32(), embedding_size),
        "title": pa.string(),
        "inner_numbers": pa.list_(pa.struct({"start": pa.float64(), "number": pa.int64()})),
        "writing": pa.list_(pa.list_(pa.int8(), len(WRITING_COLUMNS))),
    }
    stamp = {"format_version": FORMAT_VERSION, "model": asdict(model)}
    return pa.schema(columns, {METADATA_KEY: json.dumps(stamp)})


def part_to_rows(part: BarredPart, schema: pa.Schema) -> pa.RecordBatch:
    """One row for every bar, silent ones too."""
    starts, numbers = np.array(part.inner_numbers).reshape(-1, 2).T
    inner = pa.StructArray.from_arrays(
        [_to_arrow(starts), _to_arrow(numbers.astype(np.int64))], InnerNumber._fields
    )
    inner_edges = starts.searchsorted(np.append(part.bars["start"], np.inf)).astype(np.int32)
    note_edges = _to_arrow(part.cut().offsets.astype(np.int32))
    columns = [
        *(_repeated(text, len(part.bars)) for text in (part.source, part.name)),
        *(_to_arrow(part.bars[name]) for name in BAR_COLUMNS),
        pa.ListArray.from_arrays(note_edges, _to_arrow(part.notes)),
        _to_arrow(part.vectors[part.vector_rows]),
        _repeated(part.title, len(part.bars)),
        pa.ListArray.from_arrays(_to_arrow(inner_edges), inner),
        pa.ListArray.from_arrays(note_edges, _to_arrow(part.writing)),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def rows_to_part(rows: pa.Table) -> BarredPart:
    """The part that has these consecutive bars, without vectors."""
    # Earlier releases wrote no titles, inner numbers or writing.
    first = rows.select([*{"source", "title", "part"} & {*rows.schema.names}]).slice(0, 1).to_pylist()[0]
    inner = (
        rows["inner_numbers"].combine_chunks().flatten().to_pylist()
        if "inner_numbers" in rows.schema.names
        else []
    )
    bars, lists = bar_table(*(column(rows, name) for name in BAR_COLUMNS)), rows["notes"].combine_chunks()
    offsets = _to_numpy(lists.offsets)
    music = bars, _to_numpy(lists.values)[offsets[0] : offsets[-1]], offsets
    names = first["source"], first.get("title", ""), first["part"]
    writing = no_writing(0)
    if "writing" in rows.schema.names:
        own = rows["writing"].combine_chunks()
        ends = _to_numpy(own.offsets)
        # It is of no use if somebody has added or dropped notes.
        if np.array_equal(np.diff(ends), np.diff(offsets)):
            writing = _to_numpy(own.values)[ends[0] : ends[-1]]
    return BarredPart(*names, *music, inner_numbers=[InnerNumber(**each) for each in inner], writing=writing)


def write_shard(file: BinaryIO, schema: pa.Schema, parts: Iterable[BarredPart]) -> None:
    from pyarrow.parquet import ParquetWriter

    names = ["source", "part", "title"]
    # Unlike the default, zstd shrinks the vectors of silent bars to next to nothing.
    options = {"compression": "zstd", "use_dictionary": names, "write_statistics": names}
    with ParquetWriter(file, schema, write_page_checksum=True, **options) as writer:
        waiting, count = [], 0
        for part in parts:
            waiting.append(part_to_rows(part, schema))
            count += len(part.bars)
            if count >= BARS_PER_ROW_GROUP:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, count = [], 0
        if count:
            writer.write_table(pa.Table.from_batches(waiting))


def is_as_written(path: Path) -> bool:
    """Whether `embed` wrote this file, and nobody has added a column to it."""
    with suppress(MotivicError), _opened(path) as file:
        schema, own = file.schema_arrow, shard_schema(ModelStamp("", ""), 1).names
        return METADATA_KEY in (schema.metadata or {}) and {*schema.names} <= {*own}
    return False


def checked_shard_model(path: Path) -> ModelStamp:
    """Reads the whole shard, so that damage shows before any of its bars are in an index."""
    with _opened(path) as file:
        schema = file.schema_arrow
        stamp = dict(json.loads((schema.metadata or {}).get(METADATA_KEY, "{}")))
        if stamp.get("format_version", 0) > FORMAT_VERSION:
            raise MotivicError(f"{path} has format {stamp['format_version']}: upgrade Motivic to read it")
        if not stamp or not set(schema.names) >= NEEDED_COLUMNS:
            raise MotivicError(
                f"{path}: not a shard as `motivic embed` writes it, with its model and columns"
            )
        for _ in _read_parts(path):
            pass
        return ModelStamp(**stamp["model"])


def read_shard(path: Path) -> Iterator[list[BarredPart]]:
    """The parts of each piece."""
    return (list(parts) for _, parts in groupby(_read_parts(path), lambda part: part.source))


def _read_parts(path: Path) -> Iterator[BarredPart]:
    """Each run of consecutive bars of one part."""
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group)
            rows.validate(full=True)
            names = zip(rows["source"].to_pylist(), rows["part"].to_pylist(), strict=True)
            renamed = np.array([before != after for before, after in pairwise(names)], dtype=bool)
            breaks = np.flatnonzero(renamed | (column(rows, "start")[1:] != column(rows, "end")[:-1])) + 1
            vectors = column(rows, "embedding")
            for first, stop in pairwise(sorted({0, *breaks.tolist(), len(rows)})):
                yield rows_to_part(rows[first:stop]).with_vectors(vectors[first:stop])


def column(rows: pa.Table, name: str) -> NDArray:
    return _to_numpy(rows[name].combine_chunks())


@contextmanager
def _opened(path: Path) -> Iterator["pa.parquet.ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as file:
            yield ParquetFile(file, page_checksum_verification=True)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or "damaged, or not a Parquet file"
        raise MotivicError(f"{path}: {reason}") from error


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
