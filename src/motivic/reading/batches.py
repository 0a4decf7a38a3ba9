"""Works through many pieces, so that a bad one never stops the others."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from motivic.errors import MotivicError, UsageError
from motivic.music.piece import Piece
from motivic.reading.files import read_pieces
from motivic.reading.sources import named_message


class SkippedFileWarning(UserWarning):
    """A file could not be used. The others were still done."""


def try_pieces(file: Path, work: Callable[[Piece], object]) -> list[str]:
    """Call `work` on every piece in `file`, and return a message for each failure."""
    failures: list[str] = []
    with _noting_failure(str(file), failures):
        for piece in read_pieces(file, on_error=lambda error: failures.append(str(error))):
            with _noting_failure(piece.source, failures):
                work(piece)
    return failures


def warn_of(failures: Sequence[str]) -> None:
    """For a public function to tell its caller."""
    if failures:
        more = f" (and {len(failures) - 1} more: see `failures`)" if len(failures) > 1 else ""
        warnings.warn(failures[0] + more, SkippedFileWarning, stacklevel=3)


@contextmanager
def _noting_failure(source: str, failures: list[str]) -> Iterator[None]:
    try:
        yield
    except (UsageError, BrokenPipeError):
        raise
    except MotivicError as error:
        failures.append(named_message(source, error))
    except Exception as error:
        # Even a fault of ours must not cost the user the rest of a long run.
        failures.append(named_message(source, f"failed unexpectedly with {error!r}; please report this"))
