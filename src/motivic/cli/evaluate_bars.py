"""motivic evaluate bars"""

from pathlib import Path

import click

from motivic.errors import MotivicError, UsageError


@click.command("bars")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--pop909",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Score songs 810-909 in this folder against their annotated downbeats.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per form.")
def command(paths: tuple[Path, ...], pop909: Path | None, as_json: bool) -> None:
    """Score bar finding on POP909, or on the pieces under PATHS, whose own bars are taken as right.

    Each piece is saved as MIDI in several forms, such as without its signature, and its bars are found again.
    """
    import json
    from dataclasses import asdict

    from motivic.evaluation.barlines import POP909_FORMS, SCORE_FORMS, score_forms
    from motivic.evaluation.barlines_data import notated_references, pop909_references

    if bool(paths) == bool(pop909):
        raise UsageError("give either PATHS or --pop909 DIR")
    if pop909:
        scores = score_forms(pop909_references(pop909), POP909_FORMS)
    else:
        scores = score_forms(notated_references(paths), SCORE_FORMS)
    if not scores:
        raise MotivicError("found no readable piece with barlines or a time signature")
    if as_json:
        click.echo("\n".join(json.dumps(asdict(score)) for score in scores))
        return
    click.echo(f"{'Form':24}{'Pieces':>6}{'Refused':>9}  {'Barline F1 (95% interval)':27}All bars right")
    for score in scores:
        f1, kept = "{:.3f} ({:.3f}-{:.3f})".format(*score.f1), "{:.1%} ({:.1%}-{:.1%})".format(*score.kept)
        click.echo(f"{score.form:24}{score.pieces:6}{score.refused:9}  {f1:27}{kept}")
