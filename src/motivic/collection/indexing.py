"""motivic.index"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from motivic.collection import store
from motivic.collection.arguments import Paths, Tracks, as_paths, as_tracks
from motivic.collection.cells import Cells, fit_centres, nearest_centres
from motivic.collection.models import ModelStamp
from motivic.collection.nearest import SHORTLIST_BARS
from motivic.collection.rows import SILENT_BAR
from motivic.collection.shards import SUFFIX, is_shard, read_shard, shard_model
from motivic.collection.snapshot import IndexedFile, Snapshot, SnapshotWriter, write_cells, write_snapshot
from motivic.collection.streaming import Done, Job, embed_files, warn_of
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.errors import MotivicError
from motivic.reading import find_files

# Cells are fitted again once this share of the bars has come since they last were.
REFIT_SHARE = 1 / 3
BARS_PER_BLOCK = 65_536


@dataclass
class IndexUpdate:
    """What `index` did, file by file, and how many bars the index now holds."""

    path: Path
    bar_count: int = 0
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list, repr=False)
    failures: list[str] = field(default_factory=list)


def index(
    paths: Paths,
    out: str | Path,
    *,
    tracks: Tracks = (),
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> IndexUpdate:
    """Add the music, or `embed`'s shards, in `paths` to the index in the folder `out`.

    Of the files that it already holds, changed ones are read again and deleted ones are dropped.
    """
    update = IndexUpdate(Path(out))
    given = [Job(file, () if is_shard(file) else as_tracks(tracks)) for file in _find_inputs(as_paths(paths))]
    with store.writing(update.path):
        manifest, old = store.open_index(update.path) if store.has_index(update.path) else (None, None)
        known = {file.path: file for file in old.files()} if old is not None else {}
        digests = _stale_jobs(given, known, update)
        shards = _shard_models([job for job in digests if is_shard(job.path)], update)
        encoder = _common_encoder(manifest, shards, update.path, model, device, trust_remote_code)
        update.bar_count = len(old or ())
        if digests or update.dropped:
            music = [job for job in digests if not is_shard(job.path)]
            embedded = embed_files(music, encoder, device, trust_remote_code, workers, progress)
            folder = store.new_snapshot_folder(update.path)
            with write_snapshot(folder) as writer:
                for job, tables in _fresh_rows(shards, embedded, update):
                    writer.add_file(_key(job.path), digests[job], list(job.tracks), tables)
                    (update.replaced if _key(job.path) in known else update.added).append(str(job.path))
                kept = _keep_the_rest(writer, old, known, digests, update)
            if update.added or update.replaced or update.dropped:
                _finish(folder, encoder, manifest, old, kept, update)
    warn_of(update.failures)
    return update


def _find_inputs(paths: list[Path]) -> list[Path]:
    """A folder stands for its music or, if it has none, for its shards."""
    files = []
    for path in paths:
        music = find_files([path])
        files += music or sorted(path.rglob(f"[!.]*{SUFFIX}"))
    return files


def _key(path: Path) -> str:
    return str(path.resolve())


def _digest(path: Path) -> str:
    """Empty for an unreadable file, whose reader will say why."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _stale_jobs(given: list[Job], known: dict[str, IndexedFile], update: IndexUpdate) -> dict[Job, str]:
    """The new and changed files with their digests. Notes the unchanged and the deleted in `update`."""
    jobs = {_key(job.path): job for job in given}
    for key, file in known.items():
        if not Path(key).exists():
            update.dropped.append(key)
            jobs.pop(key, None)
        elif key not in jobs:
            jobs[key] = Job(Path(key), tuple(file.tracks))
    stale = {}
    for key, job in jobs.items():
        digest = _digest(job.path)
        if key in known and (known[key].digest, known[key].tracks) == (digest, list(job.tracks)):
            update.unchanged.append(str(job.path))
        else:
            stale[job] = digest
    return stale


def _shard_models(jobs: list[Job], update: IndexUpdate) -> dict[Job, ModelStamp]:
    models = {}
    for job in jobs:
        try:
            models[job] = shard_model(job.path)
        except MotivicError as error:
            update.failures.append(str(error))
    return models


def _common_encoder(
    manifest: store.Manifest | None,
    shards: dict[Job, ModelStamp],
    folder: Path,
    model: str | Path | None,
    device: str,
    trust_remote_code: bool,
) -> Encoder:
    """The encoder that the index, the shards and `model` must all agree on."""
    stamps = {folder: manifest.model} if manifest else {}
    stamps |= {job.path: stamp for job, stamp in shards.items()}
    if not stamps:
        return load_encoder(model, device, trust_remote_code)
    holder, first = next(iter(stamps.items()))
    for path, stamp in stamps.items():
        if stamp.fingerprint != first.fingerprint:
            raise MotivicError(f"{path} was made with the model {stamp}, but {holder} with {first}")
    return first.load(holder, model, device, trust_remote_code)


def _fresh_rows(
    shards: dict[Job, ModelStamp], embedded: Iterator[Done], update: IndexUpdate
) -> Iterator[tuple[Job, Iterator[pa.Table]]]:
    for job in shards:
        yield job, read_shard(job.path)
    for done in embedded:
        update.failures += done.failures
        if len(done.rows):
            yield done.job, iter([done.rows])


def _keep_the_rest(
    writer: SnapshotWriter,
    old: Snapshot | None,
    known: dict[str, IndexedFile],
    digests: dict[Job, str],
    update: IndexUpdate,
) -> list[IndexedFile]:
    """Copy the files that were neither read again nor deleted."""
    if old is None:
        return []
    written = {file.path for file in writer.files}
    # A file that now fails stays unless it has changed: a mistyped --track must not empty the index.
    for job, digest in digests.items():
        key = _key(job.path)
        if key in known and key not in written and digest not in ("", known[key].digest):
            update.dropped.append(key)
    gone = written.union(update.dropped)
    kept = [file for key, file in known.items() if key not in gone]
    for file in kept:
        writer.copy_file(file, old)
    return kept


def _finish(
    folder: Path,
    encoder: Encoder,
    manifest: store.Manifest | None,
    old: Snapshot | None,
    kept: list[IndexedFile],
    update: IndexUpdate,
) -> None:
    """Sort a large index's bars into cells, and make the snapshot current."""
    size = encoder.embed(SILENT_BAR).shape[1]
    new, unfitted = Snapshot(folder, size), 0
    if len(new) > SHORTLIST_BARS:
        centres, labels = None, []
        if manifest and old is not None and old.cells:
            labels = [old.cells.labels[old.rows_of(file)] for file in kept]
            centres = old.cells.centres
            unfitted = manifest.bars_since_fitting + len(new) - sum(map(len, labels))
        if centres is None or unfitted > REFIT_SHARE * len(new):
            centres, labels, unfitted = fit_centres(new.vectors, new.sounding), [], 0
        # The kept files come last in the snapshot.
        fresh = new.vectors[: len(new) - sum(map(len, labels))]
        blocks = (fresh[first : first + BARS_PER_BLOCK] for first in range(0, len(fresh), BARS_PER_BLOCK))
        labels = [nearest_centres(block, centres) for block in blocks] + labels
        write_cells(folder, Cells(centres, np.concatenate(labels)))
    store.commit(update.path, store.Manifest(ModelStamp.of(encoder), size, folder.name, unfitted))
    update.bar_count = len(new)
