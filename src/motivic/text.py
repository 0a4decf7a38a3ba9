"""Text for people to read. Users' names and titles stay text, in a terminal and in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence


def printable(text: str, longest: int | None = None) -> str:
    """One line without the control characters that would drive a terminal, cut to `longest` characters."""
    if not text.isprintable():
        text = "".join(
            letter if letter.isprintable() else " " if letter.isspace() else "?" for letter in text
        )
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"


def counted(count: float, noun: str) -> str:
    """Such as "1 bar" or "1,200 notes"."""
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"


def clock_time(seconds: float) -> str:
    """Such as "3:07"."""
    return "{}:{:02}".format(*divmod(round(max(seconds, 0)), 60))


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """The lines of a table whose columns are two spaces apart."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [printable(indent + "  ".join(map(str.ljust, row, widths)).rstrip()) for row in rows]


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """A table that a spreadsheet opens as UTF-8, and in which it runs no text as a formula."""
    table, formula = io.StringIO(), ("=", "+", "-", "@", "\t", "\r")
    csv.writer(table).writerows(
        (f"'{cell}" if isinstance(cell, str) and cell.startswith(formula) else cell for cell in row)
        for row in rows
    )
    return table.getvalue().encode("utf-8-sig", errors="backslashreplace")


def letter_label(index: int) -> str:
    """A to Z, then AA, AB and so on. Letters belong to the form."""
    higher, letter = divmod(index, 26)
    return (letter_label(higher - 1) if higher else "") + chr(ord("A") + letter)


def pattern_label(index: int) -> str:
    return f"P{index + 1}"


def motif_label(index: int) -> str:
    return f"M{index + 1}"
