"""From what a user hands in to pieces: finds the music in folders, and gives each file to its reader."""

import io
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from motivic.arrays import Floats
from motivic.errors import MotivicError, UsageError
from motivic.music.notes import ONSET, PITCH
from motivic.music.piece import Piece
from motivic.reading.limits import MAX_BYTES, MAX_MUSICXML_BYTES, check_size, read_bytes
from motivic.reading.midi import LABEL_TRACK_PREFIX, is_midi
from motivic.reading.note_list import is_note_list
from motivic.reading.sources import naming, split_source

MIDI_SUFFIXES = (".mid", ".midi", ".kar", ".rmi", ".smf")
TABLE_SUFFIXES = (".csv", ".tsv")
UNTITLED = "untitled"
PATTERNS_MARKER = "Motivic patterns"  # opens a MIDI file that holds only the statements of patterns

_HEAD_BYTES = 4096
_FORMATS = "MIDI, ABC, MusicXML, kern or note-list CSV"


def _is_musicxml(head: bytes) -> bool:
    return b"<score-" in head.replace(b"\0", b"")


# Each reader's module, the endings of its files, and how its contents are known without an ending.
_READERS: dict[str, tuple[tuple[str, ...], Callable[[bytes], object]]] = {
    "midi": (MIDI_SUFFIXES, is_midi),
    "musicxml": (
        (".musicxml", ".mxl", ".xml"),
        lambda data: (
            _is_musicxml(data[:_HEAD_BYTES]) or (data[:2] == b"PK" and b"META-INF/container" in data)
        ),
    ),
    "kern": ((".krn", ".kern"), lambda data: re.search(rb"\*\*kern\s", data.replace(b"\0", b""))),
    "abc": ((".abc",), lambda data: re.search(rb"(?:\A|[\r\n])[ \t]*K:", data.replace(b"\0", b""))),
    "note_list": (TABLE_SUFFIXES, lambda data: is_note_list(data[:_HEAD_BYTES])),
}
_READER_OF_SUFFIX = {suffix: name for name, (suffixes, _) in _READERS.items() for suffix in suffixes}
# Files that are no pieces have these endings too, so in a folder the first bytes decide.
_JUDGED_BY_HEAD: dict[str, Callable[[bytes], bool]] = {
    "": is_midi,
    ".xml": _is_musicxml,
    **dict.fromkeys(TABLE_SUFFIXES, is_note_list),
    **dict.fromkeys((".mid", ".midi"), lambda head: PATTERNS_MARKER.encode() not in head),
}


@dataclass(frozen=True)
class InMemory:
    """The contents of a file, under the name that results and messages give it."""

    data: bytes
    name: str

    def __str__(self) -> str:
        return self.name


def as_file(source: Any, name: str = UNTITLED) -> Path | InMemory:
    """A path as it is. Bytes, an open file, a symusic.Score or a PrettyMIDI as contents called `name`."""
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if isinstance(source, InMemory):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return InMemory(bytes(source), name)
    if hasattr(source, "dumps_midi"):
        return InMemory(source.dumps_midi(), name)
    if hasattr(source, "instruments") and hasattr(source, "write"):
        source.write(file := io.BytesIO())
        return InMemory(file.getvalue(), name)
    if hasattr(source, "read"):
        own_name = getattr(source, "name", None)
        name = own_name if isinstance(own_name, str) else name
        try:
            data = source.read(MAX_MUSICXML_BYTES + 1)
        except (OSError, ValueError) as error:
            raise MotivicError(f"{name}: cannot read it; open it with mode 'rb'") from error
        return InMemory(data.encode() if isinstance(data, str) else data, name)
    raise UsageError(
        f"a piece is a path, bytes, an open file, a symusic.Score, a PrettyMIDI or a Song, "
        f"not {type(source).__name__}"
    )


def read_pieces(source: Any, on_error: Callable[[MotivicError], None] | None = None) -> list[Piece]:
    """Every piece in a file: usually one, but an ABC file may hold many tunes.

    Args:
        source: Whatever `as_file` takes. The path "tunes.abc#2" names the second piece of "tunes.abc".
        on_error: Takes the error of each piece that cannot be read, so that the others are still returned.
    """
    file = as_file(source)
    name, wanted = split_source(file) if isinstance(file, Path) else (file.name, None)
    with naming(name):
        found = _read(name, file.data if isinstance(file, InMemory) else _file_bytes(Path(name)))
        if not found:
            raise MotivicError("has no notes")
        if wanted is not None and not 1 <= wanted <= len(found):
            raise MotivicError(f"has no piece #{wanted}; it holds {len(found)}")
    pieces = []
    for number, piece in enumerate(found, 1):
        if wanted not in (None, number):
            continue
        own_name = f"{name}#{number}" if len(found) > 1 else name
        if isinstance(piece, Piece):
            pieces.append(replace(piece, source=own_name))
        elif on_error:
            on_error(MotivicError(f"{own_name}: {piece}"))
        else:
            raise MotivicError(f"{own_name}: {piece}")
    return pieces


def read_piece(source: Any) -> Piece:
    """The one piece in whatever `read_pieces` takes."""
    file, failures = as_file(source), list[MotivicError]()
    pieces = read_pieces(file, on_error=failures.append)
    if (count := len(pieces) + len(failures)) > 1:
        advice = f"choose one by adding #1 to #{count} to its name" if isinstance(file, Path) else "give one"
        raise MotivicError(f"{file}: holds {count} pieces; {advice}")
    if failures:
        raise failures[0]
    return pieces[0]


