"""Builds dance tunes as bare MIDI, with the strains that their repeat signs show, for `load_dataset`."""

from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import click
import numpy as np
import pyarrow as pa
import symusic

from motivic.bars import find_grid
from motivic.cli.script import Script
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.form_data import SCHEMA, TUNES, Annotation, Passage, piece_row
from motivic.music.notes import merge_notes
from motivic.music.piece import Piece
from motivic.reading.abc import read_abc

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "tune-strains.md"
BOOKS = {"train": ("oneills1850", "airdsAirs"), "test": ("ryansMammoth", "miscFolk")}
STRAIN_COUNTS = {"train": range(2, 7), "test": (2, 3)}
SHORTEST_STRAIN, TICKS = 4, 480


def tune_rows(corpus: Path, split: str) -> Iterator[dict[str, Any]]:
    seen = set()
    for file in sorted(file for book in BOOKS[split] for file in (corpus / book).glob("*.abc")):
        try:
            tunes = read_abc(file.read_bytes(), f"{file.parent.name}/{file.name}")
        except MotivicError:
            continue
        for tune in tunes:
            if isinstance(tune, Piece) and tune.replays and tune.time_signatures:
                grid, midi = find_grid(tune), bare_midi(tune)
                sections = strains(tune, grid.edges[bool(grid.pickup) :])
                if len(sections) // 2 in STRAIN_COUNTS[split] and midi not in seen:
                    seen.add(midi)
                    barlines = grid.edges[1:].tolist()
                    yield piece_row(tune.source, midi, grid.metre, barlines, [Annotation([], sections)])


def strains(tune: Piece, barlines: np.ndarray) -> list[Passage]:
    """A A B B and so on, from barline to barline. Nothing, unless a sign repeats every strain once."""
    starts = np.array([time for replay in tune.replays for time in (replay.first_start, replay.start)])
    bars = np.append(np.abs(starts[:, None] - barlines).argmin(1), len(barlines) - 1)
    lengths = np.diff(bars)
    if bars[0] or lengths.min() < SHORTEST_STRAIN or (lengths[::2] != lengths[1::2]).any():
        return []
    times = barlines[bars].tolist()
    return [Passage(*times[i : i + 2], ascii_uppercase[i // 2]) for i in range(len(lengths))]  # type: ignore


def bare_midi(tune: Piece) -> bytes:
    """The notes and the first time signature. An upbeat starts at tick 0, as most programs export it."""
    score: Any = symusic.Score(TICKS)
    _, numerator, denominator = vars(tune.time_signatures[0]).values()
    score.time_signatures.append(symusic.TimeSignature(0, numerator, denominator))
    track: Any = symusic.Track()
    for onset, duration, pitch, velocity in merge_notes(each.notes for each in tune.tracks).tolist():
        ticks = round(onset * TICKS), max(round(duration * TICKS), 1)
        track.notes.append(symusic.Note(*ticks, int(pitch), int(velocity)))
    score.tracks.append(track)
    return score.dumps_midi()


@click.command(cls=Script)
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The corpus folder of music21.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(corpus: Path, out: Path) -> None:
    """Build the data set of tunes and their strains from music21's tune books."""
    splits = {split: pa.Table.from_pylist(list(tune_rows(corpus, split)), SCHEMA) for split in BOOKS}
    if not all(map(len, splits.values())):
        raise MotivicError(
            f"{corpus} is not music21's corpus folder, which holds oneills1850 and ryansMammoth"
        )
    write_dataset(out, {TUNES: splits}, CARD.read_text("utf-8"))
    click.echo(f"Wrote {out}: " + ", ".join(f"{len(rows)} {split} tunes" for split, rows in splits.items()))


if __name__ == "__main__":
    main()
