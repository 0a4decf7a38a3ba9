"""Times every feature through each interface, and prints Markdown tables. Run it on a quiet machine.

DATA holds the public data sets, in the folders pop909/POP909, mtc-ann/MTC-ANN-2.0.1, mtc-fs-inst, asap
and bps-motif.
"""

import os
import platform
import re
import tempfile
import time
from pathlib import Path

import click
import psutil
from joblib import cpu_count
from music import Music
from sections import Benchmark
from tables import table
from timing import Timer

SECTIONS = (
    "peer",
    "start",
    "layers",
    "pieces",
    "corpus",
    "throughput",
    "auto",
    "bars",
    "patterns",
    "families",
)
DATA_SETS = ("pop909/POP909", "mtc-ann/MTC-ANN-2.0.1", "mtc-fs-inst", "asap", "bps-motif")

LEGEND = """\
Times are by the clock. A command is timed as a whole process, with its report; in Python, cold is the imports
and the first call, and warm the median of further calls. Bytecode and numba's loops are already compiled.
Memory is resident, summed over all processes. The tune is from MTC-ANN, the pop song is POP909's 850, and the
sonata is the first movement of Beethoven's second; "ten sonatas" joins those of the first ten in one MIDI
file. The quartet (Haydn's op. 74 no. 1, MusicXML) and Palestrina (kern) are from music21's corpus. `search`
looks for four bars in POP909's index, and `search --figure` for six notes in the piece itself."""


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    threads = os.environ.get("OMP_NUM_THREADS")
    processor, gigabytes = named[1] if named else platform.processor(), psutil.virtual_memory().total / 2**30
    return (
        f"{processor}, {cpu_count()} cores, {gigabytes:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}" + (f", OMP_NUM_THREADS={threads}" if threads else "")
    )


@click.command(help=__doc__)
@click.option("--data", required=True, metavar="DATA", type=click.Path(resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(SECTIONS), help="Run this section. May be repeated.")
@click.option("--limit", type=click.IntRange(2), metavar="N", help="For a quick try: N files of each corpus.")
def main(data: Path, only: tuple[str, ...], limit: int | None) -> None:
    if missing := [name for name in DATA_SETS if not (data / name).is_dir()]:
        raise click.UsageError(f"--data {data}: lacks {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as scratch:
        music = Music(data, Path(scratch), limit)
        benchmark = Benchmark(music, Timer(music))
        try:
            for section in dict.fromkeys(only or SECTIONS):
                start = time.perf_counter()
                getattr(benchmark, section)()
                click.echo(f"{section}: {time.perf_counter() - start:.0f} s", err=True)
        finally:  # a failure keeps what was measured before it
            cut = f" Each corpus is cut to {limit} files." if limit else ""
            rows = [list(row) for row in benchmark.figures.items()]
            others = [table("Other figures", ["", "Measured"], rows)] if rows else []
            click.echo("\n\n".join([f"Measured on {hardware()}.{cut}", *benchmark.tables, *others, LEGEND]))


if __name__ == "__main__":
    main()
