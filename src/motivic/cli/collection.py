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
@click.argument("target", type=options.INPUT)
@click.argument("file", required=False, type=options.INPUT)
@click.option("--figure", help='Note names such as "C4 F4 Ab4 C5" or "C F Ab C", ABC, or a file.')
@click.option("--bars", metavar="9-12", help="The bars to take from FILE, or from a figure's. [default: all]")
@click.option(
    "--by",
    type=click.Choice(["tune", "texture"]),
    help="Find a passage's variants and arrangements, or its like in texture. [default: tune]",
)
@click.option("--top", type=int, help="How many hits. [default: 10 for a passage, all for a figure]")
@click.option("--per-piece", type=int, metavar="N", help="At most this many hits from any one piece.")
@click.option("--exact", is_flag=True, help="Compare every place in full; by tune, far more places.")
@click.option("--out", help="Also write the hits as a page that plays them (.html), as .csv or as .json.")
@options.song
@options.encoder
@options.workers
@options.as_json
def search(target: Path, file: Path | None, out: str | None, as_json: bool, **settings: Any) -> None:
    """Find a passage in an index, or the statements of a figure, in any key.

    With FILE, TARGET is an index, and each hit says whether it is nearer than chance would bring it. With
    --figure, TARGET is an index, a music file or a folder.
    """
    from motivic import collection
    from motivic.destinations import Destinations

    if out:
        inputs = Destinations([target], file, settings["figure"], settings["beats"])
        inputs.file(out, collection.Hits.format_of(out))
    with warnings.catch_warnings(action="ignore", category=collection.SkippedFileWarning):
        hits = collection.search(target, file, progress=True, **settings)
    if out:
        say(f"Wrote {hits.save(out)}", err=True)
    say(json.dumps(hits.to_dict()) if as_json else hits)
    exit_on_failures(hits.failures)
