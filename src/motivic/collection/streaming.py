"""Turns many files into embedded rows, a few at a time and on every core."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from motivic.collection.launch import Launch
from motivic.collection.rows import NO_ROWS, part_rows, with_embeddings
from motivic.collection.workers import core_count, map_in_processes
from motivic.encoder.runtime import ONNX_FILE, Encoder, load_encoder
from motivic.music.piece import Piece
from motivic.reading.batches import try_pieces
from motivic.song import make_song

# A group of files fills the encoder's batches, and is small enough to share out evenly.
FILES_PER_GROUP, BYTES_PER_GROUP = 32, 100_000
# Starting the workers takes about as long as doing this many groups without them.
GROUPS_WORTH_WORKERS = 12


@dataclass(frozen=True)
class Job:
    path: Path
    tracks: tuple[str, ...]


@dataclass(frozen=True)
class Done:
    job: Job
    rows: pa.Table
    failures: list[str]


def embed_files(
    jobs: Sequence[Job],
    encoder: Encoder,
    device: str,
    trust_remote_code: bool,
    workers: int | None,
    progress: bool,
) -> Iterator[Done]:
    """Each job's rows, in order. `workers=None` uses every core where that pays."""
    from tqdm import tqdm

    groups = list(_group(jobs))
    if workers is None:
        worthwhile = len(groups) >= GROUPS_WORTH_WORKERS
        workers = core_count() // Launch.from_environment().local_size if worthwhile else 1
    workers = min(workers, len(groups))
    results: Iterator[list[Done]]
    if workers <= 1:
        results = (_embed(_read(group), encoder) for group in groups)
    elif device == "cpu" and not trust_remote_code and (encoder.folder / ONNX_FILE).is_file():
        results = map_in_processes(partial(_read_and_embed, encoder.folder), groups, workers)
    else:
        # torch is too heavy to load in every worker, and uses all the cores, or the GPU, by itself.
        results = (_embed(group, encoder) for group in map_in_processes(_read, groups, workers))
    with tqdm(total=len(jobs), unit="file", delay=1, leave=False, disable=None if progress else True) as bar:
        for group in results:
            yield from group
            bar.update(len(group))


def _group(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    group, size = [], 0
    for job in jobs:
        group.append(job)
        with suppress(OSError):
            size += job.path.stat().st_size
        if len(group) == FILES_PER_GROUP or size >= BYTES_PER_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group


def _read_and_embed(model: Path, jobs: list[Job]) -> list[Done]:
    return _embed(_read(jobs), load_encoder(model, threads=1))


def _read(jobs: list[Job]) -> list[Done]:
    return [_read_file(job) for job in jobs]


def _read_file(job: Job) -> Done:
    tables = [NO_ROWS]

    def add(piece: Piece) -> None:
        song = make_song(piece, job.tracks)
        tables.extend([part_rows(song, part) for part in song.parts])

    failures = try_pieces(job.path, add)
    return Done(job, pa.concat_tables(tables), failures)


def _embed(group: list[Done], encoder: Encoder) -> list[Done]:
    rows = with_embeddings(pa.concat_tables(done.rows for done in group), encoder)
    embedded, first = [], 0
    for done in group:
        embedded.append(replace(done, rows=rows[first : first + len(done.rows)]))
        first += len(done.rows)
    return embedded
