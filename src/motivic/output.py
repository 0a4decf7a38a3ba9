"""Writing users' files and text."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from motivic.errors import MotivicError


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is written whole."""
    path = Path(path)
    partial = path.with_name(f".{os.getpid()}-{path.name[-100:]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise MotivicError(f"cannot write {path}: {error.strerror or error}") from error


def write_json_lines(path: str | Path, objects: Iterable[object]) -> None:
    with atomic_path(path) as partial:
        partial.write_text("".join(json.dumps(entry) + "\n" for entry in objects), encoding="utf-8")


def spreadsheet_text(text: str) -> str:
    """A CSV cell that a spreadsheet shows as text and never runs as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def counted(count: float, noun: str) -> str:
    """Such as "1 bar" or "1,200 notes"."""
    return f"{count:,g} {noun}{'s' * (count != 1)}"
