"""How results are saved: whole or not at all, and never over anything but an earlier output of their kind."""

import itertools
import json
import os
import platform
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, ClassVar

from motivic.errors import MotivicError, UsageError

PICTURE_ENDINGS = (".png", ".svg")
PICTURE_MARK = "Drawn by Motivic"  # in a picture's metadata, which tells it from a user's own plot

# How much of a file is searched for the mark of its format.
_MARK_BYTES = 8_000_000
# The name of the music, in each line of an analysis file that was made from the user's labels.
_LABELLED = re.compile(rb'(?m)^\{"format_version": \d+, "source": "(?:[^"]*/)?([^"]*)".*"method": "labels"')
# A partial file bears its writer's machine and process, so that one left by a killed run can be told.
_PARTIAL_PREFIX = f".motivic-{zlib.crc32(platform.node().encode()):08x}-"
_partial_numbers = itertools.count()
_ABANDONED_SECONDS = 24 * 3600  # where its writer cannot be asked, as on another machine


@dataclass(frozen=True)
class Format:
    """A kind of file that a result can be saved as.

    Attributes:
        name: What messages call it, such as "a report".
        endings: Those that its files may have, the usual one first.
        render: Gives the contents for a result.
        mark: A regular expression that matches the start of every such file and of no other. It is None where
            people edit the file, which is then replaced only on request.
        has_checksums: Whether each line ends in one. A file that fails them, or is too old to have them, may
            have been edited. One that was made from labels gives way only to another such.
    """

    name: str
    endings: tuple[str, ...]
    render: Callable[[Any], Any]
    mark: bytes | None
    has_checksums: bool = False

    def check_replaceable(self, path: Path, contents: bytes | None = None) -> None:
        """Refuse a `path` that holds anything but an earlier output of this kind, `contents` or nothing."""
        with _naming_failure(path):
            if not path.exists():
                return
            if not path.is_file():
                raise MotivicError(f"{path} is not a file: choose another name")
            with path.open("rb") as file:
                held = file.read(max(_MARK_BYTES, len(contents or b"") + 1))
            if held in (b"", contents):
                return
            if self.mark and not re.match(self.mark, held):
                cause = f"is not {self.name} as Motivic wrote it"
            elif not self.mark or (self.has_checksums and _would_lose_corrections(path, contents)):
                cause = "may hold corrections"
            else:
                return
        raise MotivicError(f"{path} exists and {cause}: choose another name, or remove it")

    def write(self, path: str | Path, contents: bytes, overwrite: bool = False) -> Path:
        if not overwrite:
            self.check_replaceable(Path(path), contents)
        # A link stays a link, and the file that was checked is the one that is replaced.
        with atomic_path(os.path.realpath(path) if Path(path).is_symlink() else path) as unfinished:
            unfinished.write_bytes(contents)
        return Path(path)

    def save(self, result: Any, path: str | Path, overwrite: bool = False) -> Path:
        return self.write(path, self.render(result), overwrite)


def json_format(name: str, mark: str, has_checksums: bool = False) -> Format:
    """JSON Lines, whose first line has a match of the regular expression `mark` after its version."""
    start = r'\{"format_version": \d+, '
    return Format(name, (".json", ".jsonl", ".ndjson"), json_line, (start + mark).encode(), has_checksums)


def json_line(result: "Result") -> bytes:
    return "".join(json.dumps(entry) + "\n" for entry in result.json_objects()).encode()


def with_checksum(entry: dict[str, Any]) -> dict[str, Any]:
    """For JSON that people may correct. Once edited, its file is no longer replaced by a later output."""
    return entry | {"checksum": f"{zlib.crc32(json.dumps(entry)[:-1].encode()):08x}"}


def has_checksum(entry: dict[str, Any]) -> bool:
    """Whether it is still as `with_checksum` gave it."""
    return with_checksum({name: value for name, value in entry.items() if name != "checksum"}) == entry


def _would_lose_corrections(path: Path, contents: bytes | None) -> bool:
    """Whether a line was edited, or was made from labels while that of its piece in `contents` is not."""
    held = path.read_bytes()
    lines = (line.rstrip().rpartition(b', "checksum": ') for line in held.splitlines() if line.strip())
    if any(end != b'"%08x"}' % zlib.crc32(start) for start, _, end in lines):
        return True
    return contents is not None and not set(_LABELLED.findall(held)) <= set(_LABELLED.findall(contents))


