"""The music that the workbench was given, now or earlier, and the folders that hold its corrections.

Each file has a folder with a `record.json`, the corrections of each of its pieces and, if the file was
dropped on the page, a copy of it. The user's own files are only ever read.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from motivic.errors import MotivicError
from motivic.output import atomic_path
from motivic.reading import read_pieces
from motivic.reading.files import InMemory
from motivic.reading.limits import MAX_MUSICXML_BYTES, read_bytes
from motivic.reading.sources import naming
from motivic.text import printable

FORMAT_VERSION = 1
RECORD_FILE, COPY_FILE = "record.json", "music"


@dataclass(frozen=True)
class Record:
    """One file of music. `path` is None for one that was dropped, and `digest` is of its last contents."""

    folder: Path
    name: str
    path: Path | None = None
    digest: str = ""

    @property
    def id(self) -> str:
        return self.folder.name

    def read(self) -> InMemory:
        with naming(self.path or self.name):
            return InMemory(read_bytes(self.path or self.folder / COPY_FILE, MAX_MUSICXML_BYTES), self.name)

    def remember(self, music: InMemory) -> None:
        """Puts it first among the recent files."""
        fields = {"name": self.name, "path": self.path and str(self.path), "digest": digest_of(music.data)}
        with atomic_path(self.folder / RECORD_FILE) as unfinished:
            unfinished.write_text(json.dumps({"format_version": FORMAT_VERSION} | fields))


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


class Library:
    """The records under a `folder`, and those of the files that are `given` to this run."""

    def __init__(self, folder: Path, given: Iterable[Path] = ()) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder, stored = folder, _stored(folder)
        by_path = {record.path: record for record in stored}
        self.given = [by_path.get(path) or self._new(path, stored) for path in map(Path.resolve, given)]

    def _new(self, path: Path, stored: list[Record]) -> Record:
        """A file that was moved or renamed, or that was dropped before, keeps its corrections."""
        if homeless := [each for each in stored if not (each.path and each.path.exists())]:
            with suppress(MotivicError):
                digest = digest_of(read_bytes(path, MAX_MUSICXML_BYTES))
                for record in (each for each in homeless if each.digest == digest):
                    stored.remove(record)
                    return replace(record, name=path.name, path=path)
        return Record(self._unused_folder(digest_of(bytes(path)), stored), path.name, path)

    def _unused_folder(self, name: str, stored: list[Record]) -> Path:
        """A record keeps its folder when its file moves or changes, so the name may be taken."""
        while any(each.id == name for each in stored):
            name = digest_of(name.encode())
        return self.folder / name

    def recent(self) -> list[Record]:
        """Those that can still be read, with the last opened first."""
        return [record for record in _stored(self.folder) if not record.path or record.path.is_file()]

    def find(self, id: str) -> Record | None:
        given = next((record for record in self.given if record.id == id), None)
        return given or next((record for record in _stored(self.folder) if record.id == id), None)

    def dropped(self, name: str, data: bytes) -> Record:
        """The record of a file with these contents. A new one keeps a copy, if it holds music."""
        music, digest = InMemory(data, printable(name) or "untitled"), digest_of(data)
        failures = list[MotivicError]()
        if not read_pieces(music, failures.append):
            raise failures[0]
        stored = _stored(self.folder)
        record = Record(self._unused_folder(digest, stored), music.name)
        for known in (each for each in stored if each.digest == digest):
            with suppress(MotivicError):
                if known.read().data == data:
                    return known
            if known.path and not known.path.exists():
                record = replace(record, folder=known.folder)
        with atomic_path(record.folder / COPY_FILE) as unfinished:
            unfinished.write_bytes(data)
        record.remember(music)
        self.given = [each for each in self.given if each.id != record.id]
        return record


def _stored(folder: Path) -> list[Record]:
    """The last opened first. One that is damaged, or of a later release, is passed over and left alone."""
    records = []
    for file in folder.glob(f"*/{RECORD_FILE}"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            fields = json.loads(file.read_bytes())
            if fields["format_version"] <= FORMAT_VERSION:
                path = fields["path"] and Path(fields["path"])
                record = Record(file.parent, fields["name"], path, fields["digest"])
                records.append((file.stat().st_mtime_ns, record))
    return [record for _, record in sorted(records, key=lambda pair: -pair[0])]
