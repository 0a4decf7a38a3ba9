"""Runs a command over many files, so that one bad file never stops the others."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from motivic.music.piece import Piece

_FILES_WORTH_A_BAR = 10


def try_each_piece(paths: Iterable[Path], work: Callable[["Piece"], object]) -> list[str]:
    """Call `work` on every piece under `paths`, and return a message for each failure."""
    from motivic.reading import find_files
    from motivic.reading.batches import try_pieces

    with _progress(find_files(paths)) as files:
        return [failure for file in files for failure in try_pieces(file, work)]


def exit_on_failures(failures: Sequence[str]) -> None:
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    if failures:
        raise SystemExit(1)


@contextmanager
def _progress(files: list[Path]) -> Iterator[Iterable[Path]]:
    if len(files) < _FILES_WORTH_A_BAR or not sys.stderr.isatty():
        yield files
        return
    from tqdm import tqdm

    class AboveBar(io.TextIOBase):
        """Writes results above the bar, not through it."""

        def write(self, text: str) -> int:
            with bar.external_write_mode(sys.stderr):
                return terminal.write(text)

        def isatty(self) -> bool:
            return True

    terminal = sys.stdout
    stdout: Any = AboveBar() if terminal.isatty() else terminal
    with tqdm(files, unit="file", leave=False) as bar, redirect_stdout(stdout):
        yield bar
