"""motivic embed"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motivic.cli import options
from motivic.cli.script import exit_on_failures

if TYPE_CHECKING:
    from motivic.collection.parts import BarredPart


@click.command("embed")
@options.paths
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.parquet",
    help="The file to write.",
)
@options.track
@options.encoder
@options.workers
@options.as_json
def command(paths: tuple[Path, ...], out: Path | None, as_json: bool, **settings: Any) -> None:
    """Write a vector for every bar to Parquet.

    Under `accelerate launch --no_python motivic embed ...`, each process writes one shard.
    """
    if not out and not as_json:
        raise click.UsageError("say where the vectors go: --out FILE.parquet, or --json")
    import warnings

    from motivic.batch import Launch
    from motivic.collection import SkippedFileWarning, embed

    with warnings.catch_warnings(action="ignore", category=SkippedFileWarning):
        result = embed(paths, out, progress=True, on_file=_print_json if as_json else None, **settings)
    if result.path:
        click.echo(
            f"Wrote {result.path} (files: {result.file_count:,}, bars: {result.bar_count:,})", err=True
        )
    Launch.from_environment().wait_for_all()
    exit_on_failures(result.failures)


def _print_json(parts: list["BarredPart"]) -> None:
    """A line for each piece, printed bar by bar, since one with long rests may run to gigabytes."""
    import json
    import sys
    from itertools import groupby

    from motivic.collection.parts import BAR_COLUMNS
    from motivic.collection.shards import FORMAT_VERSION

    for source, piece in groupby(parts, lambda part: part.source):
        before = f'{{"format_version": {FORMAT_VERSION}, "source": {json.dumps(source)}, "bars": ['
        for part in piece:
            vectors = [json.dumps(vector) for vector in part.vectors.tolist()]
            for bar, row in zip(part.bars.tolist(), part.vector_rows, strict=True):
                fields = json.dumps({"part": part.name, **dict(zip(BAR_COLUMNS, bar, strict=False))})
                sys.stdout.write(f'{before}{fields[:-1]}, "embedding": {vectors[row]}}}')
                before = ", "
        click.echo("]}")