def _file_bytes(file: Path) -> bytes:
    if not os.path.isdir(file):  # noqa: PTH112
        is_musicxml = _READER_OF_SUFFIX.get(file.suffix.lower()) == "musicxml"
        return read_bytes(file, MAX_MUSICXML_BYTES if is_musicxml else MAX_BYTES)
    if not os.access(file, os.R_OK):
        raise MotivicError("Permission denied")
    if any(_music_under(file)):
        raise MotivicError("is a folder; name one of its files")
    raise MotivicError(f"holds no music files ({_FORMATS})")


def _read(name: str, data: bytes) -> list[Piece | MotivicError]:
    if not data:
        raise MotivicError("is empty")
    reader = "midi" if is_midi(data) else _READER_OF_SUFFIX.get(Path(name).suffix.lower())
    reader = reader or next((name for name, (_, holds) in _READERS.items() if holds(data)), None)
    check_size(len(data), MAX_MUSICXML_BYTES if reader == "musicxml" else MAX_BYTES)
    if not reader:
        raise MotivicError(f"is not {_FORMATS}; export it as one of these")
    # Readers load on demand, which spares MIDI users their start-up time.
    return getattr(import_module(f"motivic.reading.{reader}"), f"read_{reader}")(data, name)


def find_files(paths: Iterable[str | Path]) -> list[Path]:
    """The given files, and the music files under the given folders, each once.

    A folder without music stands for itself, so that `read_pieces` reports it like any other bad input.
    A copy with label tracks, or a marked score, is left out of a folder if its song is among the files.
    """
    files: dict[str, Path] = {}
    in_folders = set()
    for path in map(Path, paths):
        found = sorted(_music_under(path)) if os.path.isdir(path) else []  # noqa: PTH112
        in_folders.update(found)
        for file in found or [path]:
            files.setdefault(os.path.abspath(file), file)  # noqa: PTH100
    copies = _labelled_copies(list(filter(_has_label_tracks, in_folders)), files.values())
    copies |= _marked_copies(in_folders, set(files.values()) - copies)
    return [file for file in files.values() if file not in copies]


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
        yield from filter(_is_music, (Path(parent, name) for name in names if not name.startswith(".")))
    yield from (Path(error.filename) for error in unreadable)


def _is_music(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix not in _JUDGED_BY_HEAD:
        return suffix in _READER_OF_SUFFIX
    try:
        if file.exists() and not file.is_file():
            return False
        with file.open("rb") as stream:
            return _JUDGED_BY_HEAD[suffix](stream.read(_HEAD_BYTES))
    except OSError:
        return True  # such as a link to a missing disk; reading it will say what is wrong


def _has_label_tracks(file: Path) -> bool:
    try:
        return file.suffix.lower() in ("", *MIDI_SUFFIXES) and LABEL_TRACK_PREFIX.encode() in read_bytes(file)
    except MotivicError:
        return False


def _labelled_copies(labelled: list[Path], files: Iterable[Path]) -> set[Path]:
    """Those of the `labelled` files that hold the music of another file, or are named after one."""
    if not labelled:
        return set()
    others = set(files) - set(labelled)
    beside = {file.with_name(f"{file.stem}.labels.mid") for file in others if file.name}
    copies = beside.intersection(labelled)
    waiting = defaultdict(list)
    for file, pitches, onsets in _notes_by_pitch(set(labelled) - copies):
        waiting[pitches].append((file, onsets))
    for _, pitches, onsets in _notes_by_pitch(others if waiting else ()):
        copies.update(file for file, own in waiting.get(pitches, ()) if np.abs(own - onsets).max() < 0.05)
    return copies


def marked_score_comment(piece: Piece) -> str:
    """What opens a score that we export. Its notes may be quantised, so this says which music it is."""
    notes = piece.pitched_notes
    rows = np.column_stack([np.rint((notes[:, ONSET] - notes[:1, ONSET]) * 12), notes[:, PITCH]])
    return f"<!-- Marked by Motivic, from the music {zlib.crc32(rows.astype('<i8').tobytes()):08x} -->"


def _marked_copies(in_folders: set[Path], files: set[Path]) -> set[Path]:
    """The scores in folders that were exported from one of the other `files`, or are named after one."""
    scores = {file for file in in_folders if _READER_OF_SUFFIX.get(file.suffix.lower()) == "musicxml"}
    if not scores:
        return set()
    # A notation program drops our comment when it saves the score, which then has only its name.
    stems = {file.parent / f"{file.stem}.marked" for file in files}
    copies = {file for file in scores if file.with_suffix("") in stems}
    waiting = defaultdict(set)
    for file in scores - copies:
        with suppress(OSError), file.open("rb") as stream:
            if comment := re.search(rb"<!-- Marked by Motivic[ -~]*? -->", stream.read(200)):
                waiting[comment[0].decode()].add(file)
    for file in sorted(files.difference(copies, *waiting.values())):
        if not waiting:
            break
        with suppress(MotivicError):
            for piece in read_pieces(file, on_error=lambda _: None):
                copies |= waiting.pop(marked_score_comment(piece), set())
    return copies


def _notes_by_pitch(files: Iterable[Path]) -> Iterator[tuple[Path, bytes, Floats]]:
    """For each piece: its file, its pitches in order, and their onsets from the first."""
    for file in files:
        with suppress(MotivicError):
            for piece in read_pieces(file, on_error=lambda _: None):
                if len(notes := piece.pitched_notes):
                    onsets, _, pitches, _ = notes[np.argsort(notes[:, PITCH], kind="stable")].T
                    yield file, pitches.tobytes(), onsets - onsets.min()
