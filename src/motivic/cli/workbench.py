"""motivic open"""

import os
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

import click

from motivic.cli import options
from motivic.cli.script import say


@click.command("open")
@click.argument("paths", nargs=-1, type=options.INPUT)
@options.song
@click.option(
    "--labels",
    type=click.Path(exists=True, path_type=Path),
    help="Start from these corrections, as for analyze. Any that are stored are set aside.",
)
@click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: Path(click.get_app_dir("Motivic"), "workbench"),
    help="The folder that keeps corrections and dropped files.  [default: among your settings]",
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def command(
    paths: tuple[Path, ...], labels: Path | None, store: Path, port: int, no_browser: bool, **given: Any
) -> None:
    """Open pieces in your browser, to follow ideas, correct the analysis and hand it out.

    With no PATHS, you can drop a file on the page, or pick a recent one.
    """
    from motivic import EXAMPLE
    from motivic.models.identity import bundled_folder
    from motivic.reading import find_files
    from motivic.reading.sources import split_source
    from motivic.song import given_options
    from motivic.workbench.library import Library
    from motivic.workbench.routes import Workbench
    from motivic.workbench.server import serve

    bundled_folder("harmony")  # a wrong MOTIVIC_HARMONY is named at once
    song_options = given_options(options.song_options(given))
    if (labels or song_options) and not paths:
        raise click.UsageError("name the music that these options are for")
    sources = [split_source(file) for file in (find_files(paths) if paths else [EXAMPLE])]
    for file, _ in sources:
        if not os.path.isfile(file):  # noqa: PTH113
            raise click.ClickException(f"{file}: there is no such file")
    workbench = Workbench(Library(store, (Path(file) for file, _ in sources)))
    records = workbench.library.given
    for record, (_, number) in zip(records if labels or song_options else (), sources, strict=False):
        workbench.start_from(record, number, labels, **song_options)
    number = sources[0][1]
    first = f"files/{records[0].id}/{'' if number is None else f'{number}/'}" * (
        len(records) == len(paths) == 1
    )

    def announce(address: str) -> None:
        say(address + first)
        say("Motivic is running at that address. Corrections are saved as you go. Ctrl+C stops it.", err=True)
        if not no_browser:  # in a thread, since some browsers return only when they are closed
            Thread(target=webbrowser.open, args=[address + first], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(workbench, port, announce)
