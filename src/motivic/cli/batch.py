"""Runs a command over many files, so that one bad file never stops the others."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motivic.errors import MotivicError, UsageError

if TYPE_CHECKING:
    from motivic.music.piece import Piece

_FILES_WORTH_A_BAR = 10


def for_each_piece(paths: Iterable[Path], work: Callable[["Piece"], None]) -> None:
    """Call `work` on every piece under `paths`, then list what failed."""
    exit_on_failures(try_each_piece(paths, work))


def try_each_piece(paths: Iterable[Path], work: Callable[["Piece"], None]) -> list[str]:
    """Call `work` on every piece under `paths`, and return a message for each failure."""
    from motivic.reading import find_files, read_pieces

    failures: list[str] = []
    with _progress(find_files(paths)) as files:
        for file in files:
            with _noting_failure(str(file), failures):
                for piece in read_pieces(file, on_error=lambda error: failures.append(str(error))):
                    with _noting_failure(piece.source, failures):
                        work(piece)
    return failures


def exit_on_failures(failures: Sequence[str]) -> None:
    for failure in failures:
        click.echo(f"Error: {failure}", err=True)
    if failures:
        raise SystemExit(1)


@contextmanager
def _noting_failure(source: str, failures: list[str]) -> Iterator[None]:
    from motivic.reading.sources import named_message

    try:
        yield
    except (UsageError, click.ClickException, BrokenPipeError):
        raise
    except MotivicError as error:
        failures.append(named_message(source, error))
    except Exception as error:
        # Even a fault of ours must not cost the user the rest of a long run.
        failures.append(named_message(source, f"failed unexpectedly with {error!r}; please report this"))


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
