"""Turns many files into embedded parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from motivic import batch
from motivic.collection.parts import BarredPart, barred_parts, embed_parts
from motivic.encoder.runtime import Encoder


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
    # torch is too heavy to load in every worker, and uses all the cores, or the GPU, by itself.
    finish = partial(_embed, encoder=encoder)
    tasks = [batch.Job(job.path, {"tracks": job.tracks}) for job in jobs]
    results = batch.run_batch(
        barred_parts, tasks, workers, progress, finish if encoder.suits_workers else None
    )
    for job, done in zip(jobs, results, strict=True):
        (done,) = [done] if encoder.suits_workers else finish([done])
        yield Done(job, [part for parts in done.values for part in parts], done.failures)


def _embed(group: list[batch.Done[list[BarredPart]]], encoder: Encoder) -> list[batch.Done[list[BarredPart]]]:
    embedded = iter(embed_parts([part for done in group for parts in done.values for part in parts], encoder))
    return [
        replace(done, values=[[next(embedded) for _ in parts] for parts in done.values]) for done in group
    ]
