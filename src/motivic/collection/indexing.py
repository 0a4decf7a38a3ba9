"""motivic.index"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from motivic.collection import store
from motivic.collection.arguments import Paths, Tracks, as_paths, as_tracks
from motivic.collection.cells import Cells, fit_centres, nearest_centres
from motivic.collection.changes import Changes, compare, follow_move, key
from motivic.collection.models import ModelStamp, common_encoder
from motivic.collection.nearest import SMALL_INDEX_BARS
from motivic.collection.rows import SILENT_BAR
from motivic.collection.shards import checked_shard_model, is_shard, read_shard
from motivic.collection.snapshot import IndexedFile, Snapshot, write_cells, write_snapshot
from motivic.collection.streaming import Done, Job, embed_files
from motivic.errors import MotivicError
from motivic.reading.batches import warn_of

# The cells are fitted again once this share of the bars has come since they last were.
REFIT_SHARE = 1 / 3


@dataclass
class IndexUpdate:
    """What `index` did, file by file, and how many bars the index now holds."""

    path: Path
    bar_count: int = 0
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def outcomes(self) -> dict[str, list[str]]:
        return {name: getattr(self, name) for name in ("added", "replaced", "dropped", "unchanged")}

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(files):,} {outcome}" for outcome, files in self.outcomes.items())
        return f"Files: {counts}, {len(self.failures):,} failed. Bars in {self.path}: {self.bar_count:,}"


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
    with store.writing(update.path, progress):
        manifest, old = store.open_index(update.path) if store.has_index(update.path) else (None, None)
        home, files = str(update.path.resolve()), old.files() if old else []
        followed = follow_move(files, manifest.home, home) if manifest else files
        known, moved = {file.path: file for file in followed}, followed != files
        changes = compare(as_paths(paths), as_tracks(tracks), known)
        update.unchanged, update.bar_count = changes.unchanged, old.bar_count if old else 0
        shards = _shard_models(filter(lambda job: is_shard(job.path), changes.to_read), update)
        stamps = {update.path: manifest.model} if manifest else {}
        stamps |= {job.path: stamp for job, stamp in shards.items()}
        encoder = common_encoder(stamps, model, device, trust_remote_code)
        if changes.to_read or changes.outdated or moved:
            music = [job for job in changes.to_read if not is_shard(job.path)]
            embedded = embed_files(music, encoder, device, trust_remote_code, workers, progress)
            folder = store.new_snapshot_folder(update.path)
            kept = _write(folder, _fresh_rows(shards, embedded, update), changes, old, known, update)
            if update.added or update.replaced or update.dropped or moved:
                new = Snapshot(folder, encoder.embed(SILENT_BAR).shape[1])
                unfitted = _sort_into_cells(new, old, kept, manifest.bars_since_fitting if manifest else 0)
                stamp = ModelStamp.of(encoder)
                store.commit(
                    update.path, store.Manifest(stamp, new.vectors.shape[1], folder.name, unfitted, home)
                )
                update.bar_count = new.bar_count
    warn_of(update.failures)
    return update


def _shard_models(jobs: Iterable[Job], update: IndexUpdate) -> dict[Job, ModelStamp]:
    models = {}
    for job in jobs:
        try:
            models[job] = checked_shard_model(job.path)
        except MotivicError as error:
            update.failures.append(str(error))
    return models


def _fresh_rows(
    shards: Iterable[Job], embedded: Iterable[Done], update: IndexUpdate
) -> Iterator[tuple[Job, Iterable[pa.Table]]]:
    for job in shards:
        yield job, read_shard(job.path)
    for done in embedded:
        update.failures += done.failures
        if len(done.rows):
            yield done.job, [done.rows]


def _write(
    folder: Path,
    fresh: Iterable[tuple[Job, Iterable[pa.Table]]],
    changes: Changes,
    old: Snapshot | None,
    known: dict[str, IndexedFile],
    update: IndexUpdate,
) -> list[IndexedFile]:
    """Write the files just read, and after them those kept from `old`, which are returned."""
    with write_snapshot(folder) as writer:
        for job, tables in fresh:
            writer.add_file(key(job), changes.to_read[job], list(job.tracks), tables)
            (update.replaced if key(job) in known else update.added).append(str(job.path))
        if not old:
            return []
        # A file that failed stays unless it is outdated: a mistyped --track must not empty the index.
        written = {file.path for file in writer.files}
        update.dropped = [path for path in changes.outdated if path not in written]
        gone = written.union(update.dropped)
        kept = [file for path, file in known.items() if path not in gone]
        for file in kept:
            writer.copy_file(file, old)
        return kept


def _sort_into_cells(new: Snapshot, old: Snapshot | None, kept: list[IndexedFile], unfitted: int) -> int:
    """Give a large index its cells, and return how many bars have now come since they were fitted."""
    if new.bar_count <= SMALL_INDEX_BARS:
        return 0
    if old and old.cells:
        labels = [old.cells.labels[old.rows_of(file)] for file in kept]
        fresh = new.vectors[: new.bar_count - sum(map(len, labels))]
        if unfitted + len(fresh) <= REFIT_SHARE * new.bar_count:
            labels.insert(0, nearest_centres(fresh, old.cells.centres))
            write_cells(new.folder, Cells(old.cells.centres, np.concatenate(labels)))
            return unfitted + len(fresh)
    centres = fit_centres(new.vectors, new.sounding)
    write_cells(new.folder, Cells(centres, nearest_centres(new.vectors, centres)))
    return 0
