"""An index folder: a manifest that names the current snapshot.

A writer builds a whole new snapshot, and then replaces the manifest in one step. However it ends, the
manifest names a snapshot that is complete, and readers need no lock.
"""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

from motivic.collection.models import ModelStamp
from motivic.collection.snapshot import Snapshot, reading
from motivic.errors import MotivicError
from motivic.output import atomic_path

FORMAT_VERSION = 1
MANIFEST, LOCK = "index.json", ".lock"
SNAPSHOT_PREFIX, SNAPSHOT_DIGITS = "snapshot-", 32


@dataclass(frozen=True)
class Manifest:
    model: ModelStamp
    embedding_size: int
    snapshot: str
    bars_since_fitting: int  # how many came after the cells were last fitted
    home: str  # where the index lay when its files' paths were recorded


def open_index(folder: Path) -> tuple[Manifest, Snapshot]:
    while True:
        manifest = _read_manifest(folder)
        try:
            with reading(folder):
                return manifest, _open_snapshot(folder.resolve() / manifest.snapshot, manifest.embedding_size)
        except MotivicError:
            # A writer may just have replaced this snapshot.
            if _read_manifest(folder) == manifest:
                raise


def has_index(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


@contextmanager
def writing(folder: Path, progress: bool) -> Iterator[None]:
    """Wait for any other writer. The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    try:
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


def commit(folder: Path, manifest: Manifest) -> None:
    # The snapshot must be on the disk before the manifest names it, even if the power fails.
    for file in (folder / manifest.snapshot).iterdir():
        _flush(file)
    with atomic_path(folder / MANIFEST) as partial:
        partial.write_text(json.dumps({"format_version": FORMAT_VERSION} | asdict(manifest), indent=2))
        _flush(partial)


def _read_manifest(folder: Path) -> Manifest:
    if not has_index(folder):
        raise MotivicError(f"{folder}: no index here; build one by `motivic index PATH --out {folder}`")
    with reading(folder):
        fields = json.loads((folder / MANIFEST).read_bytes())
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise MotivicError(f"{folder} is an index of format {version}: upgrade Motivic to open it")
        model = ModelStamp(**fields["model"])
        return Manifest(
            model, fields["embedding_size"], fields["snapshot"], fields["bars_since_fitting"], fields["home"]
        )


@lru_cache(maxsize=2)
def _open_snapshot(folder: Path, embedding_size: int) -> Snapshot:
    return Snapshot(folder, embedding_size)


def _remove_unused_snapshots(folder: Path) -> None:
    current = _read_manifest(folder).snapshot if has_index(folder) else None
    for snapshot in folder.glob(SNAPSHOT_PREFIX + "[0-9a-f]" * SNAPSHOT_DIGITS):
        if snapshot.name != current:
            _open_snapshot.cache_clear()
            # Windows keeps a file that a reader has open; the next writer removes it.
            shutil.rmtree(snapshot, ignore_errors=True)


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
