"""How a piece is named: by its file's path, with "#2" and so on where the file holds several."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from motivic.errors import MotivicError, UsageError

WHOLE = 0  # in place of a movement's number: all the movements as one piece


def split_source(source: str | Path) -> tuple[str, int | None]:
    """The file, and the number of the piece in it. A file that is really called "x#2" wins."""
    match = re.fullmatch(r"(.+)#(\d{1,9})", str(source), re.DOTALL)
    if match and not os.path.lexists(source):
        return match[1], int(match[2])
    return str(source), None


def named_message(source: str | Path, message: object) -> str:
    """The message with its file named once."""
    return str(message) if f"{source}:" in str(message) else f"{source}: {message}"


@contextmanager
def naming(source: str | Path) -> Iterator[None]:
    """Make the errors raised inside name `source`."""
    try:
        yield
    except UsageError:
        raise
    except MotivicError as error:
        error.args = (named_message(source, error),)
        raise
