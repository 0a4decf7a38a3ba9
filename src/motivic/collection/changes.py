"""Compares the files that an index holds with those on the disk."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from motivic.collection.shards import SUFFIX, is_shard
from motivic.collection.snapshot import IndexedFile
from motivic.collection.streaming import Job
from motivic.reading import find_files
from motivic.reading.sources import split_source

UNREADABLE = ""


@dataclass
class Changes:
    to_read: dict[Job, str] = field(default_factory=dict)  # new and changed files, with their digests
    unchanged: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # keys of the files that are gone or have other content


def key(job: Job) -> str:
    """What identifies a file, however its path was spelled."""
    return os.path.realpath(job.path)


def follow_move(files: list[IndexedFile], old_home: str, home: str) -> list[IndexedFile]:
    """The files under their new paths, where they were moved or copied along with their index."""
    if home == old_home:
        return files
    held = {file.path for file in files}

    def follow(file: IndexedFile) -> IndexedFile:
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            path = os.path.realpath(Path(home, os.path.relpath(file.path, old_home)))
            if path not in held and _digest(path) == file.digest:
                held.add(path)
                return replace(file, path=path)
        return file

    return list(map(follow, files))


def compare(paths: list[Path], tracks: tuple[str, ...], known: dict[str, IndexedFile]) -> Changes:
    changes = Changes()
    given = (Job(file, () if is_shard(file) else tracks) for file in _find_inputs(paths))
    jobs = {key(job): job for job in given}
    # A folder that was asked for and is not there is an error, such as an unplugged disk, and no deletion.
    absent = tuple(os.path.realpath(path) + os.sep for path in paths if not os.path.lexists(path))
    for path, file in known.items():
        if not path.startswith(absent):
            jobs.setdefault(path, Job(Path(path), tuple(file.tracks)))
    for path, job in jobs.items():
        book, number = split_source(path)
        if number and book in jobs:  # the whole book holds this tune
            changes.outdated += [path] if path in known else []
            continue
        digest, held = _digest(path), known.get(path)
        if held and digest not in (held.digest, UNREADABLE):
            changes.outdated.append(path)
        if held and (held.digest, tuple(held.tracks)) == (digest, job.tracks):
            changes.unchanged.append(str(job.path))
        elif digest is not None or not held:
            changes.to_read[job] = digest or UNREADABLE
    return changes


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
