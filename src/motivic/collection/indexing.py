"""`motivic.index`: compares what an index holds with what is on the disk, and writes its next state."""

import hashlib
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

from motivic import __version__
from motivic.batch import Input, Job, as_list, find_inputs, input_name, noting_failure, warn_of
from motivic.collection import store
from motivic.collection.barred_parts import BarredPart, embedding_size, searchable_parts
from motivic.collection.embedding import embed_batch
from motivic.collection.migration import common_encoder, current_pieces, with_current_vectors
from motivic.collection.nearest import add_cells
from motivic.collection.shards import SUFFIX, checked_shard_model, is_shard
from motivic.collection.stamps import ModelStamp
from motivic.collection.store import IndexedFile
from motivic.collection.tables import Tables, TableWriter
from motivic.collection.windows import add_windows
from motivic.errors import UsageError
from motivic.output import Result, json_format
from motivic.reading.sources import split_source
from motivic.song import Song, SongOptions, Source, given_options

OUTCOMES = ("added", "replaced", "dropped", "absent", "unchanged")
FILES_NAMED = 20
IN_MEMORY = "memory:"  # starts the "path" of music that came from no file
UNREADABLE = ""  # the digest of a file that is there but cannot be opened


@dataclass(repr=False)
class IndexUpdate(Result):
    """What `index` did with each file, and how many bars the index at `path` now holds. It saves as .json.

    `absent` files cannot be found, but may only be out of reach, so they were kept.
    """

    path: Path
    bar_count: int = 0
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    formats = (json_format("a list of indexed files", r'"source": .*"status": '),)

    def summary(self) -> str:
        lines = []
        for verb, files in (("Dropped", self.dropped), ("Kept, though absent:", self.absent)):
            lines += [f"{verb} {file}" for file in files[:FILES_NAMED]]
            if more := files[FILES_NAMED:]:
                folders = sorted({str(Path(file).parent) for file in more})
                lines.append(f"{verb} {len(more):,} more, in {', '.join(folders)}")
        lines += ["If they are gone for good, take them out by --remove FOLDER."] * bool(self.absent)
        counts = ", ".join(f"{len(getattr(self, outcome)):,} {outcome}" for outcome in OUTCOMES)
        total = f"Files: {counts}, {len(self.failures):,} failed. Bars in {self.path}: {self.bar_count:,}"
        return "\n".join([*lines, total])

    def json_objects(self) -> list[dict[str, Any]]:
        outcomes = ((source, outcome) for outcome in OUTCOMES for source in getattr(self, outcome))
        return [{"format_version": 1, "source": source, "status": status} for source, status in outcomes]

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": 1, **vars(self), "path": str(self.path)}


