"""Finds and reads the labels that belong to a song."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from motivic.batch import Input, collect
from motivic.errors import MotivicError, UsageError
from motivic.labels.matching import OtherMusicError, from_stored_bars
from motivic.labels.midi import labels_from_midi, labels_from_tracks
from motivic.labels.stored_analysis import JSON_SUFFIXES, Entry, entry_for, labels_from_entry, read_entries
from motivic.labels.table import labels_from_table
from motivic.layers.motifs import BarLabels
from motivic.music.piece import WrittenBars
from motivic.reading.files import MIDI_SUFFIXES, TABLE_SUFFIXES
from motivic.reading.folders import find_files
from motivic.reading.limits import read_bytes
from motivic.reading.midi import is_midi, read_midi
from motivic.reading.sources import WHOLE, naming, split_source
from motivic.song import Song, SongOptions, load_song


class Corrections(NamedTuple):
    song: Song  # on the bars that the labels were made for
    motifs: list[BarLabels] | None  # of each part; None for an analysis without that layer
    analysis: Entry | None = None  # where they come from an analysis file, which has the other layers too


def find_labels(song: Song, labels: str | Path | None = None) -> list[BarLabels] | None:
    """The motifs that the user gave for a song.

    Args:
        song: The piece.
        labels: A MIDI file with label tracks, a table of bars or an analysis file; or a folder that has one
            of these under the song's name. Failing that, the song's own label tracks are read.

    Returns:
        For each of the song's parts, a label or None for each bar. None if the song has no labels.
    """
    if not (found := find_corrections(song, labels)) or not found.motifs:
        return None
    return from_stored_bars(song, WrittenBars(found.song.grid.edges, found.song.grid.numbers), found.motifs)


def find_corrections(song: Song, labels: str | Path | None) -> Corrections | None:
    """As `find_labels`, but on the labels' own bars."""
    if labels is not None and not Path(labels).is_dir():
        return _read_corrections(Path(labels), song)
    if labels is not None and (found := _in_folder(song, Path(labels))):
        return found
    if not song.piece.label_tracks:
        return None
    with naming(song.piece.source):
        return Corrections(*labels_from_tracks(song.piece.label_tracks, song))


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
    return collect(partial(_labelled, labels=labels), songs_to_label(paths, labels), options, progress=True)


def _labelled(song: Song, labels: Path | None) -> tuple[Song, list[BarLabels] | None]:
    found = find_corrections(song, labels)
    return (found.song, found.motifs) if found else (load_song(song), None)


@contextmanager
def _advising_on_movements(song: Song) -> Iterator[None]:
    """Labels may have been made for all the movements of a score as one piece, as 0.2.0 read them."""
    try:
        yield
    except OtherMusicError as error:
        if not song.piece.movement_measures:
            raise
        whole = f"{split_source(song.piece.source)[0]}#{WHOLE}"
        raise OtherMusicError(
            f"was not made for this movement; if it is for all of them together, name the music {whole}"
        ) from error


def _read_corrections(path: Path, song: Song) -> Corrections:
    with naming(path), _advising_on_movements(song):
        if path.suffix.lower() in JSON_SUFFIXES:
            entry = entry_for(song, read_entries(path))
            return Corrections(*labels_from_entry(entry, song), entry)
        data = read_bytes(path)
        if not (is_midi(data) or path.suffix.lower() in MIDI_SUFFIXES):
            return Corrections(*labels_from_table(data, song))
        pieces = read_midi(data, str(path))
        if len(pieces) != 1:
            raise MotivicError("is not one song; save it as MIDI type 1")
        return Corrections(*labels_from_midi(pieces[0], song))


def _in_folder(song: Song, folder: Path) -> Corrections | None:
    """From the likeliest namesakes that were made for this music. A table or MIDI file goes before JSON."""
    refusal = None
    file, number = split_source(song.piece.source)
    of_whole_score = _namesakes(file, None, folder) if song.piece.movement_measures else []
    for files in _namesakes(file, number, folder) or of_whole_score:
        found = {}
        for path in files:
            try:
                found[path] = _read_corrections(path, song)
            except OtherMusicError as error:
                refusal = refusal or error
        versions = [(each.analysis, _grouping(each.motifs or [])) for each in found.values()]
        if any(version != versions[0] for version in versions):
            listing = " and ".join(map(str, found))
            raise MotivicError(
                f"{song.piece.source}: its labels differ in {listing}; keep the corrected one only"
            )
        if found:
            return next(iter(found.values()))
    if refusal:
        raise refusal
    return None


def _grouping(parts: list[BarLabels]) -> list[int | None]:
    """Which bars go together, whatever their motifs are called."""
    return [labels.index(label) if label else None for labels in parts for label in labels]


def _namesakes(file: str, number: int | None, folder: Path) -> list[list[Path]]:
    """The label files named after the song, in groups: first those whose folders are most like the song's."""
    own, stem = Path(file).resolve(), Path(file).stem
    name = f"{re.escape(stem)}(?:{re.escape(Path(file).suffix)})?" + (f"[#_-]{number}" if number else "")
    # Of two songs with one name, the second's files are written with its folder's name in front.
    prefix = f"{own.parent.name}-"
    endings = "|".join(map(re.escape, [*MIDI_SUFFIXES, *TABLE_SUFFIXES, *JSON_SUFFIXES]))
    # A browser saves a second download as "song.labels (1).json", which must not be passed over.
    tag = r"[._ -](labels?|bars|motifs)( ?\(\d+\))?"
    pattern = re.compile(rf"(?i)({re.escape(prefix)})?{name}({tag})?({endings})")
    groups: dict[tuple[int, bool, bool], list[Path]] = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in sorted(filter(pattern.fullmatch, names))):
            is_json = path.suffix.lower() in JSON_SUFFIXES
            if path.resolve() != own and (not is_json or _is_analysis(path)):
                pairs = zip(reversed(own.parent.parts), reversed(path.resolve().parent.parts), strict=False)
                shared_folders = [*(ours == theirs for ours, theirs in pairs), False].index(False)
                likeness = shared_folders, path.name.startswith(prefix + stem), not is_json
                groups.setdefault(likeness, []).append(path)
    return [groups[likeness] for likeness in sorted(groups, reverse=True)]


def _is_analysis(path: Path) -> bool:
    with suppress(MotivicError):
        return b'"format_version"' in (data := read_bytes(path)) and b'"method"' in data
    return True  # reading it will say what is wrong
