"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

INPUT = click.Path(path_type=Path, readable=False)  # one that is missing is a failure, and stops no other

paths = click.argument("paths", nargs=-1, required=True, type=INPUT)
track = click.option(
    "--track",
    "tracks",
    multiple=True,
    metavar="NAME|NUMBER",
    help="Use this track. Repeat it to merge tracks.",
)
model = click.option("--model", metavar="ID|DIR", help="An encoder on the Hub or in a folder.")
device = click.option("--device", default="cpu", show_default=True, help="Where the encoder runs.")
trust_remote_code = click.option(
    "--trust-remote-code", is_flag=True, help="Run the code that comes with --model, not Motivic's own."
)
workers = click.option(
    "--workers", type=click.IntRange(1), help="How many processes work. [default: one for each core]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per input.")
detail = click.option(
    "--detail",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="From a few broad motifs to many strict ones.",
)
split = click.option("--split", metavar="NAME", help="[default: validation, or else test]")


def _markdown(_context: click.Context, _option: click.Parameter, card: Path | None) -> Path | None:
    if card and card.suffix.lower() != ".md":
        raise click.UsageError(f"--write-card {card}: a card's name ends in .md")
    return card


write_card = click.option(
    "--write-card",
    "card",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_markdown,
    help="Put the results in this model card: its table and its Hub metadata.",
)

_beats = click.option(
    "--beats",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the bars from a beat file.",
)
_metre = click.option("--metre", "--meter", metavar="3/4", help="Overrule the metre.")
_downbeat = click.option("--downbeat", type=float, metavar="QUARTERS", help="Where bar 1 starts.")


def song(command: Command) -> Command:
    """Adds the options of `load_song`."""
    return track(_beats(_metre(_downbeat(command))))


def song_options(given: dict[str, Any]) -> Any:
    """Those of `load_song`, from all that a command was given."""
    return {name: given[name] for name in ("tracks", "beats", "metre", "downbeat")}


def encoder(command: Command) -> Command:
    """Adds `model`, `device` and `trust_remote_code`."""
    return model(device(trust_remote_code(command)))
