"""The commands for a collection: embed, index and search."""

import json
import warnings
from pathlib import Path
from typing import Any

import click

from motivic.cli import options
from motivic.cli.script import exit_on_failures, say


@click.command()
@options.paths
@click.option("--out", metavar="FILE.parquet", help="The file to write.")
@options.song
@options.encoder
@options.workers
@options.as_json
def embed(paths: tuple[Path, ...], out: str | None, as_json: bool, **settings: Any) -> None:
    """Write a vector for every bar to Parquet.

    Under `accelerate launch --no_python motivic embed ...`, each process writes one shard.
    """
    if not out and not as_json:
        raise click.UsageError("say where the vectors go: --out FILE.parquet, or --json")
    from motivic import collection
    from motivic.batch import Launch
    from motivic.collection.embedding import Parts, json_chunks

    def print_json(piece: Parts) -> None:
        for chunk in json_chunks(piece):
            say(chunk, end="")
        say("")

    with warnings.catch_warnings(action="ignore", category=collection.SkippedFileWarning):
        result = collection.embed(
            paths, out, progress=True, on_piece=print_json if as_json else None, **settings
        )
    if result.path:
        say(result, err=True)
    Launch.from_environment().wait_for_all()
    exit_on_failures(result.failures)


@click.command()
@click.argument("paths", nargs=-1, type=options.INPUT)
@click.option("--out", required=True, metavar="DIR", help="The index's folder.")
@click.option(
    "--remove", multiple=True, metavar="PATH", help="Take this file or folder out, even if it is gone."
)
@options.song
@options.encoder
@options.workers
@options.as_json
def index(paths: tuple[Path, ...], out: str, as_json: bool, **settings: Any) -> None:
    """Build or update a search index.

    PATHS are music files, the Parquet shards of `motivic embed`, or folders of either. Indexing again adds
    new files, replaces changed ones and drops deleted ones.
    """
    if not paths and not settings["remove"]:
        raise click.UsageError("name the files or folders to index, or those to --remove")
    from motivic import collection

    with warnings.catch_warnings(action="ignore", category=collection.SkippedFileWarning):
        update = collection.index(paths, out, progress=True, **settings)
    for entry in update.json_objects() if as_json else ():
        say(json.dumps(entry))
    say(update, err=True)
    exit_on_failures(update.failures)


@click.command()
@click.argument("target", metavar="DIR", type=options.INPUT)
@click.argument("file", type=options.INPUT)
@click.option("--bars", metavar="9-12", help="One bar or a passage. [default: the whole file]")
@click.option("--top", default=10, show_default=True, help="How many hits.")
@click.option("--per-piece", type=int, metavar="N", help="At most this many hits from any one piece.")
@click.option("--exact", is_flag=True, help="Compare every place in full, however large the index.")
@click.option("--out", help="Also write the hits as a page that plays them (.html), as .csv or as .json.")
@options.song
@options.encoder
@options.as_json
def search(target: Path, file: Path, out: str | None, as_json: bool, **settings: Any) -> None:
    """Find the passages in an index that are most like bars of FILE, in any key.

    Without --track, the passage is taken from the part with most notes in those bars.
    """
    from motivic import collection
    from motivic.destinations import Destinations

    if out:
        Destinations([file], settings["beats"]).file(out, collection.Hits.format_of(out))
    hits = collection.search(target, file, **settings)
    if out:
        say(f"Wrote {hits.save(out)}", err=True)
    say(json.dumps(hits.to_dict()) if as_json else hits)
