"""Finds the music in folders, and tells it from the copies that Motivic exported there."""

import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from motivic.errors import MotivicError
from motivic.music.notes import ONSET, PITCH, STRIDE
from motivic.music.piece import Piece
from motivic.reading.files import (
    FORMATS,
    HEAD_BYTES,
    MIDI_SUFFIXES,
    MUSICXML_SUFFIXES,
    READER_OF_SUFFIX,
    TABLE_SUFFIXES,
    UNREAD_SUFFIXES,
    is_musicxml,
    read_pieces,
    unread_format,
)
from motivic.reading.limits import MAX_BYTES
from motivic.reading.midi import LABEL_TRACK_PREFIX, is_midi
from motivic.reading.note_list import is_note_list

PATTERNS_MARKER = "Motivic patterns"  # opens a MIDI file that holds only the statements of patterns

_EXPORT_MARK = re.compile(rb"Marked by Motivic, from the music ([0-9a-f]{8})")
_EXPORT_NAME = re.compile(r"(.+)\.(?:labels\.mid|marked\.(?:musicxml|mxl|xml))")
# Files that are no pieces have these endings too, so the first bytes decide.
_JUDGED_BY_HEAD: dict[str, Callable[[bytes], bool]] = {
    "": is_midi,
    ".xml": lambda head: is_musicxml(head) or bool(unread_format(Path(), head)),
    **dict.fromkeys(TABLE_SUFFIXES, is_note_list),
    **dict.fromkeys((".mid", ".midi"), lambda head: PATTERNS_MARKER.encode() not in head),
}


def find_files(paths: Iterable[str | Path]) -> list[Path]:
    """The given files, and the music files under the given folders, each once.

    A folder without music stands for itself, so that it is reported like any other bad input.
    So does notation in a format that is not read, unless it has been exported under the same name.
    A copy with label tracks, or a marked score, is left out of a folder if its music is in another file.
    """
    files: dict[str, Path] = {}
    in_folders = set()
    for path in map(Path, paths):
        found = sorted(_music_under(path)) if os.path.isdir(path) else []  # noqa: PTH112
        in_folders.update(found)
        for file in found or [path]:
            files.setdefault(os.path.abspath(file), file)  # noqa: PTH100
    copies = _copies(in_folders, list(files.values()))
    return [file for file in files.values() if file not in copies]


def refuse_folder(found: Path) -> None:
    """For what `find_files` gave, say why it is a folder, if it is one."""
    if os.path.isdir(found):  # noqa: PTH112
        is_readable = os.access(found, os.R_OK)
        raise MotivicError(f"holds no music files ({FORMATS})" if is_readable else "Permission denied")


def export_mark(piece: Piece) -> str:
    """Text for an export to hold. Its notes may be quantised, so this says which music it is."""
    return f"Marked by Motivic, from the music {_music_key(piece)}"


def _music_under(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    # Links are followed, but never back to where the walk has been, nor up and out of `folder`.
    seen = {folder.resolve(), *folder.resolve().parents}
    for parent, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        visible = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        folders.clear()
        for name in sorted(visible, key=lambda name: Path(parent, name).is_symlink()):
            if (real := Path(parent, name).resolve()) not in seen:
                seen.add(real)
                folders.append(name)
        files = list(filter(_is_music, (Path(parent, name) for name in names if not name.startswith("."))))
        unread = {file for file in files if file.suffix.lower() in UNREAD_SUFFIXES}
        exported = {file.stem for file in files if file not in unread}
        yield from (file for file in files if file not in unread or file.stem not in exported)
    yield from (Path(error.filename) for error in unreadable)


def _is_music(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix not in _JUDGED_BY_HEAD:
        return suffix in READER_OF_SUFFIX or suffix in UNREAD_SUFFIXES
    try:
        return _JUDGED_BY_HEAD[suffix](_head(file, HEAD_BYTES))
    except OSError:
        return True  # such as a link to a missing disk; reading it will say what is wrong


def _head(file: Path, size: int) -> bytes:
    if file.exists() and not file.is_file():
        return b""  # a pipe would never open
    with file.open("rb") as stream:
        return stream.read(size)


def _copies(in_folders: set[Path], files: list[Path]) -> set[Path]:
    """The exports `in_folders` that are named after another of the `files`, or hold the music of one."""
    # A program that saves an export may drop our mark or change its notes, so that only the name is left.
    stems = {file.parent / file.stem for file in files}
    copies = {
        file
        for file in in_folders
        if (name := _EXPORT_NAME.fullmatch(file.name)) and file.parent / name[1] in stems
    }
    exports = {file: keys for file in in_folders - copies if (keys := _exported_music(file))}
    if exports:
        seen = {key for file in files if file not in exports and file not in copies for key in _keys_in(file)}
        for file in sorted(exports, key=lambda file: (file.suffix in MUSICXML_SUFFIXES, file)):
            if exports[file] & seen:
                copies.add(file)
            seen |= exports[file]
    return copies


def _exported_music(file: Path) -> set[str]:
    """The keys of the music that a file was exported from, or none if it is no export."""
    suffix, data = file.suffix.lower(), b""
    with suppress(OSError):
        if suffix in ("", *MIDI_SUFFIXES, *MUSICXML_SUFFIXES):
            data = _head(file, HEAD_BYTES if suffix in MUSICXML_SUFFIXES else MAX_BYTES)
    if mark := _EXPORT_MARK.search(data):
        return {mark[1].decode()}
    return _keys_in(file) if LABEL_TRACK_PREFIX.encode() in data else set()


def _keys_in(file: Path) -> set[str]:
    try:
        return set(map(_music_key, read_pieces(file, on_error=lambda _: None)))
    except MotivicError:
        return set()


def _music_key(piece: Piece) -> str:
    """Equal for the same pitches at the same times from the first note, in any format."""
    notes = piece.pitched_notes
    # No usual note value lies near enough to the rounding's edge to be moved over it by MIDI's ticks.
    steps = np.floor((notes[:, ONSET] - notes[:1, ONSET]) * 12 + 0.45)
    return f"{zlib.crc32(np.unique(steps * STRIDE + np.rint(notes[:, PITCH])).astype('<i8').tobytes()):08x}"
