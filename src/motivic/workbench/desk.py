"""One piece on the workbench: its analysis with the user's corrections, which are saved as they are made."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from filelock import FileLock

from motivic.analysis import Analysis, analyze
from motivic.errors import MotivicError
from motivic.labels.label_file import Entry, OtherMusicError
from motivic.labels.outline import music_fingerprint
from motivic.music.piece import Piece
from motivic.output import atomic_path, json_line, scratch_folder
from motivic.song import Song, SongOptions, load_song, open_song
from motivic.workbench.library import digest_of

_NO_BARS = "No bars were found, so these are only a ruler. Press Correct to give the metre and the upbeat."


class OutdatedError(MotivicError):
    """The page that asks has an older version than is stored."""


class Desk:
    """A `piece`, whose corrections are kept in the analysis `file`.

    Each change names the `version` of the file that it starts from, so that two tabs, or two workbenches,
    never overwrite each other.
    """

    def __init__(self, piece: Piece, file: Path) -> None:
        self.song, self.file = open_song(piece), file
        self._latest: tuple[str, Analysis] | None = None
        self._before_barring: dict[str, bytes] = {}  # by the version that the new bars gave

    def current(self) -> tuple[Analysis, str]:
        """The analysis as it is stored, and its version."""
        with self._locked():
            return self._analysis(), self.version

    @property
    def version(self) -> str:
        return digest_of(self._stored())

    @property
    def can_undo_bars(self) -> bool:
        return self.version in self._before_barring

    def save(self, contents: bytes, version: str) -> tuple[Analysis, str]:
        """Store an analysis file, if it can be read back. Gives what `current` then would."""
        with self._locked(version):
            return self._store(contents)

    def start_from(self, labels: Path | None, **options: Unpack[SongOptions]) -> None:
        """Take up the command's `labels`, in place of any that are stored, and its options."""
        with self._locked():
            if labels:
                analysis = analyze(self.song, labels=labels, **options)
                self._set_aside()
            else:
                before = _in_its_tracks(self.song, self._stored())
                analysis = self._anew(song := open_song(before, **options))
                if song.options.get("tracks") != before.options.get("tracks"):
                    self._set_aside()  # it has the corrections of the other tracks
            self._store(json_line(analysis))

    def use_every_track(self, version: str) -> None:
        with self._locked(version):
            self._store(json_line(self._anew(self.song, chosen_tracks=[])))

    def change_bars(self, metre: str | None, downbeat: float | None, version: str) -> None:
        """Analyse the piece anew on other bars, or with neither given on its own."""
        with self._locked(version):
            tracks = self._analysis().song.options.get("tracks", ())
            song = load_song(self.song, tracks=tracks, metre=metre, downbeat=downbeat)
            # With an option, these bars overrule those of the corrections.
            song = replace(song, fixed_grid=song.grid, options=song.options | {"metre": song.grid.metre})
            before = self._stored()
            self._before_barring = {self._store(json_line(self._anew(song)))[1]: before}

    def undo_bars(self, version: str) -> None:
        with self._locked(version):
            if (before := self._before_barring.pop(version, None)) is None:
                raise OutdatedError("The bars were not the last thing that changed.")
            self._store(before) if before else self.file.unlink()

    @contextmanager
    def _locked(self, version: str | None = None) -> Iterator[None]:
        with FileLock(self.file.with_suffix(".lock")):
            if version not in (None, self.version):
                raise OutdatedError("This piece has been corrected in another tab or window.")
            yield

    def _stored(self) -> bytes:
        return self.file.read_bytes() if self.file.exists() else b""

    def _analysis(self) -> Analysis:
        if self._latest and self._latest[0] == self.version:
            return self._latest[1]
        try:
            analysis = (
                self._read(self.file) if self.file.exists() else self._recovered() or self._uncorrected()
            )
        except MotivicError as error:
            if not self.file.exists() or "upgrade Motivic" in str(error):
                raise
            is_other, kept = isinstance(error, OtherMusicError), self._set_aside()
            analysis = self._analysis()
            if is_other and self.file.exists():
                return analysis
            cause = "were made for other music" if is_other else f"failed ({error})"
            caution = f"The stored corrections {cause}. They are kept as {kept}."
            return replace(analysis, label_cautions=[caution, *analysis.label_cautions])
        self._latest = self.version, analysis
        return analysis

    def _read(self, file: Path) -> Analysis:
        return analyze(_in_its_tracks(self.song, file.read_bytes()), labels=file)

    def _uncorrected(self) -> Analysis:
        analysis = analyze(self.song.ruled())
        return analysis if self.song.has_bars else replace(analysis, label_cautions=[_NO_BARS])

    def _recovered(self) -> Analysis | None:
        """Takes up the latest corrections of this very music, from when it had another place in its file."""
        fingerprint = json.dumps(music_fingerprint(self.song)).encode()
        for file in sorted(self.file.parent.glob("corrections-*.json"), key=os.path.getmtime, reverse=True):
            if fingerprint in (contents := file.read_bytes()):
                with suppress(MotivicError):
                    return self._store(contents)[0]
        return None

    def _store(self, contents: bytes) -> tuple[Analysis, str]:
        with atomic_path(self.file) as unfinished:
            with unfinished.open("wb") as stream:
                stream.write(contents)
                stream.flush()
                os.fsync(stream.fileno())
            analysis = self._read(unfinished)
        self._latest = None if analysis.label_cautions else (self.version, analysis)  # which name that file
        return analysis, self.version

    def _set_aside(self) -> Path | None:
        if not self.file.exists():
            return None
        names = (self.file.with_stem(f"{self.file.stem}-earlier-{number}") for number in count(1))
        return self.file.rename(next(name for name in names if not name.exists()))

    def _anew(self, song: Song, **changes: Any) -> Analysis:
        """The analysis of the piece with other options. Only the layers that were corrected are kept."""
        if not (self.file.exists() or self._recovered()):
            return analyze(song)
        given = self._analysis()
        entry = _corrected_layers(given.to_dict(), analyze(given.song).to_dict()) | changes
        with scratch_folder(self.file.parent) as folder:
            (labels := Path(folder, self.file.name)).write_text(json.dumps(entry))
            return analyze(song, labels=labels)


