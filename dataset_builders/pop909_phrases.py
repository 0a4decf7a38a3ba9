"""Builds the phrases that two annotators marked in POP909 as a folder for `load_dataset`."""

from collections import defaultdict
from pathlib import Path

import click
import pyarrow as pa

from motivic.cli.script import Script
from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.form_data import SCHEMA, SONGS, Annotation, Passage, piece_row
from motivic.reading.tables import read_rows

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "pop909-phrases.md"
COLUMNS = ["song", "annotator", "start", "end", "label", "bar_quarters"]
LAST_TEST_SONG = "100"


def song_tables(phrases: Path, pop909: Path) -> dict[str, pa.Table]:
    header, *rows = read_rows(phrases) or [[]]
    if header != COLUMNS:
        raise MotivicError(f"{phrases} must have the columns {', '.join(COLUMNS)}")
    songs: dict[str, dict[str, list[Passage]]] = defaultdict(lambda: defaultdict(list))
    metres = {}
    try:
        for song, annotator, start, end, label, bar_quarters in rows:
            songs[song.zfill(3)][annotator].append(Passage(float(start), float(end), label))
            metres[song.zfill(3)] = f"{int(bar_quarters)}/4"
    except ValueError as error:
        raise MotivicError(f"{phrases} has a faulty row ({error})") from error
    files = read_files(pop909, ["[0-9][0-9][0-9].mid"])
    splits: dict[str, list] = {"train": [], "test": []}
    for song, readings in songs.items():
        if f"{song}.mid" not in files:
            raise MotivicError(f"{pop909} lacks {song}.mid: use a whole copy of POP909")
        annotations = [Annotation(named(passages), []) for passages in readings.values()]
        row = piece_row(song, files[f"{song}.mid"], metres[song], [annotations[0][0][0].start], annotations)
        splits["test" if song <= LAST_TEST_SONG else "train"].append(row)
    return {split: pa.Table.from_pylist(rows, SCHEMA) for split, rows in splits.items()}


def named(phrases: list[Passage]) -> list[Passage]:
    """Name the phrases without melody by their place, and give each x or X a label of its own."""
    sung = [index for index, phrase in enumerate(phrases) if phrase.label.isupper()] or [len(phrases)]
    result = []
    for index, (start, end, label, _) in enumerate(phrases):
        place = "intro" if index < sung[0] else "outro" if index > sung[-1] else "interlude"
        own = f"{label}{index}" if label in ("x", "X") else label
        result.append(Passage(start, end, own, None if label.isupper() else place))
    return result


@click.command(cls=Script)
@click.option(
    "--phrases",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    required=True,
    help=f"The phrases as a CSV file of {', '.join(COLUMNS)}.",
)
@click.option(
    "--pop909",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A folder or zip that holds POP909's MIDI files.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(phrases: Path, pop909: Path, out: Path) -> None:
    """Build the data set of POP909's phrases from local copies."""
    splits = song_tables(phrases, pop909)
    write_dataset(out, {SONGS: splits}, CARD.read_text("utf-8"))
    click.echo(f"Wrote {out}: {sum(map(len, splits.values()))} songs")


if __name__ == "__main__":
    main()
