"""motivic index"""

from pathlib import Path
from typing import Any

import click

from motivic.cli import options
from motivic.cli.batch import exit_on_failures


@click.command("index")
@options.paths
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The index's folder.",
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
    import json
    import warnings

    from motivic.collection import SkippedFileWarning, index

    with warnings.catch_warnings(action="ignore", category=SkippedFileWarning):
        update = index(paths, out, progress=True, **settings)
    if as_json:
        for outcome, sources in update.outcomes.items():
            for source in sources:
                click.echo(json.dumps({"source": source, "status": outcome}))
    click.echo(update, err=True)
    exit_on_failures(update.failures)
