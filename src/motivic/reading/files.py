"""Finds music files and hands each to its reader."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from motivic.errors import MotivicError
from motivic.music.piece import Piece
from motivic.reading.limits import MAX_BYTES, MAX_MUSICXML_BYTES, read_bytes
from motivic.reading.midi import is_midi, read_midi
from motivic.reading.note_list import is_note_list, read_note_list
from motivic.reading.sources import naming, split_source

MIDI_SUFFIXES = (".mid", ".midi", ".kar", ".rmi", ".smf")
TABLE_SUFFIXES = (".csv", ".tsv")
_LABEL_MIDI_ENDING = ".labels.mid"
_MUSICXML_SUFFIXES = (".musicxml", ".mxl", ".xml")
_KERN_SUFFIXES = (".krn", ".kern")
_FORMATS = "MIDI, ABC, MusicXML, kern or note-list CSV"

# Other files have these endings too, so in a folder the first bytes decide.
_RECOGNISERS: dict[str, Callable[[bytes], bool]] = {
    "": is_midi,
    ".xml": lambda head: b"<score-" in head.replace(b"\0", b""),
    **dict.fromkeys(TABLE_SUFFIXES, is_note_list),
}


def find_files(paths: Iterable[str | Path]) -> list[Path]:
    """The given files, and the music files under the given folders, each once.

    A folder without music stands for itself, so that `read_pieces` reports it like any other bad input.
    """
    files: dict[str, Path] = {}
    for path in map(Path, paths):
        for file in (sorted(_music_under(path)) if os.path.isdir(path) else []) or [path]:  # noqa: PTH112
            files.setdefault(os.path.abspath(file), file)  # noqa: PTH100
    return list(files.values())


def _music_under(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        music = list(filter(_is_music, (Path(parent, name) for name in names if not name.startswith("."))))
        # A labelled copy beside its song is the same music again.
        copies = {f"{file.stem}{_LABEL_MIDI_ENDING}" for file in music}
        yield from (file for file in music if file.name not in copies)
    yield from (Path(error.filename) for error in unreadable)


def _is_music(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix not in _RECOGNISERS:
        return suffix in (*MIDI_SUFFIXES, *_MUSICXML_SUFFIXES, *_KERN_SUFFIXES, ".abc")
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            return _RECOGNISERS[suffix](stream.read(4096))
    except OSError:
        return True  # reading it will say what is wrong


def read_pieces(path: str | Path, on_error: Callable[[MotivicError], None] | None = None) -> list[Piece]:
    """Every piece in a file: usually one, but an ABC file may hold many tunes. "tunes.abc#2" is the second.

    With `on_error`, a tune that cannot be read goes to it, and the file's other tunes are still returned.
    """
    file, wanted = split_source(path)
    with naming(file):
        found = _read(file)
        if not found:
            raise MotivicError("has no notes")
        if wanted is not None and not 1 <= wanted <= len(found):
            raise MotivicError(f"has no piece #{wanted}; it holds {len(found)}")
    pieces = []
    for number, piece in enumerate(found, 1):
        if wanted not in (None, number):
            continue
        source = f"{file}#{number}" if len(found) > 1 else file
        if isinstance(piece, Piece):
            pieces.append(replace(piece, source=source))
        elif on_error:
            on_error(MotivicError(f"{source}: {piece}"))
        else:
            raise MotivicError(f"{source}: {piece}")
    return pieces


def read_piece(path: str | Path) -> Piece:
    """The one piece in a file, or the one that "tunes.abc#2" names."""
    failures: list[MotivicError] = []
    pieces = read_pieces(path, on_error=failures.append)
    count = len(pieces) + len(failures)
    if count > 1:
        raise MotivicError(f"{path}: holds {count} pieces; choose one by adding #1 to #{count} to its name")
    if failures:
        raise failures[0]
    return pieces[0]


def _read(file: str) -> list[Piece] | list[Piece | MotivicError]:
    if os.path.isdir(file):  # noqa: PTH112
        if not os.access(file, os.R_OK):
            raise MotivicError("Permission denied")
        if any(_music_under(Path(file))):
            raise MotivicError("is a folder; name one of its files")
        raise MotivicError(f"holds no music files ({_FORMATS})")
    suffix = Path(file).suffix.lower()
    data = read_bytes(file, MAX_MUSICXML_BYTES if suffix in _MUSICXML_SUFFIXES else MAX_BYTES)
    if not data:
        raise MotivicError("is empty")
    if is_midi(data) or suffix in MIDI_SUFFIXES:
        return read_midi(data, file)
    if suffix in TABLE_SUFFIXES or (suffix == ".txt" and is_note_list(data[:4096])):
        return read_note_list(data, file)
    # The remaining readers load on demand, which spares MIDI users their start-up time.
    if suffix in _MUSICXML_SUFFIXES:
        from motivic.reading.musicxml import read_musicxml

        return read_musicxml(data, file)
    if suffix in _KERN_SUFFIXES:
        from motivic.reading.kern import read_kern

        return read_kern(data, file)
    if suffix == ".abc" or (suffix == ".txt" and b"\nK:" in data):
        from motivic.reading.abc import read_abc

        return read_abc(data, file)
    raise MotivicError(f"is not {_FORMATS}; export it as one of these")
