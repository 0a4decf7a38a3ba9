"""Reads the beat annotations that data sets and audio editors write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from motivic.errors import MotivicError
from motivic.reading.limits import read_bytes
from motivic.reading.sources import naming
from motivic.reading.tables import column_name, parse_number, parse_rows

_TIME_NAMES = ("time", "seconds", "beattime", "onset", "start")
_FORM = "each line is a time in seconds, and may go on with the beat's number in its bar"


@dataclass(frozen=True)
class BeatFile:
    seconds: NDArray[np.float64]
    is_downbeat: NDArray[np.bool_]  # none, where the file does not say


def read_beat_file(path: str | Path) -> BeatFile:
    with naming(path):
        rows = _beat_rows(parse_rows(read_bytes(path)))
        seconds = np.array([_number(cells[0]) for cells in rows.values()])
        if len(seconds) < 2:
            raise MotivicError(f"holds fewer than two beats; {_FORM}")
        if (backward := np.flatnonzero(np.diff(seconds) < 0.02)).size:
            line = list(rows)[backward[0] + 1]
            raise MotivicError(f"line {line}: the beat at {rows[line][0]} is not after the one before it")
        if not 0.1 <= (period := np.median(np.diff(seconds))) <= 15:
            raise MotivicError(f"has beats {period:g} seconds apart; give their times in seconds")
    return BeatFile(seconds, _downbeats(list(zip_longest(*rows.values(), fillvalue=""))))


def _beat_rows(table: dict[int, list[str]]) -> dict[int, list[str]]:
    """The cells of each beat by line number, without titles, headers and comments."""
    rows: dict[int, list[str]] = {}
    time_column = min(
        (next(i for i, cell in enumerate(cells) if cell) for cells in table.values()), default=0
    )
    for line, cells in table.items():
        ordered = [*cells[time_column:], *cells[:time_column]]
        words = [word for cell in ordered for word in normalize("NFKC", cell).split() or [""]][:8]
        if parse_number(words[0]) is not None:
            rows[line] = words
        elif not rows and all(parse_number(cell) is None for cell in cells):
            named = (i for i, cell in enumerate(cells) if column_name(cell) in _TIME_NAMES)
            time_column = next(named, time_column)
        elif words[0][:1] not in ("#", "%", "\\"):  # Audacity puts frequencies after a backslash
            raise MotivicError(f"line {line}: {words[0][:30]!r} is not a time; {_FORM}")
    if _has_split_decimals(list(rows.values())):
        return {line: [".".join(words[:2]), *words[2:]] for line, words in rows.items()}
    return rows


def _has_split_decimals(rows: list[list[str]]) -> bool:
    """Whether decimal commas were taken for separators, as "1,25" is when nothing else parts the cells."""
    decimals = [words[1] for words in rows if len(words) > 1]
    if not decimals or not all(word.isdigit() for words in rows for word in words[:2]):
        return False
    return not _marks(decimals).any() or len({words[0] for words in rows}) < len(rows)


def _number(text: str) -> float:
    return np.nan if (number := parse_number(text)) is None else number


def _downbeats(columns: Sequence[Sequence[str]]) -> NDArray[np.bool_]:
    """The sparsest marking of any column: POP909 marks strong beats in one and downbeats in the next."""
    markings = [marks for column in columns[1:] if (marks := _marks(column)).any()]
    return min(markings, key=np.count_nonzero, default=np.zeros(len(columns[0]), dtype=bool))


def _marks(labels: Sequence[str]) -> NDArray[np.bool_]:
    """The downbeats in a column of words, flags, beat numbers or "bar.beat"; none in any other column."""
    words = np.array([re.match(r"(db|down)", label.lower()) is not None for label in labels])
    if words.any():
        return words
    pairs = [re.fullmatch(r"-?\d+[.:]([1-9]\d?)", label) for label in labels]
    numbers = np.array(
        [_number(pair[1] if pair else label) for pair, label in zip(pairs, labels, strict=True)]
    )
    if set(numbers[~np.isnan(numbers)]) <= {0, 1}:
        return numbers == 1
    steps = np.diff(numbers)
    first = 0 if (numbers == 0).any() else 1
    restarts = (steps != 1) & (numbers[1:] == first)
    counts_bars = (steps < 0).any() and np.mean((steps == 1) | restarts) > 0.7
    return (numbers == first) & counts_bars
