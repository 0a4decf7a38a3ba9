"""Does one job on many pieces: on every core, with progress, and so that a bad one stops no other."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from motivic.errors import MotivicError, UsageError
from motivic.reading.files import UNTITLED, InMemory, as_file, read_pieces
from motivic.reading.folders import find_files, refuse_folder
from motivic.reading.sources import named_message
from motivic.song import Song, SongOptions, Source, given_options, open_song

Value = TypeVar("Value")
Group = TypeVar("Group")
Input = Path | InMemory | Song

# A group of files fills the encoder's batches, and is small enough to share out evenly.
_FILES_PER_GROUP, _BYTES_PER_GROUP = 32, 100_000
# Workers take about a second to start, so they pay only for a job that would take this long without them.
_SECONDS_WORTH_WORKERS = 2.5
# Workers never run further than this ahead of the caller, which bounds memory.
_GROUPS_AHEAD_PER_WORKER = 32
_FILES_WORTH_A_BAR = 10


class SkippedFileWarning(UserWarning):
    """A file could not be used. The others were still done."""


class Job(NamedTuple):
    input: Input
    options: SongOptions


@dataclass(frozen=True)
class Done(Generic[Value]):
    job: Job
    values: list[Value]  # one for each of its pieces that did not fail
    failures: list[str]


def as_list(sources: Source | Iterable[Source]) -> list[Source]:
    is_one = isinstance(sources, str | bytes | bytearray | memoryview) or hasattr(sources, "read")
    return list(sources) if isinstance(sources, Iterable) and not is_one else [sources]


def find_inputs(sources: Source | Iterable[Source]) -> list[Input]:
    """One source or several, with each folder replaced by its music. Music in memory comes last."""
    listed = as_list(sources)
    inputs = [
        source if isinstance(source, Song) else as_file(source, UNTITLED + f"-{number}" * (len(listed) > 1))
        for number, source in enumerate(listed, 1)
    ]
    paths = [each for each in inputs if isinstance(each, Path)]
    return [*find_files(paths), *(each for each in inputs if not isinstance(each, Path))]


def input_name(input: Input) -> str:
    return input.piece.source if isinstance(input, Song) else str(input)


def run_batch(
    work: Callable[[Song], Value],
    jobs: Sequence[Job],
    workers: int | None = None,
    progress: bool = False,
    finish: Callable[[list[Done[Value]]], list[Done[Value]]] | None = None,
) -> Iterator[Done[Value]]:
    """Call `work` on every piece of every job.

    Args:
        work: Takes a song whose bars are not yet found. It and its results go between processes, by pickling.
        jobs: The inputs, each with its options.
        workers: How many processes work. By default, one for each core once the job proves long enough.
        progress: Show a bar if standard error is a terminal.
        finish: Works further on several jobs' results at once, in the process that made them.

    Returns:
        What came of each job, in their order.
    """
    groups = share_out(partial(_do_group, work, finish), _in_groups(jobs), workers)
    if not (progress and len(jobs) > 1 and has_terminal()):
        yield from chain.from_iterable(groups)
        return
    from tqdm import tqdm

    with tqdm(total=len(jobs), unit="file", leave=False, delay=len(jobs) < _FILES_WORTH_A_BAR) as bar:
        for done in chain.from_iterable(groups):
            with bar.external_write_mode(sys.stderr):  # what the caller prints goes above the bar
                yield done
            bar.update()


def has_terminal() -> bool:
    """Whether standard error can show a progress bar."""
    return bool(sys.stderr and sys.stderr.isatty())


def collect(
    work: Callable[[Song], Value],
    inputs: Sequence[Input],
    options: SongOptions,
    workers: int | None = None,
    progress: bool = False,
) -> tuple[list[Value], list[str]]:
    """All the results of `run_batch` on inputs that share their options, and a message for each failure."""
    options = given_options(options)
    batch = list(run_batch(work, [Job(input, options) for input in inputs], workers, progress))
    return [value for done in batch for value in done.values], [
        text for done in batch for text in done.failures
    ]


def warn_of(failures: Sequence[str]) -> None:
    """For a public function to tell its caller."""
    if failures:
        more = f" (and {len(failures) - 1} more: see `failures`)" if len(failures) > 1 else ""
        warnings.warn(failures[0] + more, SkippedFileWarning, stacklevel=3)


@contextmanager
def noting_failure(source: str, failures: list[str]) -> Iterator[None]:
    """Add an error to `failures` and go on, unless it is one that every other piece would meet too."""
    try:
        yield
    except UsageError:
        raise
    except MotivicError as error:
        failures.append(named_message(source, error))
    except Exception as error:  # even a fault of ours must not cost the user the rest of a long run
        failures.append(named_message(source, f"failed unexpectedly with {error!r}; please report this"))


def _do_group(
    work: Callable[[Song], Value],
    finish: Callable[[list[Done[Value]]], list[Done[Value]]] | None,
    jobs: list[Job],
) -> list[Done[Value]]:
    group = [_do_job(work, job) for job in jobs]
    return finish(group) if finish else group


def _do_job(work: Callable[[Song], Value], job: Job) -> Done[Value]:
    done, input = Done[Value](job, [], []), job.input
    with noting_failure(input_name(input), done.failures):
        if isinstance(input, Path):
            refuse_folder(input)
        pieces = (
            [input] if isinstance(input, Song) else read_pieces(input, lambda e: done.failures.append(str(e)))
        )
        for piece in pieces:
            with noting_failure(
                input_name(piece) if isinstance(piece, Song) else piece.source, done.failures
            ):
                done.values.append(work(open_song(piece, **job.options)))
    return done


def _in_groups(jobs: Sequence[Job]) -> list[tuple[list[Job], int]]:
    """Each group with its size in bytes. The first two are single jobs, by which the whole is timed."""
    groups: list[tuple[list[Job], int]] = []
    for job in jobs:
        size = _BYTES_PER_GROUP // _FILES_PER_GROUP
        with suppress(OSError):
            size = max(size, job.input.stat().st_size if isinstance(job.input, Path) else 0)
        if len(groups) > 2 and groups[-1][1] < _BYTES_PER_GROUP:
            groups[-1] = [*groups[-1][0], job], groups[-1][1] + size
        else:
            groups.append(([job], size))
    return groups


def share_out(
    do: Callable[[Group], Value], groups: list[tuple[Group, int]], workers: int | None
) -> Iterator[Value]:
    """Do each group, which comes with its size. Work in this process for as long as workers would not pay."""
    bytes_left, bytes_timed, seconds = sum(size for _, size in groups), 0, 0.0
    for index, (jobs, size) in enumerate(groups):
        if index < len(groups) - 1:
            if workers is None and seconds * bytes_left > _SECONDS_WORTH_WORKERS * bytes_timed:
                from joblib import cpu_count  # it knows a container's limit

                workers = cpu_count() // Launch.from_environment().local_size
            if workers and workers > 1:
                rest = [jobs for jobs, _ in groups[index:]]
                yield from _in_processes(do, rest, min(workers, len(rest)))
                return
        start = time.perf_counter()
        result = do(jobs)
        bytes_left -= size
        if index:  # the first job pays for imports
            bytes_timed, seconds = bytes_timed + size, seconds + time.perf_counter() - start
        yield result


def _in_processes(do: Callable[[Group], Value], groups: list[Group], workers: int) -> Iterator[Value]:
    """Processes, since reading holds the GIL. Unlike multiprocessing, loky needs no main guard."""
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed

    wave = _GROUPS_AHEAD_PER_WORKER * workers
    try:
        with (
            warnings.catch_warnings(),
            Parallel(workers, "loky", "generator", batch_size=1, initializer=_end_with_parent) as parallel,
        ):
            warnings.filterwarnings("ignore", module="joblib")  # about tasks left over when the caller stops
            for first in range(0, len(groups), wave):
                yield from parallel(delayed(_do_in)(Path.cwd(), do, jobs) for jobs in groups[first:][:wave])
    except BrokenExecutor as error:
        raise MotivicError("a worker process died, perhaps for lack of memory: try --workers 1") from error


def _do_in(folder: Path, do: Callable[[Group], Value], jobs: Group) -> Value:
    # Workers are reused between calls, and the caller may have changed folder since.
    os.chdir(folder)
    return do(jobs)


def _end_with_parent() -> None:
    """A worker would otherwise wait for ever to hand its result to a parent that was killed."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


@dataclass(frozen=True)
class Launch:
    """This process's place among those that `accelerate launch` or `torchrun` started."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1  # how many share this machine

    @classmethod
    def from_environment(cls) -> "Launch":
        if not {"RANK", "WORLD_SIZE", "LOCAL_RANK"} <= os.environ.keys():
            return cls()
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
        return cls(*(int(os.environ.get(name, 1)) for name in names))

    def share(self, inputs: Sequence[Value]) -> Sequence[Value]:
        return inputs[self.rank :: self.size]

    def shard_path(self, out: Path) -> Path:
        return out.with_stem(f"{out.stem}-{self.rank:05}-of-{self.size:05}") if self.size > 1 else out

    def device(self, device: str) -> str:
        return f"cuda:{self.local_rank}" if device == "cuda" and self.size > 1 else device

    def wait_for_all(self) -> None:
        """Call before exiting: once one process reports a bad file, the launcher kills the others."""
        if self.size > 1 and "TORCHELASTIC_RUN_ID" in os.environ:
            from torch import distributed

            distributed.init_process_group("gloo", timeout=timedelta(days=7))
            distributed.barrier()
            distributed.destroy_process_group()
