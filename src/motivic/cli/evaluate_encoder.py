"""motivic evaluate encoder"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motivic.cli import options
from motivic.cli.script import exit_on_failures

if TYPE_CHECKING:
    from motivic.encoder.runtime import Encoder
    from motivic.evaluation.score_table import ScoreTable


@click.command("encoder")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--data", metavar="DIR|ID", help="A data set in a folder or on the Hub, in place of PATHS.")
@click.option("--config", type=click.Choice(["labeled", "synthetic"]), default="labeled", show_default=True)
@click.option("--split", metavar="NAME", help="[default: validation, or else test]")
@click.option(
    "--labels",
    type=click.Path(exists=True, path_type=Path),
    help="The labels of PATHS: a corrected MIDI or CSV file, or a folder.  [default: their own label tracks]",
)
@options.song
@options.detail
@options.encoder
@click.option(
    "--write-card",
    "card",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Put the results in this model card: its table and its Hub metadata.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one object per table.")
def command(
    paths: tuple[Path, ...],
    data: str | None,
    config: str,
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

    if bool(paths) == bool(data) or (data and labels):
        raise click.UsageError("give either --data, or your own songs and their --labels")
    encoder = load_encoder(model, device, trust_remote_code)
    if data:
        tables, failures = _dataset_tables(encoder, data, config, split, detail), list[str]()
    else:
        tables, failures = _own_tables(encoder, paths, labels, detail, song_options)
    for table in tables:
        click.echo(
            json.dumps(table.to_dict() | {"model": encoder.name}) if as_json else f"{table.to_markdown()}\n"
        )
    if card and tables:
        from motivic.hub.cards import write_results

        write_results(card, tables, encoder, data)
        click.echo(f"Wrote the results to {card}", err=True)
    exit_on_failures(failures)


def _dataset_tables(
    encoder: "Encoder", data: str, config: str, split: str | None, detail: float
) -> list["ScoreTable"]:
    from motivic.corpus.folder import list_splits, read_split
    from motivic.evaluation.retrieval_table import retrieval_table

    splits = list_splits(data)
    split = split or ("test" if splits.get(config) == ["test"] else "validation")
    tables = [retrieval_table(encoder, data, config, split)]
    if config == "labeled" and split in splits.get("songs", []):
        from motivic.evaluation.grouping import grouping_table, parts_of_rows

        if parts := parts_of_rows(read_split(data, "songs", split)):
            tables.append(grouping_table(parts, encoder, detail, tables[0].dataset, split, transpose=True))
    return tables


def _own_tables(
    encoder: "Encoder",
    paths: tuple[Path, ...],
    labels: Path | None,
    detail: float,
    song_options: dict[str, Any],
) -> tuple[list["ScoreTable"], list[str]]:
    from motivic.evaluation.grouping import grouping_table, parts_of_song
    from motivic.labels.corrections import labelled_songs

    songs, failures = labelled_songs(paths, labels, options.song_options(song_options))
    parts = []
    for song, given in songs:
        if not (labelled := parts_of_song(song, given) if given else []):
            failures.append(
                f"{song.piece.source}: has no labelled bars to score against; give them with --labels"
            )
        parts += labelled
    return [
        grouping_table(parts, encoder, detail, "own-songs", "all", transpose=False)
    ] if parts else [], failures
