"""Finds music files and hands each to its reader."""

from collections.abc import Iterable
from pathlib import Path

from motivic.errors import MotivicError
from motivic.music.piece import Piece
from motivic.reading.midi import read_midi


def find_files(paths: Iterable[str | Path]) -> list[Path]:
    """The given files, and the music files under the given folders."""
    return [
        file
        for path in map(Path, paths)
        for file in (sorted(path.rglob("*.mid")) if path.is_dir() else [path])
    ]


def read_pieces(path: str | Path) -> list[Piece]:
    """Every piece in a file: usually one, but an ABC file may hold many tunes."""
    try:
        return read_midi(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise MotivicError(f"{path}: {error.strerror}") from error
