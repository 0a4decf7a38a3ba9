"""How surely and how quickly a few typed notes find their piece in an index of MUSIC.

Each query is cut from a random place in the top line of a random part, moved to another key, and typed in
each form. Times are CPU time once the index is loaded.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import motivic
from motivic.collection.store import open_index
from motivic.evaluation.intervals import bootstrap_interval
from motivic.melody import Voices
from motivic.music.notes import PITCH
from motivic.song import Song, open_song

NAMES = ["C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"]
ABC_NAMES = ["=C", "_D", "=D", "_E", "=E", "=F", "^F", "=G", "_A", "=A", "_B", "=B"]


def queries(song: Song, length: int, random: np.random.Generator) -> Iterator[tuple[str, str]]:
    notes = np.flatnonzero(song.note_parts == random.integers(len(song.parts)))
    starts, ends = song.ticks[notes].T
    voices = Voices(starts, ends - starts, song.notes[notes, PITCH], np.zeros(len(notes)))
    line = np.flatnonzero(~voices.is_hidden)
    if len(line) < length:
        return
    line = line[random.integers(len(line) - length + 1) :][:length]
    pitches = voices.pitches[line] + random.integers(-6, 6)
    lengths = [*np.diff(voices.ticks[line]), voices.lengths[line[-1]]]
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
    random, outcomes, times = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        index = index or Path(scratch, "index")
        if not index.exists():
            print(motivic.index(sorted(music.glob(glob)), index, progress=True))
        sources = sorted({source for source, *_ in open_index(index)[1].names})
        start = time.process_time()
        motivic.search(index, figure="C F# B F A# E")
        print(f"first search: {time.process_time() - start:.1f} s")
        for source in random.choice(sources, count).tolist():
            for form, figure in queries(open_song(source), notes, random):
                for top in (None, 10):
                    start = time.process_time()
                    try:
                        hits = motivic.search(index, figure=figure, top=top)[:]
                    except motivic.MotivicError:  # too common
                        hits = []
                    times[form, top].append(1000 * (time.process_time() - start))
                    if top is None:
                        outcomes[form].append((any(hit.source == source for hit in hits), len(hits)))
    for form, rows in outcomes.items():
        found, counts = np.transpose(rows)
        share, low, high = bootstrap_interval(found)
        print(f"{form}: found {share:.1%} ({low:.1%} to {high:.1%}) of {len(found)}")
        for top, label in ((None, f"all (median {np.median(counts):.0f})"), (10, "the first 10")):
            median, slow = np.percentile(times[form, top], [50, 90])
            print(f"  {label}: median {median:.0f} ms, 90th percentile {slow:.0f} ms")


if __name__ == "__main__":
    main()
