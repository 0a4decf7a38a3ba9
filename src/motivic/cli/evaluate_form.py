"""motivic evaluate form"""

import json

import click

from motivic.cli.script import say


@click.command("form")
@click.option(
    "--data",
    required=True,
    multiple=True,
    metavar="DIR|ID",
    help="Annotated songs, sonatas or tunes. Repeatable.",
)
@click.option("--split", help="By default test, or train where there is no other.")
@click.option(
    "--model", metavar="ID|DIR", help="The encoder of the bar vectors, in place of the bundled one."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(data: tuple[str, ...], split: str | None, model: str | None, as_json: bool) -> None:
    """Score sections, phrases and their letters against annotated form, with 95% intervals."""
    from motivic.encoder.runtime import load_encoder
    from motivic.evaluation.form import score_dataset

    for each in data:
        table = score_dataset(each, split, load_encoder(model))
        say(json.dumps(table.to_dict()) if as_json else table.to_markdown() + "\n")
