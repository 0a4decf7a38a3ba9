"""Pinned, checked downloads of the zip archives that corpora come in.

The check covers the files that a builder uses, not the archive: hosts repack the same commit differently.
"""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from urllib.request import urlopen

from tqdm import tqdm

from motivic.errors import MotivicError

TIMEOUT_SECONDS = 60

Files = dict[str, bytes]


def download_files(url: str, patterns: Sequence[str], sha256: str) -> Files:
    """What `read_files` gives for the zip archive at `url`, provided that its `content_hash` is `sha256`."""
    with TemporaryFile() as archive:
        try:
            with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                size = int(response.headers.get("Content-Length", 0)) or None
                with tqdm.wrapattr(response, "read", total=size, desc="Downloading", disable=None) as stream:
                    shutil.copyfileobj(stream, archive)
        except (OSError, HTTPException) as error:
            raise MotivicError(f"cannot download {url} ({error}): try again, or give a local copy") from error
        files = unzip(archive, patterns, url)
    if content_hash(files) != sha256:
        raise MotivicError(
            f"{url} does not hold the pinned files (their checksum differs): give a local copy"
        )
    return files


def read_files(source: str | Path, patterns: Sequence[str]) -> Files:
    """The files in a folder or zip archive whose paths end in a match of one of the glob `patterns`.

    Each is named by that ending alone, so a copy gives the same result however deeply it was unpacked.
    """
    source = Path(source)
    try:
        if source.is_dir():
            paths = ((path, pattern) for pattern in patterns for path in sorted(source.rglob(pattern)))
            return {_ending(path, pattern): path.read_bytes() for path, pattern in paths}
        with source.open("rb") as archive:
            return unzip(archive, patterns, str(source))
    except OSError as error:
        raise MotivicError(f"cannot read {error.filename or source}: {error.strerror}") from error


def unzip(archive: IO[bytes], patterns: Sequence[str], name: str) -> Files:
    """`read_files` for an open archive. `name` is what an error calls it."""
    try:
        with zipfile.ZipFile(archive) as members:
            return {
                _ending(Path(member), pattern): members.read(member)
                for pattern in patterns
                for member in sorted(members.namelist())
                if Path(member).match(pattern) and not member.endswith("/")
            }
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise MotivicError(f"{name} is not a whole zip archive") from error


def content_hash(files: Mapping[str, bytes]) -> str:
    """The SHA-256 of what `sha256sum` prints for the files, in order of name."""
    listing = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode()).hexdigest()


def _ending(path: Path, pattern: str) -> str:
    return "/".join(path.parts[-len(Path(pattern).parts) :])
