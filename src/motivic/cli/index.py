"""motivic index"""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from motivic.cli import options
from motivic.cli.script import exit_on_failures

FILES_NAMED = 20


@click.command("index")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The index's folder.",
)
@click.option(
    "--remove",
    multiple=True,
    type=click.Path(path_type=Path, readable=False),
    help="Take this file or folder out of the index, even if it is gone.",
)
@options.track
@options.encoder
@options.workers
@options.as_json
def command(paths: tuple[Path, ...], out: Path, as_json: bool, **settings: Any) -> None:
    """Build or update a search index.

    PATHS are music files, the Parquet shards of `motivic embed`, or folders of either. Indexing again adds
    new files, replaces changed ones and drops deleted ones.
    """
    if not paths and not settings["remove"]:
        raise click.UsageError("name the files or folders to index, or those to --remove")
    import json
    import warnings

    from motivic.collection import SkippedFileWarning, index
    from motivic.text import printable

    with warnings.catch_warnings(action="ignore", category=SkippedFileWarning):
        update = index(paths, out, progress=True, **settings)
    if as_json:
        for outcome, sources in update.outcomes.items():
            for source in sources:
                click.echo(json.dumps({"source": source, "status": outcome}))
    for verb, files in (("Dropped", update.dropped), ("Kept, though absent:", update.absent)):
        for file in files[:FILES_NAMED]:
            click.echo(printable(f"{verb} {file}"), err=True)
        if more := files[FILES_NAMED:]:
            folders = Counter(Path(file).parent for file in more)
            for folder, count in folders.most_common(FILES_NAMED):
                click.echo(printable(f"{verb} {count:,} more in {folder}"), err=True)
            if len(folders) > FILES_NAMED:
                click.echo(f"{verb} others too: {len(files):,} in all, which --json names", err=True)
    if update.absent:
        click.echo("If their disk is not just unplugged, take them out by --remove FOLDER.", err=True)
    click.echo(update, err=True)
    exit_on_failures(update.failures)
