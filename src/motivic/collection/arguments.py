"""Wherever a list of paths or tracks is taken, one alone will do."""

from collections.abc import Iterable
from pathlib import Path

Paths = str | Path | Iterable[str | Path]
Tracks = str | int | Iterable[str | int]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]


def as_tracks(tracks: Tracks) -> tuple[str, ...]:
    return (str(tracks),) if isinstance(tracks, str | int) else tuple(map(str, tracks))
