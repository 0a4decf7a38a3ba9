"""motivic evaluate encoder"""

import json
from pathlib import Path
from typing import Any

import click

from motivic.cli import options
from motivic.cli.script import exit_on_failures, say


@click.command("encoder")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--data", metavar="DIR|FILE|ID", help="A data set or a Parquet file, in place of PATHS.")
@click.option("--config", metavar="NAME", help="labeled, synthetic or passages.  [default: labeled]")
@options.split
@click.option(
    "--labels",
    type=click.Path(exists=True, path_type=Path),
    help="The labels of PATHS: a corrected MIDI or CSV file, or a folder.  [default: their own label tracks]",
)
@options.song
@options.detail
@options.encoder
@options.write_card
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(
    paths: tuple[Path, ...],
    data: str | None,
    config: str | None,
    split: str | None,
    labels: Path | None,
    detail: float,
    model: str | None,
    device: str,
    trust_remote_code: bool,
    card: Path | None,
    as_json: bool,
    **song_options: Any,
) -> None:
    """Score an encoder's bar retrieval and grouping on a data set, or its grouping of your labelled songs."""
    from motivic.encoder.runtime import load_encoder
    from motivic.evaluation.encoders import score_encoder, score_on_own_songs

    if bool(paths) == bool(data) or (data and labels):
        raise click.UsageError("give either --data, or your own songs and their --labels")
    encoder = load_encoder(model, device, trust_remote_code)
    if data:
        tables, failures = score_encoder(encoder, data, config, split, detail), list[str]()
    else:
        tables, failures = score_on_own_songs(
            encoder, paths, labels, detail, **options.song_options(song_options)
        )
    for table in tables:
        say(json.dumps(table.to_dict() | {"model": encoder.name}) if as_json else f"{table.to_markdown()}\n")
    if card and tables:
        from motivic.hub.cards import write_results

        write_results(card, tables, encoder, data)
        say(f"Wrote the results to {card}", err=True)
    exit_on_failures(failures)
