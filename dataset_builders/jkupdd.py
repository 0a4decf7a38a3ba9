"""Builds JKUPDD, the five pieces of the MIREX pattern discovery task, as a folder for `load_dataset`."""

from collections import defaultdict
from pathlib import Path

import click
import pyarrow as pa

from motivic.cli.script import Script
from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.patterns_data import SCHEMA, SPLIT, THEME_CONFIGS, mirex_columns, piece_row

ORIGIN = "https://www.music-ir.org/mirex/wiki/2013:Discovery_of_Repeated_Themes_%26_Sections"
CARD = Path(__file__).resolve().parent.parent / "model_cards" / "jkupdd.md"

# The annotations that the task counts. In polyphony, only the revised Barlow and Morgenstern does.
ANNOTATORS = {"barlowAndMorgensternRevised", "bruhn", "schoenberg", "sectionalRepetitions", "tomCollins"}
MONOPHONIC_ANNOTATORS = {*ANNOTATORS, "barlowAndMorgenstern"}


def version_table(source: Path, version: str) -> pa.Table:
    counted = MONOPHONIC_ANNOTATORS if version == "monophonic" else ANNOTATORS
    patterns: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    occurrences = read_files(source, [f"*/{version}/repeatedPatterns/*/*/occurrences/csv/occ*.csv"])
    for name, content in occurrences.items():
        piece, _, _, annotator, letter, *_ = name.split("/")
        if annotator in counted:
            patterns[piece][f"{letter} ({annotator})"].append(mirex_columns(name, content, (0, 1)))
    rows = []
    for name, content in read_files(source, [f"*/{version}/csv/[!.]*.csv"]).items():
        piece = name.partition("/")[0]
        rows.append(piece_row(piece, mirex_columns(name, content, (0, 3, 1)), patterns[piece]))
    if not rows:
        raise MotivicError(f"{source} holds no {version} JKUPDD pieces; the data set is linked from {ORIGIN}")
    return pa.Table.from_pylist(rows, SCHEMA)


@click.command(cls=Script, epilog=f"JKUPDD-Aug2013 is linked from {ORIGIN}")
@click.option(
    "--jkupdd", type=click.Path(exists=True, path_type=Path), required=True, help="Its folder or zip."
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(jkupdd: Path, out: Path) -> None:
    """Build the JKUPDD data set from a local copy."""
    tables = {version: version_table(jkupdd, version) for version in THEME_CONFIGS}
    write_dataset(out, {name: {SPLIT: table} for name, table in tables.items()}, CARD.read_text("utf-8"))
    click.echo(
        f"Wrote {out}: " + ", ".join(f"{name} ({len(table)} pieces)" for name, table in tables.items())
    )


if __name__ == "__main__":
    main()
