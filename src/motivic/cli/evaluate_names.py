"""motivic evaluate names"""

import json

import click

from motivic.cli.script import say


@click.command("names")
@click.option(
    "--data",
    required=True,
    multiple=True,
    metavar="DIR|ID",
    help="Pieces with named forms, or lettered songs or tunes. Repeatable.",
)
@click.option("--split", default="test", show_default=True)
@click.option(
    "--fakes",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="How many pieces to make of shuffled bars, and how many of spliced ones.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(data: tuple[str, ...], split: str, fakes: int, as_json: bool) -> None:
    """Score the names of forms and where their parts start, with 95% intervals."""
    from motivic.evaluation.form_names import score_names

    for each in data:
        table = score_names(each, split, fakes)
        say(json.dumps(table.to_dict()) if as_json else table.to_markdown() + "\n")
