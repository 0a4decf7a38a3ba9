"""Builds the first phrases of Beethoven's themes and variations, from TAVERN, for `load_dataset`."""

from pathlib import Path

import click
import pyarrow as pa

from motivic.cli.script import Script, say
from motivic.corpus.download import Files, download_files, read_files
from motivic.corpus.folder import check_destination, write_dataset
from motivic.corpus.rows import PASSAGE_CONFIG, PASSAGE_SCHEMA, passage_row
from motivic.errors import MotivicError
from motivic.music.notes import ONSET
from motivic.reading import read_piece

URL = "https://github.com/jcdevaney/TAVERN/archive/7cc65dc5365603a92376af50ac71491bea7a16ae.zip"
HASH = "f715bc3903be9ea9d6623d33e617bb0cf0d192762264285dd2ee8f78cd09e8fa"
FIRST_PHRASES = ["Beethoven/*/Krn/[!.]*_01_score.krn"]  # SET_VARIATION_PHRASE_score.krn
CARD = Path(__file__).resolve().parent.parent / "model_cards" / "tavern.md"


def passages_table(files: Files) -> pa.Table:
    """Each phrase is played once, whatever its repeat sign says. A malformed file is left out."""
    rows = []
    for name, content in files.items():
        _, work, _, file = name.split("/")
        try:
            piece = read_piece(content)
        except MotivicError as error:
            say(f"Left out {file}: {error}", err=True)
            continue
        notes = piece.pitched_notes
        if piece.replays:
            notes = notes[notes[:, ONSET] < piece.replays[0].start]
        rows.append(passage_row(file.removesuffix("_01_score.krn"), work, work, notes))
    return pa.Table.from_pylist(rows, PASSAGE_SCHEMA)


@click.command(cls=Script)
@click.option(
    "--tavern",
    type=click.Path(exists=True, path_type=Path),
    help="A folder or zip that holds TAVERN's folder Beethoven.  [default: download it]",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(tavern: Path | None, out: Path) -> None:
    """Build the data set of variations."""
    check_destination(out)
    files = read_files(tavern, FIRST_PHRASES) if tavern else download_files(URL, FIRST_PHRASES, HASH)
    if not files:
        raise MotivicError(f"{tavern} holds no phrases, such as Beethoven/B063/Krn/B063_00_01_score.krn")
    table = passages_table(files)
    write_dataset(out, {PASSAGE_CONFIG: {"test": table}}, CARD.read_text("utf-8"))
    say(f"Wrote {out}: {len(table)} phrases")


if __name__ == "__main__":
    main()
