"""A file's bytes and text, and how much we read.

Each limit is well above a symphony, and is checked before the costly work. The `check_` functions raise a
MotivicError that names the limit.
"""

import stat
from pathlib import Path

from motivic.errors import MotivicError

MAX_BYTES = 16_000_000
MAX_MUSICXML_BYTES = 100_000_000  # it spends some 300 bytes on a note
MAX_NOTES = 500_000
MAX_QUARTERS = 100_000
MAX_BARS = 20_000
MAX_TRACKS = 2_000
MAX_ABC_REST_BARS = 100_000  # over all the voices and tunes of a file


def read_bytes(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    """The bytes of a regular file of at most `limit` bytes. Errors give the cause, but not the path."""
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise MotivicError("is not a regular file")
        check_size(status.st_size, limit)
        return Path(path).read_bytes()
    except OSError as error:
        raise MotivicError(error.strerror or str(error)) from error


def decode_text(data: bytes, errors: str = "replace") -> str:
    """UTF-8 text. Music is written in ASCII, so an 8-bit encoding spoils only the titles."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or data[:8].count(0) >= 4:
        encoding = "UTF-32" if b"\0\0" in data[:4] else "UTF-16"
        raise MotivicError(f"is {encoding} text; save it as UTF-8")
    return data.decode("utf-8-sig", errors)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise MotivicError(f"holds {size:,} bytes, over the limit of {limit // 10**6} MB; split it")


def check_note_count(count: int) -> None:
    if count > MAX_NOTES:
        raise MotivicError(f"has more than the limit of {MAX_NOTES:,} notes; split it")


def check_bar_count(count: float) -> None:
    if not count <= MAX_BARS:
        raise MotivicError(f"has more than the limit of {MAX_BARS:,} bars as it is played; split it")


def check_track_count(count: int) -> None:
    if count > MAX_TRACKS:
        raise MotivicError(f"has more than the limit of {MAX_TRACKS:,} tracks; split it")


def check_length(quarters: float) -> None:
    if quarters > MAX_QUARTERS:
        raise MotivicError(
            f"is longer than the limit of {MAX_QUARTERS:,} quarter notes; "
            "split it, or remove a stray note far from the rest"
        )
