"""Finds and reads the labels that belong to a song."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from uuid import UUID, uuid4

from motivic.arrays import NONE, middles
from motivic.batch import Input, collect
from motivic.errors import MotivicError, UsageError
from motivic.labels.alignment import Alignment
from motivic.labels.label_file import LabelFile, OtherMusicError, part_indexes
from motivic.labels.merging import merged
from motivic.labels.midi import read_label_midi, read_label_tracks
from motivic.labels.placing import Corrections, place
from motivic.labels.stored_analysis import JSON_SUFFIXES, read_analysis
from motivic.labels.table import read_table
from motivic.layers.findings import Findings
from motivic.layers.motifs import BarLabels
from motivic.reading.files import MIDI_SUFFIXES, TABLE_SUFFIXES
from motivic.reading.folders import find_files
from motivic.reading.limits import read_bytes
from motivic.reading.midi import is_midi
from motivic.reading.sources import WHOLE, naming, split_source
from motivic.song import Song, SongOptions, load_song

# A browser saves a second download as "song.labels (1).json", which must not be passed over.
_TAG = re.compile(r"[._ -](labels?|bars|motifs)( ?\(\d+\))?$")


class LabelsWarning(UserWarning):
    """Some labels were moved or left out, as where their music has changed."""


@dataclass(frozen=True)
class LabelSource:
    """A label file, or a folder of them. Each process lists that once, however many songs the run has."""

    path: Path
    run: UUID = field(default_factory=uuid4)

    @classmethod
    def at(cls, path: str | Path | None) -> "LabelSource | None":
        return None if path is None else cls(Path(path))


def find_labels(song: Song, labels: str | Path | None = None) -> list[BarLabels] | None:
    """The motifs that the user gave for a song.

    Args:
        song: The piece.
        labels: A MIDI file with label tracks, a table of bars or an analysis file; or a folder that has one
            of these under the song's name. Failing that, the song's own label tracks are read.

    Returns:
        For each of the song's parts, a label or None for each bar. None if the song has no labels.
        If its music has changed since they were made, they move with it, and a warning says so. A new bar has
        a label only if it repeats a labelled one.
    """
    given = find_corrections(Findings(song, ["motifs"]), LabelSource.at(labels))
    if not given or not given.labels:
        return None
    _warn(song, given.cautions)
    own = given.found.song
    parts = part_indexes(song, dict(zip((part.name for part in own.parts), given.labels, strict=True)))
    bars = Alignment.unmoved(own.grid.edges).bars_at(middles(song.grid.edges)).tolist()
    return [
        [None if bar == NONE or part not in parts else parts[part][bar] for bar in bars]
        for part in range(len(song.parts))
    ]


def find_corrections(found: Findings, labels: LabelSource | None) -> Corrections | None:
    """As `find_labels`, but on the labels' own bars, and with each layer that `found` wants."""
    if labels and not labels.path.is_dir():
        return _read_corrections(labels.path, found)
    if labels and (given := _in_folder(found, labels)):
        return given
    piece = found.song.piece
    if not piece.label_tracks:
        return None
    with naming(piece.source):
        return place(read_label_tracks(piece.label_tracks, found.song), found, piece.source)


def songs_to_label(paths: Sequence[Path], labels: Path | None) -> list[Input]:
    """The music under `paths`. Label files may lie among it, but they are not music."""
    files = find_files(paths)
    if labels and not any(path.resolve().is_relative_to(labels.resolve()) for path in paths):
        files = [file for file in files if not file.resolve().is_relative_to(labels.resolve())]
    if not files:
        raise UsageError(f"found no music outside the labels in {labels}")
    if labels and labels.is_file() and labels.suffix.lower() not in JSON_SUFFIXES and len(files) > 1:
        raise UsageError(f"{labels} can label one song only: give a folder of label files")
    return list(files)


def labelled_songs(
    paths: Sequence[Path], labels: Path | None, options: SongOptions
) -> tuple[list[tuple[Song, list[BarLabels] | None]], list[str]]:
    """Each song under `paths` with its labels, on their own bars, and a message for each failure."""
    work = partial(_labelled, labels=LabelSource.at(labels))
    songs, failures = collect(work, songs_to_label(paths, labels), options, progress=True)
    for song, _, cautions in songs:
        _warn(song, cautions)
    return [each[:2] for each in songs], failures