def picture_format(ending: str, draw: Callable[..., Any]) -> Format:
    """For a function that draws a result, given the `ending`."""
    if (ending := ending.lower()) not in PICTURE_ENDINGS:
        raise UsageError(f"pictures are saved as png or svg, not as {ending[1:]!r}")
    mark = rb"(?s).{0,2000}?" + PICTURE_MARK.encode()
    return Format("a picture", (ending,), partial(draw, ending=ending), mark)


def _page(result: "Result") -> bytes:
    # A file name that is not UTF-8 leaves lone surrogates in a title.
    return result.to_html().encode(errors="replace")


PAGE = Format(
    "a report", (".html", ".htm"), _page, rb"(?s)<!doctype html>.{0,4000}? \xc2\xb7 Motivic</title>"
)


class Result:
    """What every function returns: it prints as a summary, shows in a notebook, and saves itself."""

    formats: ClassVar[tuple[Format, ...]]

    def summary(self) -> str:
        """What the command prints."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        raise NotImplementedError

    def json_objects(self) -> list[dict[str, Any]]:
        """The lines of its JSON file. A result about many inputs has one for each."""
        return [self.to_dict()]

    def to_html(self) -> str:
        """One page that needs no network."""
        head = '<!doctype html>\n<meta charset="utf-8">\n<title>Summary · Motivic</title>\n'
        return head + self._repr_html_()

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """Save the result in the format that the ending of `path` names.

        Args:
            path: The file to write. Its folder is made if need be.
            overwrite: Replace the file whatever it holds. Otherwise only an earlier output of the same kind
                is replaced, and never one that may hold corrections.

        Returns:
            The path.
        """
        return self.format_of(path).save(self, path, overwrite)

    @classmethod
    def format_of(cls, path: str | Path) -> Format:
        for format in cls.formats:
            if Path(path).suffix.lower() in format.endings:
                return format
        endings = ", ".join(format.endings[0] for format in cls.formats)
        raise UsageError(f"{path}: the name must end in one of {endings}")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.summary())}</pre>"


class PlayableResult(Result):
    """A result whose `to_html` draws and plays its music."""

    def _repr_html_(self) -> str:
        # In a frame of its own, a page shares no style, script or key with the notebook.
        return (
            '<iframe title="Motivic" sandbox="allow-scripts allow-downloads allow-modals" allow="autoplay" '
            f'style="width: 100%; height: 760px; border: 0" srcdoc="{escape(_page(self).decode())}"></iframe>'
        )


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is written whole."""
    path = Path(path)
    unfinished = path.with_name(f"{_PARTIAL_PREFIX}{os.getpid()}-{next(_partial_numbers)}{path.suffix[:16]}")
    with _naming_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent.absolute(), int(time.monotonic()))
        try:
            yield unfinished
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)


def scratch_folder(parent: str | Path | None = None) -> TemporaryDirectory[str]:
    """A temporary folder, in `parent` or the system's place. If the run is killed, a later one removes it."""
    parent = Path(parent or gettempdir())
    _remove_abandoned(parent.absolute(), int(time.monotonic()))
    return TemporaryDirectory(
        prefix=f"{_PARTIAL_PREFIX}{os.getpid()}-", dir=parent, ignore_cleanup_errors=True
    )


@contextmanager
def _naming_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # standard output's, while a file is being streamed
        raise
    except OSError as error:
        raise MotivicError(f"cannot write {path}: {error.strerror or error}") from error


@lru_cache(maxsize=8)
def _remove_abandoned(folder: Path, second: int) -> None:
    """Remove what killed runs left. With `second`, a large folder is not listed for every file."""
    for path in folder.glob(f".motivic-{'[0-9a-f]' * 8}-[0-9]*-*"):
        with suppress(OSError, ValueError):
            if _is_abandoned(path):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_abandoned(path: Path) -> bool:
    if os.name != "posix" or not path.name.startswith(_PARTIAL_PREFIX):
        return time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS
    try:
        os.kill(int(path.name.split("-")[2]), 0)
    except ProcessLookupError:
        return True
    return False
