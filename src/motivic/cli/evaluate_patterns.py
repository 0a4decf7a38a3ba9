"""motivic evaluate patterns"""

import json
from pathlib import Path

import click

from motivic.cli.script import say
from motivic.errors import UsageError, require_extra


@click.command("patterns")
@click.option(
    "--data", required=True, metavar="DIR|ID", help="BPS-Motif or the fugues, or JKUPDD for --level theme."
)
@click.option("--level", type=click.Choice(["motif", "theme"]), default="motif", show_default=True)
@click.option(
    "--save-weights",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Instead of scoring, fit the matcher and the ranking on all pieces, and write the weights as JSON.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(data: str, level: str, save_weights: Path | None, as_json: bool) -> None:
    """Score pattern discovery and figure following, with the bundled settings and with held-out ones."""
    if save_weights and level != "motif":
        raise UsageError("--save-weights fits the ranking of --level motif")
    require_extra("train", "mir_eval")
    from motivic.corpus.folder import list_splits
    from motivic.evaluation.patterns import fugue_tables, motif_tables, save_fitted_weights, theme_tables
    from motivic.evaluation.patterns_data import FUGUE_CONFIG

    if save_weights:
        save_fitted_weights(data, save_weights)
        say(f"Wrote {save_weights}", err=True)
        return
    if level == "theme":
        tables = theme_tables(data)
    else:
        tables = fugue_tables(data) if FUGUE_CONFIG in list_splits(data) else motif_tables(data)
    if as_json:
        say("\n".join(json.dumps(table.to_dict()) for table in tables))
    else:
        say("\n\n".join(table.to_markdown() for table in tables))