def _labelled(song: Song, labels: LabelSource | None) -> tuple[Song, list[BarLabels] | None, list[str]]:
    given = find_corrections(Findings(song, ["motifs"]), labels)
    return (given.found.song, given.labels, given.cautions) if given else (load_song(song), None, [])


def _warn(song: Song, cautions: list[str]) -> None:
    for caution in cautions:
        warnings.warn(f"{song.piece.source}: {caution}", LabelsWarning, stacklevel=3)


def _read_corrections(path: Path, found: Findings) -> Corrections:
    piece = found.song.piece
    with naming(path):
        try:
            return place(_read_label_file(path, found.song), found, path)
        except OtherMusicError as error:
            if not piece.movement_measures:
                raise
            # Release 0.2.0 read all the movements of a score as one piece.
            whole = f"{split_source(piece.source)[0]}#{WHOLE}"
            raise OtherMusicError(
                f"was not made for this movement; if it is for all of them together, name the music {whole}"
            ) from error


def _read_label_file(path: Path, song: Song) -> LabelFile:
    if path.suffix.lower() in JSON_SUFFIXES:
        return read_analysis(path, song)
    data = read_bytes(path)
    read = read_label_midi if is_midi(data) or path.suffix.lower() in MIDI_SUFFIXES else read_table
    return read(data, song)


def _in_folder(found: Findings, folder: LabelSource) -> Corrections | None:
    """From all the likeliest namesakes that were made for this music."""
    refusals = {}
    music, number = split_source(found.song.piece.source)
    of_whole_score = _namesakes(music, None, folder) if found.song.piece.movement_measures else []
    for files in _namesakes(music, number, folder) or of_whole_score:
        versions = {}
        for file in files:
            try:
                versions[file] = _read_corrections(file, found)
            except OtherMusicError as error:
                refusals[file] = error
        if versions:
            given = merged(versions)
            given.cautions.extend(
                f"{file.name} was made for other music, and is not used."
                for file in files
                if file in refusals
            )
            return given
    if refusals:
        raise next(iter(refusals.values()))
    return None


def _namesakes(file: str, number: int | None, folder: LabelSource) -> list[list[Path]]:
    """The label files named after the song, in groups: first those whose folders are most like the song's."""
    own, stem = Path(file).resolve(), Path(file).stem
    # Of two songs with one name, the second's files are written with its folder's name in front.
    prefix = f"{own.parent.name}-"
    ends = [f"{sign}{number}" for sign in "#_-"] if number else [""]
    names = ("".join(words).lower() for words in product(("", prefix), [stem], ("", Path(file).suffix), ends))
    files, groups = _label_files(folder), defaultdict(list)
    for path in sorted({path for name in names for path in files.get(name, ())}):
        if path.resolve() != own and (path.suffix.lower() not in JSON_SUFFIXES or _is_analysis(path)):
            pairs = zip(reversed(own.parent.parts), reversed(path.resolve().parent.parts), strict=False)
            shared_folders = [*(ours == theirs for ours, theirs in pairs), False].index(False)
            groups[shared_folders, path.name.startswith(prefix + stem)].append(path)
    return [groups[likeness] for likeness in sorted(groups, reverse=True)]


@lru_cache(maxsize=1)
def _label_files(folder: LabelSource) -> dict[str, list[Path]]:
    """By their names in lower case, without the ending, and with and without a tag such as ".labels"."""
    files = defaultdict(list)
    for path in (Path(parent, name) for parent, _, names in os.walk(folder.path) for name in names):
        if path.suffix.lower() in (*MIDI_SUFFIXES, *TABLE_SUFFIXES, *JSON_SUFFIXES):
            for name in {path.stem.lower(), _TAG.sub("", path.stem.lower())}:
                files[name].append(path)
    return files


def _is_analysis(path: Path) -> bool:
    with suppress(MotivicError):
        return b'"format_version"' in (data := read_bytes(path)) and b'"method"' in data
    return True  # reading it will say what is wrong
