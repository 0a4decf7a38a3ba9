"""The Parquet files that `embed` writes. Each records its model, so that `index` can take it as a shard."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from motivic.collection.models import ModelStamp
from motivic.collection.rows import SCHEMA, bars_of, column
from motivic.errors import MotivicError
from motivic.output import atomic_path

FORMAT_VERSION = 1
SUFFIX = ".parquet"
METADATA_KEY = b"motivic"
# A row group ends with a file, so that a reader of one group sees whole parts.
BARS_PER_ROW_GROUP = 16_384


def is_shard(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def stamped(schema: pa.Schema, model: ModelStamp) -> pa.Schema:
    stamp = {"format_version": FORMAT_VERSION, "model": asdict(model)}
    return schema.with_metadata({METADATA_KEY: json.dumps(stamp)})


def write_shard(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    names = ["source", "part"]
    with (
        atomic_path(path) as partial,
        partial.open("wb") as file,
        ParquetWriter(
            file, schema, use_dictionary=names, write_statistics=names, write_page_checksum=True
        ) as writer,
    ):
        waiting, count = [], 0
        for rows in tables:
            waiting.append(rows)
            count += len(rows)
            if count >= BARS_PER_ROW_GROUP:
                writer.write_table(pa.concat_tables(waiting))
                waiting, count = [], 0
        if count:
            writer.write_table(pa.concat_tables(waiting))


def checked_shard_model(path: Path) -> ModelStamp:
    """Reads the whole shard, so that damage shows before any of its bars are in an index."""
    with _opened(path) as file:
        schema = file.schema_arrow
        stamp = dict(json.loads((schema.metadata or {}).get(METADATA_KEY, "{}")))
        if stamp.get("format_version", 0) > FORMAT_VERSION:
            raise MotivicError(f"{path} has format {stamp['format_version']}: upgrade Motivic to read it")
        if not stamp or not {*SCHEMA.names, "embedding"} <= set(schema.names):
            raise MotivicError(
                f"{path}: not a shard as `motivic embed` writes it, with its model and columns"
            )
        for rows in read_shard(path):
            rows.validate(full=True)
            bars_of(rows)
            column(rows, "embedding")
        return ModelStamp(**stamp["model"])


def read_shard(path: Path) -> Iterator[pa.Table]:
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, [*SCHEMA.names, "embedding"])


@contextmanager
def _opened(path: Path) -> Iterator["pa.parquet.ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as file:
            yield ParquetFile(file, page_checksum_verification=True)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or "damaged, or not a Parquet file"
        raise MotivicError(f"{path}: {reason}") from error
