"""motivic evaluate tune, and main-theme"""

import json
from collections.abc import Callable

import click

from motivic.cli.script import say


def _on_known_tunes(name: str) -> Callable[[Callable[..., None]], click.Command]:
    options = [
        click.Option(["--data"], required=True, metavar="DIR|ID", help="POP909, or OpenScore for its songs."),
        click.Option(
            ["--split"], type=click.Choice(["test", "validation"]), default="test", show_default=True
        ),
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."),
    ]
    return click.command(name, params=options)


@_on_known_tunes("tune")
def command(data: str, split: str, as_json: bool) -> None:
    """Score the choice of the tune's notes on songs whose melody is known, with 95% intervals."""
    from motivic.evaluation.tune import score_dataset

    table = score_dataset(data, split)
    say(json.dumps(table.to_dict()) if as_json else table.to_markdown())


@_on_known_tunes("main-theme")
def main_theme(data: str, split: str, as_json: bool) -> None:
    """Score how often a song's first pattern is its first sung phrase, with 95% intervals."""
    from motivic.evaluation.main_theme import score_dataset

    table = score_dataset(data, split)
    say(json.dumps(table.to_dict()) if as_json else table.to_markdown())
