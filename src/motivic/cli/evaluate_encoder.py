"""motivic evaluate encoder"""

import json
from pathlib import Path

import click

from motivic.cli import options


@click.command("encoder")
@click.option("--data", required=True, metavar="DIR|ID", help="A data set in a folder or on the Hub.")
@options.encoder
@click.option("--config", type=click.Choice(["labeled", "synthetic"]), default="labeled", show_default=True)
@click.option("--split", type=click.Choice(["validation", "train"]), default="validation", show_default=True)
@click.option(
    "--write-card",
    "card",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Put the results in this model card: its table and its Hub metadata.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(
    data: str,
    model: str | None,
    device: str,
    trust_remote_code: bool,
    config: str,
    split: str,
    card: Path | None,
    as_json: bool,
) -> None:
    """Score how well an encoder retrieves bars of the same motif, beside baselines that need no learning."""
    from motivic.encoder.runtime import load_encoder
    from motivic.evaluation.retrieval_table import retrieval_table

    encoder = load_encoder(model, device, trust_remote_code)
    tables = [retrieval_table(encoder, data, config, split)]
    if as_json:
        click.echo("\n".join(json.dumps(table.to_dict() | {"model": encoder.name}) for table in tables))
    else:
        click.echo("\n\n".join(table.to_markdown() for table in tables))
    if card:
        from motivic.hub.card_results import write_results

        write_results(card, tables, encoder.folder)
        click.echo(f"Wrote the results to {card}", err=True)
