"""Builds BPS-Motif, first movements of Beethoven's piano sonatas, as a folder for `load_dataset`."""

from collections import defaultdict
from pathlib import Path

import click
import pyarrow as pa

from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.patterns_data import MOTIF_CONFIG, SCHEMA, SPLIT, mirex_columns, piece_row

ORIGIN = "https://github.com/Wiilly07/Beethoven_motif"
CARD = Path(__file__).resolve().parent.parent / "model_cards" / "bps-motif.md"


def movements_table(source: Path) -> pa.Table:
    """Only onset, duration and pitch are kept of the notes, whose `type` column gives the answer away."""
    motifs: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for name, content in read_files(source, ["motif_notes/[0-9][0-9]/[!.]*-*.csv"]).items():
        _, sonata, file = name.split("/")
        motifs[sonata][file.partition("-")[0]].append(mirex_columns(name, content, (0, 1)))
    rows = []
    for name, content in read_files(source, ["csv_notes/[0-9][0-9]-1.csv"]).items():
        movement = Path(name).stem
        rows.append(piece_row(movement, mirex_columns(name, content, (0, 3, 1)), motifs[movement[:2]]))
    if not rows:
        raise MotivicError(f"{source} holds no BPS-Motif movements, such as csv_notes/01-1.csv; see {ORIGIN}")
    return pa.Table.from_pylist(rows, SCHEMA)


@click.command(epilog=f"BPS-Motif is at {ORIGIN}")
@click.option(
    "--bps-motif",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A folder or zip that holds csv_notes and motif_notes.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(bps_motif: Path, out: Path) -> None:
    """Build the BPS-Motif data set from a local copy."""
    try:
        table = movements_table(bps_motif)
        write_dataset(out, {MOTIF_CONFIG: {SPLIT: table}}, CARD.read_text("utf-8"))
    except MotivicError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Wrote {out}: {len(table)} movements")


if __name__ == "__main__":
    main()
