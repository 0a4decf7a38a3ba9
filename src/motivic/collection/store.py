"""An index folder: a manifest that names the current snapshot, which is a folder of tables.

A writer builds a whole new snapshot, and then replaces the manifest in one step. However it ends, the
manifest names a snapshot that is complete, and readers need no lock.
"""

import hashlib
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
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from motivic.batch import has_terminal
from motivic.collection import tables
from motivic.collection.barred_parts import BarredPart
from motivic.collection.nearest import add_cells
from motivic.collection.shards import rows_to_part
from motivic.collection.stamps import ModelStamp, cache_folder
from motivic.collection.tables import ARRAYS, Tables, TableWriter, map_array, map_arrays
from motivic.errors import MotivicError
from motivic.output import atomic_path, scratch_folder

FORMAT_VERSION = 2
MANIFEST, LOCK, FILES = "index.json", ".lock", "files.json"
SNAPSHOT_PREFIX = "snapshot-"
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
    reading: str = ""  # the release that read it, since another may read it otherwise
    folder: str = field(default="", compare=False)  # through which it was indexed; format 1 does not say
    first_part: int = field(default=0, compare=False)
    stop_part: int = field(default=0, compare=False)

    @property
    def parts(self) -> range:
        return range(self.first_part, self.stop_part)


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
    _flush(*filter(Path.is_file, (folder / manifest.snapshot).iterdir()))
    with atomic_path(folder / MANIFEST) as path:
        path.write_text(json.dumps(asdict(manifest), indent=2))
        _flush(path)


def derived_name(kind: str, model: str, *code: ModuleType) -> str:
    """For arrays that a model and some modules shape, so that none is read once it is out of date."""
    sources = (Path(str(module.__file__)).read_bytes() for module in code)
    return f"{kind}-{hashlib.sha256(b''.join([model.encode(), *sources])).hexdigest()[:16]}"


def derived_arrays(
    kept: Path, dtypes: Mapping[str, DTypeLike], write: Callable[[Path], object]
) -> dict[str, NDArray]:
    """Arrays that `write` makes from a snapshot.

    They stay in its subfolder `kept` or, if it is read-only, in the user's cache, so that only the first
    search waits for them.
    """
    snapshot = kept.parent
    with suppress(OSError, RuntimeError):  # there may be no room, or no home folder
        if not kept.exists() and not os.access(snapshot, os.W_OK):
            kept = cache_folder() / "indexes" / snapshot.name / kept.name
        if not kept.exists():
            _write_once(kept, write)
    with _reading(snapshot.parent), scratch_folder() as scratch:
        if not kept.exists():
            write(kept := Path(scratch))
        return map_arrays(kept, dtypes)


def write_tables(folder: Path, parts: Iterable[tuple[BarredPart, str]], embedding_size: int) -> None:
    """Of parts, each with the path of its file."""
    with TableWriter(folder) as writer:
        for part, path in parts:
            writer.add([part], path)
        add_cells(writer, Tables(folder, writer.finish(), embedding_size))


def with_progress(items: Sequence[Item], task: str, progress: bool) -> Iterable[Item]:
    """With `progress`, a long pass over an index shows a bar on a terminal."""
    if not (progress and has_terminal()):
        return items
    from tqdm import tqdm

    return tqdm(items, task, leave=False, delay=1, unit="")


def _write_once(kept: Path, write: Callable[[Path], object]) -> None:
    """Other searches wait for the first. The folder gets its name only when it is complete."""
    from filelock import FileLock

    with FileLock(kept.with_name(LOCK)), scratch_folder(kept.parent) as scratch:
        if not kept.exists():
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
    kept, parts = (
        snapshot / derived_name("tables", "", tables),
        partial(_first_format_parts, snapshot, embedding_size),
    )
    arrays = derived_arrays(kept, ARRAYS, lambda folder: write_tables(folder, parts(), embedding_size))
    return Tables(snapshot, arrays, embedding_size)


def _first_format_parts(snapshot: Path, embedding_size: int) -> Iterator[tuple[BarredPart, str]]:
    """Format 1 holds each part as a compressed batch of the rows of `embed`, and a vector for every row."""
    vectors = map_array(
        snapshot / "vectors.f16", "<f2", len(np.load(snapshot / "sounding.npy")) * embedding_size
    )
    vectors = vectors.reshape(-1, embedding_size)
    with (snapshot / "parts.arrow").open("rb") as file:
        batches = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        for batch, metadata in map(batches.get_batch_with_custom_metadata, range(batches.num_record_batches)):
            part = rows_to_part(pa.Table.from_batches([batch])).with_vectors(vectors[: len(batch)])
            vectors = vectors[len(batch) :]
            yield part.without_long_rests(), json.loads(metadata[b"path"])


def _remove_unused_snapshots(folder: Path) -> None:
    current = _read_manifest(folder).snapshot if has_index(folder) else None
    for snapshot in folder.glob(SNAPSHOT_PREFIX + "[0-9a-f]" * len(uuid.uuid4().hex)):
        if snapshot.name != current:
            _open_snapshot.cache_clear()
            # Windows keeps a file that a reader has open; the next writer removes it.
            shutil.rmtree(snapshot, ignore_errors=True)


def _flush(*paths: Path) -> None:
    for path in paths:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
