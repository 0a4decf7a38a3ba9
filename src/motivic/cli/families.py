"""motivic families"""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from motivic.cli import options
from motivic.cli.batch import exit_on_failures, try_each_piece
from motivic.errors import MotivicError, UsageError

if TYPE_CHECKING:
    from motivic.tunes import Comparison, Families

MOST_LISTED = 20
TABLE, CONFUSION = "families.neighbours.csv", "families.confusion.png"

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
@options.track
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for the table and the pictures."
)
@options.as_json
def command(
    paths: tuple[Path, ...],
    labels: Path | None,
    top: int,
    method: str,
    pair: tuple[str, str] | None,
    tracks: tuple[str, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """List each tune's nearest tunes and, with --labels, its likely family."""
    from motivic.report.paths import check_folder_name, check_not_input
    from motivic.tunes.family_labels import label_rows
    from motivic.tunes.passages import compare_tunes
    from motivic.tunes.placing import place_tunes
    from motivic.tunes.tune import Tune, TuneNames, make_tune, with_distinct_ids

    if pair and (labels or method != "alignment"):
        raise UsageError("--pair aligns two tunes, and takes neither --labels nor --method")
    if out:
        check_folder_name(out, "give a folder")
        check_not_input(out / TABLE, [labels] if labels else [])
    folder = out or (None if as_json else Path())
    rows = label_rows(labels) if labels else None
    tunes: list[Tune] = []
    failures = try_each_piece(paths, lambda piece: tunes.append(make_tune(piece, tracks)))
    tunes = with_distinct_ids(tunes)
    try:
        if tunes and pair:
            comparison = compare_tunes(*(tunes[index] for index in map(TuneNames(tunes).one, pair)))
            click.echo(json.dumps(comparison.to_dict()) if as_json else _passages_text(comparison))
            if folder:
                _save_comparison(comparison, folder)
        elif tunes:
            result = place_tunes(tunes, rows, top, method)
            _print(result, as_json)
            if folder:
                _save_result(result, folder, with_table=bool(out))
    except MotivicError as error:
        if not failures:
            raise
        failures.append(str(error))  # a file that could not be read may be its cause
    exit_on_failures(failures)


def _print(result: "Families", as_json: bool) -> None:
    from motivic.report.text import printable

    for placement in result:
        if as_json:
            click.echo(json.dumps(placement.to_dict()))
            continue
        heading = placement.tune.name
        if placement.label:
            agrees = placement.family in (placement.label, None)
            heading += f": labelled {placement.label}" + (
                "" if agrees else f", but nearest to {placement.family}"
            )
        elif placement.nearest_labelled:
            heading += f": likely {placement.family}" if placement.family else ": close to no labelled tune"
        click.echo(printable(heading))
        for each in placement.neighbours:
            click.echo(printable(f"  {each.score:5.2f}  {each.id}  {each.label or ''}".rstrip()))
    if len(result) == 1:
        click.echo("There is no other tune to compare it with: give more files, or a folder.", err=True)
    if unmatched := result.unmatched_labels:
        more = f" and {len(unmatched) - MOST_LISTED:,} more" if len(unmatched) > MOST_LISTED else ""
        click.echo(
            printable(f"Labels that match no tune: {', '.join(unmatched[:MOST_LISTED])}{more}"), err=True
        )
    if result.accuracy is not None:
        scored = result.confusion.total()
        left_out = sum(bool(placement.label) for placement in result) - scored
        note = f", leaving out {left_out:,} alone in their families" if left_out else ""
        click.echo(f"Leave-one-out accuracy: {result.accuracy:.1%} of {scored:,} tunes{note}", err=as_json)


def _passages_text(comparison: "Comparison") -> str:
    from motivic.report.text import printable

    first, second = comparison.tunes
    if not comparison.passages:
        return printable(f"{first.id} and {second.id} share no passage")
    lines = [
        printable(
            f"{first.id} = {second.id} moved by {comparison.transposition:+} semitones, in quarter notes:"
        )
    ]
    for number, passage in enumerate(comparison.passages, 1):
        spans = " = ".join(f"{round(start, 2):g} to {round(end, 2):g}" for start, end in passage.spans)
        lines.append(f"{number:3}. {spans}, {len(passage.equal_notes)} equal notes")
    return "\n".join(lines)


def _save_result(result: "Families", folder: Path, with_table: bool) -> None:
    if with_table:
        from motivic.report.families_table import save_table

        click.echo(f"Wrote {save_table(result, folder / TABLE)}", err=True)
    if result.confusion:
        from motivic.report.families import save_confusion

        click.echo(f"Wrote {save_confusion(result, folder / CONFUSION)}", err=True)


def _save_comparison(comparison: "Comparison", folder: Path) -> None:
    from motivic.report.families import save_passages

    names = "+".join(re.sub(r"[^\w-]+", "-", tune.id)[-28:].strip("-") for tune in comparison.tunes)
    click.echo(f"Wrote {save_passages(comparison, folder / f'{names}.passages.png')}", err=True)
