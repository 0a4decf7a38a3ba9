"""motivic.index"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from motivic.batch import warn_of
from motivic.collection import store
from motivic.collection.arguments import Paths, Tracks, as_paths, as_tracks
from motivic.collection.changes import compare, follow_move
from motivic.collection.models import ModelStamp, common_encoder
from motivic.collection.nearest import SMALL_INDEX_BARS, fit_centres, nearest_cells
from motivic.collection.parts import BarredPart, embedding_size
from motivic.collection.shards import checked_shard_model, is_shard, read_shard
from motivic.collection.store import IndexedFile
from motivic.collection.streaming import Done, Job, embed_files
from motivic.collection.tables import Tables, TableWriter
from motivic.errors import MotivicError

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
    absent: list[str] = field(default_factory=list)  # kept, although they cannot be found
    unchanged: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def outcomes(self) -> dict[str, list[str]]:
        return {name: getattr(self, name) for name in ("added", "replaced", "dropped", "absent", "unchanged")}

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(files):,} {outcome}" for outcome, files in self.outcomes.items())
        return f"Files: {counts}, {len(self.failures):,} failed. Bars in {self.path}: {self.bar_count:,}"


def index(
    paths: Paths,
    out: str | Path,
    *,
    remove: Paths = (),
    tracks: Tracks = (),
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> IndexUpdate:
    """Add the music, or `embed`'s shards, in `paths` to the index in the folder `out`.

    Of the files that it already holds, changed ones are read again. Deleted ones are dropped, and so are the
    files and folders in `remove`.
    """
    update = IndexUpdate(Path(out))
    with store.writing(update.path, progress):
        manifest, old = store.open_index(update.path) if store.has_index(update.path) else (None, None)
        home, held = str(update.path.resolve()), store.read_files(update.path, manifest) if manifest else []
        followed = follow_move(held, manifest.home, home) if manifest else held
        known, moved = {file.path: file for file in followed}, followed != held
        changes = compare(as_paths(paths), as_tracks(tracks), known, as_paths(remove))
        update.unchanged, update.absent = changes.unchanged, changes.absent
        update.bar_count = len(old.bars) if old else 0
        shards = _shard_models(filter(lambda job: is_shard(job.path), changes.to_read), update)
        stamps = {update.path: manifest.model} if manifest else {}
        stamps |= {job.path: stamp for job, stamp in shards.items()}
        encoder = common_encoder(stamps, model, device, trust_remote_code)
        if changes.to_read or changes.outdated or moved:
            music = [job for job in changes.to_read if not is_shard(job.path)]
            embedded = embed_files(music, encoder, device, trust_remote_code, workers, progress)
            folder, size = store.new_snapshot_folder(update.path), embedding_size(encoder)
            with TableWriter(folder) as writer:
                files = []
                for job, parts in _fresh_parts(shards, embedded, update):
                    files.append(_add(writer, changes.to_read[job], parts))
                    (update.replaced if files[-1].path in known else update.added).append(str(job.path))
                kept = _files_to_keep(known, files, changes.outdated, update)
                if files or update.dropped or moved:
                    files += [_add(writer, file, _held_parts(old, file)) for file in kept if old]
                    writer.finish_parts()
                    new = Tables(writer.arrays(), size)
                    current = manifest and manifest.format_version == store.FORMAT_VERSION
                    unfitted = manifest.bars_since_fitting if manifest else 0
                    unfitted = _sort_into_cells(writer, new, old if current else None, kept, unfitted)
                    update.bar_count = len(writer.arrays()["bars"])
                    manifest = store.Manifest(ModelStamp.of(encoder), size, folder.name, unfitted, home)
                    store.commit(update.path, manifest, files)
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


def _fresh_parts(
    shards: Iterable[Job], embedded: Iterable[Done], update: IndexUpdate
) -> Iterator[tuple[Job, Iterable[BarredPart]]]:
    for job in shards:
        yield job, read_shard(job.path)
    for done in embedded:
        update.failures += done.failures
        if done.parts:
            yield done.job, done.parts


def _held_parts(tables: Tables, file: IndexedFile) -> Iterator[BarredPart]:
    for part in map(tables.part, range(file.first_part, file.stop_part)):
        # Format 1 has a vector for every bar, even a silent one.
        yield (
            part.with_vectors(part.vectors[part.vector_rows])
            if len(tables.vectors) == len(tables.bars)
            else part
        )


def _add(writer: TableWriter, file: IndexedFile, parts: Iterable[BarredPart]) -> IndexedFile:
    first_part = len(writer.names)
    writer.add((part.without_long_rests() for part in parts if len(part.notes)), file.path)
    return replace(file, first_part=first_part, stop_part=len(writer.names))


def _files_to_keep(
    known: dict[str, IndexedFile], fresh: list[IndexedFile], outdated: list[str], update: IndexUpdate
) -> list[IndexedFile]:
    """A file that failed stays unless it is outdated: a mistyped track must not empty the index."""
    paths, digests = {file.path for file in fresh}, {file.digest for file in fresh if file.path not in known}
    # An absent file whose very content has just turned up elsewhere has moved.
    moved = [path for path in update.absent if known[path].digest in digests and "#" not in Path(path).suffix]
    update.dropped = [path for path in outdated if path not in paths] + moved
    gone = paths.union(update.dropped)
    update.absent = [path for path in update.absent if path not in gone]
    return [file for path, file in known.items() if path not in gone]


def _sort_into_cells(
    writer: TableWriter, new: Tables, old: Tables | None, kept: list[IndexedFile], unfitted: int
) -> int:
    """Give a large index its cells, and return how many bars have now come since they were fitted."""
    if len(new.bars) <= SMALL_INDEX_BARS:
        return 0
    cells = []
    if old and len(old.cells):
        cells = [old.cells[old.part_edges[file.first_part] : old.part_edges[file.stop_part]] for file in kept]
    unfitted += len(new.bars) - sum(map(len, cells))
    if old and unfitted <= REFIT_SHARE * len(new.bars):
        centres = old.centres
    else:
        centres, cells, unfitted = fit_centres(new), [], 0
    writer.append("centres", centres)
    fresh = nearest_cells(new, len(new.bars) - sum(map(len, cells)), centres)
    writer.append("cells", np.concatenate([fresh, *cells]))
    return unfitted
