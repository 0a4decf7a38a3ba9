"""An index folder: a manifest that names the current snapshot, which is a folder of tables.

A writer builds a whole new snapshot, and then replaces the manifest in one step. However it ends, the
manifest names a snapshot that is complete, and readers need no lock.
"""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from motivic.batch import has_terminal
from motivic.collection.shards import rows_to_part
from motivic.collection.stamps import ModelStamp, cache_folder
from motivic.collection.tables import ARRAYS, Tables, TableWriter, map_array, map_arrays
from motivic.errors import MotivicError
from motivic.output import atomic_path, scratch_folder

FORMAT_VERSION = 2
MANIFEST, LOCK, FILES = "index.json", ".lock", "files.json"
# Below this many bars, tables that a search derives are too quickly made to be worth keeping.
BARS_WORTH_KEEPING = 2000
SNAPSHOT_PREFIX, SNAPSHOT_DIGITS = "snapshot-", 32
Item = TypeVar("Item")


@dataclass(frozen=True)
class Manifest:
    model: ModelStamp
    embedding_size: int
    snapshot: str
    bars_since_fitting: int  # how many came after the cells were last fitted
    home: str  # where the index lay when its files' paths were recorded
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class IndexedFile:
    """Equal to another if reading it would give the same."""

    path: str  # absolute
    digest: str | None
    tracks: list[str]
    barring: dict[str, Any] = field(default_factory=dict)  # `beats`, `metre` and `downbeat`, where given
    beats_digest: str = ""
    reading: int = 0  # the `READING_VERSION` by which it was read
    folder: str = field(default="", compare=False)  # through which it was indexed; format 1 does not say
    first_part: int = field(default=0, compare=False)
    stop_part: int = field(default=0, compare=False)


def open_index(folder: Path) -> tuple[Manifest, Tables]:
    while True:
        manifest = _read_manifest(folder)
        try:
            with _reading(folder):
                snapshot = folder.resolve() / manifest.snapshot
                return manifest, _open_snapshot(snapshot, manifest.embedding_size, manifest.format_version)
        except MotivicError:
            # A writer may just have replaced this snapshot.
            if _read_manifest(folder) == manifest:
                raise


def read_files(folder: Path, manifest: Manifest) -> list[IndexedFile]:
    with _reading(folder):
        return [IndexedFile(**file) for file in json.loads((folder / manifest.snapshot / FILES).read_bytes())]


