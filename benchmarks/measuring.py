"""Times whole processes, and samples their memory."""

import os
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import psutil

BYTECODE = Path(__file__).resolve().parents[1] / "build" / "bytecode"
SAMPLE_SECONDS, SAMPLES_PER_CENSUS = 0.01, 20


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # resident at the peak, summed over the process and its children
    output: str
    folder: Path


def run(arguments: list[str | Path], folder: Path) -> Run:
    # pip compiles what it installs. Where that is turned off, each start would time Python's compiler.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(BYTECODE)}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=output, stderr=errors)
        sizes, ended = [0], threading.Event()
        sampler = threading.Thread(target=_sample, args=(psutil.Process(process.pid), sizes, ended))
        sampler.start()
        try:
            status = process.wait()
            seconds = time.perf_counter() - start
        finally:
            ended.set()
            sampler.join()
        output.seek(0)
        errors.seek(0)
        if status:
            raise click.ClickException(f"{' '.join(map(str, arguments))} failed:\n{errors.read()[-2000:]}")
        return Run(seconds, max(sizes) / 1e6, output.read(), folder)


def _sample(process: psutil.Process, sizes: list[int], ended: threading.Event) -> None:
    family = [process]
    while not ended.wait(SAMPLE_SECONDS):
        size = 0
        # Looking for children reads every process of the machine, so it is done less often.
        if len(sizes) % SAMPLES_PER_CENSUS == 0:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
        for member in family:
            with suppress(psutil.Error):
                size += member.memory_info().rss
        sizes.append(size)
