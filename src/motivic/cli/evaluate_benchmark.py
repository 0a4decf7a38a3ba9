"""motivic evaluate benchmark"""

import json
import runpy
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

import motivic
from motivic.cli import options
from motivic.cli.script import say
from motivic.errors import MotivicError, first_line


@click.command("benchmark")
@click.option(
    "--data",
    required=True,
    multiple=True,
    metavar="DIR|FILE|ID",
    help="A data set, a Parquet file, or a folder of built data sets. Repeatable.",
)
@click.option("--model", "models", multiple=True, metavar="ID|DIR", help="An encoder to enter. Repeatable.")
@click.option(
    "--function",
    "functions",
    multiple=True,
    metavar="FILE.py:NAME|MODULE:NAME",
    help="A function from bars or passages to vectors, to enter. Repeatable.",
)
@click.option("--against", metavar="ROW", help='Add paired differences from this row, such as "Bar encoder".')
@click.option("--config", metavar="NAME", help="[default: passages, or else labeled]")
@options.split
@options.device
@options.trust_remote_code
@options.write_card
@click.option("--json", "as_json", is_flag=True, help="Print the table as JSON.")
def command(
    data: tuple[str, ...],
    models: tuple[str, ...],
    functions: tuple[str, ...],
    card: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Rank encoders and functions beside Motivic's own and simple methods, in one table."""
    from motivic.encoder.runtime import load_encoder
    from motivic.fetching import is_hub_id

    if card and (len(models) != 1 or functions):
        raise click.UsageError("--write-card needs the one --model whose card it is")
    # A card gets shared, so it names no folder.
    entered: dict[str, Any] = {
        "This model" if card and not is_hub_id(each) else each: each for each in models
    }
    with redirect_stdout(sys.stderr):  # what a function prints is no part of the table
        entered |= {each: _load_function(each) for each in functions}
        table = motivic.benchmark(data, entered, **settings)
    say(json.dumps(table.to_dict()) if as_json else table)
    if card:
        from motivic.hub.cards import write_results

        write_results(card, [table], load_encoder(models[0], "cpu", settings["trust_remote_code"]))
        say(f"Wrote the results to {card}", err=True)


def _load_function(given: str) -> Any:
    from motivic.evaluation.retrieval import Distances

    place, _, name = given.rpartition(":")
    if not place:
        raise click.UsageError(f"--function {given}: write FILE.py:NAME or MODULE:NAME")

    def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except Exception as error:  # it is the user's code
                cause = f"{type(error).__name__}: {first_line(error)}"
                raise MotivicError(f"--function {given} failed with {cause}") from error

        call.__name__ = given
        return call

    is_file = place.endswith(".py")
    # As in `python FILE.py` or `python -m MODULE`, the modules beside it can be imported.
    sys.path.append(str(Path(place).resolve().parent if is_file else Path.cwd()))
    found = guarded(runpy.run_path)(place).get(name) if is_file else guarded(resolve_name)(given)
    if isinstance(found, Distances):
        return Distances(guarded(lambda bars: list(found.measure(bars))))
    if not callable(found):
        raise MotivicError(f"{place} has no function {name}")
    return guarded(found)
