"""motivic.embed"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pyarrow as pa

from motivic.batch import Launch, warn_of
from motivic.collection.arguments import Paths, Tracks, as_paths, as_tracks
from motivic.collection.models import ModelStamp
from motivic.collection.parts import BarredPart, embedding_size
from motivic.collection.shards import column, is_shard, part_to_rows, shard_schema, write_shard
from motivic.collection.streaming import Job, embed_files
from motivic.encoder.runtime import Vectors, load_encoder
from motivic.errors import UsageError
from motivic.reading import find_files


@dataclass
class Embeddings:
    """What `embed` did. The rows are in the file at `path`, or in memory if there is none."""

    path: Path | None = None
    file_count: int = 0
    bar_count: int = 0
    failures: list[str] = field(default_factory=list)
    _schema: pa.Schema = field(default=None, repr=False)
    _parts: list[BarredPart] = field(default_factory=list, repr=False)

    @property
    def table(self) -> pa.Table:
        from pyarrow.parquet import read_table

        if self.path:
            return read_table(self.path)
        return pa.Table.from_batches([part_to_rows(part, self._schema) for part in self._parts], self._schema)

    @property
    def vectors(self) -> Vectors:
        return column(self.table, "embedding").copy()


def embed(
    paths: Paths,
    out: str | Path | None = None,
    *,
    tracks: Tracks = (),
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    workers: int | None = None,
    progress: bool = False,
    on_file: Callable[[list[BarredPart]], None] | None = None,
) -> Embeddings:
    """One row for each bar of each part of the files and folders in `paths`.

    The rows stream to the Parquet file `out`, and each file's to `on_file`; with neither, they are kept in
    memory. Under `accelerate launch`, each process writes its share of the files to a shard beside `out`.
    """
    if out is not None and not is_shard(Path(out)):
        raise UsageError(f"--out {out}: name a .parquet file")
    launch = Launch() if out is None else Launch.from_environment()
    files = find_files(as_paths(paths))[launch.rank :: launch.size]
    jobs, device = [Job(file, as_tracks(tracks)) for file in files], launch.device(device)
    encoder = load_encoder(model, device, trust_remote_code)
    schema = shard_schema(ModelStamp.of(encoder).shared(), embedding_size(encoder))
    result = Embeddings(_schema=schema)

    def stream() -> Iterator[BarredPart]:
        for done in embed_files(jobs, encoder, device, trust_remote_code, workers, progress):
            result.failures += done.failures
            if done.parts:
                result.file_count += 1
                result.bar_count += sum(len(part.bars) for part in done.parts)
                if on_file:
                    on_file(done.parts)
                yield from done.parts

    parts = stream()
    if out is None:
        result._parts = [part for part in parts if not on_file]
    # A run in which every file fails leaves the last run's output alone.
    elif (first := next(parts, None)) is not None or launch.size > 1:
        result.path = launch.shard_path(Path(out))
        write_shard(result.path, schema, parts if first is None else chain([first], parts))
    warn_of(result.failures)
    return result
