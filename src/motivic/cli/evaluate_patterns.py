"""motivic evaluate patterns"""

import json
from pathlib import Path

import click

from motivic.errors import UsageError, require_extra


@click.command("patterns")
@click.option("--data", required=True, metavar="DIR|ID", help="BPS-Motif, or JKUPDD for --level theme.")
@click.option("--level", type=click.Choice(["motif", "theme"]), default="motif", show_default=True)
@click.option(
    "--save-weights",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Instead of scoring, fit the motif ranking on every piece and write its weights as JSON.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(data: str, level: str, save_weights: Path | None, as_json: bool) -> None:
    """Score pattern discovery by the MIREX measures, with the bundled settings and with held-out ones."""
    if save_weights and level != "motif":
        raise UsageError("--save-weights fits the ranking of --level motif")
    require_extra("train", "mir_eval")
    from motivic.evaluation.patterns import motif_tables, save_fitted_weights, theme_tables

    if save_weights:
        save_fitted_weights(data, save_weights)
        click.echo(f"Wrote {save_weights}", err=True)
        return
    tables = motif_tables(data) if level == "motif" else theme_tables(data)
    if as_json:
        click.echo("\n".join(json.dumps(table.to_dict()) for table in tables))
    else:
        click.echo("\n\n".join(table.to_markdown() for table in tables))
