"""Runs a command over many files, so that one bad file never stops the others."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from motivic.errors import MotivicError, UsageError

if TYPE_CHECKING:
    from motivic.music.piece import Piece


def for_each_piece(paths: Iterable[Path], work: Callable[["Piece"], None]) -> None:
    """Call `work` on every piece under `paths`, then list what failed."""
    from motivic.reading import find_files, read_pieces

    failures = []
    for file in find_files(paths):
        try:
            for piece in read_pieces(file):
                work(piece)
        except UsageError:
            raise
        except MotivicError as error:
            failures.append(str(error))
    exit_on_failures(failures)


def exit_on_failures(failures: Sequence[str]) -> None:
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    if failures:
        raise SystemExit(1)
