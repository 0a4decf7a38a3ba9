"""How surely and how quickly a few typed notes find their piece in an index of MUSIC.

Each query is cut from a random place in the top line of a random part, moved to another key, and typed in
each form. Times are CPU time once the index is loaded, to find and rank all hits and read the first ten.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import motivic
from motivic.arrays import Ints
from motivic.collection.store import open_index
from motivic.evaluation.intervals import bootstrap_interval
from motivic.melody import Voices
from motivic.music.notes import PITCH
from motivic.song import Song, open_song

NAMES = ["C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"]
ABC_NAMES = ["=C", "_D", "=D", "_E", "=E", "=F", "^F", "=G", "_A", "=A", "_B", "=B"]


def random_line(song: Song, part: int, length: int, random: np.random.Generator) -> Ints | None:
    """The rows of so many successive notes of a part's top line, as they are first played."""
    notes = np.flatnonzero((song.note_parts == part) & (song.first_heard == np.arange(len(song.notes))))
    starts, ends = song.ticks[notes].T
    voices = Voices(starts, ends - starts, song.notes[notes, PITCH], np.zeros(len(notes)), notes)
    line = voices.rows[~voices.is_hidden]
    return line[random.integers(len(line) - length + 1) :][:length] if len(line) >= length else None


def typed_forms(song: Song, line: Ints, semitones: int) -> Iterator[tuple[str, str]]:
    """The name of each way to type some notes, and those notes moved to another key and typed so."""
    pitches, (starts, ends) = song.notes[line, PITCH].astype(int) + semitones, song.ticks[line].T
    lengths = np.diff(starts, append=ends[-1])
    yield "note names", " ".join(f"{NAMES[pitch % 12]}{pitch // 12 - 1}" for pitch in pitches)
    yield "without octaves", " ".join(NAMES[pitch % 12] for pitch in pitches)
    abc = (ABC_NAMES[pitch % 12] + "'" * (pitch // 12 - 5) + "," * (5 - pitch // 12) for pitch in pitches)
    yield "ABC", "L:1/4 " + " ".join(f"{name}{ticks}/48" for name, ticks in zip(abc, lengths, strict=True))


@click.command(help=__doc__)
@click.argument("music", type=click.Path(exists=True, path_type=Path))
@click.option("--glob", default="**/*.mid", show_default=True, help="Which files of MUSIC to index.")
@click.option("--index", type=click.Path(path_type=Path), help="Keep the index here, or use the one there.")
@click.option("--notes", default=6, show_default=True, help="The length of a query.")
@click.option("--count", default=300, show_default=True, help="How many places to take queries from.")
def main(music: Path, glob: str, index: Path | None, notes: int, count: int) -> None:
    random, rows = np.random.default_rng(0), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        index = index or Path(scratch, "index")
        if not index.exists():
            print(motivic.index(sorted(music.glob(glob)), index, progress=True))
        sources = sorted({source for source, *_ in open_index(index)[1].names})
        start = time.process_time()
        motivic.search(index, figure="C F# B F A# E")
        print(f"first search: {time.process_time() - start:.1f} s")
        for source in random.choice(sources, count).tolist():
            song = open_song(source)
            if (line := random_line(song, random.integers(len(song.parts)), notes, random)) is None:
                continue
            for form, figure in typed_forms(song, line, random.integers(-6, 6)):
                start = time.process_time()
                hits = motivic.search(index, figure=figure)
                hits[:10]
                milliseconds = 1000 * (time.process_time() - start)
                best_of_each = motivic.search(index, figure=figure, per_piece=1)
                rows[form].append(
                    (any(hit.source == source for hit in best_of_each), len(hits), milliseconds)
                )
    for form, outcomes in rows.items():
        found, counts, times = np.transpose(outcomes)
        share, low, high = bootstrap_interval(found)
        median, slow = np.percentile(times, [50, 90])
        print(f"{form}: found {share:.1%} ({low:.1%} to {high:.1%}) of {len(found)}")
        print(f"  median {np.median(counts):.0f} hits; median {median:.0f} ms, 90th percentile {slow:.0f} ms")


if __name__ == "__main__":
    main()
