"""Builds Bach's chorales as bare MIDI, with the phrases that their fermatas show, for `load_dataset`."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
from tune_strains import bare_midi

from motivic.cli.script import Script, say
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.form_data import CHORALES, SCHEMA, Annotation, Passage, piece_row
from motivic.music.notes import ONSET
from motivic.song import load_song

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "chorale-phrases.md"
VOICES, TEST_EVERY = 4, 5


def chorale_rows(corpus: Path) -> Iterator[dict[str, Any]]:
    for file in sorted((corpus / "bach").glob("bwv*.mxl")):
        song = load_song(file)
        piece, grid, onsets = song.piece, song.grid, np.unique(song.notes[:, ONSET])
        fermatas = [mark.time for mark in piece.marks if mark.kind == "fermata" and mark.time <= onsets[-1]]
        if len(song.parts) != VOICES or len(fermatas) < 2:
            continue
        # A phrase starts with the first note after a fermata, and a section with the phrase nearest a sign.
        starts = np.union1d(onsets[0], onsets[onsets.searchsorted(np.array(fermatas) - 1e-6)])
        signs = [0, *(time for replay in piece.replays for time in (replay.first_start, *replay[:2]))]
        nearest = np.abs(np.append(starts, grid.edges[-1])[:, None] - signs).argmin(0)
        levels = (
            [Passage(*ends, "") for ends in pairwise([*each.tolist(), float(grid.edges[-1])])]
            for each in (starts, starts[np.setdiff1d(nearest, len(starts))])
        )
        yield piece_row(
            file.stem, bare_midi(piece), grid.metre, grid.edges[1:].tolist(), [Annotation(*levels)]
        )


@click.command(cls=Script)
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The corpus folder of music21.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(corpus: Path, out: Path) -> None:
    """Build the data set of chorales and their phrases from music21's corpus."""
    if not (rows := list(chorale_rows(corpus))):
        raise MotivicError(f"{corpus} is not music21's corpus folder, which holds bach")
    splits = {"train": [row for i, row in enumerate(rows) if i % TEST_EVERY], "test": rows[::TEST_EVERY]}
    tables = {split: pa.Table.from_pylist(own, SCHEMA) for split, own in splits.items()}
    write_dataset(out, {CHORALES: tables}, CARD.read_text("utf-8"))
    say(f"Wrote {out}: " + ", ".join(f"{len(own)} {split} chorales" for split, own in splits.items()))


if __name__ == "__main__":
    main()
