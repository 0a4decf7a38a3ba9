"""motivic evaluate patterns"""

import json

import click

from motivic.cli.script import say
from motivic.errors import require_extra


@click.command("patterns")
@click.option(
    "--data", required=True, metavar="DIR|ID", help="BPS-Motif or the fugues, or JKUPDD for --level theme."
)
@click.option("--level", type=click.Choice(["motif", "theme"]), default="motif", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(data: str, level: str, as_json: bool) -> None:
    """Score pattern discovery, the following of a figure, or the finding of fugues' subjects."""
    require_extra("train", "mir_eval")
    from motivic.corpus.folder import list_splits
    from motivic.evaluation.patterns import fugue_tables, motif_tables, theme_tables
    from motivic.evaluation.patterns_data import FUGUE_CONFIG

    if level == "theme":
        tables = theme_tables(data)
    else:
        tables = fugue_tables(data) if FUGUE_CONFIG in list_splits(data) else motif_tables(data)
    if as_json:
        say("\n".join(json.dumps(table.to_dict()) for table in tables))
    else:
        say("\n\n".join(table.to_markdown() for table in tables))
