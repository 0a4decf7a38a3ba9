"""From one source to its pieces: tells its format, and gives it to that reader."""

import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from motivic.errors import MotivicError, UsageError
from motivic.music.piece import Piece
from motivic.reading.limits import MAX_BYTES, MAX_MUSICXML_BYTES, check_size, read_bytes
from motivic.reading.midi import is_midi
from motivic.reading.note_list import is_note_list
from motivic.reading.sources import WHOLE, naming, split_source

MIDI_SUFFIXES = (".mid", ".midi", ".kar", ".rmi", ".smf")
MUSICXML_SUFFIXES = (".musicxml", ".mxl", ".xml")
TABLE_SUFFIXES = (".csv", ".tsv")
UNTITLED = "untitled"
HEAD_BYTES = 4096  # enough to tell a format by
FORMATS = "MIDI, ABC, MusicXML, kern or note-list CSV"


def is_musicxml(head: bytes) -> bool:
    return b"<score-" in head.replace(b"\0", b"")


# Each reader's module, the endings of its files, and how its contents are known without an ending.
_READERS: dict[str, tuple[tuple[str, ...], Callable[[bytes], object]]] = {
    "midi": (MIDI_SUFFIXES, is_midi),
    "musicxml": (
        MUSICXML_SUFFIXES,
        lambda data: is_musicxml(data[:HEAD_BYTES]) or (data[:2] == b"PK" and b"META-INF/container" in data),
    ),
    "kern": ((".krn", ".kern"), lambda data: re.search(rb"\*\*kern\s", data.replace(b"\0", b""))),
    "abc": ((".abc",), lambda data: re.search(rb"(?:\A|[\r\n])[ \t]*K:", data.replace(b"\0", b""))),
    "note_list": (TABLE_SUFFIXES, lambda data: is_note_list(data[:HEAD_BYTES])),
}
READER_OF_SUFFIX = {suffix: name for name, (suffixes, _) in _READERS.items() for suffix in suffixes}

# Notation that is not read: the program that opens it, and the endings of its files.
_UNREAD = {
    "MuseScore": ".mscz .mscx",
    "Sibelius": ".sib",
    "Finale": ".mus .musx .etf",
    "Dorico": ".dorico",
    "Capella": ".cap .capx",
    "Guitar Pro": ".gp .gpx .gp3 .gp4 .gp5",
    "TuxGuitar": ".tg",
    "Power Tab": ".ptb",
    "NoteWorthy Composer": ".nwc .nwctxt",
    "LilyPond": ".ly",
    "MEI": ".mei",
}
UNREAD_SUFFIXES = {suffix: name for name, suffixes in _UNREAD.items() for suffix in suffixes.split()}
_WAYS_OUT = {
    "MEI": "open it in MuseScore 4.2 or later, and export it as MusicXML",
    "LilyPond": "add a \\midi block to its score, and give the MIDI file that LilyPond then writes",
}


def unread_format(file: Path, head: bytes) -> str | None:
    """For notation in a format that Motivic does not read, a message with the way out."""
    root = re.search(rb"<(mei|museScore)[\s>]", head) if not is_musicxml(head) else None
    name = UNREAD_SUFFIXES.get(file.suffix.lower()) or (root and {b"mei": "MEI"}.get(root[1], "MuseScore"))
    if not name or is_midi(head):
        return None
    way_out = _WAYS_OUT.get(name, f"export it from {name} as MusicXML or MIDI")
    return f"is in the format of {name}, which Motivic does not read; {way_out}"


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


def read_pieces(
    source: Any, on_error: Callable[[MotivicError], None] | None = None, as_one: bool = False
) -> list[Piece]:
    """Every piece in a file: usually one, but it may hold many tunes or movements.

    Args:
        source: Whatever `as_file` takes. The path "tunes.abc#2" names the second piece of "tunes.abc".
        on_error: Takes the error of each piece that cannot be read, so that the others are still returned.
        as_one: Keep the movements of a MusicXML score together, as the path "quartet.mxl#0" does.
    """
    file = as_file(source)
    name, wanted = split_source(file) if isinstance(file, Path) else (file.name, None)
    with naming(name):
        data = file.data if isinstance(file, InMemory) else _file_bytes(Path(name))
        found = _read(name, data, wanted == WHOLE or (as_one and wanted is None))
        if wanted == WHOLE and len(found) == 1:
            name, wanted = str(file), None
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


def read_piece(source: Any, as_one: bool = False) -> Piece:
    """The one piece in whatever `read_pieces` takes."""
    file, failures = as_file(source), list[MotivicError]()
    pieces = read_pieces(file, failures.append, as_one)
    if (count := len(pieces) + len(failures)) > 1:
        advice = f"choose one by adding #1 to #{count} to its name"
        if isinstance(file, InMemory):
            advice = "give one of those that motivic.reading.read_pieces returns"
        elif pieces and pieces[0].movement_measures:
            advice += f", or #{WHOLE} for all of them as one"
        raise MotivicError(f"{file}: holds {count} pieces; {advice}")
    if failures:
        raise failures[0]
    return pieces[0]


def _file_bytes(file: Path) -> bytes:
    if os.path.isdir(file):  # noqa: PTH112
        raise MotivicError("is a folder; name one of its files")
    return read_bytes(file, MAX_MUSICXML_BYTES if file.suffix.lower() in MUSICXML_SUFFIXES else MAX_BYTES)


def _read(name: str, data: bytes, as_one: bool) -> list[Piece | MotivicError]:
    if not data:
        raise MotivicError("is empty")
    if way_out := unread_format(Path(name), data[:HEAD_BYTES]):
        raise MotivicError(way_out)
    reader = "midi" if is_midi(data) else READER_OF_SUFFIX.get(Path(name).suffix.lower())
    reader = reader or next((name for name, (_, holds) in _READERS.items() if holds(data)), None)
    check_size(len(data), MAX_MUSICXML_BYTES if reader == "musicxml" else MAX_BYTES)
    if not reader:
        raise MotivicError(f"is not {FORMATS}; export it as one of these")
    # Readers load on demand, which spares MIDI users their start-up time.
    read = getattr(import_module(f"motivic.reading.{reader}"), f"read_{reader}")
    return read(data, name, as_one) if reader == "musicxml" else read(data, name)