def _in_its_tracks(song: Song, analysis_file: bytes) -> Song:
    """With the tracks that were chosen for an analysis, if the song still has them."""
    with suppress(MotivicError, ValueError, KeyError, TypeError):
        return open_song(song, tracks=json.loads(analysis_file)["chosen_tracks"])
    return song


def _corrected_layers(given: Entry, found: Entry) -> Entry:
    """The `given` analysis, without each layer that is as it was `found`."""

    def are_as_found(*names: str) -> bool:
        return all(_plain(given.get(name)) == _plain(found.get(name)) for name in names)

    form = "form", "divisions", "sections", "phrases"
    layers = form, ("patterns",), ("chords",), ("cadences",), ("key", "keys", "chords", "cadences")
    dropped = {name for names in layers if are_as_found(*names) for name in names} - {"key"}
    parts = [
        {
            name: value
            for name, value in part.items()
            if name != "motifs" or _plain(value) != _plain(own[name])
        }
        for part, own in zip(given["parts"], found["parts"], strict=True)
    ]
    return {name: value for name, value in given.items() if name not in dropped} | {"parts": parts}


def _plain(value: Any) -> Any:
    """Only what a user can correct, and nothing that is measured."""
    if isinstance(value, dict):
        fields = "label", "name", "varied", "start", "occurrences", "symbol", "type"
        return [_plain(value.get(name)) for name in fields], "label" in value or value.get("key")
    if isinstance(value, list):
        return list(map(_plain, value))
    return round(value, 3) if isinstance(value, float) else value