def index(
    paths: Source | Iterable[Source],
    out: str | Path,
    *,
    remove: str | Path | Iterable[str | Path] = (),
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    workers: int | None = None,
    progress: bool = False,
    **options: Unpack[SongOptions],
) -> IndexUpdate:
    """Build or update a search index.

    Of the files that it already holds, changed ones are read again and deleted ones are dropped.

    Args:
        paths: Folders, shards from `embed`, or whatever `load_song` takes: one, or a list.
        out: The index's folder.
        remove: Files and folders to take out, even if they are gone. A hit's `file` will do.
        model, device, trust_remote_code, workers, progress: As for `embed`. An index keeps to its model.
        **options: `tracks`, `beats`, `metre` and `downbeat`, as for `load_song`. The index remembers them.

    Returns:
        What became of each file.
    """
    update = IndexUpdate(Path(out))
    with store.writing(update.path, progress):
        manifest, old = store.open_index(update.path) if store.has_index(update.path) else (None, None)
        recorded = store.read_files(update.path, manifest) if manifest else []
        home = str(update.path.resolve())
        held = _follow_move(recorded, manifest.home if manifest else home, home)
        wanted = _wanted_files(paths, given_options(options), held)
        for unwanted in as_list(remove):
            wanted = _without(wanted, Path(unwanted))
        to_read, stamps = _compare(wanted, held, update), {update.path: manifest.model} if manifest else {}
        for shard in filter(is_shard, (job.input for job, _ in to_read)):
            with noting_failure(str(shard), update.failures):
                stamps[shard] = checked_shard_model(shard)
        encoder = common_encoder(stamps, model, device, trust_remote_code)
        if is_outdated := bool(manifest and manifest.model.is_replaced_by(encoder)):
            old = old and with_current_vectors(old, stamps[update.path], encoder, progress)
        music = [(job, file) for job, file in to_read if not is_shard(job.input)]
        batch = embed_batch(searchable_parts, [job for job, _ in music], encoder, workers, progress)

        folder, size = store.new_snapshot_folder(update.path), embedding_size(encoder)
        with TableWriter(folder) as writer:
            shards = [
                (job.input, file) for job, file in to_read if is_shard(job.input) and job.input in stamps
            ]
            read = [
                (str(shard), _add(writer, file, current_pieces(shard, stamps[shard], encoder)))
                for shard, file in shards
            ]
            for done, (job, file) in zip(batch, music, strict=True):
                update.failures += done.failures
                read += [(input_name(job.input), _add(writer, file, done.values))] if done.values else []
            kept = _files_to_keep(held, read, update)
            is_outdated |= bool(manifest and manifest.format_version != store.FORMAT_VERSION)
            if read or update.dropped or is_outdated or list(held.values()) != recorded:
                files = [file for _, file in read]
                files += [_add(writer, file, [map(old.part, file.parts)]) for file in kept if old]
                new, unfitted = (
                    Tables(folder, writer.finish(), size),
                    manifest.bars_since_fitting if manifest else 0,
                )
                unfitted = add_cells(writer, new, old, [file.parts for file in kept], unfitted)
                add_windows(new, old, [file.parts for file in kept], workers, progress)
                manifest, old = store.Manifest(ModelStamp.of(encoder), size, folder.name, unfitted, home), new
                store.commit(update.path, manifest, files)
            elif old:
                add_windows(old, None, [], workers, progress)  # the theme encoder may be new
        update.bar_count = len(old.bars) if old else 0
    warn_of(update.failures)
    return update


def _follow_move(files: list[IndexedFile], old_home: str, home: str) -> dict[str, IndexedFile]:
    """The files by their paths, which are new where they were moved or copied along with their index."""

    def moved(path: str) -> str:
        return path and os.path.realpath(Path(home, os.path.relpath(path, old_home)))

    held = {file.path: file for file in files}
    for file in files if home != old_home else ():
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            if (path := moved(file.path)) not in held and _digest(path) == file.digest:
                beats = moved(file.barring.get("beats", ""))
                barring = file.barring | ({"beats": beats} if Path(beats).is_file() else {})
                held[path] = replace(
                    held.pop(file.path), path=path, folder=moved(file.folder), barring=barring
                )
    return held


def _wanted_files(
    sources: Source | Iterable[Source], options: SongOptions, held: dict[str, IndexedFile]
) -> list[tuple[Input, IndexedFile]]:
    """Those that are given and those that are held, each as it now is. A missing one has no digest."""
    listed = as_list(sources)
    named = {Path(os.path.realpath(path)) for path in listed if isinstance(path, str | os.PathLike)}
    wanted: dict[str, tuple[Input, IndexedFile]] = {}

    def want(input: Input, path: str, digest: str | None, given: dict[str, Any]) -> None:
        before, tracks = held.get(path), list(given.pop("tracks", ()))
        # Corrections to a file's bars stay with it until others are given.
        barring = given or (before.barring if before else {})
        if "beats" in barring:
            barring = barring | {"beats": os.path.realpath(barring["beats"])}
        beats = _digest(barring["beats"]) if "beats" in barring else ""
        beats = beats or (before.beats_digest if before and not given else "")
        folder = (before and before.folder) or _indexed_folder(Path(path), named)
        wanted[path] = input, IndexedFile(path, digest, tracks, barring, beats, __version__, folder)

    for input in find_inputs(listed):
        if not isinstance(input, Path):
            digest, own = _digest_in_memory(input), input.options if isinstance(input, Song) else {}
            want(input, f"{IN_MEMORY}{digest[:16]}", digest, {**own, **options})
            continue
        # A folder stands for its music or, if it has none, for its shards.
        for file in (sorted(input.rglob(f"[!.]*{SUFFIX}")) if os.path.isdir(input) else []) or [input]:  # noqa: PTH112
            path = os.path.realpath(file)
            want(file, path, _digest(path), {} if is_shard(file) else {**options})
    for path in sorted(held.keys() - wanted.keys()):
        if path.startswith(IN_MEMORY):
            wanted[path] = Path(path), held[path]
        else:
            want(Path(path), path, _digest(path), {"tracks": held[path].tracks})
    # A whole tune book holds each of its tunes.
    books = {path: split_source(path)[0] for path in wanted}
    return [entry for path, entry in wanted.items() if books[path] == path or books[path] not in wanted]


