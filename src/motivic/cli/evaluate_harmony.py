"""motivic evaluate harmony"""

import json

import click

from motivic.cli.script import say


@click.command("harmony")
@click.option(
    "--data", required=True, multiple=True, metavar="DIR|ID", help="Pieces with labelled harmony. Repeatable."
)
@click.option("--split", help="By default test, or validation where there is none.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(data: tuple[str, ...], split: str | None, as_json: bool) -> None:
    """Score keys, chords, cadences and phrase starts against labels, with 95% intervals."""
    from motivic.evaluation.harmony import score_dataset

    for each in data:
        for table in score_dataset(each, split):
            say(json.dumps(table.to_dict()) if as_json else table.to_markdown() + "\n")
