"""Spreads work over the cores, in processes, since reading holds the GIL."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from motivic.errors import MotivicError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Workers never run further than this ahead of the caller, which bounds memory.
TASKS_AHEAD_PER_WORKER = 32


def core_count() -> int:
    """The cores that this process may use, within any limit set for its container."""
    from joblib import cpu_count

    return cpu_count()


def map_in_processes(work: Callable[[Task], Result], tasks: Sequence[Task], workers: int) -> Iterator[Result]:
    """The results in order. Unlike multiprocessing, loky needs no main guard in the caller's script."""
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed

    wave = TASKS_AHEAD_PER_WORKER * workers
    try:
        with Parallel(
            workers, backend="loky", return_as="generator", batch_size=1, initializer=_end_with_parent
        ) as parallel:
            for first in range(0, len(tasks), wave):
                calls = (delayed(_run_in)(Path.cwd(), work, task) for task in tasks[first : first + wave])
                yield from parallel(calls)
    except BrokenExecutor as error:
        raise MotivicError("a worker process died, perhaps for lack of memory: try --workers 1") from error


def _run_in(folder: Path, work: Callable[[Task], Result], task: Task) -> Result:
    # Workers are reused between calls, and the caller may have changed folder since.
    os.chdir(folder)
    return work(task)


def _end_with_parent() -> None:
    """A worker would otherwise wait for ever to hand its result to a parent that was killed."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()