def has_index(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def is_index(folder: Path) -> bool:
    """A folder of music may have an index.json of another kind."""
    return has_index(folder) and any(folder.glob(f"{SNAPSHOT_PREFIX}*"))


@contextmanager
def writing(folder: Path, progress: bool) -> Iterator[None]:
    """Wait for any other writer. The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    try:
        if has_index(folder):
            _read_manifest(folder)
        elif any(not path.name.startswith((".", SNAPSHOT_PREFIX, MANIFEST)) for path in folder.glob("*")):
            raise MotivicError(f"{folder} holds other files and no index: choose a new or empty folder")
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        try:
            held = lock.acquire(blocking=not progress)
        except Timeout:
            print(f"Waiting for another process that is writing {folder}", file=sys.stderr)
            held = lock.acquire()
        with held:
            _remove_unused_snapshots(folder)
            try:
                yield
            finally:
                _remove_unused_snapshots(folder)
    except OSError as error:
        raise MotivicError(f"cannot write the index {folder}: {error.strerror or error}") from error


def new_snapshot_folder(folder: Path) -> Path:
    snapshot = folder / f"{SNAPSHOT_PREFIX}{uuid.uuid4().hex}"
    snapshot.mkdir()
    return snapshot


def commit(folder: Path, manifest: Manifest, files: list[IndexedFile]) -> None:
    (folder / manifest.snapshot / FILES).write_text(json.dumps(list(map(vars, files)), default=float))
    # The snapshot must be on the disk before the manifest names it, even if the power fails.
    _flush(*(folder / manifest.snapshot).iterdir())
    with atomic_path(folder / MANIFEST) as path:
        path.write_text(json.dumps(asdict(manifest), indent=2))
        _flush(path)


def derived_arrays(
    kept: Path, dtypes: Mapping[str, DTypeLike], write: Callable[[Path], None], bar_count: int
) -> dict[str, NDArray]:
    """Arrays that `write` makes from a snapshot.

    They stay in its subfolder `kept` or, if it is read-only, in the user's cache, so that only the first
    search waits for them.
    """
    snapshot = kept.parent
    if bar_count >= BARS_WORTH_KEEPING and not kept.exists():
        with suppress(OSError, RuntimeError):  # there may be no room, or no home folder
            if not os.access(snapshot, os.W_OK):
                (cache := cache_folder() / "indexes" / snapshot.name).mkdir(parents=True, exist_ok=True)
                kept = cache / kept.name
            _write_once(kept, write)
    with _reading(snapshot.parent), scratch_folder() as scratch:
        if not kept.exists():
            write(kept := Path(scratch))
        return map_arrays(kept, dtypes)


def with_progress(items: Sequence[Item], task: str, progress: bool) -> Iterable[Item]:
    """With `progress`, a long pass over an index shows a bar on a terminal."""
    if not (progress and has_terminal()):
        return items
    from tqdm import tqdm

    return tqdm(items, task, leave=False, delay=1, unit="")


def _write_once(kept: Path, write: Callable[[Path], None]) -> None:
    """Other searches wait for the first. So whatever unfinished folder it finds is a killed search's."""
    if kept.exists():
        return
    from filelock import FileLock

    with FileLock(kept.with_name(LOCK)):
        for unfinished in kept.parent.glob("tmp*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        if not kept.exists():
            with TemporaryDirectory(prefix="tmp", dir=kept.parent) as scratch:
                write(folder := new_snapshot_folder(Path(scratch)))
                _flush(*folder.iterdir())
                folder.rename(kept)


def _read_manifest(folder: Path) -> Manifest:
    if not has_index(folder):
        raise MotivicError(f"{folder}: no index here; build one by `motivic index PATH --out {folder}`")
    with _reading(folder):
        fields = json.loads((folder / MANIFEST).read_bytes())
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise MotivicError(f"{folder} is an index of format {version}: upgrade Motivic to open it")
        return Manifest(**fields | {"model": ModelStamp(**fields["model"])})


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise MotivicError(
            f"{folder}: the index is damaged or unreadable; build it in a new folder"
        ) from error


@lru_cache(maxsize=2)
def _open_snapshot(snapshot: Path, embedding_size: int, version: int) -> Tables:
    if version == FORMAT_VERSION:
        return Tables(snapshot, map_arrays(snapshot, ARRAYS), embedding_size)
    # Format 1 has one vector for every row, which serves as it is, and so do its cells.
    count = len(np.load(snapshot / "sounding.npy"))
    vectors = map_array(snapshot / "vectors.f16", "<f2", count * embedding_size)
    arrays = derived_arrays(snapshot / "format-2", ARRAYS, partial(_convert_parts, snapshot), count)
    arrays |= {"vectors": vectors, "vector_rows": np.arange(count)}
    if (snapshot / "centres.npy").exists():
        arrays |= {"centres": np.load(snapshot / "centres.npy"), "cells": np.load(snapshot / "labels.npy")}
    return Tables(snapshot, arrays, embedding_size)


def _convert_parts(snapshot: Path, folder: Path) -> None:
    """Format 1 holds each part as a compressed batch of the rows of `embed`."""
    with (snapshot / "parts.arrow").open("rb") as file, TableWriter(folder) as writer:
        parts = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        for number in range(parts.num_record_batches):
            batch, metadata = parts.get_batch_with_custom_metadata(number)
            writer.add([rows_to_part(pa.Table.from_batches([batch]))], json.loads(metadata[b"path"]))
        writer.finish()


def _remove_unused_snapshots(folder: Path) -> None:
    current = _read_manifest(folder).snapshot if has_index(folder) else None
    for snapshot in folder.glob(SNAPSHOT_PREFIX + "[0-9a-f]" * SNAPSHOT_DIGITS):
        if snapshot.name != current:
            _open_snapshot.cache_clear()
            # Windows keeps a file that a reader has open; the next writer removes it.
            shutil.rmtree(snapshot, ignore_errors=True)


def _flush(*paths: Path) -> None:
    for path in paths:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
