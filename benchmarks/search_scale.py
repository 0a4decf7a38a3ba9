"""Builds a large index from POP909, and measures its cost, its speed and its recall against exact search.

The songs are arranged in several ways, so that their bars differ in more than key: every mix of the three
tracks is a part, and each arrangement has its own metre, note values and keys. The queries come from songs
that are not in the index, which is the hard case: their nearest passages are not very near.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import combinations, product
from pathlib import Path

import click
import numpy as np
import psutil
from search_transposed import full_passages, write_parts

import motivic
from motivic.bars import cut_bars
from motivic.collection.store import open_index
from motivic.evaluation.intervals import bootstrap_interval
from motivic.music.notes import ONSET, merge_notes
from motivic.reading import read_pieces

# Beats in a bar, and the factor on note values. No two put the same stretch of a song in a bar.
ARRANGEMENTS = [(4, 1), (3, 1), (4, 2), (5, 1), (6, 1), (3, 2)]
MIXES = [mix for size in (1, 2, 3) for mix in combinations(range(3), size)]
MIX_NAMES = ["Flute", "Oboe", "Guitar", "Violin", "Viola", "Cello", "Marimba"]
QUERY_SONGS, TOP = 100, 10
# By their length in bars, how many queries are also run exactly, which is slow.
CHECKED_QUERIES = {1: 25, 4: 30, 8: 10}
COMMAND = [sys.executable, "-m", "motivic"]


def arrange(files: list[Path], folder: Path, wanted_bars: int) -> None:
    folder.mkdir()
    random, bars = np.random.default_rng(0), 0
    for (beats, stretch), file in product(ARRANGEMENTS, files):
        piece = read_pieces(file)[0]
        tracks = [track.notes for track in piece.tracks]
        beat = np.loadtxt(file.with_name("beat_midi.txt"), max_rows=1)[0]
        origin = piece.tempo.quarters(beat) % 1
        parts = {
            name: (merge_notes(tracks[i] for i in mix) - (origin, 0, random.integers(-6, 6), 0))
            * (stretch, stretch, 1, 1)
            for name, mix in zip(MIX_NAMES, MIXES, strict=True)
        }
        write_parts(folder / f"{file.stem}-{beats}-{stretch}.mid", parts, beats)
        bars += sum(len(np.unique(notes[:, ONSET] // beats)) for notes in parts.values())
        if bars >= wanted_bars:
            return


def run(label: str, *arguments: str | Path) -> None:
    """Time a command, and sample the memory of all its processes."""
    start, peak, own_peak = time.perf_counter(), 0, 0
    process = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            usage = [each.memory_info() for each in (process, *process.children(recursive=True))]
            peak = max(peak, sum(each.rss for each in usage))
            own_peak = max(own_peak, sum(each.rss - getattr(each, "shared", 0) for each in usage))
        time.sleep(0.05)
    if process.returncode:
        raise click.ClickException(f"{label} failed")
    seconds = time.perf_counter() - start
    print(
        f"{label}: {seconds:.1f} s, peak {peak / 1e6:.0f} MB ({own_peak / 1e6:.0f} MB without mapped files)"
    )


def describe(index: Path) -> None:
    tables = open_index(index)[1]
    sounding = np.flatnonzero(tables.sounding)
    distinct = len({hash(tables.vectors[row].tobytes()) for row in tables.vector_rows[sounding]})
    size = sum(file.stat().st_size for file in index.rglob("*") if file.is_file())
    print(f"bars: {len(tables.bars):,}, with notes {len(sounding):,}, distinct {distinct:,}")
    print(f"size: {size / 1e6:.0f} MB, at {tables.vectors.shape[1]} dimensions")


def measure_queries(index: Path, files: list[Path], length: int, by: str, checked: int) -> None:
    random, milliseconds, recalls = np.random.default_rng(length), [], []
    for file in files:
        song = motivic.load_song(file)
        part = song.parts[random.integers(len(song.parts))]
        starts = full_passages(cut_bars(part.notes, song.grid).note_counts, length)
        if not len(starts):
            continue
        first = song.grid.numbers[random.choice(starts)]
        options = {"bars": (first, first + length - 1), "tracks": part.name, "top": TOP, "by": by}
        start = time.perf_counter()
        hits = motivic.search(index, file, **options)
        milliseconds.append(1000 * (time.perf_counter() - start))
        if len(recalls) == checked:
            continue
        exact = motivic.search(index, file, exact=True, **options)
        # Of places with equal scores, any may be returned.
        recalls.append(sum(hit.score >= exact[-1].score for hit in hits) / len(exact))
    median, slow = np.percentile(milliseconds, [50, 95])
    print(
        f"{length}-bar queries by {by} ({len(milliseconds)}), file reading included: median {median:.0f} ms, "
        f"95th percentile {slow:.0f} ms"
    )
    if recalls:
        recall, low, high = bootstrap_interval(recalls)
        print(f"  recall@{TOP} {recall:.3f} ({low:.3f} to {high:.3f}) on {len(recalls)}")


@click.command(help=__doc__)
@click.argument("pop909", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--bars", default=2_000_000, show_default=True, help="How many bars with notes to index.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder for the songs and the index.")
@click.option("--model")
def main(pop909: Path, bars: int, keep: Path | None, model: str | None) -> None:
    files = sorted(pop909.rglob("[0-9][0-9][0-9].mid"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        songs, index = folder / "songs", folder / "index"
        arrange(files[:-QUERY_SONGS], songs, bars)
        run("build", "index", songs, "--out", index, *(["--model", model] if model else []))
        describe(index)
        run("add one file", "index", files[0], "--out", index)
        for by in ("tune", "texture"):
            run(f"search by {by} from a cold start", "search", index, files[-1], "--bars", "9-12", "--by", by)
            motivic.search(index, files[0], "9-12", by=by)  # loads the index and the encoder
            for length, checked in CHECKED_QUERIES.items():
                # These queries have no variants in the index, so by tune there is nothing to recall.
                measure_queries(index, files[-QUERY_SONGS:], length, by, checked * (by == "texture"))


if __name__ == "__main__":
    main()
