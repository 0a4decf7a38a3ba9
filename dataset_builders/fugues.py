"""Builds the Well-Tempered Clavier's fugues, with their subjects' entries, as a folder for `load_dataset`."""

import csv
from collections import defaultdict
from pathlib import Path

import click
import pyarrow as pa

from motivic.cli.script import Script, say
from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.patterns_data import FUGUE_CONFIG, FUGUE_SCHEMA, SPLIT
from motivic.song import open_song

ORIGIN = "https://github.com/humdrum-tools/bach-wtc-fugues"
CARD = Path(__file__).resolve().parent.parent / "model_cards" / "wtc-fugues.md"
COLUMNS = "fugue, pattern, voice, onset and length"


def fugues_table(source: Path) -> pa.Table:
    """A row for each fugue that has both a score and entries."""
    entries = defaultdict(list)
    try:
        text = read_files(source, ["entries.csv"]).get("entries.csv", b"").decode("utf-8-sig")
        for row in csv.DictReader(text.splitlines()):
            place = {"voice": int(row["voice"]), "onset": float(row["onset"]), "length": float(row["length"])}
            entries[row["fugue"]].append({"kind": row["pattern"]} | place)
    except (KeyError, TypeError, ValueError) as error:
        raise MotivicError(
            f"entries.csv needs to be UTF-8, with the columns {COLUMNS} in every row"
        ) from error
    rows = [
        {
            "piece": name,
            "voices": [part.notes[:, :3].tolist() for part in open_song(score).parts],
            "entries": entries[name],
        }
        for file, score in read_files(source, ["kern/[!.]*.krn"]).items()
        if (name := Path(file).stem) in entries
    ]
    if not rows:
        raise MotivicError(
            f"{source} holds no entries.csv with scores such as kern/wtc1f01.krn; see {ORIGIN}"
        )
    return pa.Table.from_pylist(rows, FUGUE_SCHEMA)


@click.command(cls=Script, epilog=f"The scores are at {ORIGIN}. The card says how to make entries.csv.")
@click.option(
    "--fugues",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A folder or zip that holds kern and entries.csv.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(fugues: Path, out: Path) -> None:
    """Build the data set of fugue subjects from a local copy."""
    table = fugues_table(fugues)
    write_dataset(out, {FUGUE_CONFIG: {SPLIT: table}}, CARD.read_text("utf-8"))
    say(f"Wrote {out}: {len(table)} fugues")


if __name__ == "__main__":
    main()
