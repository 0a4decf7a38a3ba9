"""motivic evaluate tune"""

import json

import click

from motivic.cli.script import say


@click.command("tune")
@click.option("--data", required=True, metavar="DIR|ID", help="POP909, or OpenScore for its songs.")
@click.option("--split", type=click.Choice(["test", "validation"]), default="test", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(data: str, split: str, as_json: bool) -> None:
    """Score the choice of the tune's notes on songs whose melody is known, with 95% intervals."""
    from motivic.evaluation.tune import score_dataset

    table = score_dataset(data, split)
    say(json.dumps(table.to_dict()) if as_json else table.to_markdown())