def _without(wanted: list[tuple[Input, IndexedFile]], unwanted: Path) -> list[tuple[Input, IndexedFile]]:
    # A link may since have taken the place of what was indexed.
    places = {
        unwanted,
        Path(os.path.realpath(unwanted)),
        Path(os.path.realpath(unwanted.parent), unwanted.name),
    }
    rest = [
        (input, file)
        for input, file in wanted
        if places.isdisjoint(
            [Path(file.path), Path(split_source(file.path)[0]), *Path(file.path).parents[:-1]]
        )
    ]
    if len(rest) == len(wanted):
        raise UsageError(f"cannot remove {unwanted}: the index holds nothing from there")
    return rest


def _compare(
    wanted: list[tuple[Input, IndexedFile]], held: dict[str, IndexedFile], update: IndexUpdate
) -> list[tuple[Job, IndexedFile]]:
    """Returns the files that must be read, and notes in `update` what becomes of the others."""
    update.dropped, to_read = sorted(held.keys() - {file.path for _, file in wanted}), []
    occupied = {folder for _, file in wanted if file.digest for folder in Path(file.path).parents}
    for input, file in wanted:
        before = held.get(file.path)
        if before and file.digest is None:
            # It is deleted only if its folder is plainly there. One without music may be a mount point.
            nearest = next(filter(os.path.lexists, Path(file.path).parents), Path())
            is_deleted = nearest in occupied and nearest.is_relative_to(file.folder)
            (update.dropped if is_deleted else update.absent).append(file.path)
        elif file == before:
            update.unchanged.append(input_name(input))
        else:
            # If it fails, it stays unless its contents changed: a mistyped track must not empty the index.
            update.dropped += [file.path] if before and file.digest not in (before.digest, UNREADABLE) else []
            options: Any = {"tracks": file.tracks, **file.barring}
            to_read.append((Job(input, options), file))
    return to_read


def _indexed_folder(file: Path, named: Collection[Path]) -> str:
    """The named folder that holds the file, or the file's own disk if that is mounted inside it."""
    if not any(folder in named for folder in file.parents):
        return str(file.parent)
    return str(next(folder for folder in file.parents if folder in named or os.path.ismount(folder)))


def _digest(source: str) -> str | None:
    """None for a file that is gone. Contents count, as dates survive some edits and not some copies."""
    try:
        with Path(split_source(source)[0]).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return UNREADABLE  # its reader will say why


def _digest_in_memory(music: Any) -> str:
    if not isinstance(music, Song):
        return hashlib.sha256(music.data).hexdigest()
    names = ascii([music.piece.source, *(part.name for part in music.parts)])
    return hashlib.sha256(names.encode() + music.notes.tobytes()).hexdigest()


def _add(writer: TableWriter, file: IndexedFile, pieces: Iterable[Iterable[BarredPart]]) -> IndexedFile:
    first_part = len(writer.names)
    writer.add(
        (part.without_long_rests() for piece in pieces for part in piece if len(part.notes)), file.path
    )
    return replace(file, first_part=first_part, stop_part=len(writer.names))


def _files_to_keep(
    held: dict[str, IndexedFile], read: list[tuple[str, IndexedFile]], update: IndexUpdate
) -> list[IndexedFile]:
    """Settles `update`, now that it is known which files could be read, and under what names."""
    paths = {file.path for _, file in read}
    for name, file in read:
        (update.replaced if file.path in held else update.added).append(name)
    # A folder has moved if all its absent files have just turned up elsewhere, with their names and contents.
    arrived = {(Path(file.path).name, file.digest) for _, file in read if file.path not in held}
    away = {
        held[path].folder for path in update.absent if (Path(path).name, held[path].digest) not in arrived
    }
    moved = [path for path in update.absent if held[path].folder not in away]
    update.dropped = [path for path in update.dropped if path not in paths] + moved
    gone = paths.union(update.dropped)
    update.absent = [path for path in update.absent if path not in gone]
    return [file for path, file in held.items() if path not in gone]
