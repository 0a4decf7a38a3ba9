"""`motivic.embed`: a vector for every bar of many pieces."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from motivic.batch import Done, Job, Launch, find_inputs, run_batch, warn_of
from motivic.collection import shards
from motivic.collection.barred_parts import BAR_COLUMNS, BarredPart, add_vectors, barred_parts, embedding_size
from motivic.collection.stamps import ModelStamp
from motivic.destinations import Destinations
from motivic.encoder.runtime import Encoder, Vectors, load_encoder
from motivic.errors import MotivicError
from motivic.output import Format, Result, atomic_path, json_format
from motivic.song import Song, SongOptions, Source, given_options

Parts = list[BarredPart]  # those of one piece
FILES_PER_BATCH = 32


class _ShardFormat(Format):
    def check_replaceable(self, path: Path, contents: bytes | None = None) -> None:
        """Parquet says what it holds at its end, where no mark is sought."""
        if path.exists() and path.stat().st_size and not shards.is_as_written(path):
            raise MotivicError(
                f"{path} exists and is not {self.name} as Motivic wrote it: choose another name"
            )


def _shard_bytes(result: "Embeddings") -> bytes:
    shards.write_shard(file := io.BytesIO(), result.schema, chain.from_iterable(result.pieces()))
    return file.getvalue()


SHARD = _ShardFormat("a table of vectors", (shards.SUFFIX,), _shard_bytes, b"PAR1")


@dataclass(repr=False)
class Embeddings(Result):
    """What `embed` gives. It saves as .parquet or .json.

    Attributes:
        schema: The columns, and the model that made the vectors.
        path: The file that holds the rows, or None if they are in memory.
        failures: A message for each piece that could not be embedded.
    """

    schema: pa.Schema
    path: Path | None = None
    file_count: int = 0
    bar_count: int = 0
    failures: list[str] = field(default_factory=list)
    _pieces: list[Parts] = field(default_factory=list)

    formats = (SHARD, json_format("a table of vectors", r'"source": .*"bars": \[\{"part": '))

    def pieces(self) -> Iterable[Parts]:
        """The parts of each piece, in which identical bars share a vector."""
        return shards.read_shard(self.path) if self.path else self._pieces

    @property
    def table(self) -> pa.Table:
        """One row for each bar of each part."""
        rows = [shards.part_to_rows(part, self.schema) for piece in self.pieces() for part in piece]
        return pa.Table.from_batches(rows, self.schema)

    @property
    def vectors(self) -> Vectors:
        """The table's `embedding` column, as (bars, size)."""
        return shards.column(self.table, "embedding").copy()

    def summary(self) -> str:
        where = f"Wrote {self.path}" if self.path else "Embedded"
        return f"{where} (files: {self.file_count:,}, bars: {self.bar_count:,})"

    def json_objects(self) -> list[dict[str, Any]]:
        return [json.loads("".join(json_chunks(piece))) for piece in self.pieces()]

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": shards.FORMAT_VERSION, "pieces": self.json_objects()}


def embed(
    paths: Source | Iterable[Source],
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    workers: int | None = None,
    progress: bool = False,
    on_piece: Callable[[Parts], None] | None = None,
    **options: Unpack[SongOptions],
) -> Embeddings:
    """Give every bar of every part a vector.

    Args:
        paths: Folders, or whatever `load_song` takes: one, or a list.
        out: A Parquet file to stream the rows to. Under `accelerate launch`, each process writes its share of
            the pieces to a shard beside it.
        model: An encoder's folder or Hub id, in place of the bundled one. It runs on `device`.
        trust_remote_code: Run the code that comes with `model`.
        workers: How many processes work. By default, one for each core if the job is long enough.
        progress: Show a bar if standard error is a terminal.
        on_piece: Takes the parts of each piece as they are done.
        **options: `tracks`, `beats`, `metre` and `downbeat`, as for `load_song`.

    Returns:
        The rows. They are kept in memory unless `out` or `on_piece` takes them.
    """
    launch = Launch() if out is None else Launch.from_environment()
    inputs, options = find_inputs(paths), given_options(options)
    if out is not None:
        files = [input for input in inputs if isinstance(input, Path)]
        out = Destinations(files, options.get("beats")).file(launch.shard_path(Path(out)), SHARD)
    encoder = load_encoder(model, launch.device(device), trust_remote_code)
    result = Embeddings(shards.shard_schema(ModelStamp.of(encoder).shared(), embedding_size(encoder)))

    def stream() -> Iterator[Parts]:
        jobs = [Job(input, options) for input in launch.share(inputs)]
        for done in embed_batch(barred_parts, jobs, encoder, workers, progress):
            result.failures += done.failures
            result.file_count += bool(done.values)
            for piece in done.values:
                result.bar_count += sum(len(part.bars) for part in piece)
                if on_piece:
                    on_piece(piece)
                yield piece

    pieces = stream()
    if out is None:
        result._pieces = [piece for piece in pieces if not on_piece]
    # A run in which every file fails leaves the last run's output alone.
    elif (first := next(pieces, [])) or launch.size > 1:
        with atomic_path(out) as partial_file, partial_file.open("wb") as file:
            shards.write_shard(file, result.schema, chain(first, chain.from_iterable(pieces)))
        result.path = out
    warn_of(result.failures)
    return result


def embed_batch(
    cut: Callable[[Song], Parts], jobs: Sequence[Job], encoder: Encoder, workers: int | None, progress: bool
) -> Iterator[Done[Parts]]:
    """The parts that `cut` makes of each job's pieces, with their vectors."""
    if encoder.suits_workers:
        return run_batch(cut, jobs, workers, progress, partial(_embed_group, encoder))
    # torch is too heavy to load in every worker, and uses all the cores, or the GPU, by itself.
    batch = run_batch(cut, jobs, workers, progress)
    groups = iter(lambda: list(islice(batch, FILES_PER_BATCH)), [])
    return (done for group in groups for done in _embed_group(encoder, group))


def json_chunks(piece: Parts) -> Iterator[str]:
    """A piece's line of JSON, bar by bar, since one with long rests may run to gigabytes."""
    before = (
        f'{{"format_version": {shards.FORMAT_VERSION}, "source": {json.dumps(piece[0].source)}, "bars": ['
    )
    for part in piece:
        vectors = [json.dumps(vector) for vector in part.vectors.tolist()]
        for bar, row in zip(part.bars.tolist(), part.vector_rows, strict=True):
            fields = json.dumps({"part": part.name, **dict(zip(BAR_COLUMNS, bar, strict=False))})
            yield f'{before}{fields[:-1]}, "embedding": {vectors[row]}}}'
            before = ", "
    yield "]}"


def _embed_group(encoder: Encoder, group: list[Done[Parts]]) -> list[Done[Parts]]:
    parts = iter(add_vectors([part for done in group for piece in done.values for part in piece], encoder))
    return [replace(done, values=[[next(parts) for _ in piece] for piece in done.values]) for done in group]
