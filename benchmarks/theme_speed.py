"""Times the theme encoder on four-bar passages, one from every bar of some pieces, by CPU time."""

import time
from pathlib import Path

import click
import numpy as np

from motivic import load_song
from motivic.encoder.themes import embed_spans
from motivic.reading import find_files

BARS, REPEATS = 4, 3


@click.command(help=__doc__)
@click.argument("music", type=click.Path(exists=True, path_type=Path))
@click.option("--count", default=100, show_default=True, help="The most pieces to read.")
def main(music: Path, count: int) -> None:
    songs = [load_song(file) for file in list(find_files([music]))[:count]]
    spans = [
        (np.concatenate([part.notes for part in song.parts]), song.grid.edges[:-BARS], song.grid.edges[BARS:])
        for song in songs
    ]
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        passages = sum(len(embed_spans(*each)) for each in spans)
        seconds.append(time.process_time() - start)
    click.echo(f"{passages:,} passages, at {passages / min(seconds):,.0f} for each second of one core")


if __name__ == "__main__":
    main()
