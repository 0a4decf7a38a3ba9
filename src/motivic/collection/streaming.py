"""Turns many files into embedded rows, a few at a time and on every core."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from motivic.collection.launch import Launch
from motivic.collection.parts import BarredPart, barred_parts, embed_parts
from motivic.collection.workers import core_count, map_in_processes
from motivic.encoder.identity import ONNX_FILE
from motivic.encoder.runtime import Encoder, load_encoder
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
    parts: list[BarredPart]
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
    parts: list[BarredPart] = []
    failures = try_pieces(job.path, lambda piece: parts.extend(barred_parts(make_song(piece, job.tracks))))
    return Done(job, parts, failures)


def _embed(group: list[Done], encoder: Encoder) -> list[Done]:
    embedded = iter(embed_parts([part for done in group for part in done.parts], encoder))
    return [replace(done, parts=[next(embedded) for _ in done.parts]) for done in group]
