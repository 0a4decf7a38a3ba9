"""Builds the phrases and sections of Beethoven's first movements as a folder for `load_dataset`."""

import csv
import io
from itertools import groupby
from pathlib import Path

import click
import pyarrow as pa

from motivic.bars import find_grid
from motivic.cli.script import Script
from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.form_data import SCHEMA, SONATAS, Annotation, Passage, piece_row
from motivic.reading.note_list import read_note_list
from motivic.reading.tables import read_rows

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "beethoven-form.md"
COLUMNS = ["sonata", "start", "division", "theme", "phrase"]
# A division that is played again has an "r" after these.
DIVISIONS = {"exp": "exposition", "dev": "development", "rec": "recapitulation"}


def sonatas_table(phrases: Path, bps_motif: Path) -> pa.Table:
    header, *rows = read_rows(phrases) or [[]]
    if header != COLUMNS:
        raise MotivicError(f"{phrases} must have the columns {', '.join(COLUMNS)}")
    files = read_files(bps_motif, ["csv_notes/[0-9][0-9]-1.csv"])
    movements = []
    for sonata, own in groupby(rows, lambda row: row[0]):
        name = f"{sonata:0>2}-1"
        if (content := files.get(f"csv_notes/{name}.csv")) is None:
            raise MotivicError(f"{bps_motif} lacks csv_notes/{name}.csv: use a whole copy of BPS-Motif")
        notes = without_motifs(content)
        grid = find_grid(read_note_list(notes, name)[0])
        try:
            reading = annotation(list(own), float(grid.edges[-1]))
        except ValueError as error:
            raise MotivicError(f"{phrases}: a row of sonata {sonata} is faulty ({error})") from error
        movements.append(piece_row(name, notes, grid.metre, grid.edges[1:].tolist(), [reading]))
    return pa.Table.from_pylist(movements, SCHEMA)


def without_motifs(content: bytes) -> bytes:
    """The note list less its last column, which holds the motif labels."""
    text = io.StringIO()
    csv.writer(text).writerows(row[:-1] for row in csv.reader(content.decode().splitlines()))
    return text.getvalue().encode()


def annotation(rows: list[list[str]], end: float) -> Annotation:
    """A section starts where the division or the theme changes, and is labelled by its theme."""
    ends = [*(float(row[1]) for row in rows[1:]), end]
    phrases, sections, place = [], list[Passage](), None
    for (_, start, division, theme, phrase), stop in zip(rows, ends, strict=True):
        name = DIVISIONS.get(division.removesuffix("r"))
        phrases.append(Passage(float(start), stop, phrase.rstrip("'"), name))
        if (division, theme) == place:
            sections[-1] = sections[-1]._replace(end=stop)
        else:
            sections.append(Passage(float(start), stop, theme, name))
        place = division, theme
    return Annotation(phrases, sections)


@click.command(cls=Script)
@click.option(
    "--phrases",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    required=True,
    help=f"The phrases of BPS-FH as a CSV file of {', '.join(COLUMNS)}.",
)
@click.option(
    "--bps-motif",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A folder or zip that holds csv_notes.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(phrases: Path, bps_motif: Path, out: Path) -> None:
    """Build the data set of Beethoven's form from local copies."""
    table = sonatas_table(phrases, bps_motif)
    write_dataset(out, {SONATAS: {"test": table}}, CARD.read_text("utf-8"))
    click.echo(f"Wrote {out}: {len(table)} movements")


if __name__ == "__main__":
    main()
