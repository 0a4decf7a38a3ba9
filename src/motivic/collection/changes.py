"""Compares the files that an index holds with those on the disk."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from motivic.collection.shards import SUFFIX, is_shard
from motivic.collection.store import IndexedFile
from motivic.collection.streaming import Job
from motivic.errors import UsageError
from motivic.reading import find_files
from motivic.reading.sources import split_source

UNREADABLE = ""


@dataclass
class Changes:
    to_read: dict[Job, IndexedFile] = field(default_factory=dict)  # new and changed files
    unchanged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # held files that are deleted or have other content
    absent: list[str] = field(default_factory=list)  # held files that may only be out of reach


def follow_move(files: list[IndexedFile], old_home: str, home: str) -> list[IndexedFile]:
    """The files under their new paths, where they were moved or copied along with their index."""
    if home == old_home:
        return files
    held = {file.path for file in files}

    def moved(path: str) -> str:
        return path and os.path.realpath(Path(home, os.path.relpath(path, old_home)))

    def follow(file: IndexedFile) -> IndexedFile:
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            if (path := moved(file.path)) not in held and _digest(path) == file.digest:
                held.add(path)
                return replace(file, path=path, folder=moved(file.folder))
        return file

    return list(map(follow, files))


def compare(
    paths: list[Path], tracks: tuple[str, ...], known: dict[str, IndexedFile], remove: list[Path]
) -> Changes:
    """What indexing `paths` changes in an index that holds `known`, which goes by real paths."""
    changes, named = Changes(), {Path(os.path.realpath(path)) for path in paths}
    jobs = {
        os.path.realpath(file): Job(file, () if is_shard(file) else tracks) for file in _find_inputs(paths)
    }
    for path, file in known.items():
        jobs.setdefault(path, Job(Path(path), tuple(file.tracks)))
    removed = {path for unwanted in remove for path in _files_under(unwanted, jobs)}
    digests = {path: _digest(path) for path in jobs if path not in removed}
    occupied = {folder for path, digest in digests.items() if digest for folder in Path(path).parents}
    for path, job in jobs.items():
        book, number = split_source(path)
        digest, held = digests.get(path), known.get(path)
        if path in removed or (number and book in jobs):  # the whole book holds this tune
            changes.outdated += [path] if held else []
        elif held and digest is None:
            deleted = _is_deleted(Path(path), Path(held.folder or _indexed_folder(path, named)), occupied)
            (changes.outdated if deleted else changes.absent).append(path)
        elif held and (held.digest, tuple(held.tracks)) == (digest, job.tracks):
            changes.unchanged.append(str(job.path))
        else:
            changes.outdated += [path] if held and digest not in (held.digest, UNREADABLE) else []
            folder = _indexed_folder(path, named)
            changes.to_read[job] = IndexedFile(path, digest or UNREADABLE, list(job.tracks), folder)
    return changes


def _indexed_folder(path: str, named: Collection[Path]) -> str:
    """The named folder that holds the file, or the file's own disk if that is mounted inside it."""
    folders = Path(path).parents
    if not any(folder in named for folder in folders):
        return str(Path(path).parent)
    return str(next(folder for folder in folders if folder in named or os.path.ismount(folder)))


def _is_deleted(missing: Path, indexed_folder: Path, occupied: Collection[Path]) -> bool:
    """Whether the file's folder is plainly there without it. An empty one may be a disk's mount point."""
    nearest = next((folder for folder in missing.parents if os.path.lexists(folder)), missing)
    return nearest in occupied and nearest.is_relative_to(indexed_folder)


def _files_under(unwanted: Path, paths: Collection[str]) -> list[str]:
    # A link may since have taken the place of what was indexed.
    places = {Path(os.path.realpath(unwanted)), Path(os.path.realpath(unwanted.parent), unwanted.name)}
    under = [
        path for path in paths if places & {Path(path), Path(split_source(path)[0]), *Path(path).parents}
    ]
    if not under:
        raise UsageError(f"cannot remove {unwanted}: the index holds nothing from there")
    return under


def _find_inputs(paths: list[Path]) -> list[Path]:
    """A folder stands for its music or, if it has none, for its shards."""
    files = []
    for path in find_files(paths):
        files += (sorted(path.rglob(f"[!.]*{SUFFIX}")) if os.path.isdir(path) else []) or [path]  # noqa: PTH112
    return files


def _digest(source: str) -> str | None:
    """None for a file that is gone. Contents count, as dates survive some edits and not some copies."""
    try:
        with Path(split_source(source)[0]).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return UNREADABLE  # its reader will say why
