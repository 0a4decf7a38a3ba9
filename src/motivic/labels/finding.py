"""Finds and reads the labels that belong to a song."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from motivic.errors import MotivicError, UsageError
from motivic.labels.matching import BarLabels
from motivic.labels.table import labels_from_table
from motivic.labels.tracks import labels_from_midi, labels_from_tracks
from motivic.reading import find_files
from motivic.reading.files import MIDI_SUFFIXES, TABLE_SUFFIXES
from motivic.reading.limits import read_bytes
from motivic.reading.midi import is_midi, read_midi
from motivic.reading.sources import naming, split_source
from motivic.song import Song


def read_labels(path: str | Path, song: Song) -> list[BarLabels]:
    """For each of the song's parts, a label or None for each bar, from a MIDI file or a table."""
    with naming(path):
        data = read_bytes(path)
        if not (is_midi(data) or Path(path).suffix.lower() in MIDI_SUFFIXES):
            return labels_from_table(data, song)
        pieces = read_midi(data, str(path))
        if len(pieces) != 1:
            raise MotivicError("is not one song; save it as MIDI type 1")
        return labels_from_midi(pieces[0], song)


def find_labels(song: Song, labels: str | Path | None = None) -> list[BarLabels] | None:
    """From the file `labels`, the song's namesake in the folder `labels`, or its own label tracks."""
    if labels is not None and not Path(labels).is_dir():
        return read_labels(labels, song)
    if labels is not None and (files := _namesakes(song, Path(labels))):
        first, *others = (read_labels(file, song) for file in files)
        if any(_grouping(other) != _grouping(first) for other in others):
            listing = " and ".join(map(str, files))
            raise MotivicError(
                f"{song.piece.source}: its labels differ in {listing}; keep the corrected one only"
            )
        return first
    if not song.piece.label_tracks:
        return None
    with naming(song.piece.source):
        return labels_from_tracks(song.piece.label_tracks, song)


def songs_to_label(paths: Sequence[Path], labels: Path | None) -> list[Path]:
    """The music under `paths`. Label files may lie among it, but they are not music."""
    files = find_files(paths)
    if labels and not any(path.resolve().is_relative_to(labels.resolve()) for path in paths):
        files = [file for file in files if not file.resolve().is_relative_to(labels.resolve())]
    if not files:
        raise UsageError(f"found no music outside --labels {labels}")
    if labels and labels.is_file() and len(files) > 1:
        raise UsageError(f"--labels {labels} can label one song only: give a folder of label files")
    return files


def _grouping(parts: list[BarLabels]) -> list[list[int | None]]:
    """Which bars go together, whatever their motifs are called."""
    return [[None if label is None else labels.index(label) for label in labels] for labels in parts]


def _namesakes(song: Song, folder: Path) -> list[Path]:
    """The label files named after the song. Of equal names, those whose folders are most like the song's."""
    file, number = split_source(song.piece.source)
    own = Path(file).resolve()
    name = f"{re.escape(Path(file).stem)}(?:{re.escape(Path(file).suffix)})?" + (
        f"[#_-]{number}" if number else ""
    )
    # Of two songs with one name, the second's files are written with its folder's name in front.
    prefix = f"{own.parent.name}-"
    pattern = re.compile(rf"({re.escape(prefix)})?{name}(?:[._ -](?:labels?|bars|motifs))?", re.IGNORECASE)
    found = [
        path
        for parent, _, names in os.walk(folder)
        for stem, suffix in map(os.path.splitext, sorted(names))
        if suffix.lower() in (*MIDI_SUFFIXES, *TABLE_SUFFIXES) and pattern.fullmatch(stem)
        if (path := Path(parent, stem + suffix)).resolve() != own
    ]

    def likeness(path: Path) -> tuple[int, int]:
        pairs = zip(reversed(own.parent.parts), reversed(path.resolve().parent.parts), strict=False)
        shared_folders = [*(ours == theirs for ours, theirs in pairs), False].index(False)
        return shared_folders, path.name.startswith(prefix + Path(file).stem)

    best = max(map(likeness, found), default=None)
    return [path for path in found if likeness(path) == best]
