"""motivic families"""

import re
from pathlib import Path
from typing import Any

import click

from motivic.cli import options
from motivic.cli.script import exit_on_failures, say
from motivic.errors import MotivicError, UsageError
from motivic.output import json_line

MOST_LISTED = 20

method_option = click.option(
    "--method",
    type=click.Choice(["alignment", "symchm"]),
    default="alignment",
    show_default=True,
    help="How tunes are compared.",
)


@click.command("families")
@options.paths
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="CSV",
    help="A table of tunes and their families.",
)
@click.option("--top", type=click.IntRange(1), default=5, show_default=True, help="Neighbours for each tune.")
@method_option
@click.option("--pair", nargs=2, metavar="ID ID", help="Show the passages that two of the tunes share.")
@options.song
@options.workers
@click.option(
    "--out", metavar="PATH", help="A folder for the page, a table and the pictures, or one such file."
)
@options.as_json
def command(
    paths: tuple[Path, ...],
    labels: Path | None,
    top: int,
    method: str,
    pair: tuple[str, str] | None,
    **given: Any,
) -> None:
    """Group tunes into families, print a summary, and write a page where they can be compared."""
    from motivic.batch import find_inputs
    from motivic.destinations import Destinations, names_a_file
    from motivic.tune_families import Comparison, Families, read_tunes
    from motivic.tunes.names import TuneNames, label_rows

    if pair and (labels or method != "alignment"):
        raise UsageError("--pair aligns two tunes, and takes neither --labels nor --method")
    inputs, out, as_json = find_inputs(paths), given["out"], given["as_json"]
    destinations = Destinations(map(str, inputs), labels, given["beats"])
    file = Path(out) if out and names_a_file(out) else None
    folder = file.parent if file else destinations.folder(out)
    fills_folder = not file and (bool(out) or not as_json)
    files = [file.name] if file else []
    if fills_folder and not pair:
        files = ["families.neighbours.csv", "families.html"] if out else ["families.html"]
    for name in files:
        destinations.file(folder / name, (Comparison if pair else Families).format_of(name))
    rows = label_rows(labels) if labels else None
    tunes, failures = read_tunes(inputs, options.song_options(given), given["workers"], progress=True)
    if not tunes:
        exit_on_failures(failures)
    result: Comparison | Families
    try:
        if pair:
            names = TuneNames(tunes)
            result = Comparison.of(*(tunes[names.one(name)] for name in pair))
            ids = (re.sub(r"[^\w-]+", "-", tune.id)[-28:].strip("-") for tune in result.tunes)
            pictures, notes = [f"{'+'.join(ids)}.passages.png"], []
        else:
            result = Families.of(tunes, rows, top, method, failures, given["workers"])
            pictures = ["families.confusion.png"] if result.confusion else []
            notes = _notes(len(result), result.unmatched_labels) + (
                result.accuracy_lines() if as_json else []
            )
        say(json_line(result).decode().rstrip() if as_json else result)
        for note in notes:
            say(note, err=True)
        for name in files + pictures if fills_folder else files:
            say(f"Wrote {result.save(folder / name)}", err=True)
    except MotivicError as error:
        if not failures:
            raise
        failures.append(str(error))  # a file that could not be read may be its cause
    exit_on_failures(failures)


def _notes(tune_count: int, unmatched: list[str]) -> list[str]:
    notes = []
    if tune_count == 1:
        notes.append("There is no other tune to compare it with: give more files, or a folder.")
    if unmatched:
        more = f" and {len(unmatched) - MOST_LISTED:,} more" if len(unmatched) > MOST_LISTED else ""
        notes.append(f"Labels that match no tune: {', '.join(unmatched[:MOST_LISTED])}{more}")
    return notes
