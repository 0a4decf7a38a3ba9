"""Tables as spreadsheets save them."""

import csv
import io
import math
import re
from functools import lru_cache
from pathlib import Path

from motivic.errors import MotivicError
from motivic.reading.limits import decode_text, read_bytes
from motivic.reading.sources import naming

# The comma comes last, since a table with other separators may hold decimal commas in every row.
_SEPARATORS = "\t;,"
_SEPARATOR_HINT = re.compile(r"\Asep=.(?=[\r\n])")
_GUARDED_FORMULA = ("'=", "'+", "'-", "'@")


def read_rows(path: str | Path) -> list[list[str]]:
    """The rows of a table file, as `parse_rows` gives them but without line numbers. Errors name the file."""
    with naming(path):
        return list(parse_rows(read_bytes(path)).values())


def parse_rows(data: bytes, errors: str = "strict") -> dict[int, list[str]]:
    """Split a table into cells, whether commas, semicolons or tabs part them.

    Args:
        data: The file's bytes, in UTF-8.
        errors: As for `bytes.decode`. "replace" suits a table in which only the numbers matter.

    Returns:
        The stripped cells of each row that is not blank, by its line number from 1.
    """
    try:
        text = _SEPARATOR_HINT.sub("", decode_text(data, errors))
        separator = max(_SEPARATORS, key=lambda mark: sum(len(row) > 1 for row in _split(text[:8000], mark)))
        # Without a guard anywhere, the built-in method does the same in half the time.
        clean = _unguarded if any(guard in text for guard in _GUARDED_FORMULA) else str.strip
        return {
            line: list(map(clean, row))
            for line, row in enumerate(_split(text, separator), 1)
            if "".join(row).strip() and not row[0].startswith("```")  # as pasted from a chat
        }
    except UnicodeDecodeError as error:
        raise MotivicError("is not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise MotivicError(f"is not a table ({error}); save it as CSV") from error


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell.strip()[1:] if cell.strip().startswith(_GUARDED_FORMULA) else cell.strip()


def _split(text: str, separator: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))


@lru_cache(maxsize=4096)  # a column of pitches or lengths holds few different cells
def parse_number(cell: str) -> float | None:
    """The finite number in a cell, with a decimal point or comma, or None."""
    try:
        number = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def column_name(cell: str) -> str:
    """A heading without its case, spacing and unit: "MIDI Number (0-127)" gives "midinumber"."""
    return re.sub(r"\(.*?\)|[\W_]", "", cell).casefold()
